//! The memory in which launches report faults and prints, recycled so that a launch allocates nothing.

use std::slice;
use std::sync::Arc;

use parking_lot::Mutex;
use strideq_ir::ReportFormat;

use super::block::{Block, Owner};
use crate::backend::{Memory, Op, Place};
use crate::{Aspects, Device, Result, UsmKind};

/// The slots in a slab, where the host can read one while the device uses another.
const SLAB_SLOTS: usize = 64;

/// Slots start on cache lines of their own.
const ALIGNMENT: usize = 64;

/// A device's unused slots: those for faults alone, and those with a log.
#[derive(Default)]
pub(crate) struct SlotPool(Mutex<[Vec<Room>; 2]>);

impl SlotPool {
    pub fn trim(&self) {
        let _freed_after_unlocking = std::mem::take(&mut *self.0.lock());
    }
}

/// One launch's part of a slab.
#[derive(Clone)]
struct Room {
    /// Discrete GPUs may have no atomics on host memory, so the counters are apart from the records.
    counters: Arc<Block>,
    records: Arc<Block>,
    position: usize,
    /// Whether the counters and the head of the record are known to be zero.
    clean: bool,
}

/// The counters and the record of one launch, which go back to the pool when this is dropped.
pub(crate) struct Slot {
    device: Device,
    room: Room,
    has_log: bool,
    words: usize,
}

impl Slot {
    /// A slot, and what must be issued ahead of its launch. That is nothing, unless the slot is new or
    /// its last launch reported something.
    pub fn take(device: &Device, format: &ReportFormat) -> Result<(Self, Option<Op>)> {
        let (has_log, words) = (format.prints(), format.record_words());
        let free = || device.0.slots.0.lock();
        let reused = free()[usize::from(has_log)].pop();
        let room = match reused {
            Some(room) => room,
            None => {
                let count = if has_log || !device.has(Aspects::HOST_POINTERS) { 1 } else { SLAB_SLOTS };
                let counters = allocate(device, UsmKind::Device, count * ALIGNMENT)?;
                let records = allocate(device, UsmKind::Host, count * record_stride(words))?;
                let first = Room { counters, records, position: 0, clean: false };
                free()[usize::from(has_log)]
                    .extend((1..count).map(|position| Room { position, ..first.clone() }));
                first
            }
        };
        let mut slot = Self { device: device.clone(), room, has_log, words };
        if std::mem::take(&mut slot.room.clean) {
            return Ok((slot, None));
        }
        // SAFETY: no launch has the slot yet, and the head is within the record.
        unsafe { slot.mapped(true, |record| record.write_bytes(0, ReportFormat::HEAD_WORDS))? };
        let zero_counters = copy_counters(slot.record(), slot.counters());
        Ok((slot, Some(zero_counters)))
    }

    /// A block, and a byte offset into it.
    pub fn counters(&self) -> (Memory, usize) {
        (self.room.counters.memory, self.room.position * ALIGNMENT)
    }

    /// A block, and a byte offset into it.
    pub fn record(&self) -> (Memory, usize) {
        (self.room.records.memory, self.room.position * record_stride(self.words))
    }

    /// What must be issued after the launch: only a log needs its counters on the host.
    pub fn epilogue(&self) -> Option<Op> {
        self.has_log.then(|| copy_counters(self.counters(), self.record()))
    }

    /// What `decode` makes of the record, unless nothing was reported.
    ///
    /// # Safety
    ///
    /// The launch, with what goes ahead of it and after it, must have run to its end.
    pub unsafe fn read<R>(mut self, decode: impl FnOnce(&[u64]) -> R) -> Result<Option<R>> {
        // SAFETY: the device is done with the record, which is aligned and was zeroed when it was new.
        let decoded = unsafe {
            self.mapped(false, |record| {
                let record = slice::from_raw_parts(record, self.words);
                record[..ReportFormat::HEAD_WORDS].iter().any(|word| *word != 0).then(|| decode(record))
            })?
        };
        self.room.clean = decoded.is_none();
        Ok(decoded)
    }

    /// # Safety
    ///
    /// No launch may be using the slot. `visit` must not panic.
    unsafe fn mapped<R>(&self, writes: bool, visit: impl FnOnce(*mut u64) -> R) -> Result<R> {
        let (driver, (memory, offset)) = (&self.device.0.driver, self.record());
        // SAFETY: the caller's promise. Where mapping involves the whole block, the slot has all of it.
        unsafe {
            let mapped = driver.map(memory, writes)?;
            let result = visit(mapped.add(offset).cast());
            driver.unmap(memory, mapped).map(|()| result)
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.device.0.slots.0.lock()[usize::from(self.has_log)].push(self.room.clone());
    }
}

fn record_stride(words: usize) -> usize {
    (words * size_of::<u64>()).next_multiple_of(ALIGNMENT)
}

fn copy_counters(from: (Memory, usize), to: (Memory, usize)) -> Op {
    let (from, to) = (Place::Device(from.0, from.1), Place::Device(to.0, to.1));
    Op::Copy { from, to, bytes: ReportFormat::COUNTER_BYTES }
}

/// Not from the device's pool, whose figures are about the application's own allocations.
fn allocate(device: &Device, kind: UsmKind, bytes: usize) -> Result<Arc<Block>> {
    let driver = &device.0.driver;
    let memory = driver.allocate(kind, bytes).or_else(|_| {
        device.trim_pool();
        driver.allocate(kind, bytes)
    })?;
    let block = Arc::new(Block { memory, owner: Owner::Driver(driver.clone()) });
    if kind == UsmKind::Host {
        // SAFETY: the block is new, and has this many bytes.
        unsafe {
            let mapped = driver.map(memory, true)?;
            mapped.write_bytes(0, bytes);
            driver.unmap(memory, mapped)?;
        }
    }
    Ok(block)
}

#[cfg(test)]
mod tests {
    use strideq_ir::{Builder, Message};

    use super::*;

    #[test]
    fn slots_come_back_and_only_doubtful_ones_are_reset() -> Result<()> {
        let k = Builder::new("test");
        k.fault(Message(Arc::new(|_| String::new())), &[]);
        let format = k.finish().unwrap().report_format().unwrap();
        let take = || Slot::take(&Device::cpu(), &format).map(|(slot, reset)| (slot, reset.is_some()));

        let (slot, reset) = take()?;
        let record = slot.record();
        assert!(reset && take()?.0.record() != record);
        // SAFETY: nothing is launched in this test.
        assert_eq!(unsafe { slot.read(|_| ())? }, None);

        let (unread, reset) = take()?;
        assert_eq!((unread.record(), reset), (record, false));
        drop(unread);

        let (slot, reset) = take()?;
        assert_eq!((slot.record(), reset), (record, true));
        // SAFETY: as above, and the word is in the record.
        unsafe {
            slot.mapped(true, |record| record.add(ReportFormat::HEAD_WORDS - 1).write(1))?;
            assert_eq!(slot.read(|_| ())?, Some(()));
        }
        let (slot, reset) = take()?;
        // SAFETY: as above.
        assert_eq!((reset, unsafe { slot.read(|_| ())? }), (true, None));
        Ok(())
    }
}
