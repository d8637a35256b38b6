//! Logarithms: `ln(x) = n ln(2) + ln(m)`, with `n` an integer and `m` within a factor `sqrt(2)` of 1.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::float::{Float, function, polynomial, select};

function! {
    /// The natural logarithm.
    Log(x): 1,
    vector: log(x),
    scalar: libm::logf(x), libm::log(x),
}

function! {
    /// The base-2 logarithm, exact at powers of two.
    Log2(x): 1,
    vector: log2(x),
    scalar: libm::log2f(x), libm::log2(x),
}

function! {
    /// The base-10 logarithm, exact at powers of ten.
    Log10(x): 1,
    vector: log10(x),
    scalar: libm::log10f(x), libm::log10(x),
}

function! {
    /// `ln(1 + x)`, accurate near zero.
    Log1p(x): 1,
    vector: log1p(x),
    scalar: libm::log1pf(x), libm::log1p(x),
}

/// `x = 2^n m`.
#[derive(Clone, Copy)]
pub(super) struct Split<T> {
    n: T,
    m: T,
    /// `2^n`, if that is normal.
    power: T,
}

/// Splits a positive normal `x`, and takes `shift` off its exponent.
#[inline(always)]
pub(super) fn split_normal<T: Float>(x: T, shift: T) -> Split<T> {
    // The sum carries into the exponent field from sqrt(2) up.
    let carried = x.bits() + (T::ONE.bits() - T::of(FRAC_1_SQRT_2).bits());
    let fraction = T::MIN_POSITIVE.bits() - T::int(1);
    let power = T::from_bits(carried).binade();
    let field = T::from_bits((carried >> T::FRACTION_BITS) | T::ROUNDER.bits());
    Split {
        n: field - (T::ROUNDER + T::BIAS + shift),
        m: T::from_bits((carried & fraction) + T::of(FRAC_1_SQRT_2).bits()),
        power,
    }
}

/// Splits a positive finite `x`.
#[inline(always)]
pub(super) fn split<T: Float>(x: T) -> Split<T> {
    let subnormal = x < T::MIN_POSITIVE;
    let shift = select(subnormal, T::of(T::FRACTION_BITS as f64), T::ZERO);
    split_normal(select(subnormal, x / T::EPSILON, x), shift)
}

/// `ln(1 + f)` for `1 + f` within a factor `sqrt(2)` of 1.
#[inline(always)]
fn near_one<T: Float>(f: T) -> T {
    let s = f / (T::TWO + f);
    let z = s * s;
    // Minimax fit of (2 atanh(s) - 2 s) / s^3 in z = s^2, on |s| <= 3 - 2 sqrt(2).
    let tail = z.poly(
        [0.66666776, 0.3997758, 0.29870927],
        [
            0.6666666666666734,
            0.3999999999941654,
            0.28571428742065247,
            0.22222198600076717,
            0.18183563160765479,
            0.15314075791581308,
            0.1479573406848587,
        ],
    );
    // 2 s = f - s f, which leaves the rounding of `s` out of the leading term.
    z.mul_add(tail, -f).mul_add(s, f)
}

/// `n` where `x` is positive and finite, and elsewhere the logarithm of `x`.
///
/// `m` is always finite, so patching `n` settles the result without lengthening the critical path.
#[inline(always)]
fn with_edges<T: Float>(x: T, n: T) -> T {
    let n = select(x == T::ZERO, -T::INFINITY, select(x < T::INFINITY, n, x));
    n.nan_if(x < T::ZERO)
}

#[inline(always)]
fn log<T: Float>(x: T) -> T {
    let Split { n, m, .. } = split(x);
    with_edges(x, n).mul_add(T::of(LN_2), near_one(m - T::ONE))
}

#[inline(always)]
fn log2<T: Float>(x: T) -> T {
    let Split { n, m, .. } = split(x);
    near_one(m - T::ONE).mul_add(T::of(LOG2_E), with_edges(x, n))
}

