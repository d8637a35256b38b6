//! Queuing compiled kernels.

use smallvec::SmallVec;
use strideq_ir::Constant;

use super::event::Events;
use super::lane::Work;
use super::submit::{Access, require_device, submit};
use crate::backend::{Argument, Launch, Ops};
use crate::kernel_cache::CompiledKernel;
use crate::{Aspects, Event, Queue, Result, ensure};

/// The shape of a launch. Axis 0 varies fastest.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of groups along each axis.
    pub groups: [usize; 3],
    /// The number of items in a group along each axis.
    pub group_size: [usize; 3],
}

/// One argument of a kernel whose parameters come in any order.
#[derive(Clone, Copy)]
pub enum KernelArgument<'a> {
    /// A pointer to this byte of an allocation.
    Memory(Access<'a>, usize),
    /// The bytes of a value.
    Value(&'a [u8]),
    /// This many bytes of local memory: a pointer on OpenCL, and no parameter on CUDA.
    Local(usize),
}

/// Queues a kernel whose parameters are the `buffers`, in order, and then the `values`.
///
/// If it reports a fault, that becomes the event's. What it prints is written before the event is seen
/// as finished, unless it inherits a fault, in which case it might as well have been skipped.
///
/// # Safety
///
/// The kernel must be one of this queue's device, have exactly those parameters, and with them and
/// this grid stay within each buffer and its declared mode, free of races.
pub unsafe fn launch(
    queue: &Queue,
    kernel: &CompiledKernel,
    buffers: &mut [Access],
    values: Vec<Constant>,
    grid: Grid,
) -> Result<Event> {
    let memory = buffers.iter().map(|access| Argument::Memory(access.allocation.0.block.memory, 0));
    // With room for the hidden arguments.
    let mut arguments = Vec::with_capacity(buffers.len() + values.len() + 2);
    arguments.extend(memory.chain(values.into_iter().map(Argument::from)));
    submit_launch(queue, kernel, buffers, arguments, grid)
}

/// Queues a kernel [from source](CompiledKernel::from_source), after such checks as its driver allows.
///
/// # Safety
///
/// As for [`launch`], and each offset must be within its allocation.
pub unsafe fn launch_with(
    queue: &Queue,
    kernel: &CompiledKernel,
    arguments: &[KernelArgument],
    grid: Grid,
) -> Result<Event> {
    let (device, given) = (queue.device(), arguments.len());
    // An OpenCL kernel would keep the last launch's argument in place of a missing one.
    let expected = kernel.code.parameter_count().unwrap_or(given);
    ensure!(
        given == expected,
        InvalidArgument,
        "the kernel takes {expected} arguments, and was given {given}"
    );

    let (mut accesses, mut converted) = (SmallVec::<[Access; 4]>::new(), Vec::with_capacity(given));
    let mut local_bytes = 0usize;
    for (position, argument) in arguments.iter().enumerate() {
        converted.push(match *argument {
            KernelArgument::Memory(access, offset) => {
                ensure!(
                    offset == 0 || device.has(Aspects::DEVICE_POINTERS),
                    Unsupported,
                    "argument {position} starts {offset} bytes into its allocation, and memory on {device} has no \
                     addresses: pass a copy, or the whole array and an offset"
                );
                accesses.push(access);
                Argument::Memory(access.allocation.0.block.memory, offset)
            }
            KernelArgument::Value(bytes) => Argument::Value(bytes.into()),
            KernelArgument::Local(bytes) => {
                local_bytes = local_bytes.saturating_add(bytes);
                // OpenCL refuses a size of zero.
                Argument::Local(bytes.max(1))
            }
        });
    }
    let limit = device.limits().local_memory_bytes;
    ensure!(
        local_bytes <= limit,
        TooLarge,
        "the launch needs {local_bytes} bytes of local memory, and {device} has {limit}"
    );
    submit_launch(queue, kernel, &mut accesses, converted, grid)
}

fn submit_launch(
    queue: &Queue,
    kernel: &CompiledKernel,
    accesses: &mut [Access],
    arguments: Vec<Argument>,
    grid: Grid,
) -> Result<Event> {
    accesses.iter().try_for_each(|access| require_device(queue, access.allocation))?;
    // Drivers refuse an empty grid.
    let work = if grid.groups.contains(&0) {
        Work::ops(Ops::new(), 0)
    } else {
        Work::Launch(
            Box::new(Launch { kernel: kernel.code.clone(), arguments, grid }),
            kernel.reports.clone(),
        )
    };
    submit(queue, accesses, Events::new(), work)
}
