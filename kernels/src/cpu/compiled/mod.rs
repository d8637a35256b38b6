//! Machine code, made at run time, for a *chain* of simple steps.
//!
//! A loop for each step stores and reloads every value, which takes several times as long as the arithmetic.
//! A chain keeps them in the CPU's registers. It has the loops' results, so either may run at any time.

#[cfg(target_arch = "x86_64")]
mod avx2;

#[cfg(target_arch = "x86_64")]
pub(super) use avx2::{Routine, supports};
#[cfg(not(target_arch = "x86_64"))]
pub(super) use unavailable::{Routine, supports};

use crate::{Program, Slot};

/// The greatest stride, in elements, that a chain reads by itself.
pub(super) const MAX_STRIDE: usize = 4;

/// The alignment of a routine's frame.
pub(super) const FRAME_ALIGNMENT: usize = 32;

/// How a chain reads an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reading {
    /// One element for the whole call.
    Once,
    /// One element for each row.
    EachRow,
    /// Elements this far apart along each row.
    Strided(i8),
}

/// All that the code depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Chain {
    /// Its inputs are all in memory, and its `value` is not used.
    pub program: Program,
    /// One for each input.
    pub readings: Vec<Reading>,
    /// What is stored, densely along each row.
    pub results: Vec<Slot>,
    /// Whether the last result goes past the caches, which saves reading its destination first.
    pub streams: bool,
}

/// Where the first row of an input or a result starts, and the bytes to the next row.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Rows {
    pub address: isize,
    pub stride: isize,
}

/// Dropping it orders this thread's streamed results before whatever it does next, after a fault too.
pub(super) struct StreamFence;

impl Drop for StreamFence {
    fn drop(&mut self) {
        // SAFETY: SSE is part of x86-64.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod unavailable {
    use std::sync::Arc;

    use strideq_ir::DType;

    use super::{Chain, Rows};
    use crate::Step;

    pub enum Routine {}

    impl Routine {
        pub fn get(_: &Chain) -> Option<Arc<Self>> {
            None
        }

        pub fn frame_bytes(&self) -> usize {
            match *self {}
        }

        pub unsafe fn run(&self, _: &mut [Rows], _: [usize; 2], _: *mut u8) {}
    }

    pub fn supports(_: Step, _: DType, _: DType) -> bool {
        false
    }
}
