//! Functions whose results are specified to the bit.

use super::float::{Float, function, select};

function! {
    /// The float next to `x` in the direction of `y`, or `y` if they are equal.
    NextAfter(x, y): 2,
    vector: next_after(x, y),
    scalar: next_after(x, y), next_after(x, y),
}

function! {
    /// `x % y` as in Python and NumPy: it has the sign of `y`, even when zero, and is NaN if `y` is zero.
    Remainder(x, y): 2,
    vector: remainder(x, y, fmod(x, y)),
    needs_scalar: quotient_is_huge(x, y),
    scalar: remainder(x, y, libm::fmodf(x, y)), remainder(x, y, libm::fmod(x, y)),
}

function! {
    /// The quotient that goes with [`Remainder`], bit for bit as NumPy's `floor_divide`.
    FloorDivide(x, y): 2,
    vector: floor_divide(x, y, fmod(x, y)),
    needs_scalar: quotient_is_huge(x, y),
    scalar: floor_divide(x, y, libm::fmodf(x, y)), floor_divide(x, y, libm::fmod(x, y)),
}

#[inline(always)]
fn next_after<T: Float>(x: T, y: T) -> T {
    let outward = (x < y) == (x > T::ZERO);
    let stepped = T::from_bits(select(outward, x.bits() + T::int(1), x.bits() - T::int(1)));
    let stepped = select(x == T::ZERO, T::from_bits(T::int(1)).copysign(y), stepped);
    select(x.is_nan() | y.is_nan(), x + y, select(x == y, y, stepped))
}

/// Whether `x / y` is too large to hold every integer near it.
#[inline(always)]
fn quotient_is_huge<T: Float>(x: T, y: T) -> bool {
    (x.abs() > y.abs() * (T::TWO / T::EPSILON)) & (y != T::ZERO)
}

/// C's `fmod`, exact unless the quotient is huge.
#[inline(always)]
fn fmod<T: Float>(x: T, y: T) -> T {
    let (a, b) = (x.abs(), y.abs());
    // The division may round up to an integer, which leaves the rest one `b` short.
    let rest = (a / b).floor().mul_add(-b, a);
    let rest = rest + select(rest < T::ZERO, b, T::ZERO);
    select(a < b, a, rest).copysign(x)
}

/// Whether rounding the quotient down differs from rounding it towards zero, which left `rest`.
#[inline(always)]
fn overshoots<T: Float>(x: T, y: T, rest: T) -> bool {
    (rest != T::ZERO) & ((x < T::ZERO) != (y < T::ZERO))
}

#[inline(always)]
fn remainder<T: Float>(x: T, y: T, rest: T) -> T {
    (rest + select(overshoots(x, y, rest), y, T::ZERO)).copysign(y)
}

#[inline(always)]
fn floor_divide<T: Float>(x: T, y: T, rest: T) -> T {
    let quotient = (x - rest) / y - select(overshoots(x, y, rest), T::ONE, T::ZERO);
    // Two roundings may have left the quotient beside its integer.
    let floor = quotient.floor();
    let nearest = floor + select(quotient - floor > T::HALF, T::ONE, T::ZERO);
    let plain = x / y;
    select(y == T::ZERO, plain, nearest.copysign(plain))
}
