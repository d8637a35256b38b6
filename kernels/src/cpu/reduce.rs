//! A pass that reduces.
//!
//! Each side of a tile is either kept or reduced. Reduced columns are folded as soon as they are
//! evaluated; whatever else a tile holds has a lane of its own in an accumulator.

use std::ops::Range;

use strideq_ir::Constant;

use super::accumulator::{Accumulator, Totals};
use super::combine::combiner;
use super::interpreter::{Evaluator, Interpreter};
use super::movement::scatter;
use super::quarters::{self, Quarters};
use super::schedule::Goal;
use super::shapes::TileShape;
use super::tiling::{Tile, Tiling, split};
use super::{Operands, Setting};
use crate::{Fold, Pass, Source, Step};

/// The fewest tiles in a task that has a lane for each point, so that making and merging them is a small part of it.
const MIN_TERMS: usize = 64;

pub(super) struct Reducer {
    pub evaluator: Evaluator,
    /// Whether the evaluator is that of [`Quarters::main`], and the one for the rest.
    is_quartered: bool,
    rest: Option<Box<Evaluator>>,
    totals: Totals,
    reduces_rows: bool,
    reduces_cols: bool,
    /// The operand that gives the positions, if they are the same in all lanes and so need no register.
    counter: Option<usize>,
    output: usize,
    element_size: usize,
    tiles_per_task: usize,
}

impl Reducer {
    pub fn new(whole: &Pass, fold: Fold, setting: Setting) -> Self {
        let quarters = Quarters::of(whole);
        let (pass, parts) =
            quarters.as_ref().map_or((whole, 1), |quarters| (&quarters.main, quarters::PARTS));
        let (program, space, shape) = (&pass.program, &pass.space, TileShape::for_reduction(pass));
        let reduces_rows = shape.row_dim.is_some_and(|dim| space.dims[dim].reduced);
        let reduces_cols = space.dims[shape.col_dim].reduced;
        let dtype = program.dtype(program.value);
        let totals = Totals {
            combine: match fold {
                Fold::BuiltIn(reduction) => combiner(reduction, dtype, setting.isa),
                Fold::User(operator, _) => (operator.cpu_loop)(setting.isa),
            },
            identity: fold.identity(dtype),
            has_positions: fold.finds_position(),
            lanes: match (reduces_rows, reduces_cols) {
                (true, true) => 1,
                (false, true) => shape.rows,
                (_, false) => shape.size(),
            },
        };
        let counter = program.position.and_then(|slot| match program.steps[usize::from(slot)].0 {
            Step::Input(input) if program.inputs[usize::from(input)] == Source::Position => {
                Some(input.into())
            }
            _ => None,
        });
        let counter = counter.filter(|operand| {
            let [down, across] = shape.strides(space, *operand);
            down == 0 && !reduces_rows && (reduces_cols || across == 0)
        });
        let evaluator = |pass: &Pass, shape: TileShape| {
            let code =
                super::code_for(pass, shape, Goal::Terms { with_positions: counter.is_none() }, setting);
            Evaluator::new(code, Tiling::new(pass, shape))
        };
        let rest = quarters.as_ref().and_then(|quarters| quarters.rest.as_ref());
        let fewest = if reduces_cols { 1 } else { MIN_TERMS / parts };
        Self {
            evaluator: evaluator(pass, shape),
            is_quartered: quarters.is_some(),
            rest: rest.map(|(pass, shape)| Box::new(evaluator(pass, *shape))),
            totals,
            reduces_rows,
            reduces_cols,
            counter,
            output: space.output(),
            element_size: pass.element_size(space.output()),
            tiles_per_task: super::grain(whole)
                .map_or(usize::MAX, |grain| (grain / (parts * shape.size())).max(fewest)),
        }
    }

    /// # Safety
    ///
    /// As for [`Job::run`](super::Job::run).
    pub unsafe fn run(&self, Operands { addresses, scalars }: &Operands) {
        let (evaluator, tiling, tiles_per_task) =
            (&self.evaluator, &self.evaluator.tiling, self.tiles_per_task);
        let repeated = self.is_quartered.then(|| quarters::for_each_part(addresses));
        let (first, terms) = (tiling.origin(repeated.as_ref().unwrap_or(addresses)), tiling.reduced.len());
        // SAFETY: the tiles are the job's, and no other task has these outputs.
        let task = |outputs: Range<usize>| unsafe {
            if terms <= tiles_per_task {
                let mut sums = Accumulator::new(self.totals);
                return evaluator.with_interpreter(&first, scalars, |interpreter| {
                    tiling.kept.walk(&first, outputs, |origin| {
                        self.accumulate(interpreter, &mut sums, origin, 0..terms);
                        self.store(&mut sums, origin, scalars);
                        sums.restart();
                    });
                });
            }
            tiling.kept.walk(&first, outputs, |origin| {
                let part = |terms| {
                    let mut part = Accumulator::new(self.totals);
                    evaluator.with_interpreter(&first, scalars, |interpreter| {
                        self.accumulate(interpreter, &mut part, origin, terms);
                    });
                    part
                };
                self.store(&mut split(0..terms, tiles_per_task, &part, &Accumulator::merge), origin, scalars);
            });
        };
        split(0..tiling.kept.len(), tiles_per_task / terms, &task, &|(), ()| ());
    }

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
        let Evaluator { tiling, .. } = interpreter.evaluator;
        tiling.reduced.walk(origin, terms, |tile| {
            for cols in tile.pieces(tiling.shape.piece) {
                let block = self.counter.map(|operand| tiling.block(tile, operand, &cols));
                let counted = block.map_or([0; 2], |block| [block.address as i64, block.col_stride as i64]);
                // SAFETY: `cols` is one piece of a valid tile, and each arm stays within the lanes that
                // were made for its case.
                unsafe {
                    let values = interpreter.run(tile, &cols, None);
                    match (self.reduces_rows, self.reduces_cols) {
                        (true, true) => sums.add(0, 1, values, tile.rows * cols.len(), counted),
                        (false, true) => sums.add(0, tile.rows, values, cols.len(), counted),
                        (_, false) => sums.add(cols.start, tile.rows * cols.len(), values, 1, counted),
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
    /// `origin` must be a tile of the kept grid, over valid operands, whose outputs nothing else uses.
    unsafe fn store(&self, sums: &mut Accumulator, origin: &Tile, scalars: &[Constant]) {
        if let Some(rest) = &self.rest {
            let mut tile = rest.tiling.origin(&origin.addresses);
            tile.cols = tile.cols.min(origin.cols);
            // SAFETY: its tiles have the last terms of the outputs at `origin`, in the same lanes.
            unsafe {
                rest.with_interpreter(&tile, scalars, |interpreter| {
                    self.accumulate(interpreter, sums, &tile, 0..rest.tiling.reduced.len());
                });
            }
        }
        let tiling = &self.evaluator.tiling;
        let mut block =
            tiling.block(origin, self.output, &(0..if self.reduces_cols { 1 } else { origin.cols }));
        if self.reduces_rows {
            block.rows = 1;
            if !self.reduces_cols {
                sums.fold_rows(tiling.shape.rows);
            }
        }
        let totals = sums.finish();
        let results = if self.totals.has_positions { totals.positions.cast() } else { totals.values };
        // SAFETY: the first lanes hold one result for each element of the block.
        unsafe { scatter(results, block, self.element_size) }
    }
}
