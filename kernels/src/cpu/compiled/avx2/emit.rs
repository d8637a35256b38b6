//! The loops around a chain's instructions.
//!
//! Each row is taken by several vectors at a turn, then by one, then by ever smaller parts of one, so that
//! nothing is touched before its first element or after its last.

use iced_x86::Code::{self, *};
use iced_x86::{MemoryOperand, Register};
use smallvec::SmallVec;

use super::assembler::{Assembler, Operand, at, xmm, ymm};
use super::registers::{Allocation, USABLE};
use super::vectors::{Halves, Id, Operation, Pace, Vectors};
use super::{VECTOR_BYTES, Vector};
use crate::cpu::compiled::{Chain, Reading, Rows};

// The arguments of `Entry`, and registers that its caller does not expect to be kept.
const OPERANDS: Register = Register::RDI;
const ROWS: Register = Register::RSI;
const COLS: Register = Register::RDX;
const FRAME: Register = Register::RCX;
const CONSTANTS: Register = Register::R8;
const COL: Register = Register::R9;
const NEXT_COL: Register = Register::R10;
const ADDRESS: Register = Register::RAX;
const WORD: Register = Register::R11;
const SPARE: [usize; 2] = [USABLE, USABLE + 1];

/// In a shuffle, this gives a zero.
pub(super) const NO_BYTE: u8 = 0x80;

const LOAD: Code = VEX_Vmovups_ymm_ymmm256;
const STORE: Code = VEX_Vmovups_ymmm256_ymm;

struct Emitter<'a> {
    asm: Assembler,
    vectors: &'a Vectors,
    allocation: &'a Allocation,
    constants: Vec<Vector>,
    /// The operand whose stores go past the caches, and the size of its elements.
    streamed: Option<(usize, usize)>,
}

/// The code, and the constants that it is to be given.
pub(super) fn emit(chain: &Chain, vectors: &Vectors, allocation: &Allocation) -> (Vec<u8>, Vec<Vector>) {
    let operands = chain.readings.len() + chain.results.len();
    let last = chain.results.last().filter(|_| chain.streams);
    let streamed = last.map(|slot| (operands - 1, chain.program.dtype(*slot).size()));
    let mut emitter = Emitter { asm: Assembler::new(), vectors, allocation, constants: Vec::new(), streamed };

    emitter.compute_steady(Pace::Call);
    let row = emitter.asm.here();
    emitter.compute_steady(Pace::Row);
    emitter.asm.write(Xor_r64_rm64, &[COL.into(), COL.into()]);
    emitter.align_stream();
    emitter.write_loop(vectors.lanes, allocation.copies);
    (0..=vectors.lanes.ilog2()).rev().for_each(|power| emitter.write_loop(1 << power, 1));

    let asm = &mut emitter.asm;
    asm.write(Dec_rm64, &[ROWS.into()]);
    let finished = asm.jump_forward(Je_rel32_64);
    for operand in (0..operands).filter(|operand| chain.readings.get(*operand) != Some(&Reading::Once)) {
        asm.write(Mov_r64_rm64, &[WORD.into(), field(operand, std::mem::offset_of!(Rows, stride))]);
        asm.write(Add_rm64_r64, &[start_of_row(operand), WORD.into()]);
    }
    asm.jump(Jmp_rel32_64, row);
    asm.land(finished);
    asm.write(VEX_Vzeroupper, &[]);
    asm.write(Retnq, &[]);
    (emitter.asm.finish(), emitter.constants)
}

fn field(operand: usize, offset: usize) -> Operand {
    at(OPERANDS, (operand * size_of::<Rows>() + offset) as isize)
}

fn start_of_row(operand: usize) -> Operand {
    field(operand, std::mem::offset_of!(Rows, address))
}

/// An operand's present element, while [`ADDRESS`] holds what `seek` left there.
#[derive(Clone, Copy)]
struct Cursor(MemoryOperand);

