//! Running [`Code`] on one tile after another.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use smallvec::SmallVec;
use strideq_ir::Constant;

use super::call::CallArgs;
use super::code::{Action, Code, Instruction, Level, Place, Value};
use super::combine::{CombineArgs, Lanes};
use super::compiled::{FRAME_ALIGNMENT, Rows};
use super::lanes::MapArgs;
use super::movement::{Block, CACHE_LINE, Scratch, fill};
use super::shapes::TileShape;
use super::tiling::{Tile, Tiling};
use crate::MAX_ARGUMENTS;

/// The registers of small work are on the stack.
const STACK_BYTES: usize = 2048;

/// Code, with the tiles that it is for and the places of its registers.
pub(super) struct Evaluator {
    pub code: Code,
    pub tiling: Tiling,
    /// Where each value's register starts. The chains' frame comes first.
    offsets: Vec<usize>,
    bytes: usize,
}

impl Evaluator {
    pub fn new(code: Code, tiling: Tiling) -> Self {
        let widest = code.values.iter().map(|value| value.element_size).max().unwrap_or(1);
        let TileShape { rows, piece, .. } = tiling.shape;
        // The extra line keeps registers from competing for the same cache sets.
        let in_lines = |len: usize| (len * widest).next_multiple_of(CACHE_LINE) + CACHE_LINE;
        let sizes = [widest, in_lines(rows), in_lines(rows * piece)];
        const { assert!(CACHE_LINE.is_multiple_of(FRAME_ALIGNMENT)) };
        let mut bytes = code.frame_bytes;
        let starts: [usize; 3] = std::array::from_fn(|level| {
            let start = bytes.next_multiple_of(CACHE_LINE);
            bytes = start + code.registers[level] * sizes[level];
            start
        });
        let offset =
            |value: &Value| starts[value.level as usize] + value.register * sizes[value.level as usize];
        Self { offsets: code.values.iter().map(offset).collect(), code, tiling, bytes }
    }

    /// Lends `work` an interpreter, whose prelude has run.
    ///
    /// # Safety
    ///
    /// `origin` must be a tile of valid operands, with as many rows as any, and `scalars` those of the pass.
    #[inline]
    pub unsafe fn with_interpreter<R>(
        &self,
        origin: &Tile,
        scalars: &[Constant],
        work: impl FnOnce(&mut Interpreter) -> R,
    ) -> R {
        #[repr(align(64))]
        struct Stack([MaybeUninit<u8>; STACK_BYTES]);
        let mut stack = Stack([MaybeUninit::uninit(); STACK_BYTES]);
        let mut heap = (self.bytes > STACK_BYTES).then(|| Scratch::new(self.bytes));
        let memory = heap.as_mut().map_or(stack.0.as_mut_ptr().cast(), Scratch::start);
        let mut interpreter = Interpreter { evaluator: self, scalars, memory, held: SmallVec::new() };
        for offset in &self.offsets {
            interpreter.held.push(Held { data: memory.wrapping_add(*offset), source: None });
        }
        // SAFETY: the prelude reads only inputs that never move. What it spreads over a whole tile serves any.
        unsafe { interpreter.execute(&self.code.prelude, origin, &(0..self.tiling.shape.piece), None) };
        work(&mut interpreter)
    }
}

/// Where a value lies for the present tile.
#[derive(Clone, Copy)]
struct Held {
    data: *mut u8,
    /// For an input that is kept, the address and the sides of the block that its register has.
    source: Option<(isize, [usize; 2])>,
}

/// The registers in which one thread runs a [`Code`].
pub(super) struct Interpreter<'a> {
    pub evaluator: &'a Evaluator,
    scalars: &'a [Constant],
    memory: *mut u8,
    held: SmallVec<[Held; 16]>,
}

