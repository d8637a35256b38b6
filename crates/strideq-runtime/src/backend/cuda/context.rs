//! Calling the CUDA driver: its library, its errors, and the context of the calling thread.

use std::ffi::{CStr, c_char, c_uint};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use cudarc::driver::sys;
use libloading::Library;

use crate::{Error, ErrorKind, Result};

const OUT_OF_MEMORY: c_uint = sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY as c_uint;

/// Calls a driver function, and names it in the error.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::backend::cuda::context::check(sys::$function($($argument),*) as u32, stringify!($function))
    };
}
pub(super) use call;

/// It takes a number, since a driver may have codes that cudarc's enum lacks.
static DESCRIBE: OnceLock<unsafe extern "C" fn(c_uint, *mut *const c_char) -> c_uint> = OnceLock::new();

pub(super) fn check(code: c_uint, function: &str) -> Result<()> {
    if code == 0 {
        return Ok(());
    }
    let mut text = null();
    // SAFETY: the driver sets `text` to null or to a static C string.
    let text = unsafe {
        DESCRIBE.get().map(|describe| describe(code, &raw mut text));
        if text.is_null() { c"an unknown error" } else { CStr::from_ptr(text) }
    };
    let kind = if code == OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
    Err(Error::new(kind, format!("CUDA's {function} failed: {} ({code})", text.to_string_lossy())))
}

/// The functions that cudarc declares under only some of its version features, of which the
/// application may choose any. Every driver exports them.
pub(super) struct Symbols {
    pub elapsed_time: unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> c_uint,
    pub prefetch: unsafe extern "C" fn(sys::CUdeviceptr, usize, sys::CUdevice, sys::CUstream) -> c_uint,
}

impl Symbols {
    /// Opens the driver for good. cudarc panics if it is missing, so this must come before any call.
    pub fn load() -> Result<Self, libloading::Error> {
        // SAFETY: the library is NVIDIA's driver, and the types are those of its header.
        unsafe {
            let library = Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })?;
            let library = Box::leak(Box::new(library));
            let _ = DESCRIBE.set(*library.get("cuGetErrorString")?);
            Ok(Self {
                elapsed_time: *library.get("cuEventElapsedTime")?,
                prefetch: *library.get("cuMemPrefetchAsync")?,
            })
        }
    }
}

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
