//! The methods of integers, as std defines them in a release build.

use strideq_ir::{Builder, Constant, DType, Value};
use strideq_kernels::is_negative;
use strideq_syntax::Operator;

use super::object::Object;
use super::scalars::{is_signed, unsigned};
use super::{Flow, Lowering};
use crate::kernel::faults::Domain;

fn width(k: &Builder, x: Value) -> u32 {
    8 * k.dtype(x).size() as u32
}

fn like(k: &Builder, x: Value, value: i128) -> Value {
    k.constant(Constant::from_int(k.dtype(x), value))
}

fn trailing_zeros(k: &Builder, x: Value) -> Value {
    k.count_ones(k.and(k.not(x), k.sub(x, like(k, x, 1))))
}

/// The wrapped result, and whether it overflowed.
fn overflowing(k: &Builder, operation: &str, x: Value, y: Value) -> Option<(Value, Value)> {
    let signed = is_signed(k.dtype(x));
    Some(match operation {
        "add" => (k.add(x, y), k.ne(k.lt(k.add(x, y), x), is_negative(k, y))),
        "sub" => (k.sub(x, y), k.ne(k.gt(k.sub(x, y), x), is_negative(k, y))),
        "add_signed" => (
            k.add(x, k.cast(y, k.dtype(x))),
            k.ne(k.lt(k.add(x, k.cast(y, k.dtype(x))), x), is_negative(k, y)),
        ),
        // Intel's CPU runtime gets `mul_hi` of a narrow type and a constant wrong.
        "mul" if k.dtype(x).size() < 8 => {
            let wide = |value| k.cast(value, if signed { DType::I64 } else { DType::U64 });
            (k.mul(x, y), k.ne(wide(k.mul(x, y)), k.mul(wide(x), wide(y))))
        }
        "mul" => {
            let low = k.mul(x, y);
            let expected =
                if signed { k.shr(low, like(k, x, (width(k, x) - 1).into())) } else { like(k, x, 0) };
            (low, k.ne(k.mul_high(x, y), expected))
        }
        _ => return None,
    })
}

/// Swaps neighbouring runs of bits, from runs of `least` up to halves.
fn reversed(k: &Builder, x: Value, least: u32) -> Value {
    let runs = (least.ilog2()..width(k, x).ilog2()).map(|level| 1u32 << level);
    let bits = runs.fold(k.cast(x, unsigned(k.dtype(x))), |bits, run| {
        let (mask, run) = (like(k, bits, (u64::MAX / ((1 << run) + 1)).into()), like(k, bits, run.into()));
        k.or(k.and(k.shr(bits, run), mask), k.shl(k.and(bits, mask), run))
    });
    k.cast(bits, k.dtype(x))
}

/// The greatest root whose square is at most `x`, bit by bit.
fn square_root(k: &Builder, x: Value) -> Value {
    let whole = k.cast(x, unsigned(k.dtype(x)));
    let (root, bit) = (k.variable(like(k, whole, 0)), k.variable(like(k, whole, 1 << (width(k, x) / 2 - 1))));
    k.repeat_while(
        || k.ne(k.read(bit), like(k, whole, 0)),
        || {
            let trial = k.or(k.read(root), k.read(bit));
            k.assign(root, k.select(k.le(k.mul(trial, trial), whole), trial, k.read(root)));
            k.assign(bit, k.shr(k.read(bit), like(k, whole, 1)));
        },
    );
    k.cast(k.read(root), k.dtype(x))
}

