//! A launch whose arguments have been checked against its kernel, its range and each other.

use std::cmp::Reverse;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use strideq_runtime::internal::{Access, Layout, Mode, Shape, Tuple, checked_size, may_share_bytes};
use strideq_runtime::{ensure, error};

use super::signature::ArrayParameter;
use super::{Arguments, Definition, Signature, Usage};
use crate::array::RawArray;
use crate::{Error, Queue, Result};

/// Invariants, on which every backend's safety rests: each array has the rank of its usage, own
/// elements have the range's shape, and what is written overlaps nothing, except between `ViewMut`s.
pub struct Plan {
    pub signature: Arc<Signature>,
    /// For a kernel without an `Item`, it and the own arrays have their axes sorted and merged.
    pub range: Shape,
    pub arrays: Vec<RawArray>,
    pub scalars: Vec<u64>,
}

impl Plan {
    pub(super) fn new(
        definition: &'static Definition,
        arguments: Arguments,
        range: Option<&[usize]>,
    ) -> Result<Self> {
        let signature = Signature::of(definition)?;
        let no_range = || {
            error!(
                Shape,
                "{}: `for_each` takes its range from a `&T` or `&[T]` parameter, and there is none: use `parallel_for`",
                signature.context()
            )
        };
        let range =
            range.map(Shape::from).or_else(|| own_range(&signature, &arguments)).ok_or_else(no_range)?;
        Self::checked(signature, arguments, range)
    }

    /// A plan for compiling, with some range if the arguments give none.
    pub(super) fn example(definition: &'static Definition, arguments: Arguments) -> Result<Self> {
        let signature = Signature::of(definition)?;
        let range =
            own_range(&signature, &arguments).unwrap_or_else(|| smallvec![1024; signature.rank.unwrap_or(1)]);
        Self::checked(signature, arguments, range)
    }

    fn checked(
        signature: Arc<Signature>,
        Arguments { scalars, arrays }: Arguments,
        range: Shape,
    ) -> Result<Self> {
        let mut plan = Self { signature, range, arrays, scalars };
        plan.check().map_err(|error| plan.blame(error))?;
        if plan.signature.rank.is_none() {
            plan.simplify();
        }
        Ok(plan)
    }

    /// The error, with the kernel's name in front.
    pub fn blame(&self, error: Error) -> Error {
        Error::new(error.kind(), format!("{}: {error}", self.signature.context()))
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&ArrayParameter, &RawArray)> + Clone {
        self.signature.arrays.iter().zip(&self.arrays)
    }

    pub fn size(&self) -> usize {
        self.range.iter().product()
    }

    fn check(&self) -> Result<()> {
        let (signature, range) = (&self.signature, &self.range);
        let is_complete =
            (signature.arrays.len(), signature.scalars.len()) == (self.arrays.len(), self.scalars.len());
        ensure!(is_complete, InvalidArgument, "a view cannot be passed inside an `Option`");
        checked_size(range)?;
        if let Some(rank) = signature.rank {
            ensure!(
                rank == range.len(),
                Shape,
                "it takes an `Item<{rank}>`, but the range is {}",
                Tuple(range)
            );
        }
        for (position, (ArrayParameter { name, usage, .. }, array)) in self.parameters().enumerate() {
            let shape = &array.layout.shape;
            let wanted = match *usage {
                Usage::View { rank, .. } if shape.len() != rank => format!("an array of rank {rank}"),
                Usage::Own { row: false, .. } if shape != range => {
                    format!("an array of the range's shape, {}", Tuple(range))
                }
                Usage::Own { row: true, .. }
                    if shape.split_last().is_none_or(|(_, rest)| *rest != **range) =>
                {
                    format!("an array with one more axis than the range, {}", Tuple(range))
                }
                Usage::Reduce(_) if array.layout.size() != 1 => "an array with one element".to_owned(),
                Usage::ReduceInto(_) if shape.len() != 1 => "an array of rank 1".to_owned(),
                _ => String::new(),
            };
            ensure!(
                wanted.is_empty(),
                Shape,
                "parameter `{name}` needs {wanted}, not one of shape {}",
                Tuple(shape)
            );
            if usage.writes() {
                array
                    .check_writable()
                    .map_err(|cause| error!(ReadOnly, "parameter `{name}` is written, but {cause}"))?;
            }
            for (earlier, other) in self.parameters().take(position) {
                // Atomics of different sizes must not meet either.
                let are_atomic = [usage, &earlier.usage]
                    .iter()
                    .all(|usage| matches!(usage, Usage::View { writable: true, .. }))
                    && array.element.word == other.element.word;
                let collide = (usage.writes() || earlier.usage.writes())
                    && !are_atomic
                    && array.allocation == other.allocation
                    && may_share_bytes(
                        &array.layout,
                        array.element.bytes,
                        &other.layout,
                        other.element.bytes,
                    );
                ensure!(
                    !collide,
                    InvalidArgument,
                    "parameters `{}` and `{name}` may share an element, and one is written: pass a copy, or take both as `ViewMut`",
                    earlier.name
                );
            }
        }
        Ok(())
    }

