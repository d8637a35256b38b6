//! What an OpenCL driver costs through strideq: for a launch, and for a process's first kernels.

use std::ptr;
use std::time::Instant;

use anyhow::{Context as _, Result, anyhow, ensure};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use opencl3::program::Program;
use strideq::prelude::*;
use strideq_bench::race::{Unit, race};

use crate::{Args, numbers_from_child};

const LEN: usize = 256;
const LAUNCHES: usize = 2000;

const SOURCE: &str = "kernel void accumulate(global float *sum, global const float *x, float scale) {
    sum[get_global_id(0)] += scale * x[get_global_id(0)];
}";

#[kernel]
fn accumulate(sum: &mut f32, x: &f32, scale: f32) {
    *sum += scale * x;
}

pub fn launch(device: &Device) -> Result<()> {
    let all = get_all_devices(CL_DEVICE_TYPE_ALL)?.into_iter().map(opencl3::device::Device::new);
    let mut same = all.filter(|other| other.name().is_ok_and(|name| name.trim() == device.name()));
    let context = Context::from_device(&same.next().context("the device is not one of OpenCL's")?)?;
    #[allow(deprecated, reason = "the newer call needs OpenCL 2.0")]
    let bare_queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "").map_err(|log| anyhow!(log))?;
    let kernel = Kernel::create(&program, "accumulate")?;
    // SAFETY: the driver copies `LEN` floats before it returns.
    let filled = |value: f32| unsafe {
        Buffer::<f32>::create(&context, CL_MEM_COPY_HOST_PTR, LEN, [value; LEN].as_mut_ptr().cast())
    };
    let (bare_sum, bare_x) = (filled(0.0)?, filled(1.0)?);
    // SAFETY: these are the kernel's parameters, and each buffer has an element for each item.
    let bare = || unsafe {
        kernel.set_arg(0, &bare_sum.get())?;
        kernel.set_arg(1, &bare_x.get())?;
        kernel.set_arg(2, &1.0f32)?;
        bare_queue.enqueue_nd_range_kernel(kernel.get(), 1, ptr::null(), &LEN, &LEN, &[])
    };

    let queue = device.queue();
    let (sum, x) = (Array::<f32>::zeros(&queue, [LEN])?, Array::ones(&queue, [LEN])?);
    let repeat = |launch: &dyn Fn() -> Result<()>| (0..LAUNCHES).try_for_each(|_| launch());
    race(
        &format!("A launch of {LEN} items and a wait, on {device}"),
        &Unit { name: "microseconds", seconds: 1e-6 * LAUNCHES as f64 },
        &[
            ("the driver, with clFinish", &|| repeat(&|| Ok(bare().and_then(|_| bare_queue.finish())?))),
            ("the driver, with clWaitForEvents", &|| repeat(&|| Ok(bare()?.wait()?))),
            ("a #[kernel]", &|| repeat(&|| Ok(queue.for_each(accumulate(&sum, &x, 1.0))?.wait()?))),
            ("an expression", &|| repeat(&|| Ok(sum.assign(&sum + 1.0 * &x).and_then(|()| queue.wait())?))),
        ],
    )?;
    let mut expected = [0.0; LEN];
    // SAFETY: the read blocks, and the two have one length.
    unsafe { bare_queue.enqueue_read_buffer(&bare_sum, opencl3::types::CL_BLOCKING, 0, &mut expected, &[]) }?;
    ensure!(expected[0] > 0.0 && sum.to_vec()? == expected, "the results differ");
    Ok(())
}

/// Runs a few kinds of kernel, and prints how many were built and loaded, and the seconds that it all took.
pub fn first_run(device: &Device) -> Result<()> {
    let queue = device.queue();
    let x = Array::<f32>::ones(&queue, [LEN, LEN])?;
    queue.wait()?;
    let start = Instant::now();
    queue.for_each(accumulate(&x, &x.copy()?, 1.0))?;
    let weights = (&x - x.max_axis(Keep(1))).exp();
    let total = (&weights / weights.sum_axis(Keep(1))).eval()?.sort(1)?.sum().item()?;
    ensure!(total == LEN as f32, "the result is wrong");
    let stats = device.kernel_stats();
    println!("{} {} {}", stats.built, stats.loaded, start.elapsed().as_secs_f64());
    Ok(())
}

pub fn cache(args: &Args) -> Result<()> {
    let folder = tempfile::tempdir()?;
    println!(
        "\nA kernel, a softmax, a sort and a sum, from an empty cache\n{:<20}{:>8}{:>8}{:>8}",
        "", "built", "loaded", "ms"
    );
    for process in ["the first process", "the second process"] {
        let numbers = numbers_from_child(args, "cache", ("STRIDEQ_CACHE_DIR", folder.path().as_ref()))?;
        println!("  {process:<18}{:>8}{:>8}{:>8.0}", numbers[0], numbers[1], numbers[2] * 1e3);
    }
    Ok(())
}
