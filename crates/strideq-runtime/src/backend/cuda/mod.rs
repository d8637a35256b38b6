//! CUDA, through cudarc's driver bindings and NVRTC. Both libraries are opened at run time.

mod api;
mod context;
mod discover;
mod nvrtc;
mod stream;

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use api::call;
use context::{Context, Handle};
use cudarc::driver::sys;
pub(super) use discover::discover;
pub use nvrtc::Nvrtc;
use once_cell::sync::OnceCell;

use super::{Driver, Kernel, Memory, Stream};
use crate::{Error, ErrorKind, Result, UsmKind, ensure, error};

struct Cuda {
    device: sys::CUdevice,
    /// The compute capability, such as 90.
    architecture: u32,
    /// Whether the host may touch managed memory while any kernel runs. If not, shared memory is pinned.
    concurrent_managed: bool,
    nvrtc: Nvrtc,
    /// Made on first use, since a context takes hundreds of megabytes of the card.
    context: OnceCell<Context>,
}

/// It lives as long as its device's cache and context do, so its module is never unloaded.
struct CudaKernel {
    function: Handle<sys::CUfunc_st>,
    max_group_size: usize,
}

impl Kernel for CudaKernel {
    fn max_group_size(&self) -> usize {
        self.max_group_size
    }
}

impl Cuda {
    fn context(&self) -> Result<Context> {
        self.context.get_or_try_init(|| Context::primary(self.device)).copied()
    }

    fn is_pinned(&self, kind: UsmKind) -> bool {
        kind == UsmKind::Host || (kind == UsmKind::Shared && !self.concurrent_managed)
    }
}

impl Driver for Cuda {
    fn allocate(&self, kind: UsmKind, bytes: usize) -> Result<Memory> {
        let _current = self.context()?.enter()?;
        let mut address = 0;
        // SAFETY: the context is current, and every pointer is to a local.
        unsafe {
            if self.is_pinned(kind) {
                let mut pinned = null_mut();
                call!(cuMemHostAlloc(
                    &raw mut pinned,
                    bytes,
                    sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP
                ))?;
                // With unified addressing, which discovery requires, the device uses the same address.
                address = pinned.expose_provenance() as u64;
            } else if kind == UsmKind::Shared {
                let (mut free, mut total) = (0, 0);
                call!(cuMemGetInfo_v2(&raw mut free, &raw mut total))?;
                ensure!(
                    bytes <= free,
                    OutOfMemory,
                    "only {free} bytes are free, and oversubscribing can hang a card"
                );
                call!(cuMemAllocManaged(
                    &raw mut address,
                    bytes,
                    sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32
                ))?;
            } else {
                call!(cuMemAlloc_v2(&raw mut address, bytes))?;
            }
        }
        Ok(Memory { handle: address as usize, kind, bytes })
    }

    unsafe fn free(&self, memory: Memory) {
        let Ok(_current) = self.context().and_then(Context::enter) else { return };
        // SAFETY: the caller's promise, and the call matches the one that allocated.
        let _ = unsafe {
            if self.is_pinned(memory.kind) {
                call!(cuMemFreeHost(memory.pointer().cast()))
            } else {
                call!(cuMemFree_v2(memory.handle as u64))
            }
        };
    }

    fn new_stream(self: Arc<Self>, profiling: bool) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::CudaStream::new(self, profiling)?))
    }

    fn build_options(&self) -> String {
        self.nvrtc.options(self.architecture).join(" ")
    }

    fn compile(&self, source: &str, symbol: &str) -> Result<(Arc<dyn Kernel>, Vec<u8>)> {
        let binary = self.nvrtc.compile(source, self.architecture)?;
        Ok((self.load(&binary, symbol)?, binary))
    }

    fn load(&self, binary: &[u8], symbol: &str) -> Result<Arc<dyn Kernel>> {
        let name = CString::new(symbol).map_err(|cause| Error::new(ErrorKind::Build, cause))?;
        let _current = self.context()?.enter()?;
        let (mut module, mut function, mut threads) = (null_mut(), null_mut(), 0);
        let most_threads = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        // SAFETY: the context is current, and the binary is a whole cubin or NUL-terminated PTX from NVRTC.
        unsafe {
            call!(cuModuleLoadData(&raw mut module, binary.as_ptr().cast()))?;
            call!(cuModuleGetFunction(&raw mut function, module, name.as_ptr()))
                .map_err(|cause| {
                    error!(Build, "the source has no kernel `{symbol}` that is `extern \"C\"`: {cause}")
                })
                .and_then(|()| call!(cuFuncGetAttribute(&raw mut threads, most_threads, function)))
                .inspect_err(|_| _ = call!(cuModuleUnload(module)))?;
        }
        Ok(Arc::new(CudaKernel { function: Handle(function), max_group_size: threads as usize }))
    }
}
