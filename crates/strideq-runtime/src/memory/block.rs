//! A piece of memory and whatever frees it.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::backend::{Driver, Memory};

/// When its allocation is dropped, the pool or else the work that is still to come holds it, so memory
/// outlives its work.
pub(crate) struct Block {
    pub memory: Memory,
    pub owner: Owner,
}

pub(crate) enum Owner {
    Driver(Arc<dyn Driver>),
    /// A value of the caller's that frees the memory when it is dropped. The lock only makes it `Sync`.
    Foreign(Mutex<Box<dyn Any + Send>>),
}

static DROPPED: AtomicU64 = AtomicU64::new(0);

impl Block {
    /// While this number stays the same, a handle that a block had still means the same memory.
    #[cfg(feature = "opencl")]
    pub fn era() -> u64 {
        DROPPED.load(Ordering::Relaxed)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Ordering::Relaxed);
        if let Owner::Driver(driver) = &self.owner {
            // SAFETY: this driver allocated the memory, and no work holds the block any more.
            unsafe { driver.free(self.memory) }
        }
    }
}