impl Interpreter<'_> {
    /// Evaluates some columns of a tile, and says where the dense results lie until the next call. They are
    /// null if the code has stored them.
    ///
    /// Results that a loop computes or moves are put at `target`, if there is one.
    ///
    /// # Safety
    ///
    /// The tile must be one of this tiling's, over valid operands, and `cols` at most a piece of its
    /// columns. `target` must have room for the results, apart from every input.
    #[inline]
    pub unsafe fn run(&mut self, tile: &Tile, cols: &Range<usize>, target: Option<*mut u8>) -> Lanes {
        let code = &self.evaluator.code;
        // SAFETY: the caller's promises.
        unsafe { self.execute(&code.body, tile, cols, target) };
        let data = |id: Option<usize>| id.map_or(ptr::null_mut(), |id| self.held[id].data);
        Lanes { values: data(code.result), positions: data(code.position).cast() }
    }

    unsafe fn execute(
        &mut self,
        list: &[Instruction],
        tile: &Tile,
        cols: &Range<usize>,
        target: Option<*mut u8>,
    ) {
        let Evaluator { code, tiling, offsets, .. } = self.evaluator;
        let held = &mut self.held[..];
        let row_bytes = |Value { level, element_size, .. }: Value| match level {
            Level::Pass => 0,
            Level::Row => element_size as isize,
            Level::Point => (element_size * cols.len()) as isize,
        };
        for instruction in list {
            let (action, id) = match instruction {
                Instruction::Loop { action, result } => (action, *result),
                Instruction::Chain { routine, places, by_rows, .. } => {
                    let mut operands = SmallVec::<[Rows; 16]>::new();
                    for place in places {
                        operands.push(match *place {
                            Place::Value(id) => Rows {
                                address: held[id].data.expose_provenance() as isize,
                                stride: row_bytes(code.values[id]),
                            },
                            Place::Operand(operand) => {
                                let Block { address, row_stride, .. } = tiling.block(tile, operand, cols);
                                Rows { address, stride: row_stride }
                            }
                        });
                    }
                    let sides = if *by_rows { [tile.rows, cols.len()] } else { [1, tile.rows * cols.len()] };
                    // SAFETY: each place has these rows, laid end to end unless the chain goes by rows. Registers
                    // that it writes are none that it reads, and the output is the last result.
                    unsafe { routine.run(&mut operands, sides, self.memory) };
                    continue;
                }
            };
            let value = code.values[id];
            let out = match target {
                Some(target) if code.result == Some(id) && !value.is_kept => target,
                _ => self.memory.wrapping_add(offsets[id]),
            };
            let [rows, width] = match value.level {
                Level::Pass => [1, 1],
                Level::Row => [tile.rows, 1],
                Level::Point => [tile.rows, cols.len()],
            };
            let len = rows * width;
            held[id].data = out;
            // SAFETY: each argument is an earlier value for this tile, of the level that the action takes. Blocks
            // are parts of a valid tile. `out` has room for `len` elements, and is none of those.
            unsafe {
                match *action {
                    Action::Scalar(index) => fill(out, 1, self.scalars[index]),
                    Action::Constant(constant) => fill(out, 1, constant),
                    Action::Load { operand, is_memory, gather } => {
                        let block = Block { rows, cols: width, ..tiling.block(tile, operand, cols) };
                        let source = Some((block.address, [rows, width]));
                        if is_memory && block.is_dense(value.element_size) {
                            held[id].data = block.pointer();
                        } else if !value.is_kept || held[id].source != source {
                            gather((block, out));
                            held[id].source = source;
                        }
                    }
                    Action::Spread { from, gather } => {
                        let (address, row_stride) =
                            (held[from].data.expose_provenance(), row_bytes(code.values[from]));
                        gather((
                            Block { address: address as isize, rows, cols: width, row_stride, col_stride: 0 },
                            out,
                        ));
                    }
                    Action::Map { run, arguments } => {
                        run(MapArgs { len, out, inputs: arguments.map(|id| held[id].data.cast_const()) });
                    }
                    Action::Call { run, ref arguments } => {
                        let mut inputs = [ptr::null(); MAX_ARGUMENTS];
                        inputs
                            .iter_mut()
                            .zip(arguments)
                            .for_each(|(input, id)| *input = held[*id].data.cast_const());
                        run(CallArgs { len, out, inputs });
                    }
                    Action::Total { combine, identity, terms } => {
                        fill(out, len, identity);
                        combine.run(CombineArgs::new(
                            Lanes::of(out),
                            Lanes::of(held[terms].data),
                            len,
                            cols.len(),
                        ));
                    }
                }
            }
        }
    }
}
