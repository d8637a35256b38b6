//! The kernel IR: pure expressions bound once to values, and effects in structured statements.
//!
//! Operations mean what they mean in Rust, with integers wrapping. A `bool` in memory is a byte,
//! loaded as `!= 0`. Indices are `i64`.

use crate::{Constant, DType};

/// The result of an [`Expr`]. It is visible in the rest of the block that binds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(pub(crate) usize);

/// A work-item's own mutable variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable(pub(crate) usize);

/// Memory that a kernel indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffer {
    /// The parameter at this position.
    Global(usize),
    /// The group's local array at this position.
    Local(usize),
}

/// One argument of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// A pointer to device memory.
    Buffer {
        /// The type pointed to.
        dtype: DType,
        /// Whether the kernel may store through it.
        writable: bool,
    },
    /// A value.
    Scalar(DType),
}

/// An array that the items of one group share. It starts with unspecified contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalArray {
    /// The type of its elements.
    pub dtype: DType,
    /// How many it has.
    pub len: usize,
}

/// A coordinate of the launch along one axis, of which axis 0 varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Id {
    /// The item's position in its group.
    Local,
    /// The group's position in the launch.
    Group,
    /// The number of items in a group.
    GroupSize,
}

/// An operation on one value that keeps its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// `-`, for numbers.
    Neg,
    /// `!`, for integers and bools.
    Not,
}

/// An operation on two values of one type, giving that type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// Integers truncate. The kernel must rule out a zero divisor and `MIN / -1`.
    Div,
    /// For integers only, on the terms of `Div`.
    Rem,
    And,
    Or,
    Xor,
    /// The count is masked to the type's width.
    Shl,
    /// The count is masked to the type's width.
    Shr,
}

/// A comparison of two values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

macro_rules! math_functions {
    ($($arity:literal: $($variant:ident $name:ident),*;)*) => {
        /// A function of floats that OpenCL C and CUDA C both have, under one name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum MathFn {
            $($($variant,)*)*
        }

        impl MathFn {
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $($(Self::$variant => stringify!($name),)*)*
                }
            }

            pub(crate) fn arity(self) -> usize {
                match self {
                    $($(Self::$variant)|* => $arity,)*
                }
            }
        }
    };
}

math_functions! {
    1: Abs fabs, Acos acos, Acosh acosh, Asin asin, Asinh asinh, Atan atan, Atanh atanh, Cbrt cbrt, Ceil ceil,
       Cos cos, Cosh cosh, Exp exp, Exp2 exp2, Expm1 expm1, Floor floor, Log log, Log10 log10, Log1p log1p,
       Log2 log2, RoundEven rint, Sin sin, Sinh sinh, Sqrt sqrt, Tan tan, Tanh tanh, Trunc trunc;
    2: Atan2 atan2, CopySign copysign, Fmod fmod, Hypot hypot, NextAfter nextafter, Pow pow;
}

/// A computation without effects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    /// A value fixed in the source.
    Constant(Constant),
    /// The scalar parameter at this position.
    Param(usize),
    /// A coordinate along axis 0, 1 or 2.
    Id(Id, u8),
    /// A variable's present value.
    Read(Variable),
    /// The element at an index.
    Load(Buffer, Value),
    /// See [`UnaryOp`].
    Unary(UnaryOp, Value),
    /// See [`BinaryOp`].
    Binary(BinaryOp, Value, Value),
    /// See [`CompareOp`].
    Compare(CompareOp, Value, Value),
    /// The second value if the first is true, else the third.
    Select(Value, Value, Value),
    /// Rust's `as`; to `bool`, `!= 0`.
    Cast(DType, Value),
    /// A float's bits as the unsigned integer of its size, or the reverse.
    Bitcast(DType, Value),
    /// See [`MathFn`].
    Call(MathFn, Vec<Value>),
}

/// One step of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// Binds a value.
    Let(Value, Expr),
    /// Declares a variable with its first value.
    Declare(Variable, Value),
    /// Changes a variable.
    Assign(Variable, Value),
    /// Stores the second value at the index that the first gives.
    Store(Buffer, Value, Value),
    /// Runs the block if the value is true.
    If(Value, Vec<Statement>),
    /// Repeats the block until a `Break`.
    Loop(Vec<Statement>),
    /// Leaves the innermost loop.
    Break,
    /// Waits for the whole group, and makes its stores to local arrays visible.
    Barrier,
}

/// A function that every item of a launch runs.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) name: String,
    pub(crate) params: Vec<Param>,
    pub(crate) local_arrays: Vec<LocalArray>,
    pub(crate) value_types: Vec<DType>,
    pub(crate) variable_types: Vec<DType>,
    pub(crate) body: Vec<Statement>,
}

impl Kernel {
    /// The type of a buffer's elements, unless it names no buffer.
    pub(crate) fn element_type(&self, buffer: Buffer) -> Option<DType> {
        match buffer {
            Buffer::Local(position) => self.local_arrays.get(position).map(|array| array.dtype),
            Buffer::Global(position) => match self.params.get(position)? {
                Param::Buffer { dtype, .. } => Some(*dtype),
                Param::Scalar(_) => None,
            },
        }
    }
}
