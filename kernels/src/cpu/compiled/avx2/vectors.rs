//! Straight-line vector instructions, before they have registers.

use iced_x86::Code;
use smallvec::SmallVec;
use strideq_ir::Constant;

use super::{VECTOR_BYTES, Vector};

/// The position of an instruction, which names its value.
pub(super) type Id = usize;

/// How often a value changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pace {
    Call,
    Row,
    Point,
}

/// Which of an instruction's registers are named by their low halves.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Halves {
    None,
    Argument,
    Result,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Constant(Vector),
    /// One element of `size` bytes in every lane.
    Broadcast {
        operand: usize,
        size: usize,
    },
    Load {
        operand: usize,
        size: usize,
        stride: isize,
    },
    Store {
        operand: usize,
        size: usize,
    },
    Compute {
        code: Code,
        halves: Halves,
        immediate: Option<u8>,
    },
}

#[derive(PartialEq)]
pub(super) struct Instruction {
    pub operation: Operation,
    pub arguments: SmallVec<[Id; 3]>,
    pub pace: Pace,
}

/// Every value has `lanes` elements, packed into the low bytes of a register.
pub(super) struct Vectors {
    pub instructions: Vec<Instruction>,
    pub lanes: usize,
}

impl Vectors {
    pub fn push(&mut self, operation: Operation, arguments: &[Id], pace: Pace) -> Id {
        let instruction = Instruction { operation, arguments: arguments.into(), pace };
        let known = (pace != Pace::Point).then(|| self.instructions.iter().position(|x| *x == instruction));
        known.flatten().unwrap_or_else(|| {
            self.instructions.push(instruction);
            self.instructions.len() - 1
        })
    }

    pub fn compute(&mut self, code: Code, halves: Halves, arguments: &[Id], immediate: Option<u8>) -> Id {
        let pace = arguments.iter().map(|id| self.instructions[*id].pace).fold(Pace::Call, Pace::max);
        self.push(Operation::Compute { code, halves, immediate }, arguments, pace)
    }

    pub fn op(&mut self, code: Code, arguments: &[Id]) -> Id {
        self.compute(code, Halves::None, arguments, None)
    }

    pub fn op_with(&mut self, code: Code, arguments: &[Id], immediate: u8) -> Id {
        self.compute(code, Halves::None, arguments, Some(immediate))
    }

    pub fn bytes(&mut self, bytes: [u8; VECTOR_BYTES]) -> Id {
        self.push(Operation::Constant(Vector(bytes)), &[], Pace::Call)
    }

    /// The low `size` bytes of `bits` in every lane.
    pub fn bits(&mut self, size: usize, bits: u64) -> Id {
        self.bytes(std::array::from_fn(|at| bits.to_le_bytes()[at % size]))
    }

    pub fn constant(&mut self, value: Constant) -> Id {
        self.bits(value.dtype().size(), value.bits())
    }
}
