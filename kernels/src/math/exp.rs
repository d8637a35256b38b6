//! Exponentials: `e^x = 2^n e^r`, with `n` an integer and `|r| <= ln(2) / 2`.

use std::f64::consts::{LN_2, LOG2_E};

use super::float::{Float, function, polynomial, select};

function! {
    /// `e^x`.
    Exp(x): 1,
    vector: exp(x),
    scalar: libm::expf(x), libm::exp(x),
}

function! {
    /// `2^x`, exact at integers.
    Exp2(x): 1,
    vector: exp2(x),
    scalar: libm::exp2f(x), libm::exp2(x),
}

function! {
    /// `e^x - 1`, accurate near zero.
    Expm1(x): 1,
    vector: expm1(x),
    scalar: libm::expm1f(x), libm::expm1(x),
}

/// An integer `n`, held so that `2^n` takes only shifts to build.
#[derive(Clone, Copy)]
pub(super) struct Exponent<T>(T);

impl<T: Float> Exponent<T> {
    /// Leaves `n` plus twice the bias in the low bits: the sum of two exponent fields.
    #[inline(always)]
    fn offset() -> T {
        T::ROUNDER + T::TWO * T::BIAS
    }

    /// The integer nearest to `x * factor`.
    #[inline(always)]
    fn nearest(x: T, factor: T) -> Self {
        Self(x.mul_add(factor, Self::offset()))
    }

    #[inline(always)]
    fn value(self) -> T {
        self.0 - Self::offset()
    }

    /// `2^n * unit`, which must be a normal power of two.
    #[inline(always)]
    pub(super) fn power(self, unit: T) -> T {
        T::from_bits((self.0.bits() << T::FRACTION_BITS) + unit.bits() - (T::ONE.bits() << 1))
    }

    /// `2^n * x`. Two factors reach overflow and the subnormals, and only the second one rounds.
    #[inline(always)]
    pub(super) fn scale(self, x: T) -> T {
        let first = (self.0.bits() >> 1) << T::FRACTION_BITS;
        let second = (self.0.bits() << T::FRACTION_BITS) - first;
        x * T::from_bits(first) * T::from_bits(second)
    }
}

/// Beyond this magnitude `e^x` is zero or infinite.
#[inline(always)]
fn limit<T: Float>() -> T {
    T::pick(110.0, 750.0)
}

/// What rounding drops from `ln(2)`.
#[inline(always)]
fn ln_2_low<T: Float>() -> T {
    T::pick(-1.9046542e-9, 2.3190468138462996e-17)
}

/// Splits `x` into `n ln(2) + r`.
#[inline(always)]
pub(super) fn reduce<T: Float>(x: T) -> (Exponent<T>, T) {
    let n = Exponent::nearest(x, T::of(LOG2_E));
    let r = n.value().mul_add(-T::of(LN_2), x);
    (n, n.value().mul_add(-ln_2_low::<T>(), r))
}

/// Minimax fit of `(e^r - 1 - r) / r^2` on `|r| <= ln(2) / 2`.
#[inline(always)]
fn tail<T: Float>(r: T) -> T {
    r.poly(
        [0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870565],
        [
            0.5000000000000006,
            0.16666666666666646,
            0.04166666666657611,
            0.00833333333336186,
            0.0013888888931456898,
            0.00019841269766866464,
            2.4801505521702984e-5,
            2.7557372215658806e-6,
            2.7625925488499057e-7,
            2.5063252873522237e-8,
        ],
    )
}

#[inline(always)]
fn exp<T: Float>(x: T) -> T {
    let (n, r) = reduce(x.at_most(limit()).at_least(-limit::<T>()));
    n.scale(tail(r).mul_add(r, T::ONE).mul_add(r, T::ONE))
}

