//! Seeded arguments that reach every binade and the places where algorithms switch or cancel.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};
use std::fmt::Debug;

use fastrand::Rng;

pub trait Real: Copy + Debug + Into<f64> {
    const DIGITS: i32;
    const MIN_EXP: i32;
    const MAX_EXP: i32;
    fn round(value: f64) -> Self;
    /// The value `steps` bit patterns further from zero.
    fn nudge(self, steps: i32) -> Self;
}

macro_rules! real {
    ($($float:ty),*) => {$(
        impl Real for $float {
            const DIGITS: i32 = <$float>::MANTISSA_DIGITS as i32;
            const MIN_EXP: i32 = <$float>::MIN_EXP;
            const MAX_EXP: i32 = <$float>::MAX_EXP;

            fn round(value: f64) -> Self {
                value as Self
            }

            fn nudge(self, steps: i32) -> Self {
                Self::from_bits(self.to_bits().wrapping_add_signed(steps as _))
            }
        }
    )*};
}

real!(f32, f64);

pub fn power(exponent: i32) -> f64 {
    libm::scalbn(1.0, exponent)
}

fn signed(rng: &mut Rng, value: f64) -> f64 {
    if rng.bool() { value } else { -value }
}

/// Uniform over the binades from `2^low` up to `2^high`, with either sign.
fn spread(rng: &mut Rng, low: i32, high: i32) -> f64 {
    let magnitude = (1.0 + rng.f64()) * power(rng.i32(low..high));
    signed(rng, magnitude)
}

fn anywhere<T: Real>(rng: &mut Rng) -> f64 {
    spread(rng, T::MIN_EXP - T::DIGITS, T::MAX_EXP)
}

fn special<T: Real>() -> Vec<T> {
    let infinity = T::round(f64::INFINITY);
    let (normal, whole) = (power(T::MIN_EXP - 1), power(T::DIGITS));
    let plain = [0.0, 0.1, 0.5, 1.0, 1.5, 2.0, 3.0, 10.0, normal, whole / 2.0 + 1.0, whole - 1.0, whole];
    let beside = [(0.0, 1), (0.0, 3), (normal, -1), (1.0, -1), (1.0, 1)];
    (plain.map(T::round).into_iter())
        .chain(beside.map(|(value, steps)| T::round(value).nudge(steps)))
        .chain([infinity.nudge(-1), infinity, T::round(f64::NAN)])
        .flat_map(|value| [value, T::round(-value.into())])
        .collect()
}

fn landmarks<T: Real>() -> Vec<f64> {
    let mut marks = vec![0.5, 1.0, 2.0, SQRT_2, FRAC_1_SQRT_2, SQRT_2 - 1.0, 1.0 - FRAC_1_SQRT_2];
    marks.extend([LN_2 / 4.0, LN_2 / 2.0, FRAC_PI_4, FRAC_PI_2, PI, 20.0, 40.0, 86.0, 707.0]);
    marks.extend([-80, -T::DIGITS, 18, 44, 60].map(power));
    for exponent in [T::MAX_EXP, T::MAX_EXP + 1, T::MIN_EXP - 1, T::MIN_EXP - T::DIGITS - 1] {
        marks.extend([f64::from(exponent), f64::from(exponent) * LN_2]);
    }
    marks
}

/// Floats very near a multiple of `pi / 2`: the numerators of its convergents, in each binade.
pub fn near_quarter_turns<T: Real>() -> Vec<[T; 1]> {
    const QUARTER_TURN: u128 = 0x6487_ed51_10b4_611a_6263_3145_c06e_0e68; // 2^126 pi / 2
    let mut found = Vec::new();
    for shift in 0..T::DIGITS {
        let (mut above, mut below) = (QUARTER_TURN, 1 << (126 - shift));
        let (mut previous, mut numerator) = (0, 1);
        while (above / below) * numerator + previous < 1 << T::DIGITS {
            (previous, numerator) = (numerator, (above / below) * numerator + previous);
            (above, below) = (below, above % below);
        }
        found.extend([previous, numerator].map(|value| [T::round(value as f64 * power(-shift))]));
    }
    found
}

/// The special values, the landmarks and their neighbours, then `count` random arguments.
pub fn singles<T: Real>(count: usize) -> Vec<[T; 1]> {
    let rng = &mut Rng::with_seed(1);
    let marks = landmarks::<T>();
    let mut values = special::<T>();
    for mark in marks.iter().flat_map(|&mark| [mark, -mark]) {
        values.extend((-1..=1).map(|steps| T::round(mark).nudge(steps)));
    }
    let binades = (T::MIN_EXP - T::DIGITS..T::MAX_EXP).cycle();
    values.extend(binades.take(count / 6).flat_map(|binade| {
        [
            // Short runs cannot visit every binade in turn.
            if count > 20_000 { spread(rng, binade, binade + 1) } else { anywhere::<T>(rng) },
            spread(rng, -4, 2),
            spread(rng, -1, 10),
            spread(rng, -T::DIGITS, T::DIGITS),
            marks[rng.usize(..marks.len())] * signed(rng, 1.0) * (1.0 + spread(rng, -T::DIGITS, -2)),
            spread(rng, 0, T::DIGITS).round() * FRAC_PI_4,
        ]
        .map(T::round)
    }));
    values.into_iter().map(|value| [value]).collect()
}

/// Every pair of special values, then `count` random pairs.
pub fn pairs<T: Real>(count: usize) -> Vec<[T; 2]> {
    let rng = &mut Rng::with_seed(2);
    let special = special::<T>();
    let mut pairs: Vec<_> = special.iter().flat_map(|&x| special.iter().map(move |&y| [x, y])).collect();
    for _ in 0..count / 9 {
        let (x, y) = (anywhere::<T>(rng), spread(rng, -4, 4));
        // Exponents that take a power across the whole range of results, and just past it.
        let target = f64::from(T::MAX_EXP + T::DIGITS + 2) * (2.0 * rng.f64() - 1.0);
        let base: f64 = T::round(1.0 + spread(rng, -T::DIGITS, 0)).into();
        let multiple = T::round(y * spread(rng, 0, T::DIGITS + 3).round()).nudge(rng.i32(-1..=1));
        let batch = [
            [x, anywhere::<T>(rng)],
            [x, x * spread(rng, -T::DIGITS - 3, 3)],
            [spread(rng, -4, 4), y],
            [spread(rng, -T::DIGITS, 10), spread(rng, 0, 10)],
            [y, spread(rng, 0, 8).round()],
            [x.abs(), target / x.abs().log2()],
            [y.abs(), target / y.abs().log2()],
            [base, target / base.log2()],
            [multiple.into(), y],
        ];
        pairs.extend(batch.map(|pair| pair.map(T::round)));
    }
    pairs
}

/// Pairs for which `e^x + e^y` is near 1, down to as near as rounding allows.
pub fn complementary_logs<T: Real>(count: usize) -> Vec<[T; 2]> {
    let rng = &mut Rng::with_seed(3);
    (0..count)
        .map(|index| {
            let lowest = [-3, -T::DIGITS - 8, T::MIN_EXP - T::DIGITS][index % 3];
            let y = T::round((spread(rng, lowest, -1).abs()).ln());
            let depth = [6, T::DIGITS, 4 * T::DIGITS][rng.usize(..3)];
            let x = (-y.into().exp()).ln_1p() * (1.0 + spread(rng, -depth, 0));
            [T::round(x), y]
        })
        .collect()
}
