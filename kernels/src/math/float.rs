//! What lets one definition serve both `f32` and `f64`.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

pub(super) trait Float:
    Copy
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Bits: Copy
        + PartialOrd
        + Add<Output = Self::Bits>
        + Sub<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<usize, Output = Self::Bits>
        + Shr<usize, Output = Self::Bits>;

    const WIDTH: usize;
    const FRACTION_BITS: usize;
    const BIAS: Self;
    const ZERO: Self;
    const HALF: Self;
    const ONE: Self;
    const TWO: Self;
    const INFINITY: Self;
    const EPSILON: Self;
    const MIN_POSITIVE: Self;
    /// Adding this to a much smaller number rounds it to an integer, held in the low bits of the sum.
    const ROUNDER: Self;

    /// Rounds to this type.
    fn of(value: f64) -> Self;
    /// The value meant for this type.
    fn pick(single: f32, double: f64) -> Self;
    /// Evaluates the polynomial meant for this type, whose constant term comes first.
    fn poly<const S: usize, const D: usize>(self, single: [f32; S], double: [f64; D]) -> Self;
    fn widen(self) -> f64;
    fn int(value: u32) -> Self::Bits;
    fn bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    /// A third of the bit pattern, right in its top 30 bits.
    fn third_of_bits(self) -> Self::Bits;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn floor(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn is_nan(self) -> bool;
    fn is_sign_negative(self) -> bool;

    /// Keeps a NaN `self`, unlike `min`, and is one instruction on x86.
    #[inline(always)]
    fn at_most(self, limit: Self) -> Self {
        select(self > limit, limit, self)
    }

    /// Keeps a NaN `self`, unlike `max`, and is one instruction on x86.
    #[inline(always)]
    fn at_least(self, limit: Self) -> Self {
        select(self < limit, limit, self)
    }

    /// NaN with every bit set, which a comparison's mask gives without a blend.
    #[inline(always)]
    fn nan_if(self, condition: bool) -> Self {
        Self::from_bits(self.bits() | (Self::int(0) - Self::int(condition.into())))
    }

    /// Negates `self` if the top bit of `bits` is set.
    #[inline(always)]
    fn flip_sign(self, bits: Self::Bits) -> Self {
        Self::from_bits(self.bits() ^ (bits & (-Self::ZERO).bits()))
    }

    /// The power of two that has the exponent field of `self`.
    #[inline(always)]
    fn binade(self) -> Self {
        Self::from_bits(self.bits() & Self::INFINITY.bits())
    }

    /// The reciprocal of a power of two, if both are normal.
    #[inline(always)]
    fn invert_binade(self) -> Self {
        Self::from_bits((Self::ONE.bits() << 1) - self.bits())
    }
}

/// Both values are computed first, which leaves a blend rather than a branch.
#[inline(always)]
pub(super) fn select<T>(condition: bool, yes: T, no: T) -> T {
    std::hint::select_unpredictable(condition, yes, no)
}

/// The constant term comes first.
#[inline(always)]
pub(super) fn polynomial<T: Float, const N: usize>(x: T, coefficients: [T; N]) -> T {
    // Long polynomials run as an even and an odd chain, or FMA latency would set the pace.
    if N > 6 {
        let square = x * x;
        horner(square, &coefficients, 1, 2).mul_add(x, horner(square, &coefficients, 0, 2))
    } else {
        horner(x, &coefficients, 0, 1)
    }
}

/// Horner's rule over every `step`th coefficient from `first`.
#[inline(always)]
fn horner<T: Float, const N: usize>(x: T, coefficients: &[T; N], first: usize, step: usize) -> T {
    let mut index = N - 1 - (N - 1 - first) % step;
    let mut sum = coefficients[index];
    while index > first {
        index -= step;
        sum = sum.mul_add(x, coefficients[index]);
    }
    sum
}

macro_rules! forward {
    ($float:ty: $($name:ident($($arg:ident),*) -> $output:ty),*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: Self),*) -> $output {
            <$float>::$name(self, $($arg),*)
        }
    )*};
}

macro_rules! float {
    ($float:ty, $uint:ty, |$single:pat_param, $double:pat_param| $mine:ident, |$bits:ident| $third:expr) => {
        impl Float for $float {
            type Bits = Wrapping<$uint>;

            const WIDTH: usize = <$uint>::BITS as usize;
            const FRACTION_BITS: usize = <$float>::MANTISSA_DIGITS as usize - 1;
            const BIAS: Self = (<$float>::MAX_EXP - 1) as Self;
            const ZERO: Self = 0.0;
            const HALF: Self = 0.5;
            const ONE: Self = 1.0;
            const TWO: Self = 2.0;
            const INFINITY: Self = <$float>::INFINITY;
            const EPSILON: Self = <$float>::EPSILON;
            const MIN_POSITIVE: Self = <$float>::MIN_POSITIVE;
            const ROUNDER: Self = 1.5 / <$float>::EPSILON;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn pick($single: f32, $double: f64) -> Self {
                $mine
            }

            #[inline(always)]
            fn poly<const S: usize, const D: usize>(self, $single: [f32; S], $double: [f64; D]) -> Self {
                polynomial(self, $mine)
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn int(value: u32) -> Self::Bits {
                Wrapping(value.into())
            }

            #[inline(always)]
            fn bits(self) -> Self::Bits {
                Wrapping(self.to_bits())
            }

            #[inline(always)]
            fn from_bits(bits: Self::Bits) -> Self {
                <$float>::from_bits(bits.0)
            }

            #[inline(always)]
            fn third_of_bits(self) -> Self::Bits {
                let $bits = self.to_bits();
                Wrapping($third)
            }

            forward!($float: mul_add(factor, term) -> Self, copysign(sign) -> Self);
            forward!($float: abs() -> Self, sqrt() -> Self, floor() -> Self);
            forward!($float: is_nan() -> bool, is_sign_negative() -> bool);
        }
    };
}

float!(f32, u32, |single, _| single, |bits| bits / 3);
// Vector units multiply 32 by 32 bits, but have nothing that could divide a `u64`.
float!(f64, u64, |_, double| double, |bits| (bits >> 32) * 0x5555_5555);

/// Declares a unit struct and implements `Function` for it, for both float types.
macro_rules! function {
    (
        $(#[$doc:meta])*
        $name:ident($($arg:ident),+): $n:literal,
        vector: $vector:expr,
        $(needs_scalar: $needs_scalar:expr,)?
        scalar: $single:expr, $double:expr $(,)?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        function!(@impl $name, f32, $n, [$($arg),+], $vector, $single $(, $needs_scalar)?);
        function!(@impl $name, f64, $n, [$($arg),+], $vector, $double $(, $needs_scalar)?);
    };
    (@impl $name:ident, $float:ty, $n:literal, $args:tt, $vector:expr, $scalar:expr $(, $hard:expr)?) => {
        impl super::Function<$float, $n> for $name {
            #[inline(always)]
            fn vector($args: [$float; $n]) -> $float {
                $vector
            }

            $(
                #[inline(always)]
                fn needs_scalar($args: [$float; $n]) -> bool {
                    $hard
                }
            )?

            #[inline]
            fn scalar($args: [$float; $n]) -> $float {
                $scalar
            }
        }
    };
}

pub(super) use function;
