//! Sine, cosine and tangent.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, PI};

use super::Function;
use super::float::{Float, function, select};

function! {
    /// The sine of an angle in radians.
    Sin(x): 1,
    vector: sin(x),
    needs_scalar: is_huge(x),
    scalar: libm::sinf(x), libm::sin(x),
}

function! {
    /// The cosine of an angle in radians.
    Cos(x): 1,
    vector: cos(x),
    needs_scalar: is_huge(x),
    scalar: libm::cosf(x), libm::cos(x),
}

function! {
    /// The tangent of an angle in radians.
    Tan(x): 1,
    vector: tan(x),
    needs_scalar: is_huge(x),
    scalar: libm::tanf(x), libm::tan(x),
}

/// [`Sin`] for a loop that has no second pass for hard arguments. It is slower, but for `f32` none is hard.
#[derive(Clone, Copy, Debug)]
pub struct SinglePassSin;

/// The same for [`Cos`].
#[derive(Clone, Copy, Debug)]
pub struct SinglePassCos;

macro_rules! single_pass {
    ($name:ident, $plain:ident, |$x:ident| $single:expr) => {
        impl Function<f32, 1> for $name {
            #[inline(always)]
            fn vector([$x]: [f32; 1]) -> f32 {
                $single
            }

            fn scalar(args: [f32; 1]) -> f32 {
                $plain::scalar(args)
            }
        }

        impl Function<f64, 1> for $name {
            #[inline(always)]
            fn vector(args: [f64; 1]) -> f64 {
                $plain::vector(args)
            }

            #[inline(always)]
            fn needs_scalar(args: [f64; 1]) -> bool {
                $plain::needs_scalar(args)
            }

            fn scalar(args: [f64; 1]) -> f64 {
                $plain::scalar(args)
            }
        }
    };
}

single_pass!(SinglePassSin, Sin, |x| shifted_sine(x.abs(), 0.0).flip_sign(x.bits()));
single_pass!(SinglePassCos, Cos, |x| shifted_sine(x.abs(), 0.5));

/// Entry `n` is `1 / pi` modulo `2^(1 - 16 n)`, as a sum. What it drops from `1 / pi` is a whole number
/// of turns for any multiple of `2^(16 n)`, which an `f32` of at least `2^(23 + 16 n)` is.
const TAILS_OF_INVERSE_PI: [[f64; 2]; 7] = [
    [FRAC_1_PI, -1.9678676675182486e-17],
    [1.1546340040671538e-05, -4.072445705814768e-22],
    [2.684218761428701e-10, -1.3215263964366365e-26],
    [1.46854777018591e-16, 5.090832193749855e-33],
    [5.3802864053693746e-20, -8.450967239003765e-37],
    [1.3826520197188679e-24, -2.6488254541402194e-41],
    [1.2355694379560215e-29, 4.903297298232168e-46],
];

/// `sin(a + shift pi)` for every `a` that is not negative.
#[inline(always)]
fn shifted_sine(a: f32, shift: f64) -> f32 {
    // Blends, since a load by index would keep the caller's loop from vectorising.
    let [mut high, mut low] = TAILS_OF_INVERSE_PI[0];
    let mut entry = 1;
    while entry < TAILS_OF_INVERSE_PI.len() {
        let applies = f64::from(a) >= (1u128 << (23 + 16 * entry)) as f64;
        high = select(applies, TAILS_OF_INVERSE_PI[entry][0], high);
        low = select(applies, TAILS_OF_INVERSE_PI[entry][1], low);
        entry += 1;
    }
    let a = f64::from(a);
    let rounded = a.mul_add(high, shift) + f64::ROUNDER;
    let half_turns = a.mul_add(low, a.mul_add(high, shift - (rounded - f64::ROUNDER)));
    half_wave((half_turns * PI).flip_sign(rounded.bits() << 63) as f32)
}

/// Beyond this, a rounded `x / pi` misses the nearest integer by more than the polynomials allow for.
#[inline(always)]
fn is_huge<T: Float>(x: T) -> bool {
    x.abs() > T::pick((1 << 18) as f32, (1u64 << 44) as f64)
}

/// `x - k pi unit`. Three parts of pi keep it accurate however close `x` is to a multiple.
#[inline(always)]
fn reduce<T: Float>(x: T, k: T, unit: T) -> T {
    let r = k.mul_add(-unit * T::of(PI), x);
    let r = k.mul_add(-unit * T::pick(-8.742278e-8, 1.2246467991473532e-16), r);
    k.mul_add(-unit * T::pick(-3.430249e-15, -2.9947698097183397e-33), r)
}

/// The sine for `|r|` up to a little over `pi / 2`.
#[inline(always)]
fn half_wave<T: Float>(r: T) -> T {
    let z = r * r;
    // Minimax fit of (sin(r) - r) / r^3 in z = r^2, on |r| <= 1.6 (f32) or 1.58 (f64).
    let tail = z.poly(
        [-0.16666658, 0.00833303, -0.0001980685, 2.5995214e-6],
        [
            -0.16666666666666666,
            0.008333333333333203,
            -0.00019841269841210508,
            2.7557319211150603e-6,
            -2.5052106860619467e-8,
            1.6058938587354544e-10,
            -7.642952023079093e-13,
            2.720670713575312e-15,
        ],
    );
    // Rounding could pass 1 at the crest, which would make a later `asin` or `sqrt(1 - y^2)` NaN.
    (tail * z).mul_add(r, r).at_most(T::ONE).at_least(-T::ONE)
}

#[inline(always)]
fn sin<T: Float>(x: T) -> T {
    let a = x.abs();
    let rounded = a.mul_add(T::of(FRAC_1_PI), T::ROUNDER);
    let r = reduce(a, rounded - T::ROUNDER, T::ONE);
    half_wave(r).flip_sign(x.bits() ^ (rounded.bits() << (T::WIDTH - 1)))
}

#[inline(always)]
fn cos<T: Float>(x: T) -> T {
    // cos(x) = (-1)^n sin(x - (n - 1/2) pi).
    let a = x.abs();
    let rounded = a.mul_add(T::of(FRAC_1_PI), T::HALF) + T::ROUNDER;
    let r = reduce(a, rounded - T::ROUNDER - T::HALF, T::ONE);
    half_wave(r).flip_sign(rounded.bits() << (T::WIDTH - 1))
}

#[inline(always)]
fn tan<T: Float>(x: T) -> T {
    let a = x.abs();
    let rounded = a.mul_add(T::of(FRAC_2_PI), T::ROUNDER);
    let r = reduce(a, rounded - T::ROUNDER, T::HALF);
    let z = r * r;
    // The [5/4] (f32) or [9/8] (f64) Padé approximant of tan(r), used on |r| <= pi / 4.
    let above =
        z.poly([-1.0 / 9.0, 1.0 / 945.0], [-7.0 / 51.0, 1.0 / 255.0, -2.0 / 69615.0, 1.0 / 34459425.0]);
    let below = z.poly([-4.0 / 9.0, 1.0 / 63.0], [-8.0 / 17.0, 7.0 / 255.0, -4.0 / 9945.0, 1.0 / 765765.0]);
    let (above, below) = ((above * z).mul_add(r, r), below.mul_add(z, T::ONE));
    // A quarter turn on, the tangent is -1 / tan(r).
    let parity = rounded.bits() << (T::WIDTH - 1);
    let odd = T::from_bits(parity).is_sign_negative();
    (select(odd, below, above) / select(odd, above, below)).flip_sign(x.bits() ^ parity)
}
