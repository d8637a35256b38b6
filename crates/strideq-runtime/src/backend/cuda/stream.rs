//! CUDA streams and events.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::sys;
use smallvec::{SmallVec, smallvec};

use super::api::{call, status};
use super::context::{Context, Handle};
use super::{Cuda, CudaKernel};
use crate::backend::{Argument, Launch, Op, Ops, Signal, Stream, downcast};
use crate::{Result, error};

/// An event, recorded at one point of a stream.
struct Mark {
    event: Handle<sys::CUevent_st>,
    context: Context,
}

impl Mark {
    /// # Safety
    ///
    /// `context` must be current, and the stream one of its own.
    unsafe fn record(context: Context, stream: sys::CUstream, timed: bool) -> Result<Self> {
        use sys::CUevent_flags::{CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
        let mut event = null_mut();
        // SAFETY: the caller's promise.
        unsafe {
            call!(cuEventCreate(
                &raw mut event,
                if timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING } as u32
            ))?;
            let mark = Self { event: Handle(event), context };
            call!(cuEventRecord(event, stream))?;
            Ok(mark)
        }
    }

    fn wait(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.event.0)) }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and the driver keeps it until the work that waits for it has run.
        let _ = self.context.enter().and_then(|_current| unsafe { call!(cuEventDestroy_v2(self.event.0)) });
    }
}

/// One moment on both the device's clock and the host's.
struct Epoch {
    mark: Mark,
    instant: Instant,
}

pub(super) struct CudaStream {
    driver: Arc<Cuda>,
    context: Context,
    stream: Handle<sys::CUstream_st>,
    /// Only a profiling stream has one.
    epoch: Option<Arc<Epoch>>,
}

