//! Turns a pass into kernels for OpenCL and CUDA, with the shape and arguments of each launch.

mod frame;
mod map;
mod reduce;
mod variant;

use strideq_ir::{Constant, DType};
pub use variant::Variant;
use variant::Word;

use crate::{Fold, Pass};

/// The largest group that a kernel is written for.
const MAX_GROUP: usize = 256;

/// What launch shapes need to know of a device.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The most items in a group.
    pub max_group_size: usize,
    /// Whether one thread runs a whole group, as on CPU drivers, where barriers are slow.
    pub serial_groups: bool,
    /// The most bytes of arguments that a kernel takes.
    pub max_param_bytes: usize,
}

impl Target {
    /// A power of two.
    fn group_size(&self) -> usize {
        1 << self.max_group_size.clamp(1, MAX_GROUP).ilog2()
    }
}

/// One launch.
///
/// Its kernel takes a pointer for each of the pass's memory inputs, then one for the output or for
/// each of the `partials`, and then the `words`.
pub struct Stage {
    /// Everything that the kernel's source depends on.
    pub variant: Variant,
    /// The sizes, strides and scalars. If the variant [`has_table`](Variant::has_table), they go
    /// into a buffer as `u64` bits, and the kernel takes that buffer in their place.
    pub words: Vec<Constant>,
    /// The number of groups, along axis 0.
    pub groups: usize,
    /// The items in a group along axes 0 and 1.
    pub group_size: [usize; 2],
    /// What is left to do, if one launch cannot finish a reduction.
    pub partials: Option<Partials>,
}

/// The temporary results of one stage of a reduction.
pub struct Partials {
    /// The dtype of each buffer that the stage writes.
    pub dtypes: Vec<DType>,
    /// The elements in each.
    pub len: usize,
    /// The pass that takes those buffers as its inputs and writes the real output.
    pub rest: Pass,
}

impl Stage {
    /// The first launch of `pass`.
    pub fn new(pass: &Pass, target: Target) -> Self {
        match pass.reduction {
            None => map::stage(pass, target),
            Some(fold) => reduce::stage(pass, fold, target),
        }
    }
}

/// The group's sides, in powers of two, for a range of `width` by `height` items.
fn fit_group(size: usize, width: usize, height: usize) -> [usize; 2] {
    let across = width.min(size).next_power_of_two();
    [across, height.min(size / across).next_power_of_two()]
}

/// The values of a variant's words. `launch` gives those that the pass does not.
fn word_values(variant: &Variant, pass: &Pass, launch: impl Fn(Word) -> usize) -> Vec<Constant> {
    let space = &pass.space;
    let value = |word| match word {
        Word::Scalar(index) => pass.scalars[index],
        Word::Identity => match pass.reduction {
            Some(Fold::User(_, identity)) => identity,
            _ => unreachable!("only a user's identity is passed"),
        },
        Word::Offset(operand) => (space.offsets[operand] as i64).into(),
        Word::Stride { dim, operand } => (space.dims[dim].strides[operand] as i64).into(),
        Word::Extent(dim) => (space.dims[dim].extent as i64).into(),
        _ => (launch(word) as i64).into(),
    };
    variant.words().into_iter().map(|(word, _)| value(word)).collect()
}
