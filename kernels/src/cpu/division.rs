//! Integer division by one number, as a multiplication and shifts (Granlund and Montgomery, 1994).

use std::marker::PhantomData;

use strideq_ir::DType;

use super::isa::{Isa, Loop};
use super::lanes::{MapArgs, MapLoop};
use crate::Op;
use crate::ops::return_for;

/// Its second input is one element.
struct ByNumber<T, const REMAINDER: bool>(PhantomData<T>);

macro_rules! by_number {
    ($($int:ty, $unsigned:ty, $wide:ty;)*) => {$(
        impl<const REMAINDER: bool> Loop for ByNumber<$int, REMAINDER> {
            type Args = MapArgs;

            #[inline(always)]
            #[allow(unused_comparisons, clippy::absurd_extreme_comparisons, clippy::unnecessary_cast)]
            unsafe fn run<const FMA: bool>(MapArgs { len, out, inputs: [dividends, divisor, _] }: MapArgs) {
                const BITS: u32 = <$int>::BITS;
                // SAFETY: the caller gives one divisor, and `len` dividends and results.
                let (divisor, dividends, results) = unsafe {
                    let results = std::slice::from_raw_parts_mut(out.cast::<std::mem::MaybeUninit<$int>>(), len);
                    (divisor.cast::<$int>().read(), std::slice::from_raw_parts(dividends.cast::<$int>(), len), results)
                };
                if divisor == 0 {
                    return results.fill(std::mem::MaybeUninit::new(0));
                }
                let magnitude = <$wide>::from(divisor.abs_diff(0));
                let shift = magnitude.next_power_of_two().ilog2();
                let multiplier = (((magnitude.next_power_of_two() - magnitude) << BITS) / magnitude + 1) as $unsigned;
                let (first_shift, second_shift) = (shift.min(1), shift.saturating_sub(1));
                // Rounding down, x / d is !(!x / d) for x < 0 < d, and !((x - 1) / -d) for d < 0 < x.
                let is_negative = <$unsigned>::from(divisor < 0);
                let negative = is_negative.wrapping_neg();
                for (result, &x) in results.iter_mut().zip(dividends) {
                    let flip = <$unsigned>::from(if divisor < 0 { x > 0 } else { x < 0 }).wrapping_neg();
                    let n = (x as $unsigned ^ negative).wrapping_add(is_negative) ^ flip;
                    let high = ((<$wide>::from(n) * <$wide>::from(multiplier)) >> BITS) as $unsigned;
                    let quotient = (((high + ((n - high) >> first_shift)) >> second_shift) ^ flip) as $int;
                    result.write(if REMAINDER { x.wrapping_sub(quotient.wrapping_mul(divisor)) } else { quotient });
                }
            }
        }
    )*};
}

by_number! {
    u8, u8, u16; u16, u16, u32; u32, u32, u64; u64, u64, u128;
    i8, u8, u16; i16, u16, u32; i32, u32, u64; i64, u64, u128;
}

/// The loop for `op` with a single divisor, if it divides integers.
pub(super) fn division_loop(op: Op, dtype: DType, isa: Isa) -> Option<MapLoop> {
    match op {
        Op::FloorDivide => return_for!(Integer, dtype, Some(isa.select::<ByNumber<T, false>>())),
        Op::Remainder => return_for!(Integer, dtype, Some(isa.select::<ByNumber<T, true>>())),
        _ => {}
    }
    None
}