#[inline(always)]
fn exp2<T: Float>(x: T) -> T {
    let limit = T::pick(160.0, 1080.0);
    let x = x.at_most(limit).at_least(-limit);
    let n = Exponent::nearest(x, T::ONE);
    let r = x - n.value();
    // Minimax fit of (2^r - 1) / r on |r| <= 1/2.
    #[expect(clippy::approx_constant, reason = "a fitted coefficient")]
    let slope = r.poly(
        [0.6931472, 0.24022648, 0.0555036, 0.009618505, 0.0013390863, 0.00015326888],
        [
            0.6931471805599453,
            0.24022650695910108,
            0.05550410866482172,
            0.009618129107601599,
            0.0013333558146545548,
            0.0001540353044904559,
            1.5252733634638942e-5,
            1.3215438831201612e-6,
            1.0178159794116339e-7,
            7.073233809374466e-9,
            4.4388975724384446e-10,
        ],
    );
    n.scale(slope.mul_add(r, T::ONE))
}

/// `2^x` to 28 bits, over the range of `f32`.
#[inline(always)]
pub(super) fn short_exp2(x: f64) -> f32 {
    let x = x.at_most(160.0).at_least(-160.0);
    let n = Exponent::nearest(x, 1.0);
    let r = x - n.value();
    // Minimax fit of (2^r - 1) / r on |r| <= 1/2.
    let slope = polynomial(
        r,
        [
            0.6931472028561385,
            0.24022647913945386,
            0.055503324703244414,
            0.00961843732396495,
            0.0013398874493584297,
            0.0001535336874895282,
        ],
    );
    let power = n.power(1.0);
    slope.mul_add(r * power, power) as f32
}

/// `(e^x - 1) * unit` for a power of two `unit`, as long as `2^n * unit` is normal.
#[inline(always)]
pub(super) fn scaled_expm1<T: Float>(x: T, unit: T) -> T {
    let (n, r) = reduce(x);
    let power = n.power(unit);
    tail(r).mul_add(r * r, r).mul_add(power, power - unit)
}

#[inline(always)]
fn expm1<T: Float>(x: T) -> T {
    // Working on half the result keeps `2^n` finite up to the point of overflow.
    let half = scaled_expm1(x.at_most(T::pick(89.0, 710.0)).at_least(T::of(-40.0)), T::HALF);
    select(x.abs() < T::EPSILON * T::HALF, x, half + half)
}

/// `e^(x + x_low)` as `2^n (high + low)`, with about six bits more than `T` holds.
///
/// `x_low` must be a few ULP of `x` at most, and is ignored where `x` is out of range.
#[inline(always)]
pub(super) fn wide_exp<T: Float>(x: T, x_low: T) -> (Exponent<T>, T, T) {
    let x_low = select(x.abs() < limit(), x_low, T::ZERO);
    let x = x.at_most(limit()).at_least(-limit::<T>());
    let n = Exponent::nearest(x, T::of(LOG2_E));
    let r = n.value().mul_add(-T::of(LN_2), x);
    let r_low = n.value().mul_add(-ln_2_low::<T>(), x_low);

    // 1 + r + r^2 / 2, keeping both rounding errors.
    let linear = T::ONE + r;
    let half_r = T::HALF * r;
    let high = half_r.mul_add(r, linear);
    let low = half_r.mul_add(r, linear - high) + ((T::ONE - linear) + r);
    // Minimax fit of (e^r - 1 - r - r^2 / 2) / r^3 on |r| <= ln(2) / 2.
    let cubic = r.poly(
        [0.16666666, 0.041666463, 0.00833357, 0.0013935085, 0.00019739961],
        [
            0.1666666666666668,
            0.04166666666666641,
            0.008333333333319268,
            0.0013888888889036033,
            0.00019841269891847477,
            2.4801587018764213e-5,
            2.755723871380645e-6,
            2.755753265637157e-7,
            2.5110867137295785e-8,
            2.083634806315423e-9,
        ],
    );
    let low = cubic.mul_add(r * r * r, low);
    (n, high, (high + low).mul_add(r_low, low))
}
