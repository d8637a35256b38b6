//! Faults in users' code on the CPU, which unwind to the work that ran it.

use std::panic::{self, AssertUnwindSafe};

use strideq_runtime::error;

use crate::Result;

/// What a fault unwinds with: where it happened and why. `resume_unwind` raises it without printing.
#[derive(Debug)]
pub(crate) struct KernelFault(pub String);

/// Runs `work`, and makes an error of a fault in it. Any other panic goes on.
pub(crate) fn catch_fault<R>(context: impl FnOnce() -> String, work: impl FnOnce() -> R) -> Result<R> {
    // The error marks whatever the work left half written, so nothing broken is seen afterwards.
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<KernelFault>() {
        Ok(fault) => error!(Fault, "{}: {}", context(), fault.0),
        Err(other) => panic::resume_unwind(other),
    })
}