impl CudaStream {
    pub fn new(driver: Arc<Cuda>, profiling: bool) -> Result<Self> {
        let context = driver.context()?;
        let _current = context.enter()?;
        let mut raw = null_mut();
        // SAFETY: the context is current. A non-blocking stream does not wait for the legacy default one.
        unsafe { call!(cuStreamCreate(&raw mut raw, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
        let mut stream = Self { driver, context, stream: Handle(raw), epoch: None };
        if profiling {
            // SAFETY: the context is current, and the stream is its own.
            let mark = unsafe { Mark::record(context, raw, true)? };
            mark.wait()?;
            stream.epoch = Some(Arc::new(Epoch { mark, instant: Instant::now() }));
        }
        Ok(stream)
    }

    /// # Safety
    ///
    /// The context must be current.
    unsafe fn enqueue(&self, op: Op) -> Result<()> {
        let stream = self.stream.0;
        // SAFETY: `Op` vouches for its memory. With unified addressing the driver tells host from device.
        unsafe {
            match op {
                Op::Copy { from, to, bytes } => {
                    call!(cuMemcpyAsync(
                        to.pointer().addr() as u64,
                        from.pointer().addr() as u64,
                        bytes,
                        stream
                    ))
                }
                Op::Fill { to, pattern, bytes } => match (to.handle as u64, &pattern[..]) {
                    (to, &[a, b, c, d]) => {
                        call!(cuMemsetD32Async(to, u32::from_ne_bytes([a, b, c, d]), bytes / 4, stream))
                    }
                    (to, &[a, b]) => {
                        call!(cuMemsetD16Async(to, u16::from_ne_bytes([a, b]), bytes / 2, stream))
                    }
                    (to, _) => call!(cuMemsetD8Async(to, pattern[0], bytes, stream)),
                },
                Op::Prefetch(memory) if self.driver.is_pinned(memory.kind) => Ok(()),
                Op::Prefetch(memory) => {
                    call!(cuMemPrefetchAsync(memory.handle as u64, memory.bytes, self.driver.device, stream))
                }
                Op::Launch(launch) => self.launch(&launch),
                Op::Native(_) => Err(error!(Unsupported, "CUDA runs no native code")),
            }
        }
    }

    /// # Safety
    ///
    /// The context must be current.
    unsafe fn launch(&self, Launch { kernel, arguments, grid }: &Launch) -> Result<()> {
        let function = downcast::<CudaKernel>(kernel.as_ref())?.function.0;
        let narrow = |count: usize| {
            u32::try_from(count).map_err(|_| error!(TooLarge, "{grid:?} is past CUDA's limits"))
        };
        let ([x, y, z], [width, height, depth]) = (grid.groups.map(narrow), grid.group_size.map(narrow));
        let (x, y, z, width, height, depth) = (x?, y?, z?, width?, height?, depth?);
        let mut addresses: SmallVec<[u64; 32]> = smallvec![0; arguments.len()];
        let (mut params, mut local_bytes) = (SmallVec::<[*mut c_void; 32]>::new(), 0);
        for (argument, address) in arguments.iter().zip(&mut addresses) {
            match argument {
                Argument::Memory(memory, offset) => {
                    *address = (memory.handle + offset) as u64;
                    params.push((&raw mut *address).cast());
                }
                Argument::Value(bytes) => params.push(bytes.as_ptr().cast_mut().cast()),
                Argument::Local(bytes) => local_bytes += bytes,
            }
        }
        let local_bytes = narrow(local_bytes)?;
        // SAFETY: the arguments are the kernel's parameters, as `Op` requires; the driver copies them.
        unsafe {
            call!(cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                local_bytes,
                self.stream.0,
                params.as_mut_ptr(),
                null_mut()
            ))
        }
    }
}

impl Stream for CudaStream {
    fn issue(&self, ops: Ops, after: &[Arc<dyn Signal>]) -> Result<Option<Arc<dyn Signal>>> {
        let (context, stream) = (self.context, self.stream.0);
        let _current = context.enter()?;
        // SAFETY: the context is current, and the stream and the events are its own.
        unsafe {
            for signal in after {
                call!(cuStreamWaitEvent(stream, downcast::<CudaSignal>(signal.as_ref())?.end.event.0, 0))?;
            }
            let timing = self
                .epoch
                .clone()
                .map(|epoch| Mark::record(context, stream, true).map(|start| (epoch, start)));
            let timing = timing.transpose()?;
            ops.into_iter().try_for_each(|op| self.enqueue(op))?;
            Ok(Some(Arc::new(CudaSignal { end: Mark::record(context, stream, timing.is_some())?, timing })))
        }
    }

    fn drain(&self) {
        // SAFETY: the stream is live.
        let _ =
            self.context.enter().and_then(|_current| unsafe { call!(cuStreamSynchronize(self.stream.0)) });
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours, and the driver keeps it until its work has run.
        let _ = self.context.enter().and_then(|_current| unsafe { call!(cuStreamDestroy_v2(self.stream.0)) });
    }
}

struct CudaSignal {
    end: Mark,
    /// The stream's epoch and the start of the work.
    timing: Option<(Arc<Epoch>, Mark)>,
}

impl Signal for CudaSignal {
    fn wait(&self) -> Result<()> {
        self.end.wait()
    }

    fn is_complete(&self) -> bool {
        let Ok(_current) = self.end.context.enter() else { return true };
        // SAFETY: the event is live.
        let status = unsafe { status!(cuEventQuery(self.end.event.0)) };
        !status.is_ok_and(|code| code == sys::CUresult::CUDA_ERROR_NOT_READY as u32)
    }

    fn times(&self) -> Result<[Instant; 2]> {
        let (epoch, start) =
            self.timing.as_ref().ok_or_else(|| error!(Unsupported, "the stream does not profile"))?;
        let _current = self.end.context.enter()?;
        let between = |from: &Mark, to: &Mark| -> Result<Duration> {
            let mut milliseconds = 0.0;
            // SAFETY: both events are live and timed.
            unsafe { call!(cuEventElapsedTime(&raw mut milliseconds, from.event.0, to.event.0))? };
            Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
        };
        // An `f32` is too coarse to give the duration as a difference of two times since the epoch.
        let started = epoch.instant + between(&epoch.mark, start)?;
        Ok([started, started + between(start, &self.end)?])
    }
}