    pub fn check_placement(&self, queue: &Queue) -> Result<()> {
        match self.parameters().find(|(_, array)| array.allocation.device() != queue.device()) {
            Some((ArrayParameter { name, .. }, array)) => Err(self.blame(error!(
                Placement,
                "parameter `{name}` is on {}, not on {queue}: move it with `to_queue`", array.queue
            ))),
            None => Ok(()),
        }
    }

    /// Items that cannot see their position may run in the order of memory, along as few axes as it has.
    fn simplify(&mut self) {
        let usages = self.signature.arrays.iter().map(|parameter| parameter.usage);
        let mut own: SmallVec<[&mut Layout; 4]> = self
            .arrays
            .iter_mut()
            .zip(usages)
            .filter(|(_, usage)| matches!(usage, Usage::Own { .. }))
            .map(|(array, _)| &mut array.layout)
            .collect();
        let (range, rank) = (&self.range, self.range.len());
        let mut axes: SmallVec<[usize; 4]> = (0..rank).filter(|axis| range[*axis] != 1).collect();
        axes.sort_by_key(|axis| {
            Reverse(own.iter().map(|layout| layout.strides[*axis].unsigned_abs() as u128).sum::<u128>())
        });

        // Each merged axis has an extent, and the axis whose strides it keeps.
        let mut merged: SmallVec<[(usize, usize); 4]> = SmallVec::new();
        for axis in axes {
            let continues = |outer: usize| {
                own.iter().all(|layout| {
                    layout.strides[axis].checked_mul(range[axis] as isize) == Some(layout.strides[outer])
                })
            };
            match merged.last_mut() {
                Some((extent, outer)) if continues(*outer) => {
                    (*extent, *outer) = (*extent * range[axis], axis)
                }
                _ => merged.push((range[axis], axis)),
            }
        }
        let range: Shape =
            if merged.is_empty() { smallvec![1] } else { merged.iter().map(|(extent, _)| *extent).collect() };
        for layout in &mut own {
            let strides =
                merged.iter().map(|(_, axis)| layout.strides[*axis]).chain(merged.is_empty().then_some(1));
            layout.strides = strides.chain(layout.strides[rank..].iter().copied()).collect();
            layout.shape = range.iter().chain(&layout.shape[rank..]).copied().collect();
        }
        self.range = range;
    }
}

/// The range that the first array with an element or a row for each item implies.
fn own_range(signature: &Signature, arguments: &Arguments) -> Option<Shape> {
    signature.arrays.iter().zip(&arguments.arrays).find_map(|(parameter, RawArray { layout, .. })| {
        match parameter.usage {
            Usage::Own { row, .. } => Some(layout.shape[..layout.ndim().saturating_sub(row.into())].into()),
            _ => None,
        }
    })
}

/// Whether the last stride is 1, or does not matter.
pub fn is_dense(layout: &Layout) -> bool {
    layout.axes().next_back().is_none_or(|(extent, stride)| extent <= 1 || stride == 1)
}

pub fn access(usage: Usage, array: &RawArray) -> Access<'_> {
    let mode = match usage {
        Usage::Reduce(_) if array.covers_allocation() => Mode::Overwrite,
        _ if usage.writes() => Mode::Update,
        _ => Mode::Read,
    };
    Access::new(&array.allocation, mode)
}
