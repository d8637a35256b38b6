//! The element types that arithmetic works on, and the groups that functions are defined for.

use std::fmt::{Debug, Display};

use strideq_ir::Primitive;

use crate::kernel::numbers::{FloatMethods, IntegerMethods, NumberMethods, ScalarMethods};
use crate::kernel::ops::{Arithmetic, Bits, Equatable, Negatable, Ordered, Shiftable};
use crate::sealed::Sealed;
use crate::{Element, Reducible};

/// `bool`, an integer of 8 to 64 bits, `f32` or `f64`. `T::DTYPE` is its [`DType`](crate::DType).
pub trait Scalar:
    Element + Primitive + Default + Debug + Display + Equatable + Ordered + ScalarMethods + Sealed
{
}

/// An integer or a float. In a kernel it has the arithmetic operators, and the methods that all numbers have.
pub trait Number: Scalar + Arithmetic + NumberMethods + Reducible {
    /// 0
    const ZERO: Self;
    /// 1
    const ONE: Self;
    /// The least finite value.
    const MIN: Self;
    /// The greatest finite value.
    const MAX: Self;
}

/// A signed or unsigned integer.
pub trait Integer: Number + Bitwise + Shiftable + IntegerMethods {}

/// `f32` or `f64`. In a kernel it has their methods, and `0.5.cast::<T>()` makes a constant of it.
pub trait Float: Number + Negatable + FloatMethods {
    /// The distance from 1 to the next value.
    const EPSILON: Self;
    /// Positive infinity.
    const INFINITY: Self;
    /// Not a number.
    const NAN: Self;
}

/// An integer or `bool`.
pub trait Bitwise: Scalar + Bits {}

/// `bool`.
pub trait Logical: Bitwise {}

macro_rules! scalars {
    ($($($rust:ty),* => $groups:tt;)*) => {$($(
        impl Sealed for $rust {}
        impl Scalar for $rust {}

        scalars!(@groups $rust $groups);
    )*)*};
    (@groups $rust:ty [$($group:ident),*]) => { $(impl $group for $rust { scalars!(@constants $group); })* };
    (@constants Number) => {
        const ZERO: Self = 0 as Self;
        const ONE: Self = 1 as Self;
        const MIN: Self = Self::MIN;
        const MAX: Self = Self::MAX;
    };
    (@constants Float) => {
        const EPSILON: Self = Self::EPSILON;
        const INFINITY: Self = Self::INFINITY;
        const NAN: Self = Self::NAN;
    };
    (@constants $other:ident) => {};
}

scalars! {
    bool => [Bitwise, Logical];
    i8, i16, i32, i64 => [Number, Integer, Bitwise];
    u8, u16, u32, u64 => [Number, Integer, Bitwise];
    f32 => [Number, Float];
    f64 => [Number, Float];
}
