//! Users' functions without their types, so that a program can hold them.
//!
//! Their CPU loops are generic, and so are compiled in the crate that names the function.

use std::any::TypeId;
use std::fmt;
use std::hash::{Hash, Hasher};

use strideq_ir::{Builder, DType, Primitive, Value};

use crate::cpu::Isa;
use crate::cpu::call::{Arguments, CallLoop, call_loop};
use crate::cpu::combine::{Combiner, user_combiner};
use crate::scan::cpu::{ScanLoop, scan_loop};

/// The most arguments that a user's function takes.
pub const MAX_ARGUMENTS: usize = 8;

/// Why a kernel could not be written.
pub type BuildError = Box<dyn std::error::Error + Send + Sync>;

/// A user's function of scalars, for the CPU and as kernel IR.
pub trait Body: 'static {
    /// A tuple of scalars.
    type Args: Arguments;
    /// The result.
    type Output: Primitive;

    /// The name to show.
    const NAME: &'static str;

    /// Implementations are `#[inline(always)]`. They may unwind.
    fn call(args: Self::Args) -> Self::Output;

    /// Writes the body in place.
    fn lower(k: &Builder, args: &[Value]) -> Result<Value, BuildError>;

    /// [`call`](Self::call) for each element of a tile. A function whose neighbouring results share
    /// their work has its own, which is `#[inline(always)]`.
    ///
    /// # Safety
    ///
    /// Each input must have `len` elements of its argument's type, and `out`, apart from them, room for as many.
    #[inline(always)]
    unsafe fn call_tile(inputs: &[*const u8; MAX_ARGUMENTS], out: *mut Self::Output, len: usize) {
        for index in 0..len {
            // SAFETY: `index` is below `len`.
            unsafe { out.add(index).write(Self::call(Self::Args::load(inputs, index))) }
        }
    }

    /// [`lower`](Self::lower) for each point of a pack, which may share their work likewise.
    fn lower_pack(k: &Builder, points: &[Vec<Value>]) -> Result<Vec<Value>, BuildError> {
        points.iter().map(|args| Self::lower(k, args)).collect()
    }
}

/// What functions and operators have in common. The body's type decides equality.
pub(crate) struct Definition {
    id: TypeId,
    name: &'static str,
    pub result: DType,
    pub lower_pack: LowerPack,
}

type LowerPack = fn(&Builder, &[Vec<Value>]) -> Result<Vec<Value>, BuildError>;

impl Definition {
    const fn of<B: Body>() -> Self {
        Self { id: TypeId::of::<B>(), name: B::NAME, result: B::Output::DTYPE, lower_pack: B::lower_pack }
    }
}

/// A user's elementwise function.
pub struct UserFn {
    pub(crate) definition: Definition,
    parameters: &'static [DType],
    pub(crate) cpu_loop: fn(Isa) -> CallLoop,
}

impl UserFn {
    /// The function with this body.
    pub fn of<B: Body>() -> &'static Self {
        &const { Self { definition: Definition::of::<B>(), parameters: B::Args::DTYPES, cpu_loop: call_loop::<B> } }
    }

    /// The dtype of each argument.
    pub fn parameters(&self) -> &'static [DType] {
        self.parameters
    }
}

/// A user's associative and commutative function of two values, which have the dtype of its result.
pub struct UserOperator {
    pub(crate) definition: Definition,
    pub(crate) cpu_loop: fn(Isa) -> Combiner,
}

impl UserOperator {
    /// The operator with this body.
    pub fn of<T: Primitive, B: Body<Args = (T, T), Output = T>>() -> &'static Self {
        &const { Self { definition: Definition::of::<B>(), cpu_loop: user_combiner::<T, B> } }
    }
}

/// An associative function of two values, which have the dtype of its result. It need not be commutative.
pub struct ScanOperator {
    pub(crate) definition: Definition,
    pub(crate) cpu_loop: fn(Isa) -> ScanLoop,
}

impl ScanOperator {
    /// The operator with this body.
    pub fn of<T: Primitive, B: Body<Args = (T, T), Output = T>>() -> &'static Self {
        &const { Self { definition: Definition::of::<B>(), cpu_loop: scan_loop::<T, B> } }
    }
}

macro_rules! defined {
    ($($type:ty),*) => {$(
        impl $type {
            /// The name to show.
            pub fn name(&self) -> &'static str {
                self.definition.name
            }

            /// The dtype of the result.
            pub fn result(&self) -> DType {
                self.definition.result
            }
        }

        impl PartialEq for $type {
            fn eq(&self, other: &Self) -> bool {
                self.definition.id == other.definition.id
            }
        }

        impl Eq for $type {}

        impl Hash for $type {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.definition.id.hash(state);
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }
    )*};
}
defined!(UserFn, UserOperator, ScanOperator);
