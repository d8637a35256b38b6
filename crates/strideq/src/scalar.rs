//! The element types that arithmetic works on, and the groups that functions are defined for.

use std::fmt::{Debug, Display};

use strideq_ir::Primitive;

use crate::Element;
use crate::sealed::Sealed;

/// `bool`, an integer of 8 to 64 bits, `f32` or `f64`. `T::DTYPE` is its [`DType`](crate::DType).
pub trait Scalar: Element + Primitive + Default + Debug + Display + Sealed {}

/// An integer or a float.
pub trait Number: Scalar {}

/// A signed or unsigned integer.
pub trait Integer: Number + Bitwise {}

/// `f32` or `f64`.
pub trait Float: Number {}

/// An integer or `bool`.
pub trait Bitwise: Scalar {}

/// `bool`.
pub trait Logical: Bitwise {}

macro_rules! scalars {
    ($($($rust:ty),* => $groups:tt;)*) => {$($(
        impl Sealed for $rust {}
        impl Scalar for $rust {}

        scalars!(@groups $rust $groups);
    )*)*};
    (@groups $rust:ty [$($group:ident),*]) => { $(impl $group for $rust {})* };
}

scalars! {
    bool => [Bitwise, Logical];
    i8, i16, i32, i64 => [Number, Integer, Bitwise];
    u8, u16, u32, u64 => [Number, Integer, Bitwise];
    f32 => [Number, Float];
    f64 => [Number, Float];
}
