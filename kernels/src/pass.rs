//! One sweep over memory: a fused program, the space that it runs over, and an optional reduction.

use smallvec::SmallVec;
use strideq_ir::{Builder, Constant, DType, Value};

use crate::ops::lowering::{maximum, minimum};
use crate::{MAX_ARGUMENTS, Op, Space, UserFn, UserOperator};

/// The position of a step in its program, which names that step's value.
pub type Slot = u16;

/// What an input gives at each point of the space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The element at the point's offset.
    Memory(DType),
    /// The offset itself, as an `i64`. Ranges and `argmax` count this way, with no memory.
    Position,
}

/// One operation of a program. It refers only to earlier slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The input with this index.
    Input(u16),
    /// The pass's scalar with this index.
    Scalar(u16),
    /// A conversion to the step's dtype.
    Cast(Slot),
    /// The complex number with these parts.
    Join([Slot; 2]),
    /// A condition, the value where it is true and the value where it is false.
    Select([Slot; 3]),
    /// A function. A unary one has its argument twice.
    Apply(Op, [Slot; 2]),
    /// A user's function. The slots past its parameters are 0.
    Call(&'static UserFn, [Slot; MAX_ARGUMENTS]),
    /// The combination of a slot's values in the point's *row*: all along the reduced dimensions. It
    /// finds no position. The row must be within a GPU's [`longest_row`](crate::gpu::Target::longest_row),
    /// or along one dimension on the CPU.
    Total(Reduction, Slot),
}

impl Step {
    /// The slots that this step reads.
    pub fn arguments(&self) -> &[Slot] {
        match self {
            Self::Input(_) | Self::Scalar(_) => &[],
            Self::Cast(slot) | Self::Total(_, slot) => std::slice::from_ref(slot),
            Self::Join(slots) => slots,
            Self::Select(slots) => slots,
            Self::Apply(op, slots) => &slots[..op.arity()],
            Self::Call(function, slots) => &slots[..function.parameters().len()],
        }
    }

    /// The same operation on other slots.
    pub(crate) fn with_arguments(self, mut rename: impl FnMut(Slot) -> Slot) -> Self {
        match self {
            Self::Input(_) | Self::Scalar(_) => self,
            Self::Cast(slot) => Self::Cast(rename(slot)),
            Self::Total(reduction, slot) => Self::Total(reduction, rename(slot)),
            Self::Join(slots) => Self::Join(slots.map(rename)),
            Self::Select(slots) => Self::Select(slots.map(rename)),
            Self::Apply(op, slots) => Self::Apply(op, slots.map(rename)),
            Self::Call(function, mut slots) => {
                slots[..function.parameters().len()].iter_mut().for_each(|slot| *slot = rename(*slot));
                Self::Call(function, slots)
            }
        }
    }
}

/// What a step costs that takes many instructions, where most take one.
const COSTLY: usize = 8;

/// Straight-line code for one element. It holds no sizes or values, so it can key a kernel cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// One for each operand of the space but the last, which is the output.
    pub inputs: SmallVec<[Source; 8]>,
    /// The operations in order, each with the dtype of its result.
    pub steps: Vec<(Step, DType)>,
    /// The result.
    pub value: Slot,
    /// For `argmin` and `argmax`, the `i64` to report for the winning value.
    pub position: Option<Slot>,
}

impl Program {
    /// Appends a step.
    pub fn push(&mut self, step: Step, dtype: DType) -> Slot {
        self.steps.push((step, dtype));
        (self.steps.len() - 1) as Slot
    }

    /// Appends an input and the step that reads it.
    pub fn push_input(&mut self, source: Source) -> Slot {
        self.inputs.push(source);
        let dtype = match source {
            Source::Memory(dtype) => dtype,
            Source::Position => DType::I64,
        };
        self.push(Step::Input(self.inputs.len() as u16 - 1), dtype)
    }

    /// The dtype of a slot.
    pub fn dtype(&self, slot: Slot) -> DType {
        self.steps[usize::from(slot)].1
    }

    /// Whether it has a [`Step::Total`].
    pub fn has_totals(&self) -> bool {
        self.steps.iter().any(|(step, _)| matches!(step, Step::Total(..)))
    }

    pub(crate) fn calls_user(&self) -> bool {
        self.steps.iter().any(|(step, _)| matches!(step, Step::Call(..)))
    }