impl Cursor {
    fn plus(self, bytes: isize) -> Operand {
        Operand::Memory(MemoryOperand {
            displacement: bytes as i64,
            displ_size: (bytes != 0).into(),
            ..self.0
        })
    }
}

impl Emitter<'_> {
    fn ids(&self, pace: Pace) -> Vec<Id> {
        let is_wanted =
            |id: &Id| self.allocation.homes[*id].is_used && self.vectors.instructions[*id].pace == pace;
        (0..self.vectors.instructions.len()).filter(is_wanted).collect()
    }

    fn constant(&mut self, vector: Vector) -> Operand {
        let index = self.constants.iter().position(|known| *known == vector).unwrap_or_else(|| {
            self.constants.push(vector);
            self.constants.len() - 1
        });
        at(CONSTANTS, (index * VECTOR_BYTES) as isize)
    }

    /// Where a value lies that is the same all along a row.
    fn in_memory(&mut self, id: Id) -> Operand {
        match self.vectors.instructions[id].operation {
            Operation::Constant(vector) => self.constant(vector),
            _ => at(FRAME, self.allocation.homes[id].frame_offset as isize),
        }
    }

    /// Computes the values of one pace other than that of points.
    fn compute_steady(&mut self, pace: Pace) {
        for id in self.ids(pace) {
            let (instruction, home) = (&self.vectors.instructions[id], self.in_memory(id));
            let register = self.allocation.homes[id].register;
            let result = register.unwrap_or(SPARE[0]);
            match instruction.operation {
                Operation::Broadcast { operand, size } => {
                    let code = match size {
                        1 => VEX_Vpbroadcastb_ymm_xmmm8,
                        2 => VEX_Vpbroadcastw_ymm_xmmm16,
                        4 => VEX_Vbroadcastss_ymm_m32,
                        8 => VEX_Vbroadcastsd_ymm_m64,
                        _ => VEX_Vbroadcastf128_ymm_m128,
                    };
                    self.asm.write(Mov_r64_rm64, &[ADDRESS.into(), start_of_row(operand)]);
                    self.asm.write(code, &[ymm(result), at(ADDRESS, 0)]);
                }
                Operation::Compute { .. } => self.compute(id, result, 1),
                _ => {
                    register.inspect(|register| self.asm.write(LOAD, &[ymm(*register), home]));
                    continue;
                }
            }
            self.asm.write(STORE, &[home, ymm(result)]);
        }
    }

    /// Takes single elements until the streamed result's vectors are aligned, as such stores require.
    fn align_stream(&mut self) {
        let Some((operand, size)) = self.streamed else { return };
        let top = self.asm.here();
        self.asm.write(Cmp_r64_rm64, &[COL.into(), COLS.into()]);
        let ended = self.asm.jump_forward(Jae_rel32_64);
        let cursor = self.seek(operand, size as isize);
        self.asm.write(Lea_r64_m, &[WORD.into(), cursor.plus(0)]);
        self.asm
            .write(Test_rm64_imm32, &[WORD.into(), Operand::Word((self.vectors.lanes * size - 1) as i32)]);
        let aligned = self.asm.jump_forward(Je_rel32_64);
        self.write_turn(1, 1);
        self.asm.write(Inc_rm64, &[COL.into()]);
        self.asm.jump(Jmp_rel32_64, top);
        self.asm.land(ended);
        self.asm.land(aligned);
    }

    fn write_loop(&mut self, lanes: usize, copies: usize) {
        let look_ahead = |asm: &mut Assembler| {
            asm.write(Lea_r64_m, &[NEXT_COL.into(), at(COL, (lanes * copies) as isize)]);
            asm.write(Cmp_r64_rm64, &[NEXT_COL.into(), COLS.into()]);
        };
        look_ahead(&mut self.asm);
        let too_few = self.asm.jump_forward(Ja_rel32_64);
        let top = self.asm.here();
        self.write_turn(lanes, copies);
        self.asm.write(Mov_r64_rm64, &[COL.into(), NEXT_COL.into()]);
        look_ahead(&mut self.asm);
        self.asm.jump(Jbe_rel32_64, top);
        self.asm.land(too_few);
    }

    fn write_turn(&mut self, lanes: usize, copies: usize) {
        for id in self.ids(Pace::Point) {
            let instruction = &self.vectors.instructions[id];
            let result = self.allocation.homes[id].register.unwrap_or_default();
            match instruction.operation {
                Operation::Load { operand, size, stride } => {
                    let step = stride * size as isize;
                    let cursor = self.seek(operand, step);
                    for copy in 0..copies {
                        let first = (copy * lanes) as isize * step;
                        if stride == 1 || lanes == 1 {
                            self.load(result + copy, cursor.plus(first), lanes * size);
                        } else {
                            self.load_strided(result + copy, cursor, first, [lanes, size], step);
                        }
                    }
                }
                Operation::Store { operand, size } => {
                    let (cursor, streams) =
                        (self.seek(operand, size as isize), self.streamed == Some((operand, size)));
                    let (first, spacing) = self.in_register(instruction.arguments[0], SPARE[0]);
                    for copy in 0..copies {
                        let to = cursor.plus((copy * lanes * size) as isize);
                        // A single element is aligned only as its parts are.
                        self.store(
                            to,
                            first + copy * spacing,
                            lanes * size,
                            streams && (lanes > 1 || size <= 8),
                        );
                    }
                }
                _ => self.compute(id, result, copies),
            }
        }
    }

    /// The register of a value's first copy, which may be `spare`, and how far the next copy's is from it.
    fn in_register(&mut self, id: Id, spare: usize) -> (usize, usize) {
        match self.allocation.homes[id].register {
            Some(register) => (register, usize::from(self.vectors.instructions[id].pace == Pace::Point)),
            None => {
                let home = self.in_memory(id);
                self.asm.write(LOAD, &[ymm(spare), home]);
                (spare, 0)
            }
        }
    }

    fn compute(&mut self, id: Id, result: usize, copies: usize) {
        let instruction = &self.vectors.instructions[id];
        let Operation::Compute { code, halves, immediate } = instruction.operation else {
            unreachable!("constants and broadcasts do not change along a row")
        };
        let name = |register, half| if halves == half { xmm(register) } else { ymm(register) };
        // Of three arguments the middle one can come from memory, so two spare registers are enough.
        let arguments = instruction.arguments.iter().enumerate().map(|(position, &argument)| {
            if instruction.arguments.len() == 3
                && position == 1
                && self.allocation.homes[argument].register.is_none()
            {
                Err(self.in_memory(argument))
            } else {
                Ok(self.in_register(argument, SPARE[position.min(1)]))
            }
        });
        let arguments: SmallVec<[Result<(usize, usize), Operand>; 3]> = arguments.collect();
        for copy in 0..copies {
            let arguments = arguments.iter().map(|argument| {
                argument.map_or_else(
                    |memory| memory,
                    |(first, spacing)| name(first + copy * spacing, Halves::Argument),
                )
            });
            let operands = [name(result + copy, Halves::Result)].into_iter().chain(arguments);
            self.asm.write(code, &operands.chain(immediate.map(Operand::Byte)).collect::<SmallVec<[_; 4]>>());
        }
    }

    /// Finds the present column of an operand whose elements are `step` bytes apart.
    fn seek(&mut self, operand: usize, step: isize) -> Cursor {
        if matches!(step, 1 | 2 | 4 | 8) {
            self.asm.write(Mov_r64_rm64, &[ADDRESS.into(), start_of_row(operand)]);
            return Cursor(MemoryOperand::with_base_index_scale(ADDRESS, COL, step as u32));
        }
        self.asm.write(Imul_r64_rm64_imm32, &[ADDRESS.into(), COL.into(), Operand::Word(step as i32)]);
        self.asm.write(Add_r64_rm64, &[ADDRESS.into(), start_of_row(operand)]);
        Cursor(MemoryOperand::with_base(ADDRESS))
    }

    fn load(&mut self, register: usize, from: Operand, bytes: usize) {
        let code = match bytes {
            1 => VEX_Vpbroadcastb_xmm_xmmm8,
            2 => VEX_Vpbroadcastw_xmm_xmmm16,
            4 => VEX_Vmovd_xmm_rm32,
            8 => VEX_Vmovq_xmm_xmmm64,
            16 => VEX_Vmovups_xmm_xmmm128,
            _ => return self.asm.write(LOAD, &[ymm(register), from]),
        };
        self.asm.write(code, &[xmm(register), from]);
    }

    /// Loads the bytes from the first element to the last in chunks, and shuffles the elements out of each.
    /// A shuffle stays within one half of a register, so each half has chunks of its own.
    fn load_strided(
        &mut self,
        register: usize,
        cursor: Cursor,
        first: isize,
        [lanes, size]: [usize; 2],
        step: isize,
    ) {
        const HALF: usize = VECTOR_BYTES / 2;
        let in_half = lanes.min(HALF / size);
        let reach = (in_half - 1) as isize * step;
        let span = reach.unsigned_abs() + size;
        let chunk = HALF.min(1 << span.ilog2());
        for wanted in (0..span).step_by(chunk) {
            let start = wanted.min(span - chunk);
            let shuffle = self.constant(Vector(std::array::from_fn(|byte| {
                let source = ((byte % HALF / size) as isize * step - reach.min(0)) as usize;
                let source = source.wrapping_add(byte % size);
                let is_here = byte % HALF < in_half * size && (wanted..start + chunk).contains(&source);
                if is_here { (source - start) as u8 } else { NO_BYTE }
            })));
            let (to, from) =
                (if wanted == 0 { register } else { SPARE[0] }, first + reach.min(0) + start as isize);
            self.load(to, cursor.plus(from), chunk);
            if lanes > in_half {
                let high = cursor.plus(from + in_half as isize * step);
                self.asm
                    .write(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, &[ymm(to), ymm(to), high, Operand::Byte(1)]);
            }
            self.asm.write(VEX_Vpshufb_ymm_ymm_ymmm256, &[ymm(to), ymm(to), shuffle]);
            if to != register {
                self.asm.write(VEX_Vpor_ymm_ymm_ymmm256, &[ymm(register), ymm(register), ymm(to)]);
            }
        }
    }

    /// Single elements are streamed too where they can be, since a line that is partly cached is slow to write.
    fn store(&mut self, to: Operand, register: usize, bytes: usize, streams: bool) {
        let (asm, low, first) = (&mut self.asm, xmm(register), Operand::Byte(0));
        match (bytes, streams) {
            (1, _) => asm.write(VEX_Vpextrb_r32m8_xmm_imm8, &[to, low, first]),
            (2, _) => asm.write(VEX_Vpextrw_r32m16_xmm_imm8, &[to, low, first]),
            (4, false) => asm.write(VEX_Vmovd_rm32_xmm, &[to, low]),
            (4, true) => {
                asm.write(VEX_Vmovd_rm32_xmm, &[Register::R11D.into(), low]);
                asm.write(Movnti_m32_r32, &[to, Register::R11D.into()]);
            }
            (8, false) => asm.write(VEX_Vmovq_xmmm64_xmm, &[to, low]),
            (8, true) => {
                asm.write(VEX_Vmovq_rm64_xmm, &[WORD.into(), low]);
                asm.write(Movnti_m64_r64, &[to, WORD.into()]);
            }
            (16, false) => asm.write(VEX_Vmovups_xmmm128_xmm, &[to, low]),
            (16, true) => asm.write(VEX_Vmovntps_m128_xmm, &[to, low]),
            (_, false) => asm.write(STORE, &[to, ymm(register)]),
            (_, true) => asm.write(VEX_Vmovntps_m256_ymm, &[to, ymm(register)]),
        }
    }
}
