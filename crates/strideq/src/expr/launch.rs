//! Running a pass through a driver.

use std::cell::RefCell;
use std::rc::Rc;

use smallvec::SmallVec;
use strideq_ir::{Constant, PACK_BYTES};
use strideq_kernels::gpu::{Stage, Target};
use strideq_kernels::{BuildError, Pass, PerOperand};
use strideq_runtime::internal::{Access, CompiledKernel, Grid, Mode, launch, raw as memory, transfer};

use super::explain;
use crate::target::{compile_to_fit, target_of};
use crate::{Allocation, Device, Error, ErrorKind, Queue, Result, UsmKind};

pub(super) type Accesses<'a> = SmallVec<[Access<'a>; 8]>;

/// Launches one pass on one device. It keeps the last shape and kernel, since most runs want the same.
#[derive(Default)]
pub(super) struct Launcher(RefCell<Option<Rc<Prepared>>>);

struct Prepared {
    /// What the shape depends on, besides the pass.
    starts: PerOperand,
    aligned: bool,
    stage: Stage,
    kernel: CompiledKernel,
    scalar_words: Vec<[usize; 2]>,
    /// For the pass that reduces the partial results.
    rest: Launcher,
}

impl Launcher {
    /// Launches the kernel of a pass, and then those that reduce its partial results. `starts` are added to
    /// the pass's offsets, and `scalars` take the place of its own.
    ///
    /// # Safety
    ///
    /// The pass must be the same at each call, and stay within the memory that is given. The output's elements
    /// must be distinct, and no input may conflict with it.
    pub unsafe fn launch(
        &self,
        queue: &Queue,
        pass: &Pass,
        (starts, scalars): (&[isize], &[Constant]),
        reads: &[Access],
        write: Access,
    ) -> Result<()> {
        let aligned =
            reads.iter().chain([&write]).all(|access| memory::is_aligned(access.allocation, PACK_BYTES));
        let last =
            self.0.borrow().clone().filter(|last| last.aligned == aligned && last.starts[..] == *starts);
        let prepared = match last {
            Some(last) => last,
            None => {
                let prepared = Rc::new(Prepared::new(queue.device(), pass, starts, aligned)?);
                self.0.borrow_mut().insert(prepared).clone()
            }
        };
        let Stage { variant, words, groups, group_size: [width, height], partials } = &prepared.stage;
        let mut words = SmallVec::<[Constant; 24]>::from_slice(words);
        prepared.scalar_words.iter().for_each(|&[word, scalar]| words[word] = scalars[scalar]);
        let grid = Grid { groups: [*groups, 1, 1], group_size: [*width, *height, 1] };
        explain::record_launch(queue.device(), variant, grid);

        let scratch = partials
            .iter()
            .flat_map(|partials| partials.dtypes.iter().map(|dtype| (partials.len, dtype.size())));
        // SAFETY: the launch writes every partial result.
        let scratch = scratch.map(|(len, size)| unsafe {
            memory::uninitialized(queue, UsmKind::Device, memory::byte_size(len, size)?)
        });
        let scratch: SmallVec<[Allocation; 2]> = scratch.collect::<Result<_>>()?;
        let table =
            variant.has_table().then(|| upload_words(queue, &mut words.drain(..).collect())).transpose()?;

        let mut buffers = Accesses::from_slice(reads);
        buffers.extend(scratch.iter().map(|buffer| Access::new(buffer, Mode::Overwrite)));
        buffers.extend(partials.is_none().then_some(write));
        buffers.extend(table.iter().map(|table| Access::new(table, Mode::Read)));
        // SAFETY: the arguments are in the order that `Stage` documents, and the caller vouches for the pass.
        // The rest of it reads the partial results, and writes the same output.
        unsafe {
            launch(queue, &prepared.kernel, &mut buffers, words.iter().copied(), grid)?;
            partials.as_ref().map_or(Ok(()), |partials| {
                let reads: Accesses = scratch.iter().map(|buffer| Access::new(buffer, Mode::Read)).collect();
                prepared.rest.launch(queue, &partials.rest, (&[], &[]), &reads, write)
            })
        }
    }
}

impl Prepared {
    fn new(device: &Device, pass: &Pass, starts: &[isize], aligned: bool) -> Result<Self> {
        let mut pass = pass.clone();
        pass.space.offsets.iter_mut().zip(starts).for_each(|(offset, start)| *offset += start);
        let (stage, kernel) = compile_to_fit(Target { aligned, ..target_of(device) }, |target| {
            let stage = Stage::new(&pass, target);
            let kernel =
                CompiledKernel::get(device, &stage.variant, |variant| variant.build().map_err(own_error))?;
            let items = stage.group_size[0] * stage.group_size[1];
            Ok((stage, kernel, items))
        })?;
        let scalar_words = stage.variant.scalar_words();
        Ok(Self { starts: starts.into(), aligned, stage, kernel, scalar_words, rest: Launcher::default() })
    }
}

/// A user's function that cannot be lowered keeps its own error.
pub(crate) fn own_error(cause: BuildError) -> Error {
    cause.downcast().map_or_else(|other| Error::new(ErrorKind::Build, other), |own| *own)
}

/// Moves a kernel's arguments into a buffer of `u64`s.
pub(crate) fn upload_words(queue: &Queue, words: &mut Vec<Constant>) -> Result<Allocation> {
    let host = memory::from_vec(words.drain(..).flat_map(Constant::parts).map(Constant::bits).collect());
    transfer::constant(queue, host)
}
