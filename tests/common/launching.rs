//! The launches of the kernel tests. Where NVRTC is named, each also compiles its kernel for CUDA.

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};

use strideq::{Backend, Event, IntoRange, Launch, Queue, QueueExt, Result};
use strideq_runtime::internal::Nvrtc;

fn compile_for_cuda<I>(kernel: &Launch<I>) {
    static NVRTC: LazyLock<Option<Nvrtc>> =
        LazyLock::new(|| std::env::var_os("STRIDEQ_TEST_NVRTC").map(|_| Nvrtc::load(13, 90).unwrap()));
    static COMPILED: LazyLock<Mutex<HashSet<String>>> = LazyLock::new(Mutex::default);
    // A launch that is refused has no source, and says so itself.
    if let Some(nvrtc) = &*NVRTC
        && let Ok(source) = kernel.source(Backend::Cuda)
        && COMPILED.lock().unwrap().insert(source.clone())
    {
        let cubin = nvrtc.compile(&source, 90).unwrap_or_else(|error| panic!("{error}\n{source}"));
        assert!(cubin.starts_with(b"\x7fELF"));
    }
}

pub fn parallel_for<I>(queue: &Queue, range: impl IntoRange<I>, kernel: Launch<I>) -> Result<Event> {
    compile_for_cuda(&kernel);
    queue.parallel_for(range, kernel)
}

pub fn for_each<I>(queue: &Queue, kernel: Launch<I>) -> Result<Event> {
    compile_for_cuda(&kernel);
    queue.for_each(kernel)
}
