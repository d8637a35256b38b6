//! What drivers make of the IR. The native CPU runs no IR, so these tests pass there at once.

mod operations;
mod probes;
mod reports;

use strideq_ir::ValidKernel;
use strideq_runtime::internal::{Access, CompiledKernel, Grid, Mode, launch};

use crate::support::*;

/// `name` must identify what `build` gives.
fn compile(name: &'static str, build: impl FnOnce() -> ValidKernel) -> Result<CompiledKernel> {
    CompiledKernel::get(&device(), &name, |_| Ok(build()))
}

/// Launches a probe over `words`, with this many groups.
fn start(queue: &Queue, kernel: &CompiledKernel, words: &Array<u64>, groups: usize) -> Result<Event> {
    let grid = Grid { groups: [groups, 1, 1], group_size: [probes::ITEMS, 1, 1] };
    // SAFETY: a probe takes one buffer, and each test gives it as many words as it documents.
    unsafe { launch(queue, kernel, &mut [Access::new(words.allocation(), Mode::Update)], Vec::new(), grid) }
}
