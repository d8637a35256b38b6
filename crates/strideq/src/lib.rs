//! SYCL's model for stable Rust: devices, queues, unified memory and fused strided arrays, on the
//! CPU, OpenCL and CUDA. The device is chosen at run time, and nothing needs an SDK to build.
//!
//! ```
//! use strideq::prelude::*;
//!
//! let queue = Device::best()?.queue();
//! let a = Array::<f32>::arange(&queue, 0.0, 12.0, 1.0)?.reshape([3, 4])?;
//!
//! // One pass over memory, with no temporary array.
//! let lengths = (&a * &a + 1.0).sqrt().max_axis(1);
//! assert_eq!(lengths.shape()?, [3]);
//!
//! // Views share memory.
//! a.slice(s![.., ..;2])?.fill(0.0)?;
//! assert_eq!(a.sum().item()?, 36.0);
//! # Ok::<(), strideq::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | choose a device and order work on it | [`Device`], [`Queue`], [`Event`] |
//! | allocate device, shared or host memory | [`Usm`] |
//! | make, view and read arrays | [`Array`], [`s!`] |
//! | compute | [`Expr`] |
//! | compute with dtypes known only at run time | [`DynArray`], [`DynExpr`] |
//! | work on your own slices | [`QueueExt::scope`] |

mod array;
mod expr;
mod fault;
mod foreign;
#[cfg(feature = "npy")]
pub mod io;
mod scalar;

pub use array::{
    Array, ArrayReadGuard, ArrayWriteGuard, AxisIndex, DynArray, Flags, Lend, Placement, QueueExt, Scope,
    Strided, Subscript,
};
pub use expr::{Axes, DeviceFn, DynExpr, Expr, Function, Keep, Literal, Operand, Operands, explain, map};
#[doc(hidden)]
pub use fault::KernelFault;
pub use foreign::{ForeignArguments, ForeignKernel};
pub use scalar::{Bitwise, Float, Integer, Logical, Number, Scalar};
pub use strideq_ir::{DType, DTypeKind};
pub use strideq_runtime::{
    Accessor, AccessorMut, Allocation, Aspects, Backend, Device, DevicePtr, DeviceType, Element, Error,
    ErrorKind, Event, HostPtr, KernelStats, Limits, PoolStats, Profile, Queue, ReadGuard, Result, Usm,
    UsmKind, UsmTier, Value, WriteGuard, kind,
};

/// What most programs need: `use strideq::prelude::*;`.
pub mod prelude {
    pub use crate::Subscript::{Ellipsis, NewAxis};
    pub use crate::{
        Array, Aspects, DType, Device, DynArray, DynExpr, Element, Event, Expr, Float, Integer, Keep, Number,
        Queue, QueueExt, Scalar, Usm, UsmKind, s,
    };
}

/// Keeps others from implementing a trait, so that it can grow.
mod sealed {
    pub trait Sealed {}
}
