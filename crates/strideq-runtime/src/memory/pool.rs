//! Freed memory, kept for the next allocation of its size.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::block::{Block, Owner};
use crate::queue::Events;
use crate::{Device, ErrorKind, Queue, Result, UsmKind, ensure, error};

/// The share of a device's memory that its pool may hold unused.
const CACHE_DIVISOR: u64 = 4;

/// How many blocks of one size are tried before a new one is made, which bounds the time under the lock.
const MAX_TRIED: usize = 8;

/// What a device's memory pool holds, and what has been asked of it.
///
/// Sizes are those of blocks, which are rounded up by at most an eighth, and to 64 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStats {
    /// The bytes in live allocations.
    pub used_bytes: u64,
    /// The most that `used_bytes` has been.
    pub peak_used_bytes: u64,
    /// The bytes that are freed and kept for reuse.
    pub cached_bytes: u64,
    /// The allocations made so far.
    pub allocations: u64,
    /// The bytes in them.
    pub allocated_bytes: u64,
    /// How many of them reused a block, and did not call the driver.
    pub reuses: u64,
}

struct Cached {
    block: Arc<Block>,
    /// The work that may still use it.
    pending: Events,
    /// When it was freed, counted in allocations.
    age: u64,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    bins: HashMap<(UsmKind, usize), VecDeque<Cached>>,
    stats: PoolStats,
}

#[derive(Default)]
pub(crate) struct Pool(Mutex<State>);

impl Pool {
    pub fn stats(&self) -> PoolStats {
        self.0.lock().stats
    }

    /// A block of at least `bytes`, and the work that its first use must follow.
    ///
    /// That work is all on `queue`, where it comes first anyway. Without a queue there is none.
    pub fn take(
        &self,
        device: &Device,
        queue: Option<&Queue>,
        kind: UsmKind,
        bytes: usize,
    ) -> Result<(Arc<Block>, Events)> {
        let limit = device.limits().max_allocation_bytes.min(isize::MAX as u64 / 2);
        ensure!(
            bytes as u64 <= limit,
            OutOfMemory,
            "out of memory: {bytes} bytes is too large for {device}, whose largest allocation is {limit} bytes"
        );
        let size = size_class(bytes).min(limit as usize);
        let mut state = self.0.lock();
        let is_ready = |cached: &Cached| {
            cached.pending.iter().all(|event| queue.is_some_and(|q| event.is_on(q)) || event.has_run())
        };
        let reused = state.bins.get_mut(&(kind, size)).and_then(|bin| {
            // The newest is warm in the caches, and the oldest is the likeliest to be idle.
            let mut tried = (0..bin.len()).rev().take(MAX_TRIED).chain([0]);
            bin.remove(tried.find(|index| bin.get(*index).is_some_and(is_ready))?)
        });
        let taken = match reused {
            Some(Cached { block, mut pending, .. }) => {
                state.stats.cached_bytes -= size as u64;
                state.stats.reuses += 1;
                pending.retain(|event| !event.is_done() && queue.is_some_and(|queue| event.is_on(queue)));
                (block, pending)
            }
            None => {
                drop(state);
                let block = self.allocate(device, kind, size)?;
                state = self.0.lock();
                (block, Events::new())
            }
        };
        let stats = &mut state.stats;
        stats.allocations += 1;
        stats.allocated_bytes += size as u64;
        stats.used_bytes += size as u64;
        stats.peak_used_bytes = stats.peak_used_bytes.max(stats.used_bytes);
        Ok(taken)
    }

    pub fn give_back(&self, device: &Device, block: Arc<Block>, pending: Events) {
        let mut state = self.0.lock();
        let (kind, size, age) = (block.memory.kind, block.memory.bytes, state.stats.allocations);
        state.stats.used_bytes -= size as u64;
        state.stats.cached_bytes += size as u64;
        state.bins.entry((kind, size)).or_default().push_back(Cached { block, pending, age });
        let evicted = state.shrink_to(device.limits().memory_bytes / CACHE_DIVISOR);
        drop(state);
        free(evicted);
    }

    pub fn trim(&self) {
        let evicted = self.0.lock().shrink_to(0);
        free(evicted);
    }

    fn allocate(&self, device: &Device, kind: UsmKind, size: usize) -> Result<Arc<Block>> {
        let attempt = || {
            // Hosts that overcommit would grant more than they have, and kill the process later.
            let PoolStats { used_bytes, cached_bytes, .. } = self.stats();
            let fits = used_bytes + cached_bytes + size as u64 <= device.limits().memory_bytes;
            ensure!(
                fits || (kind == UsmKind::Host && !device.has(crate::Aspects::CPU)),
                OutOfMemory,
                "it would be full"
            );
            device.0.driver.allocate(kind, size)
        };
        let memory = attempt().or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            let evicted = self.0.lock().shrink_to(0);
            evicted.iter().flat_map(|cached| &cached.pending).for_each(|event| event.wait_if_running());
            free(evicted);
            attempt().map_err(|cause| {
                let (used, total) = (self.stats().used_bytes, device.limits().memory_bytes);
                error!(OutOfMemory, "out of memory for {size} {kind} bytes on {device}, with {used} of {total} in use: {cause}")
            })
        })?;
        Ok(Arc::new(Block { memory, owner: Owner::Driver(device.0.driver.clone()) }))
    }
}

impl State {
    /// Takes out the oldest blocks until at most `limit` bytes are cached.
    fn shrink_to(&mut self, limit: u64) -> Vec<Cached> {
        let mut evicted = Vec::new();
        while self.stats.cached_bytes > limit {
            let bins = self.bins.values_mut().filter(|bin| !bin.is_empty());
            let Some(oldest) = bins.min_by_key(|bin| bin[0].age).and_then(VecDeque::pop_front) else { break };
            self.stats.cached_bytes -= oldest.block.memory.bytes as u64;
            evicted.push(oldest);
        }
        evicted
    }
}

/// Frees each block now, or as soon as its work ends.
fn free(evicted: Vec<Cached>) {
    evicted.iter().flat_map(|cached| &cached.pending).for_each(|event| event.release_promptly());
}

/// Eight sizes for each doubling.
fn size_class(bytes: usize) -> usize {
    let bytes = bytes.max(1);
    bytes.next_multiple_of(((1 << bytes.ilog2()) / 8).max(64))
}