#[inline(always)]
fn log10<T: Float>(x: T) -> T {
    let Split { n, m, .. } = split(x);
    let log10_2_low = T::pick(-1.4320989e-8, -2.8037281277851704e-18);
    let rest = near_one(m - T::ONE).mul_add(T::of(LOG10_E), n * log10_2_low);
    with_edges(x, n).mul_add(T::of(LOG10_2), rest)
}

/// Above this, adding 1 changes nothing, yet the square of it is still finite.
pub(super) const HUGE: f64 = (1u64 << 60) as f64;

/// `ln(2^doublings (1 + x))`, losing the sign of a zero.
#[inline(always)]
pub(super) fn scaled_log1p<T: Float>(x: T, doublings: T) -> T {
    let sum = T::ONE + x;
    let Split { n, m, power } = split_normal(sum, -doublings);
    // `m - 1` again, from `x` so as to skip the rounding of `sum`.
    let scale = power.invert_binade();
    let f = select(x > T::of(HUGE), m - T::ONE, x.mul_add(scale, scale - T::ONE));
    with_edges(sum, n).mul_add(T::of(LN_2), near_one(f))
}

#[inline(always)]
fn log1p<T: Float>(x: T) -> T {
    scaled_log1p(x, T::ZERO).copysign(x)
}

/// The base-2 logarithm of a non-negative `f32`, to 37 bits.
#[inline(always)]
pub(super) fn short_log2(x: f64) -> f64 {
    let Split { n, m, .. } = split_normal(x, 0.0);
    let s = (m - 1.0) / (m + 1.0);
    // Minimax fit of 2 atanh(s) / (s ln(2)) in z = s^2, on |s| <= 3 - 2 sqrt(2).
    let slope = polynomial(
        s * s,
        [2.8853900817901468, 0.9617966732763488, 0.5770835960384173, 0.4116721191366499, 0.3407402639797069],
    );
    slope.mul_add(s, select(x == 0.0, f64::NEG_INFINITY, select(x < f64::INFINITY, n, x)))
}

/// The logarithm as `high + low`, with about ten bits more than `T` holds.
#[inline(always)]
pub(super) fn wide_log<T: Float>(Split { n, m, .. }: Split<T>) -> (T, T) {
    // ln(m) = 2 atanh(u / 2) = u + u^3 / 12 + ..., where u = 2 f / (2 + f).
    let f = m - T::ONE;
    let ratio = T::TWO / (m + T::ONE);
    let u = f * ratio;
    let u_low = (-T::HALF * f).mul_add(u, f - u) * ratio;
    let z = u * u;
    let cube = z * u;
    let cube_low = u.mul_add(u, -z).mul_add(u, z.mul_add(u, -cube));

    let (twelfth, twelfth_low) = (T::of(1.0 / 12.0), T::pick(-2.483527e-9, 4.625929269271485e-18));
    let head = cube.mul_add(twelfth, u);
    let low = cube_low.mul_add(twelfth, cube.mul_add(twelfth, u - head));
    let slope = z.mul_add(T::of(0.0625), T::of(0.25)).mul_add(z, T::ONE);
    let low = u_low.mul_add(slope, low);
    // Minimax fit of (2 atanh(u / 2) - u - u^3 / 12) / u^5 in z = u^2, on |u| <= 6 - 4 sqrt(2).
    let tail = z.poly(
        [0.012500048, 0.0022302414, 0.00045741472],
        [
            0.012500000000000705,
            0.002232142857039029,
            0.00043402778359230494,
            8.877824397826603e-5,
            1.8782662781184787e-5,
            4.045659572761261e-6,
            1.006800305287098e-6,
        ],
    );
    let low = tail.mul_add(z, twelfth_low).mul_add(cube, low);

    // This first part of ln(2) is short enough for its product with `n` to be exact.
    let whole = n * T::pick(0.69314575, 0.693147180559663);
    let sum = whole + head;
    let low = n.mul_add(T::pick(1.4286068e-6, 2.8235290563031577e-13), low) + ((whole - sum) + head);
    let high = sum + low;
    (high, (sum - high) + low)
}
