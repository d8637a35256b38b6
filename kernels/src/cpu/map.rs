//! An elementwise pass.

use std::ops::Range;

use super::Job;
use super::interpreter::{Code, Interpreter};
use super::isa::Isa;
use super::movement::{CACHE_LINE, StreamFence, scatter, stream};
use super::tiling::{Tile, TileShape, Tiling, split};

/// An output this large would leave the caches before anything read it, so it goes around them.
const STREAMING_BYTES: usize = 16 << 20;

/// How values reach a dense part of the output.
#[derive(Clone, Copy, PartialEq)]
enum Store {
    /// The last loop writes them there.
    Direct,
    /// They are copied from a register, because an input lies in the output's allocation.
    Copied,
    Streamed,
}

/// # Safety
///
/// As for [`Job::run`].
pub(super) unsafe fn run(job: &Job, isa: Isa) {
    let code = Code::new(job, isa);
    let shape = TileShape::across_layouts(job).unwrap_or_else(|| TileShape::along_rows(job, code.capacity()));
    let tiling = Tiling::new(job, shape);
    let output = job.pass.space.output();
    let element_size = job.element_size(output);
    let store = if job.bases[..output].contains(&job.bases[output]) {
        Store::Copied
    } else if job.pass.space.size() * element_size >= STREAMING_BYTES {
        Store::Streamed
    } else {
        Store::Direct
    };

    let store_tile = |interpreter: &mut Interpreter, tile: &Tile| {
        let mut start = 0;
        while start < tile.cols {
            let mut cols = start..tile.cols.min(start + interpreter.piece);
            if store == Store::Streamed && cols.end < tile.cols {
                // A cache line that two pieces shared could not be streamed.
                let end_address = tiling.block(tile, output, &(cols.end..cols.end)).address as usize;
                cols.end -= end_address % CACHE_LINE / element_size;
            }
            let block = tiling.block(tile, output, &cols);
            let dense = block.is_dense(element_size);
            // SAFETY: the tile is one of the job's, and no other task has it. The output is written
            // while inputs are still to be read only if none of them is in its allocation.
            unsafe {
                let target = (dense && store == Store::Direct).then(|| block.pointer());
                let values = interpreter.run(tile, &cols, target).values;
                if dense && store == Store::Streamed {
                    stream(values, block.pointer(), block.rows * block.cols * element_size);
                } else if values != block.pointer() || !dense {
                    scatter(values, block, element_size);
                }
            }
            start = cols.end;
        }
    };
    let task = |tiles: Range<usize>| {
        let mut interpreter = Interpreter::new(&code, &tiling);
        let _fence = (store == Store::Streamed).then(|| StreamFence);
        tiling.kept.walk(&tiling.origin, tiles, |tile| store_tile(&mut interpreter, tile));
    };
    let grain = if job.is_small() { usize::MAX } else { job.grain() / shape.size() };
    split(0..tiling.kept.len(), grain, &task, &|(), ()| ());
}
