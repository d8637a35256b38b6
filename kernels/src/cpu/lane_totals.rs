//! Pairwise totals for loops that are compiled in other crates.

use strideq_ir::DType;

use super::accumulator::{Accumulator, Totals};
use super::combine::{CombineArgs, Lanes, combiner};
use super::isa::Isa;
use super::movement::fill;
use crate::Reduction;

/// Running totals that a loop combines into in place. The result has the accuracy of pairwise
/// summation, and its bits depend only on the order of the calls.
pub struct LaneTotals {
    accumulator: Accumulator,
    reduction: Reduction,
    dtype: DType,
    lanes: usize,
    width: usize,
}

impl LaneTotals {
    /// `lanes` totals, each of `width` neighbouring scalars.
    ///
    /// # Panics
    ///
    /// If there is no lane, or the reduction finds a position or is not defined for `dtype`.
    pub fn new(reduction: Reduction, dtype: DType, lanes: usize, width: usize, isa: Isa) -> Self {
        assert!(lanes > 0, "totals need at least one lane");
        assert!(!reduction.finds_position(), "{reduction:?} needs positions, which lanes do not hold");
        let scalars =
            lanes.checked_mul(width).filter(|scalars| *scalars <= isize::MAX as usize / dtype.size());
        let accumulator = Accumulator::new(Totals {
            combine: combiner(reduction, dtype, isa),
            identity: reduction.identity(dtype),
            has_positions: false,
            lanes: scalars.expect("the lanes outgrow the address space"),
        });
        Self { accumulator, reduction, dtype, lanes, width }
    }

    /// The running lanes, which hold the identity at first. They are aligned to a cache line, and
    /// stay where they are for as long as `self` lives.
    pub fn lanes(&mut self) -> *mut u8 {
        self.accumulator.running().values
    }

    /// Notes that each lane has had one more term. This may move their values away and leave the identity.
    pub fn count_term(&mut self) {
        self.accumulator.count_term();
    }

    /// The totals of both, lane by lane.
    ///
    /// # Panics
    ///
    /// If the two were not made alike.
    pub fn merge(self, other: Self) -> Self {
        let form = |totals: &Self| (totals.reduction, totals.dtype, totals.lanes, totals.width);
        assert_eq!(form(&self), form(&other), "only like totals merge");
        Self { accumulator: self.accumulator.merge(other.accumulator), ..self }
    }

    /// Folds all lanes into the first, and points to its `width` scalars.
    pub fn total(&mut self) -> *const u8 {
        self.accumulator.fold_rows(self.lanes);
        let (first, identity) = (self.lanes(), self.reduction.identity(self.dtype));
        // The folded lanes are emptied, so that a later total does not count them again.
        // SAFETY: these are the lanes after the first.
        unsafe { fill(first.add(self.width * self.dtype.size()), (self.lanes - 1) * self.width, identity) };
        first
    }
}

impl Reduction {
    /// Combines each of `len` scalars at `from` into the one at `into`.
    ///
    /// # Safety
    ///
    /// Both must hold that many of `dtype`, apart from each other. The reduction must find no position.
    pub unsafe fn combine_into(self, dtype: DType, into: *mut u8, from: *const u8, len: usize, isa: Isa) {
        let args = CombineArgs::new(Lanes::of(into), Lanes::of(from.cast_mut()), len, 1);
        // SAFETY: the caller's promise is the loop's.
        unsafe { combiner(self, dtype, isa).run(args) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::split;

    #[test]
    fn totals_of_pairs_are_accurate_and_merge_across_threads() {
        const LANES: usize = 5;
        let part = |terms: std::ops::Range<usize>| {
            let mut totals = LaneTotals::new(Reduction::Sum, DType::F32, LANES, 2, Isa::best());
            for _ in terms {
                // SAFETY: that is the layout that was asked for.
                for [tenths, ones] in unsafe { &mut *totals.lanes().cast::<[[f32; 2]; LANES]>() } {
                    (*tenths, *ones) = (*tenths + 0.1, *ones + 1.0);
                }
                totals.count_term();
            }
            totals
        };
        let mut totals = split(0..200_000, 60_000, &part, &LaneTotals::merge);
        for _ in 0..2 {
            // SAFETY: a total has the width of a lane.
            let [tenths, ones] = unsafe { totals.total().cast::<[f32; 2]>().read() };
            assert!((tenths - 1e5).abs() < 0.1, "{tenths}");
            assert_eq!(ones, 1e6);
        }
    }
}
