//! Running totals that keep the accuracy of pairwise summation.

use smallvec::SmallVec;
use strideq_ir::{Constant, DType};

use super::combine::{CombineArgs, Combiner, Lanes};
use super::movement::{CACHE_LINE, Scratch, fill};

/// How many terms a total takes before it becomes one term of the next level.
const RADIX: usize = 16;

/// What the accumulators of one reduction have in common.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    pub combine: Combiner,
    pub identity: Constant,
    pub has_positions: bool,
    pub lanes: usize,
}

/// A total for each lane, kept in levels like the digits of a counter.
pub(super) struct Accumulator {
    totals: Totals,
    levels: SmallVec<[Scratch; 4]>,
    terms: usize,
}

impl Accumulator {
    pub fn new(totals: Totals) -> Self {
        let mut accumulator = Self { totals, levels: SmallVec::new(), terms: 0 };
        accumulator.add_level();
        accumulator
    }

    /// Starts again from the identity. Only valid after [`finish`](Self::finish).
    pub fn restart(&mut self) {
        self.terms = 0;
        self.clear(0);
    }

    /// Adds `width` neighbours at `from` to each of `len` lanes, from lane `first` on. `counted` is as in [`CombineArgs`].
    ///
    /// # Safety
    ///
    /// Those lanes must exist, and `from` must hold that many, apart from them.
    pub unsafe fn add(&mut self, first: usize, len: usize, from: Lanes, width: usize, counted: [i64; 2]) {
        let into = self.running().skip(first, self.dtype());
        // SAFETY: the caller's promise is the loop's.
        unsafe { self.totals.combine.run(CombineArgs { into, from, len, width, counted }) }
    }

    /// The lanes that take new terms.
    pub fn running(&mut self) -> Lanes {
        self.level(0)
    }

    /// Notes that each lane has had one more term.
    pub fn count_term(&mut self) {
        self.terms += 1;
        let (mut level, mut terms) = (0, self.terms);
        while terms.is_multiple_of(RADIX) {
            if level + 1 == self.levels.len() {
                self.add_level();
            }
            self.pour(level, level + 1);
            (level, terms) = (level + 1, terms / RADIX);
        }
    }

    /// The grand totals.
    pub fn finish(&mut self) -> Lanes {
        (1..self.levels.len()).for_each(|level| self.pour(level, 0));
        self.level(0)
    }

    /// The totals of both.
    pub fn merge(mut self, mut other: Self) -> Self {
        self.finish();
        // SAFETY: both have the same lanes, in memory of their own.
        unsafe { self.add(0, self.totals.lanes, other.finish(), 1, [0; 2]) };
        self
    }

    /// Takes the lanes as `rows` rows, and totals them into the first.
    pub fn fold_rows(&mut self, mut rows: usize) {
        let (all, cols) = (self.finish(), self.totals.lanes / rows);
        while rows > 1 {
            let (moved, kept) = (rows / 2, rows.div_ceil(2));
            // SAFETY: the last `moved` rows lie apart from the first `moved`.
            unsafe { self.add(0, moved * cols, all.skip(kept * cols, self.dtype()), 1, [0; 2]) };
            rows = kept;
        }
    }

    fn dtype(&self) -> DType {
        self.totals.identity.dtype()
    }

    fn value_bytes(&self) -> usize {
        (self.totals.lanes * self.dtype().size()).next_multiple_of(CACHE_LINE)
    }

    fn level(&mut self, level: usize) -> Lanes {
        let values = self.levels[level].start();
        Lanes { values, positions: values.wrapping_add(self.value_bytes()).cast() }
    }

    fn add_level(&mut self) {
        let position_bytes = if self.totals.has_positions { self.totals.lanes * size_of::<i64>() } else { 0 };
        self.levels.push(Scratch::new(self.value_bytes() + position_bytes));
        self.clear(self.levels.len() - 1);
    }

    fn clear(&mut self, level: usize) {
        let Lanes { values, positions } = self.level(level);
        // SAFETY: `add_level` made room for every lane.
        unsafe {
            fill(values, self.totals.lanes, self.totals.identity);
            if self.totals.has_positions {
                fill(positions.cast(), self.totals.lanes, i64::MAX.into());
            }
        }
    }

    fn pour(&mut self, from: usize, into: usize) {
        let args = CombineArgs::new(self.level(into), self.level(from), self.totals.lanes, 1);
        // SAFETY: two levels have the same lanes, in memory of their own.
        unsafe { self.totals.combine.run(args) };
        self.clear(from);
    }
}
