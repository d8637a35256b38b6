//! Powers and roots.

use super::exp::{short_exp2, wide_exp};
use super::float::{Float, function, select};
use super::log::{short_log2, split, wide_log};

function! {
    /// `x` to the power `y`, with the special values of C's `pow`.
    Pow(x, y): 2,
    vector: pow(x, y),
    // For a base near 1, libm goes wrong from exponents of 2^27 (f32) and 2^31 (f64) on. Such rare
    // arguments can afford FMA in software.
    scalar:
        libm::pow(x.into(), y.into()) as f32,
        if y.abs() > 1e9 { pow(x, y) } else { libm::pow(x, y) },
}

function! {
    /// The real cube root.
    Cbrt(x): 1,
    vector: cbrt(x),
    scalar: libm::cbrtf(x), libm::cbrt(x),
}

function! {
    /// `sqrt(x^2 + y^2)`, with no overflow or underflow on the way.
    Hypot(x, y): 2,
    vector: hypot(x, y),
    scalar: libm::hypotf(x, y), libm::hypot(x, y),
}

/// `a^y` for `a >= 0`. The logarithm needs extra bits, as the exponential magnifies its error.
#[inline(always)]
fn positive_pow<T: Float>(a: T, y: T) -> T {
    if T::WIDTH == 32 {
        // Half as many lanes of `f64` beat pairs of `f32`.
        return T::of(short_exp2(y.widen() * short_log2(a.widen())).into());
    }
    let (log, log_low) = wide_log(split(a));
    let log = select(a == T::ZERO, -T::INFINITY, select(a < T::INFINITY, log, a));
    let product = y * log;
    let (n, high, low) = wide_exp(product, y.mul_add(log_low, y.mul_add(log, -product)));
    n.scale(high + low)
}

#[inline(always)]
fn pow<T: Float>(x: T, y: T) -> T {
    let a = x.abs();
    let magnitude = select((a == T::ONE) | (y == T::ZERO), T::ONE, positive_pow(a, y));
    let whole = y.floor() == y;
    let half = T::HALF * y;
    let odd = whole & (half.floor() != half);
    let signed = magnitude.flip_sign(select(odd, x, T::ZERO).bits());
    signed.nan_if((x < T::ZERO) & (a < T::INFINITY) & !whole)
}

#[inline(always)]
fn cbrt<T: Float>(x: T) -> T {
    // Small arguments are scaled up, or the last residual would be subnormal.
    let step = T::of((1u64 << 40) as f64);
    let tiny = x.abs() < T::ONE / (step * step);
    let a = x.abs() * select(tiny, step * step * step, T::ONE);

    // A bit pattern is nearly a logarithm, which gives a^(-1/3) to within 4%.
    let origin = T::ONE.bits() + T::of(0.9).third_of_bits();
    let mut inverse = T::from_bits(origin - a.third_of_bits());
    for _ in 0..T::WIDTH / 32 {
        // The binomial series of (1 - h)^(-1/3), which quadruples the correct bits.
        let h = (a * inverse).mul_add(-(inverse * inverse), T::ONE);
        let series = h.mul_add(T::of(14.0 / 81.0), T::of(2.0 / 9.0)).mul_add(h, T::of(1.0 / 3.0));
        inverse = series.mul_add(h * inverse, inverse);
    }
    // A Newton step on the root itself makes perfect cubes exact.
    let square = inverse * inverse;
    let root = a * square;
    let root = (root * root).mul_add(-root, a).mul_add(square * T::of(1.0 / 3.0), root);
    let root = root * select(tiny, T::ONE / step, T::ONE);
    select((a > T::ZERO) & (a < T::INFINITY), root.copysign(x), x)
}

#[inline(always)]
fn hypot<T: Float>(x: T, y: T) -> T {
    let (a, b) = (x.abs(), y.abs());
    let unit = a.at_least(b).at_least(T::MIN_POSITIVE).at_most(T::ONE / T::MIN_POSITIVE).binade();
    let (u, v) = (a * unit.invert_binade(), b * unit.invert_binade());
    // An infinity wins even over NaN.
    select((a == T::INFINITY) | (b == T::INFINITY), T::INFINITY, u.mul_add(u, v * v).sqrt() * unit)
}
