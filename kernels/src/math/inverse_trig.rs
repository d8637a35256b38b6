//! Inverse sine, cosine and tangent.

use std::f64::consts::{FRAC_PI_2, PI};

use super::float::{Float, function, select};

function! {
    /// The inverse sine, in `[-pi/2, pi/2]`.
    Asin(x): 1,
    vector: asin(x),
    scalar: libm::asinf(x), libm::asin(x),
}

function! {
    /// The inverse cosine, in `[0, pi]`.
    Acos(x): 1,
    vector: acos(x),
    scalar: libm::acosf(x), libm::acos(x),
}

function! {
    /// The inverse tangent, in `[-pi/2, pi/2]`.
    Atan(x): 1,
    vector: atan(x),
    scalar: libm::atanf(x), libm::atan(x),
}

function! {
    /// The angle of the point `(x, y)`, in `[-pi, pi]`. The arguments are `[y, x]`.
    Atan2(y, x): 2,
    vector: atan2(y, x),
    scalar: libm::atan2f(y, x), libm::atan2(y, x),
}

/// `(false, asin(|x|))` up to `|x| = 1/2`, and `(true, acos(|x|) / 2)` beyond.
#[inline(always)]
fn small_angle<T: Float>(x: T) -> (bool, T) {
    let a = x.abs();
    let outer = a > T::HALF;
    let versine = a.mul_add(-T::HALF, T::HALF);
    let (s, z) = (select(outer, versine.sqrt(), a), (a * a).at_most(versine));
    // Minimax fit of (asin(s) - s) / s^3 in z = s^2, on |s| <= 1/2.
    let tail = z.poly(
        [0.16666754, 0.07495252, 0.04547604, 0.024152106, 0.04221177],
        [
            0.16666666666665383,
            0.07500000000342943,
            0.04464285682354441,
            0.03038195932922005,
            0.02237175356441188,
            0.0173597705619861,
            0.013884603328641673,
            0.012173250043144108,
            0.006510970950552097,
            0.019573603825188485,
            -0.01629362375596086,
            0.0319586709322478,
        ],
    );
    (outer, tail.mul_add(s * z, s))
}

#[inline(always)]
fn asin<T: Float>(x: T) -> T {
    let (outer, angle) = small_angle(x);
    select(outer, angle.mul_add(-T::TWO, T::of(FRAC_PI_2)), angle).copysign(x)
}

#[inline(always)]
fn acos<T: Float>(x: T) -> T {
    let (outer, angle) = small_angle(x);
    let angle = angle.flip_sign(x.bits());
    let end = select(x < T::ZERO, T::of(PI), T::ZERO);
    select(outer, angle.mul_add(T::TWO, end), T::of(FRAC_PI_2) - angle)
}

/// `atan(t)` for `t` in `[0, 1]`, or `atan(1 / t)` if `steep`.
#[inline(always)]
fn first_quadrant<T: Float>(t: T, steep: bool) -> T {
    let z = t * t;
    // Minimax fit of (atan(t) - t) / t^3 in z = t^2, on |t| <= 1.
    let tail = z.poly(
        [
            -0.33333153,
            0.19993767,
            -0.14211002,
            0.10665777,
            -0.075516984,
            0.043205537,
            -0.016363956,
            0.002919692,
        ],
        [
            -0.3333333333333307,
            0.19999999999951748,
            -0.14285714282587983,
            0.11111111007338662,
            -0.09090907007734002,
            0.07692279888091921,
            -0.0666640441611604,
            0.05880529762703453,
            -0.05253526572035049,
            0.04722347640296705,
            -0.042192416820232406,
            0.03664312165477638,
            -0.029905687319546355,
            0.021987004395747745,
            -0.013902507793920453,
            0.007197833660084765,
            -0.002885581243236035,
            0.0008315489583493003,
            -0.00015220870399407514,
            1.3229743656019158e-5,
        ],
    );
    let angle = tail.mul_add(t * z, t);
    select(steep, T::of(FRAC_PI_2) - angle, angle)
}

#[inline(always)]
fn atan<T: Float>(x: T) -> T {
    let a = x.abs();
    first_quadrant(a.at_most(T::ONE / a), a > T::ONE).copysign(x)
}

#[inline(always)]
fn atan2<T: Float>(y: T, x: T) -> T {
    let (rise, run) = (y.abs(), x.abs());
    // Two zeros count as slope 0, and two infinities as slope 1.
    let tie = select(run == T::ZERO, T::ZERO, T::ONE);
    let t = select(rise == run, tie, rise.at_most(run) / run.at_least(rise));
    let angle = first_quadrant(t, rise > run);
    select(x.is_sign_negative(), T::of(PI) - angle, angle).copysign(y)
}
