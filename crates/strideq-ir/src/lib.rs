//! The dtypes and the kernel IR of strideq, with its builder, validator and C printer.
//!
//! This crate is internal: use `strideq`. It knows nothing of devices or arrays.

mod builder;
mod constant;
mod dtype;
mod kernel;
mod print;
mod validate;

pub use builder::Builder;
pub use constant::{Constant, Primitive};
pub use dtype::{DType, DTypeKind};
pub use kernel::{
    BinaryOp, Buffer, CompareOp, Expr, Id, Kernel, LocalArray, MathFn, Param, Statement, UnaryOp, Value,
    Variable,
};
pub use print::Dialect;
pub use validate::{InvalidKernel, ValidKernel};
