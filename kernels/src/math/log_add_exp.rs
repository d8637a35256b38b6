//! `ln(e^x + e^y)`, as the larger argument plus a gain of `ln(1 + e^-|x - y|)`.
//!
//! The two terms cancel when `e^x + e^y` is near 1, as it often is for log-probabilities.

use std::f64::consts::LOG2_E;

use super::exp::wide_exp;
use super::float::{Float, function, select};
use super::log::{split_normal, wide_log};

function! {
    /// `ln(e^x + e^y)`, with no overflow or underflow on the way.
    ///
    /// A result smaller than `2^-66 |max(x, y)|` may miss the 4 ULP bound; its absolute error is
    /// then below `2^-116 |max(x, y)|`.
    ///
    /// `needs_scalar` repeats the work of `vector`, so it is cheap only next to a call of that.
    LogAddExp(x, y): 2,
    vector: vector(x, y).0,
    needs_scalar: vector(x, y).1,
    scalar: scalar(x.into(), y.into(), 1e-7) as f32, scalar(x, y, 1.0),
}

/// The larger argument, the smaller one, and their non-positive difference as `high + low`.
#[inline(always)]
fn order<T: Float>(x: T, y: T) -> (T, T, T, T) {
    let (max, min) = (x.at_least(y), y.at_most(x));
    let gap = min - max;
    let part = gap - min;
    let gap_low = (min - (gap - part)) - (max + part);
    // Equal infinities have no gap.
    let equal = x == y;
    (max, min, select(equal, T::ZERO, gap), select(equal, T::ZERO, gap_low))
}

/// The result, and whether cancellation has used up the extra bits of the gain.
#[inline(always)]
fn vector<T: Float>(x: T, y: T) -> (T, bool) {
    let (max, _, gap, gap_low) = order(x, y);
    let (n, high, low) = wide_exp(gap, gap_low);
    let rounded = high + low;
    let (ratio, ratio_low) = (n.scale(rounded), n.scale((high - rounded) + low));
    let sum = T::ONE + ratio;
    let sum_low = ((T::ONE - sum) + ratio) + ratio_low;
    let (gain, gain_low) = wide_log(split_normal(sum, T::ZERO));
    let result = (max + gain) + (gain_low + sum_low / sum);
    // A tiny gain lies mostly in `sum_low`, and so has no extra bits.
    let margin = select(ratio < T::of(128.0) * T::EPSILON, T::of(0.75), T::of(1.0 / 32.0));
    (result, result.abs() < margin * ratio)
}

/// Switches to fixed point where the result is below `margin` times the gain.
fn scalar(x: f64, y: f64, margin: f64) -> f64 {
    let (max, min, gap, gap_low) = order(x, y);
    let ratio = libm::exp(gap);
    if ratio == 0.0 {
        return max + 0.0;
    }
    let gain = libm::log1p(ratio) + gap_low * (ratio / (1.0 + ratio));
    let result = max + gain;
    if result.abs() < margin * gain { libm::log1p(excess(-max, -min)) } else { result }
}

/// Fraction bits of the fixed-point numbers below.
const POINT: i32 = 124;
const ONE: u128 = 1 << POINT;
/// `ln(2)` in fixed point, and its next 32 bits.
const LN_2: (u128, u128) = (0xb17_217f_7d1c_f79a_bc9e_3b39_803f_2f6a, 0xf40f_3432);

/// `1 / (k + 1)!`, as far as matters for arguments up to `2 ln(2)`.
const SERIES: [u128; 36] = {
    let mut terms = [ONE; 36];
    let mut k = 1;
    while k < terms.len() {
        terms[k] = terms[k - 1] / (k as u128 + 1);
        k += 1;
    }
    terms
};

/// `e^-near + e^-far - 1`, where `1 - e^-near` is at most a few times `e^-far`.
fn excess(near: f64, far: f64) -> f64 {
    // far = n ln(2) + r. Both terms overflow, but `r` is small, so wrapping leaves it right.
    let n = (far * LOG2_E - 1e-6) as i32;
    let whole = LN_2.0.wrapping_mul(n as u128).wrapping_add((LN_2.1 * n as u128) >> 32);
    let r = (fixed(far, -12) << 12).wrapping_sub(whole);
    // Both sides are scaled by 2^n, so that tiny ones keep all their bits.
    let gained = ONE - multiply(r, decay(r));
    let lost = multiply(fixed(near, n), decay(fixed(near, 0)));
    libm::scalbn((gained as i128 - lost as i128) as f64, -n - POINT)
}

/// `2^shift x` in fixed point.
fn fixed(x: f64, shift: i32) -> u128 {
    libm::scalbn(x, POINT + shift) as u128
}

/// `(1 - e^-x) / x`, from its Taylor series.
fn decay(x: u128) -> u128 {
    SERIES.iter().rev().fold(0, |sum, &term| term.saturating_sub(multiply(x, sum)))
}

/// The fixed-point product, rounded down.
fn multiply(a: u128, b: u128) -> u128 {
    let (low, high) = a.carrying_mul(b, 0);
    (high << (128 - POINT)) | (low >> POINT)
}
