//! Hyperbolic functions and their inverses.

use super::exp::{reduce, scaled_expm1};
use super::float::{Float, function, select};
use super::log::{HUGE, scaled_log1p};

function! {
    /// The hyperbolic sine.
    Sinh(x): 1,
    vector: sinh_cosh(x.abs()).0.copysign(x),
    needs_scalar: is_huge(x),
    scalar: libm::sinhf(x), libm::sinh(x),
}

function! {
    /// The hyperbolic cosine.
    Cosh(x): 1,
    vector: sinh_cosh(x.abs()).1,
    needs_scalar: is_huge(x),
    scalar: libm::coshf(x), libm::cosh(x),
}

function! {
    /// The hyperbolic tangent.
    Tanh(x): 1,
    vector: tanh(x),
    scalar: libm::tanhf(x), libm::tanh(x),
}

function! {
    /// The inverse hyperbolic sine.
    Asinh(x): 1,
    vector: asinh(x),
    scalar: libm::asinhf(x), libm::asinh(x),
}

function! {
    /// The inverse hyperbolic cosine.
    Acosh(x): 1,
    vector: acosh(x),
    // libm returns numbers for some negative arguments.
    scalar:
        if x < 1.0 { f32::NAN } else { libm::acoshf(x) },
        if x < 1.0 { f64::NAN } else { libm::acosh(x) },
}

function! {
    /// The inverse hyperbolic tangent.
    Atanh(x): 1,
    vector: atanh(x),
    scalar: libm::atanhf(x), libm::atanh(x),
}

/// Beyond this, just short of overflow, the powers of two in `sinh_cosh` are not both normal.
#[inline(always)]
fn is_huge<T: Float>(x: T) -> bool {
    x.abs() > T::pick(86.0, 707.0)
}

/// Applies the addition formulas to `a = n ln(2) + r`, which takes no division.
#[inline(always)]
fn sinh_cosh<T: Float>(a: T) -> (T, T) {
    let (n, r) = reduce(a);
    let up = n.power(T::HALF);
    let down = n.power(T::TWO).invert_binade();
    let (sinh_n, cosh_n) = (up - down, up + down);
    let z = r * r;
    // Minimax fits of (sinh(r) - r) / r^3 and (cosh(r) - 1) / r^2 in z = r^2, on |r| <= ln(2) / 2.
    let odd = z.poly(
        [0.16666543, 0.008366543],
        [
            0.16666666666666677,
            0.008333333333321386,
            0.00019841269886814543,
            2.7557243455520332e-6,
            2.5109318493306723e-8,
        ],
    );
    let even = z.poly(
        [0.5, 0.04166646, 0.0013935426],
        [
            0.5000000000000013,
            0.04166666666651047,
            0.001388888894835535,
            2.4801488506913183e-5,
            2.763180982025693e-7,
        ],
    );
    let (sinh_r, cosh_r_excess) = (odd.mul_add(r * z, r), even * z);
    (
        sinh_n.mul_add(cosh_r_excess, cosh_n.mul_add(sinh_r, sinh_n)),
        cosh_n + cosh_n.mul_add(cosh_r_excess, sinh_n * sinh_r),
    )
}

#[inline(always)]
fn tanh<T: Float>(x: T) -> T {
    // The result has rounded to 1 well before the clamp.
    let grown = scaled_expm1((x + x).abs().at_most(T::of(40.0)), T::ONE);
    (grown / (grown + T::TWO)).copysign(x)
}

/// `ln(1 + excess)`, or its limit `ln(2 x)` where `x` is large enough for `excess` to overflow.
#[inline(always)]
fn area<T: Float>(x: T, excess: T) -> T {
    let huge = x > T::of(HUGE);
    scaled_log1p(select(huge, x, excess), select(huge, T::ONE, T::ZERO))
}

#[inline(always)]
fn asinh<T: Float>(x: T) -> T {
    let a = x.abs();
    area(a, a.mul_add(a / (T::ONE + a.mul_add(a, T::ONE).sqrt()), a)).copysign(x)
}

#[inline(always)]
fn acosh<T: Float>(x: T) -> T {
    let t = x - T::ONE;
    area(x, t + t.mul_add(t, t + t).sqrt()).nan_if(x < T::ONE)
}

#[inline(always)]
fn atanh<T: Float>(x: T) -> T {
    let a = x.abs();
    let ratio = a / a.mul_add(-T::HALF, T::HALF);
    (T::HALF * scaled_log1p(ratio, T::ZERO)).copysign(x)
}
