//! Combining the values of dense rows.
//!
//! The order is the same for every instruction set, so sums are too.

use strideq_ir::Primitive;

use super::lanes::load;

/// Independent running totals along a long row.
const TOTALS: usize = 32;

/// The places in a long row that one turn reads. Memory serves several distant ones faster than a single one.
const PLACES: usize = 4;

/// A row of this many bytes is in no cache, and its quarters are far enough apart to be read side by side.
const DISTANT_BYTES: usize = 16 << 10;

/// The turns after which running totals become one term of others, which bounds rounding errors.
const RUN: usize = 32;

pub(super) trait Operator {
    type Value: Primitive;

    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
}

/// The combination of a value from each place, which are `spacing` apart.
#[inline(always)]
unsafe fn across_places<O: Operator>(row: *const u8, index: usize, spacing: usize) -> O::Value {
    // SAFETY: the caller gives those values.
    unsafe {
        O::combine(
            O::combine(load(row, index), load(row, index + spacing)),
            O::combine(load(row, index + 2 * spacing), load(row, index + 3 * spacing)),
        )
    }
}

/// # Safety
///
/// `row` must hold `width` values, and at least one.
#[inline(always)]
pub(super) unsafe fn fold_row<O: Operator>(row: *const u8, width: usize) -> O::Value {
    // SAFETY: every index is below `width`.
    unsafe {
        let (mut total, mut done) = (load(row, 0), 1);
        if width >= TOTALS {
            let mut totals = [total; TOTALS];
            for (lane, total) in totals.iter_mut().enumerate() {
                *total = load(row, lane);
            }
            done = TOTALS;
            let turns = if width > RUN * TOTALS { width / (PLACES * TOTALS) } else { 0 };
            let is_distant = width * size_of::<O::Value>() >= DISTANT_BYTES;
            let (spacing, step) =
                if is_distant { (turns * TOTALS, TOTALS) } else { (TOTALS, PLACES * TOTALS) };
            let mut first = 0;
            while first < turns {
                let mut run = [total; TOTALS];
                for (lane, total) in run.iter_mut().enumerate() {
                    *total = across_places::<O>(row, first * step + lane, spacing);
                }
                for turn in first + 1..turns.min(first + RUN) {
                    for (lane, total) in run.iter_mut().enumerate() {
                        *total = O::combine(*total, across_places::<O>(row, turn * step + lane, spacing));
                    }
                }
                for lane in 0..TOTALS {
                    totals[lane] = if first == 0 { run[lane] } else { O::combine(totals[lane], run[lane]) };
                }
                (first, done) = (first + RUN, turns * PLACES * TOTALS);
            }
            while done + TOTALS <= width {
                for (lane, total) in totals.iter_mut().enumerate() {
                    *total = O::combine(*total, load(row, done + lane));
                }
                done += TOTALS;
            }
            let mut eight = [total; 8];
            for (lane, total) in eight.iter_mut().enumerate() {
                let (low, high) = (
                    O::combine(totals[lane], totals[lane + 16]),
                    O::combine(totals[lane + 8], totals[lane + 24]),
                );
                *total = O::combine(low, high);
            }
            // Hiding these keeps the compiler from shaping the loops above after this narrow end.
            let [a, b, c, d, e, f, g, h] = std::hint::black_box(eight);
            total = O::combine(
                O::combine(O::combine(a, e), O::combine(c, g)),
                O::combine(O::combine(b, f), O::combine(d, h)),
            );
        }
        for index in done..width {
            total = O::combine(total, load(row, index));
        }
        total
    }
}

/// Combines each of `len` rows of `width` at `from` into its value at `into`. With a `width` that the compiler
/// knows, it vectorises across the rows.
///
/// # Safety
///
/// Both must hold that many, apart from each other.
#[inline(always)]
pub(super) unsafe fn fold_each<O: Operator>(into: *mut u8, from: *const u8, len: usize, width: usize) {
    for lane in 0..len {
        // SAFETY: `lane` is below `len`, and has `width` values at `from`.
        unsafe {
            let row = fold_row::<O>(from.add(lane * width * size_of::<O::Value>()), width);
            into.cast::<O::Value>().add(lane).write(O::combine(load(into, lane), row));
        }
    }
}