    /// The dtype of what a pass stores.
    pub fn output_dtype(&self) -> DType {
        self.dtype(self.position.unwrap_or(self.value))
    }
}

/// How values along the reduced dimensions combine. A NaN wins every comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// For numbers, real or complex.
    Sum,
    /// For numbers, real or complex.
    Product,
    /// For bools this is `all`.
    Min,
    /// For bools this is `any`.
    Max,
    /// The lowest position of the least value.
    ArgMin,
    /// The lowest position of the greatest value.
    ArgMax,
}

impl Reduction {
    /// The value that changes nothing when it is combined with another.
    pub fn identity(self, dtype: DType) -> Constant {
        match self {
            Self::Sum => Constant::from_int(dtype, 0),
            Self::Product => Constant::from_int(dtype, 1),
            Self::Min | Self::ArgMin => Constant::greatest(dtype),
            Self::Max | Self::ArgMax => Constant::least(dtype),
        }
    }

    /// Kernel IR for the combination of two values.
    pub fn combine(self, k: &Builder, a: Value, b: Value) -> Value {
        match self {
            Self::Sum => k.add(a, b),
            Self::Product => k.mul(a, b),
            Self::Min | Self::ArgMin => minimum(k, a, b),
            Self::Max | Self::ArgMax => maximum(k, a, b),
        }
    }

    /// Whether the result is a position and not a value.
    pub fn finds_position(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }
}

/// A reduction, built in or a user's. A kernel's key holds a `Fold<()>`, since a user's identity is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold<Identity = Constant> {
    /// One whose identity follows from the dtype.
    BuiltIn(Reduction),
    /// An operator and its identity.
    User(&'static UserOperator, Identity),
}

impl From<Reduction> for Fold {
    fn from(reduction: Reduction) -> Self {
        Self::BuiltIn(reduction)
    }
}

impl Fold {
    /// The value that changes nothing when it is combined with one of `dtype`.
    pub fn identity(self, dtype: DType) -> Constant {
        match self {
            Self::BuiltIn(reduction) => reduction.identity(dtype),
            Self::User(_, identity) => identity,
        }
    }

    /// Whether the result is a position and not a value.
    pub fn finds_position(self) -> bool {
        matches!(self, Self::BuiltIn(reduction) if reduction.finds_position())
    }

    pub(crate) fn without_identity(self) -> Fold<()> {
        match self {
            Self::BuiltIn(reduction) => Fold::BuiltIn(reduction),
            Self::User(operator, _) => Fold::User(operator, ()),
        }
    }
}

/// Everything about one sweep but the addresses of its operands.
#[derive(Clone, Debug)]
pub struct Pass {
    /// What is computed at each point.
    pub program: Program,
    /// The values of the program's [`Step::Scalar`]s.
    pub scalars: SmallVec<[Constant; 4]>,
    /// The points, simplified. There is at least one.
    pub space: Space,
    /// How the program's values combine along the reduced dimensions. A program with totals may have
    /// none: its value is then stored at each point, or once for a row along which the output stays.
    pub reduction: Option<Fold>,
}

impl Pass {
    /// A rough count of the instructions that one point takes.
    pub(crate) fn cost(&self) -> usize {
        let cost = |(step, _): &(Step, _)| match step {
            Step::Scalar(_) => 0,
            Step::Apply(op, [x, _]) => {
                let dtype = self.program.dtype(*x);
                COSTLY * op.costly_calls(dtype)
                    + if dtype.is_complex() || dtype.is_half() { 3 } else { usize::from(!op.is_costly()) }
            }
            Step::Call(..) => COSTLY,
            _ => 1,
        };
        let finish = if matches!(self.reduction, Some(Fold::User(..))) { COSTLY } else { 1 };
        finish + self.program.steps.iter().map(cost).sum::<usize>()
    }

    /// The bytes by which an operand's address moves for each element of its offset.
    pub(crate) fn element_size(&self, operand: usize) -> usize {
        match self.program.inputs.get(operand) {
            Some(Source::Memory(dtype)) => dtype.size(),
            Some(Source::Position) => 1,
            None => self.program.output_dtype().size(),
        }
    }

    pub(crate) fn calls_user(&self) -> bool {
        self.program.calls_user() || matches!(self.reduction, Some(Fold::User(..)))
    }
}
