//! A pass that reduces.
//!
//! Each side of a tile is either kept or reduced. Reduced columns are folded as soon as they are
//! evaluated; whatever else a tile holds has a lane of its own in an accumulator.

use std::ops::Range;

use super::Job;
use super::accumulator::{Accumulator, Totals};
use super::combine::combine_loop;
use super::interpreter::{Code, Interpreter};
use super::isa::Isa;
use super::movement::scatter;
use super::tiling::{Tile, TileShape, Tiling, split};
use crate::Fold;

/// The fewest tiles in a task, so that making and merging wide accumulators is a small part of it.
const MIN_TERMS: usize = 64;

struct Reducer<'a> {
    job: &'a Job,
    code: Code,
    tiling: Tiling,
    totals: Totals,
    reduces_rows: bool,
    reduces_cols: bool,
}

/// # Safety
///
/// As for [`Job::run`].
pub(super) unsafe fn run(job: &Job, fold: Fold, isa: Isa) {
    let (program, space) = (&job.pass.program, &job.pass.space);
    let code = Code::new(job, isa);
    let shape = TileShape::along_rows(job, code.capacity());
    let reduces_rows = shape.row_dim.is_some_and(|dim| space.dims[dim].reduced);
    let reduces_cols = space.innermost().reduced;
    let dtype = program.dtype(program.value);
    let totals = Totals {
        combine: match fold {
            Fold::BuiltIn(reduction) => combine_loop(reduction, dtype, isa),
            Fold::User(operator, _) => (operator.cpu_loop)(isa),
        },
        identity: fold.identity(dtype),
        has_positions: fold.finds_position(),
        lanes: match (reduces_rows, reduces_cols) {
            (true, true) => 1,
            (false, true) => shape.rows,
            (_, false) => shape.size(),
        },
    };
    let reducer = Reducer { job, code, tiling: Tiling::new(job, shape), totals, reduces_rows, reduces_cols };
    let Reducer { code, tiling, .. } = &reducer;

    let terms = tiling.reduced.len();
    let tiles_per_task =
        if job.is_small() { usize::MAX } else { (job.grain() / shape.size()).max(MIN_TERMS) };
    let task = |outputs: Range<usize>| {
        let (mut interpreter, mut accumulator) = (Interpreter::new(code, tiling), Accumulator::new(totals));
        // SAFETY: the tiles are the job's, and no other task has these outputs.
        tiling.kept.walk(&tiling.origin, outputs, |origin| unsafe {
            if terms <= tiles_per_task {
                reducer.accumulate(&mut interpreter, &mut accumulator, origin, 0..terms);
                reducer.store(&mut accumulator, origin);
                accumulator.restart();
            } else {
                let part = |terms| {
                    let mut part = Accumulator::new(totals);
                    reducer.accumulate(&mut Interpreter::new(code, tiling), &mut part, origin, terms);
                    part
                };
                reducer.store(&mut split(0..terms, tiles_per_task, &part, &Accumulator::merge), origin);
            }
        });
    };
    split(0..tiling.kept.len(), tiles_per_task / terms, &task, &|(), ()| ());
}

impl Reducer<'_> {
    /// Adds some of the tiles that go into the outputs at `origin`.
    ///
    /// # Safety
    ///
    /// `origin` must be a tile of the kept grid, over valid operands.
    unsafe fn accumulate(
        &self,
        interpreter: &mut Interpreter,
        sums: &mut Accumulator,
        origin: &Tile,
        terms: Range<usize>,
    ) {
        self.tiling.reduced.walk(origin, terms, |tile| {
            for start in (0..tile.cols).step_by(interpreter.piece) {
                let cols = start..tile.cols.min(start + interpreter.piece);
                // SAFETY: `cols` is one piece of a valid tile, and each arm stays within the lanes that
                // were made for its case.
                unsafe {
                    let values = interpreter.run(tile, &cols, None);
                    match (self.reduces_rows, self.reduces_cols) {
                        (true, true) => sums.add(0, 1, values, tile.rows * cols.len()),
                        (false, true) => sums.add(0, tile.rows, values, cols.len()),
                        (_, false) => sums.add(start, tile.rows * cols.len(), values, 1),
                    }
                }
                if self.reduces_cols {
                    sums.count_term();
                }
            }
            if !self.reduces_cols {
                sums.count_term();
            }
        });
    }

    /// # Safety
    ///
    /// `origin` must be a tile of the kept grid, whose outputs nothing else uses.
    unsafe fn store(&self, sums: &mut Accumulator, origin: &Tile) {
        let output = self.job.pass.space.output();
        let mut block =
            self.tiling.block(origin, output, &(0..if self.reduces_cols { 1 } else { origin.cols }));
        if self.reduces_rows {
            block.rows = 1;
            if !self.reduces_cols {
                sums.fold_rows(self.tiling.shape.rows);
            }
        }
        let totals = sums.finish();
        let results = if self.totals.has_positions { totals.positions.cast() } else { totals.values };
        // SAFETY: the first lanes hold one result for each element of the block.
        unsafe { scatter(results, block, self.job.element_size(output)) }
    }
}
