//! The CUDA context of the calling thread.

use std::marker::PhantomData;
use std::ptr::null_mut;

use cudarc::driver::sys;

use super::api::call;
use crate::Result;

/// A driver object.
pub(super) struct Handle<T>(pub *mut T);

// SAFETY: the driver API is thread-safe, and its objects belong to a context, not a thread.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

/// A device's primary context, which other CUDA libraries in the process share. It is never released.
#[derive(Clone, Copy)]
pub(super) struct Context(usize);

/// Keeps a context current on this thread, and then puts back whatever the application had.
pub(super) struct Current(PhantomData<*const ()>);

impl Context {
    pub fn primary(device: sys::CUdevice) -> Result<Self> {
        let mut context = null_mut();
        // SAFETY: the driver is initialised, and the device is one of its own.
        unsafe { call!(cuDevicePrimaryCtxRetain(&raw mut context, device))? };
        Ok(Self(context.expose_provenance()))
    }

    pub fn enter(self) -> Result<Current> {
        // SAFETY: the context is retained.
        unsafe { call!(cuCtxPushCurrent_v2(std::ptr::with_exposed_provenance_mut(self.0)))? };
        Ok(Current(PhantomData))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        let mut popped = null_mut();
        // SAFETY: `enter` pushed a context on this thread.
        let _ = unsafe { call!(cuCtxPopCurrent_v2(&raw mut popped)) };
    }
}
