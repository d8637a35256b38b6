//! Chains for x86-64 with AVX2.

mod assembler;
mod emit;
mod lower;
mod registers;
mod vectors;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use lower::supports;
use memmap2::{Mmap, MmapMut};

use super::{Chain, Rows};

/// The routines that are kept. Each takes a page or a few, and a mapping, of which a process has few.
const MAX_KEPT: usize = 1024;

/// The bytes of one register.
#[derive(Clone, Copy, PartialEq)]
#[repr(align(32))]
struct Vector([u8; VECTOR_BYTES]);

const VECTOR_BYTES: usize = 32;

/// The operands, the rows, the columns, the frame and the constants. No vector register outlives such a call.
type Entry = unsafe extern "sysv64" fn(*mut Rows, usize, usize, *mut u8, *const Vector);

/// A chain's code.
pub struct Routine {
    code: Mmap,
    constants: Vec<Vector>,
    frame_bytes: usize,
}

impl Routine {
    /// There is none if the chain needs too many registers, or the system lets no new code run.
    pub fn get(chain: &Chain) -> Option<Arc<Self>> {
        static KEPT: LazyLock<Mutex<HashMap<Chain, Option<Arc<Routine>>>>> = LazyLock::new(Mutex::default);
        let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = kept().get(chain) {
            return known.clone();
        }
        let routine = Self::compile(chain).map(Arc::new);
        let mut kept = kept();
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        kept.insert(chain.clone(), routine.clone());
        routine
    }

    fn compile(chain: &Chain) -> Option<Self> {
        let vectors = lower::lower(chain)?;
        let allocation = registers::Allocation::new(&vectors)?;
        let (bytes, constants) = emit::emit(chain, &vectors, &allocation);
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        Some(Self { code: code.make_exec().ok()?, constants, frame_bytes: allocation.frame_bytes })
    }

    /// The memory in which a call keeps what is the same all along a row.
    pub fn frame_bytes(&self) -> usize {
        self.frame_bytes
    }

    /// Computes `rows` by `cols` points. `operands` has the inputs and then the results, and is used up.
    ///
    /// # Safety
    ///
    /// The CPU must have AVX2 and F16C, and there must be at least one point. The operands must be valid, and
    /// an input's allocation must hold all between the first and the last element of each row. A result may
    /// share an element with an input only if it is the last, and at the same point. `frame` must be aligned
    /// and have [`frame_bytes`](Self::frame_bytes). If the chain streams, the thread must drop a
    /// [`StreamFence`](super::StreamFence) before anything else touches that result.
    #[inline]
    pub unsafe fn run(&self, operands: &mut [Rows], [rows, cols]: [usize; 2], frame: *mut u8) {
        // SAFETY: `emit` wrote a function of this type, which touches only what the caller vouches for.
        unsafe {
            let entry = std::mem::transmute::<*const u8, Entry>(self.code.as_ptr());
            entry(operands.as_mut_ptr(), rows, cols, frame, self.constants.as_ptr());
        }
    }
}
