//! A pass that stores its program's value: at each point, or once for each row.

use std::ops::Range;

use super::code::Level;
use super::compiled::StreamFence;
use super::interpreter::{Evaluator, Interpreter};
use super::movement::{Block, CACHE_LINE, scatter};
use super::schedule::Goal;
use super::shapes::TileShape;
use super::tiling::{Tile, Tiling, split};
use super::{Operands, Setting};
use crate::Pass;

/// An output this large would leave the caches before anything read it, so it goes around them.
const STREAMING_BYTES: usize = 16 << 20;

/// The least that a row of a tile may have if it is streamed and shares its first and last lines with others.
const STREAMED_ROW_BYTES: usize = 16 * CACHE_LINE;

pub(super) struct Mapper {
    pub evaluator: Evaluator,
    output: usize,
    element_size: usize,
    in_place: bool,
    tiles_per_task: usize,
}

impl Mapper {
    pub fn new(pass: &Pass, setting: Setting) -> Self {
        let (space, output) = (&pass.space, pass.space.output());
        let element_size = pass.element_size(output);
        let mut shape = TileShape::for_map(pass);

        let (width, row_bytes) = (space.dims[shape.col_dim].extent, shape.cols * element_size);
        let follows_on =
            |dim: usize| space.dims[dim].strides[output] == width as isize && shape.cols == width;
        let has_whole_lines = row_bytes >= STREAMED_ROW_BYTES
            || shape.row_dim.is_some_and(|dim| {
                let pitch = space.dims[dim].strides[output].unsigned_abs() * element_size;
                follows_on(dim) || (row_bytes | pitch).is_multiple_of(CACHE_LINE)
            });
        let streamed = !setting.in_place && has_whole_lines && space.size() * element_size >= STREAMING_BYTES;
        let code = super::code_for(pass, shape, Goal::Output { streamed }, setting);
        if code.registers[Level::Point as usize] == 0 {
            shape = shape.without_registers(pass);
        }
        let tiles_per_task = super::grain(pass).map_or(usize::MAX, |grain| grain / shape.size());
        let evaluator = Evaluator::new(code, Tiling::new(pass, shape));
        Self { evaluator, output, element_size, in_place: setting.in_place, tiles_per_task }
    }

    /// # Safety
    ///
    /// As for [`Job::run`](super::Job::run).
    pub unsafe fn run(&self, operands: &Operands) {
        let Evaluator { code, tiling, .. } = &self.evaluator;
        let origin = tiling.origin(&operands.addresses);
        let task = |tiles: Range<usize>| {
            let _fence = code.streams.then(|| StreamFence);
            // SAFETY: the tiles are the job's, and no other task has these.
            unsafe {
                self.evaluator.with_interpreter(&origin, &operands.scalars, |interpreter| {
                    tiling.kept.walk(&origin, tiles, |tile| self.store(interpreter, tile));
                });
            }
        };
        match tiling.kept.len() {
            1 => task(0..1),
            tiles => split(0..tiles, self.tiles_per_task, &task, &|(), ()| ()),
        }
    }

    /// # Safety
    ///
    /// The tile must be valid, and its outputs in no other use.
    #[inline]
    unsafe fn store(&self, interpreter: &mut Interpreter, tile: &Tile) {
        let Evaluator { code, tiling, .. } = &self.evaluator;
        for cols in tile.pieces(tiling.shape.piece) {
            // SAFETY: the caller's promise. A loop writes the output while inputs are still to be read only
            // if none of them is in its allocation.
            unsafe {
                let Some(result) = code.result else {
                    interpreter.run(tile, &cols, None);
                    continue;
                };
                let width = if code.values[result].level == Level::Row { 1 } else { cols.len() };
                let block = Block { cols: width, ..tiling.block(tile, self.output, &cols) };
                let target = (block.is_dense(self.element_size) && !self.in_place).then(|| block.pointer());
                let values = interpreter.run(tile, &cols, target).values;
                if Some(values) != target {
                    scatter(values, block, self.element_size);
                }
            }
        }
    }
}
