//! Kernel IR for the elementwise functions that take more than a line.

use strideq_ir::{Builder, DType, DTypeKind, MathFn, Value};

pub(super) fn is_float(k: &Builder, x: Value) -> bool {
    k.dtype(x).is_float()
}

/// Whether a number is below zero.
pub fn is_negative(k: &Builder, x: Value) -> Value {
    k.lt(x, k.number(x, 0.0))
}

pub(super) fn is_valid_shift(k: &Builder, count: Value) -> Value {
    let width = 8 * k.dtype(count).size();
    k.and(k.not(is_negative(k, count)), k.lt(count, k.number(count, width as f64)))
}

pub(crate) fn maximum(k: &Builder, x: Value, y: Value) -> Value {
    k.select(k.or(k.gt(x, y), k.ne(x, x)), x, y)
}

pub(crate) fn minimum(k: &Builder, x: Value, y: Value) -> Value {
    k.select(k.or(k.lt(x, y), k.ne(x, x)), x, y)
}

pub(super) fn sign(k: &Builder, x: Value) -> Value {
    let (zero, dtype) = (k.number(x, 0.0), k.dtype(x));
    k.select(k.ne(x, x), x, k.sub(k.cast(k.gt(x, zero), dtype), k.cast(k.lt(x, zero), dtype)))
}

pub(super) fn sign_bit(k: &Builder, x: Value) -> Value {
    let (unsigned, signed) =
        if k.dtype(x) == DType::F32 { (DType::U32, DType::I32) } else { (DType::U64, DType::I64) };
    is_negative(k, k.cast(k.bitcast(x, unsigned), signed))
}

pub(super) fn log_add_exp(k: &Builder, x: Value, y: Value) -> Value {
    // Equal infinities have no difference to subtract.
    let gap = k.select(k.eq(x, y), k.number(x, 0.0), k.call(MathFn::Abs, [k.sub(x, y)]));
    k.add(maximum(k, x, y), k.call(MathFn::Log1p, [k.call(MathFn::Exp, [k.neg(gap)])]))
}

/// `base` to the power of an integer that is not negative.
pub fn power_by_squaring(k: &Builder, base: Value, exponent: Value) -> Value {
    let (zero, low, one) = (k.number(exponent, 0.0), k.number(exponent, 1.0), k.number(base, 1.0));
    let (bits, power, square) = (k.variable(exponent), k.variable(one), k.variable(base));
    k.repeat_while(
        || k.ne(k.read(bits), zero),
        || {
            let (factor, left) = (k.read(square), k.read(bits));
            k.assign(power, k.mul(k.read(power), k.select(k.eq(k.and(left, low), low), factor, one)));
            k.assign(square, k.mul(factor, factor));
            k.assign(bits, k.shr(left, low));
        },
    );
    k.read(power)
}

pub(super) fn integer_power(k: &Builder, base: Value, exponent: Value) -> Value {
    let (zero, one) = (k.number(base, 0.0), k.number(base, 1.0));
    let inverts = is_negative(k, exponent);
    // Only 1 and -1 have an integer inverse, and for them the exponent's last bit decides.
    let power = power_by_squaring(k, base, k.select(inverts, k.and(exponent, one), exponent));
    let is_unit = k.or(k.eq(base, one), k.eq(base, k.neg(one)));
    k.select(k.and(inverts, k.not(is_unit)), zero, power)
}

/// Python's `divmod`.
pub(super) fn divmod(k: &Builder, x: Value, y: Value) -> (Value, Value) {
    let (zero, one) = (k.number(x, 0.0), k.number(x, 1.0));
    let by_zero = k.eq(y, zero);
    let round_down = |quotient, rest| {
        let overshot = k.and(k.ne(rest, zero), k.ne(is_negative(k, rest), is_negative(k, y)));
        (k.select(overshot, k.sub(quotient, one), quotient), k.select(overshot, k.add(rest, y), rest))
    };
    if is_float(k, x) {
        let rest = k.call(MathFn::Fmod, [x, y]);
        let (quotient, rest) = round_down(k.div(k.sub(x, rest), y), rest);
        // The quotient is whole but for rounding.
        let below = k.call(MathFn::Floor, [quotient]);
        let whole = k.select(k.gt(k.sub(quotient, below), k.number(x, 0.5)), k.add(below, one), below);
        let ratio = k.div(x, y);
        let whole = k.select(k.eq(quotient, zero), k.call(MathFn::CopySign, [zero, ratio]), whole);
        let rest = k.select(k.eq(rest, zero), k.call(MathFn::CopySign, [zero, y]), rest);
        return (k.select(by_zero, ratio, whole), rest);
    }
    // Dividing by 0, or the least value by -1, may trap.
    let negates = k.and(k.constant(k.dtype(x).kind() == DTypeKind::Signed), k.eq(y, k.neg(one)));
    let divisor = k.select(k.or(by_zero, negates), one, y);
    let (quotient, rest) = round_down(k.div(x, divisor), k.rem(x, divisor));
    (k.select(by_zero, zero, k.select(negates, k.neg(x), quotient)), rest)
}