impl Lowering<'_> {
    pub(super) fn integer_method(&mut self, name: &str, values: &[Value]) -> Flow<Object> {
        match *values {
            [x] => self.of_one_integer(name, x).map(Object::from),
            [x, y] => match name.split_once('_') {
                Some((family @ ("checked" | "overflowing" | "saturating"), operation)) => {
                    self.guarded(family, operation, x, y)
                }
                _ => self
                    .of_two_integers(name.strip_prefix("wrapping_").unwrap_or(name), x, y)
                    .map(Object::from),
            },
            _ => self.unknown(name),
        }
    }

    fn of_one_integer(&mut self, name: &str, x: Value) -> Flow<Value> {
        let (k, dtype) = (self.k, self.k.dtype(x));
        let (zero, one, bits) = (like(k, x, 0), like(k, x, 1), width(k, x));
        let count = |this: &mut Self, count| this.at_most(count, Some(bits.into()));
        Ok(match name {
            "abs" | "wrapping_abs" => k.select(is_negative(k, x), k.neg(x), x),
            "unsigned_abs" => k.cast(k.select(is_negative(k, x), k.neg(x), x), unsigned(dtype)),
            "wrapping_neg" => k.neg(x),
            "signum" => k.sub(k.cast(k.gt(x, zero), dtype), k.cast(k.lt(x, zero), dtype)),
            "is_negative" => k.lt(x, zero),
            "is_positive" => k.gt(x, zero),
            "count_ones" => count(self, k.count_ones(x)),
            "count_zeros" => count(self, k.count_ones(k.not(x))),
            "leading_zeros" => count(self, k.leading_zeros(x)),
            "leading_ones" => count(self, k.leading_zeros(k.not(x))),
            "trailing_zeros" => count(self, trailing_zeros(k, x)),
            "trailing_ones" => count(self, trailing_zeros(k, k.not(x))),
            "swap_bytes" => reversed(k, x, 8),
            "reverse_bits" => reversed(k, x, 1),
            "is_power_of_two" => k.eq(k.count_ones(x), k.constant(1u32)),
            "next_power_of_two" => {
                let below = k.shr(k.not(zero), k.cast(k.leading_zeros(k.sub(x, one)), dtype));
                k.select(k.le(x, one), one, k.add(below, one))
            }
            "ilog2" | "ilog10" => {
                self.forbid(k.le(x, zero), Domain::Logarithm, &[x])?;
                let powers = std::iter::successors(Some(10i128), |power| Some(power * 10));
                let powers = powers.take_while(|power| Some(*power) <= Constant::greatest(dtype).to_int());
                let digits = || {
                    powers.fold(k.constant(0u32), |sum, power| {
                        k.add(sum, k.cast(k.ge(x, like(k, x, power)), DType::U32))
                    })
                };
                count(
                    self,
                    if name == "ilog2" { k.sub(k.constant(bits - 1), k.leading_zeros(x)) } else { digits() },
                )
            }
            "isqrt" => {
                if is_signed(dtype) {
                    self.forbid(k.lt(x, zero), Domain::SquareRoot, &[x])?;
                }
                square_root(k, x)
            }
            _ => return self.unknown(name),
        })
    }

    fn of_two_integers(&mut self, name: &str, x: Value, y: Value) -> Flow<Value> {
        let (k, dtype) = (self.k, self.k.dtype(x));
        let (zero, one, bounds) = (like(k, x, 0), like(k, x, 1), self.greatest(x).zip(self.greatest(y)));
        Ok(match name {
            "add" => self.binary(Operator::Add, x, y)?,
            "sub" => self.binary(Operator::Sub, x, y)?,
            "mul" => self.binary(Operator::Mul, x, y)?,
            "shl" => self.binary(Operator::Shl, x, y)?,
            "shr" => self.binary(Operator::Shr, x, y)?,
            "add_signed" => k.add(x, k.cast(y, dtype)),
            "div" => self.divide(x, y, true)?.0,
            "rem" => self.divide(x, y, true)?.1,
            "pow" => self.power(x, y),
            "min" => self.at_most(k.select(k.lt(y, x), y, x), bounds.map(|(x, y)| x.min(y))),
            "max" => self.at_most(k.select(k.lt(y, x), x, y), bounds.map(|(x, y)| x.max(y))),
            "abs_diff" => k.cast(k.select(k.lt(x, y), k.sub(y, x), k.sub(x, y)), unsigned(dtype)),
            "midpoint" => {
                let (differing, floor) = (k.xor(x, y), k.add(k.shr(k.xor(x, y), one), k.and(x, y)));
                k.add(floor, k.and(k.cast(is_negative(k, floor), dtype), differing))
            }
            "rotate_left" | "rotate_right" => {
                let [bits, count] = [x, y].map(|value| k.cast(value, unsigned(dtype)));
                let (left, right) =
                    if name == "rotate_left" { (count, k.neg(count)) } else { (k.neg(count), count) };
                k.cast(k.or(k.shl(bits, left), k.shr(bits, right)), dtype)
            }
            "div_ceil" | "next_multiple_of" => {
                let (quotient, rest) = self.divide(x, y, true)?;
                let rounded = k.add(quotient, k.cast(k.ne(rest, zero), dtype));
                if name == "div_ceil" { rounded } else { k.mul(rounded, y) }
            }
            "is_multiple_of" => {
                let by_zero = k.eq(y, zero);
                k.eq(k.select(by_zero, x, k.rem(x, k.select(by_zero, one, y))), zero)
            }
            "div_euclid" | "rem_euclid" => {
                let ((quotient, rest), downward) = (self.divide(x, y, true)?, is_negative(k, y));
                let (plain, moved) = match name {
                    "div_euclid" => {
                        (quotient, k.select(downward, k.add(quotient, one), k.sub(quotient, one)))
                    }
                    _ => (rest, k.select(downward, k.sub(rest, y), k.add(rest, y))),
                };
                k.select(is_negative(k, rest), moved, plain)
            }
            _ => return self.unknown(name),
        })
    }

    /// `checked_add` and the like.
    fn guarded(&mut self, family: &str, operation: &str, x: Value, y: Value) -> Flow<Object> {
        let (k, dtype) = (self.k, self.k.dtype(x));
        let [least, greatest] =
            [Constant::least(dtype), Constant::greatest(dtype)].map(|limit| k.constant(limit));
        let (wrapped, overflowed) = overflowing(k, operation, x, y).unwrap_or_else(|| {
            let too_large =
                k.and(k.constant(is_signed(dtype)), k.and(k.eq(x, least), k.eq(y, like(k, y, -1))));
            let undefined = k.or(k.eq(y, like(k, y, 0)), too_large);
            let divisor = k.select(undefined, like(k, y, 1), y);
            (if operation == "div" { k.div(x, divisor) } else { k.rem(x, divisor) }, undefined)
        });
        Ok(match family {
            "checked" => Object::option(k.not(overflowed), wrapped),
            "overflowing" => Object::tuple([wrapped, overflowed]),
            _ => {
                let downward = match operation {
                    "add" => is_negative(k, y),
                    "sub" => k.not(is_negative(k, y)),
                    _ => k.ne(is_negative(k, x), is_negative(k, y)),
                };
                k.select(overflowed, k.select(downward, least, greatest), wrapped).into()
            }
        })
    }
}
