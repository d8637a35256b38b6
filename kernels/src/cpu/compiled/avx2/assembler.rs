//! Instructions as bytes.

use iced_x86::{Code, Encoder, Instruction, MemoryOperand, OpKind, Register};

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    Memory(MemoryOperand),
    Byte(u8),
    Word(i32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

pub(super) fn ymm(number: usize) -> Operand {
    (Register::YMM0 + number as u32).into()
}

pub(super) fn xmm(number: usize) -> Operand {
    (Register::XMM0 + number as u32).into()
}

pub(super) fn at(base: Register, offset: isize) -> Operand {
    Operand::Memory(MemoryOperand::with_base_displ(base, offset as i64))
}

/// A jump whose target is still to come, by the position of its end.
#[must_use]
pub(super) struct Forward(usize);

pub(super) struct Assembler {
    encoder: Encoder,
    len: usize,
    /// Each forward jump, and where it lands.
    landings: Vec<(Forward, usize)>,
}

impl Assembler {
    pub fn new() -> Self {
        Self { encoder: Encoder::new(64), len: 0, landings: Vec::new() }
    }

    /// Where the next instruction starts.
    pub fn here(&self) -> usize {
        self.len
    }

    pub fn write(&mut self, code: Code, operands: &[Operand]) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        for (position, operand) in (0..).zip(operands) {
            let kind = match *operand {
                Operand::Register(register) => {
                    instruction.set_op_register(position, register);
                    OpKind::Register
                }
                Operand::Memory(memory) => {
                    instruction.set_memory_base(memory.base);
                    instruction.set_memory_index(memory.index);
                    instruction.set_memory_index_scale(memory.scale);
                    instruction.set_memory_displacement64(memory.displacement as u64);
                    instruction.set_memory_displ_size(memory.displ_size);
                    OpKind::Memory
                }
                Operand::Byte(byte) => {
                    instruction.set_immediate8(byte);
                    OpKind::Immediate8
                }
                Operand::Word(word) => {
                    instruction.set_immediate32to64(word.into());
                    OpKind::Immediate32to64
                }
            };
            instruction.set_op_kind(position, kind);
        }
        self.encode(&instruction);
    }

    /// `code` must be a jump with a 32-bit distance.
    pub fn jump(&mut self, code: Code, target: usize) {
        let mut instruction = Instruction::new();
        instruction.set_code(code);
        instruction.set_op0_kind(OpKind::NearBranch64);
        instruction.set_near_branch64(target as u64);
        self.encode(&instruction);
    }

    pub fn jump_forward(&mut self, code: Code) -> Forward {
        self.jump(code, 0);
        Forward(self.len)
    }

    pub fn land(&mut self, jump: Forward) {
        self.landings.push((jump, self.len));
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut bytes = self.encoder.take_buffer();
        for (Forward(end), target) in self.landings {
            bytes[end - 4..end].copy_from_slice(&((target - end) as u32).to_le_bytes());
        }
        bytes
    }

    fn encode(&mut self, instruction: &Instruction) {
        let encoded = self.encoder.encode(instruction, self.len as u64);
        self.len += encoded.unwrap_or_else(|cause| unreachable!("{:?}: {cause}", instruction.code()));
    }
}
