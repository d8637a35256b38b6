//! The axes of a reduction.

use std::ops::RangeFull;

use strideq_runtime::internal::{Shape, Strides};

use crate::array::{resolve_axes, widen};
use crate::{AxisIndex, Result};

/// The axes that a reduction runs over: an integer, an array, slice or vector of them, or `..` for
/// all. A negative axis counts from the end. Wrap any of these in [`Keep`] for NumPy's `keepdims`.
pub trait Axes: private::Resolve {}

/// Keeps the reduced axes, with extent 1, so that the result broadcasts against the input.
///
/// ```
/// use strideq::prelude::*;
///
/// let a = Array::from_slice(&Device::best()?.queue(), &[1.0f32, 3.0, 2.0, 6.0])?.reshape([2, 2])?;
/// assert_eq!((&a - a.mean_axis(Keep(-1))).to_vec()?, [-1.0, 1.0, -2.0, 2.0]);
/// # Ok::<(), strideq::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "keepdims")]
pub struct Keep<A>(pub A);

/// Axes that are known to exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AxisSet {
    /// A bit for each, which the limit on rank allows.
    bits: u64,
    pub(crate) keep: bool,
}

impl AxisSet {
    fn of(axes: &[isize], ndim: usize) -> Result<Self> {
        Ok(Self { bits: resolve_axes(axes, ndim)?.iter().map(|axis| 1 << axis).sum(), keep: false })
    }

    pub(super) fn bits(self) -> u64 {
        self.bits
    }

    pub(crate) fn contains(self, axis: usize) -> bool {
        self.bits >> axis & 1 == 1
    }

    pub(crate) fn kept(self) -> Self {
        Self { keep: true, ..self }
    }

    /// The elements that go into each result.
    pub(crate) fn count(self, shape: &[usize]) -> usize {
        shape.iter().enumerate().filter(|(axis, _)| self.contains(*axis)).map(|(_, extent)| extent).product()
    }

    /// Strides whose offsets count through these axes in row-major order.
    pub(crate) fn counting_strides(self, shape: &[usize]) -> Strides {
        let (mut strides, mut count) = (Strides::from_elem(0, shape.len()), 1);
        for axis in (0..shape.len()).rev().filter(|axis| self.contains(*axis)) {
            strides[axis] = count;
            count *= shape[axis] as isize;
        }
        strides
    }

    pub(crate) fn result_shape(self, shape: &[usize]) -> Shape {
        let extent = |(axis, extent): (usize, &usize)| {
            if self.contains(axis) { self.keep.then_some(1) } else { Some(*extent) }
        };
        shape.iter().enumerate().filter_map(extent).collect()
    }
}

mod private {
    pub trait Resolve {
        fn resolve(self, ndim: usize) -> crate::Result<super::AxisSet>;
    }
}

macro_rules! axes {
    ($([$($generics:tt)*] $type:ty, $axes:ident, $ndim:ident => $set:expr;)*) => {$(
        impl<$($generics)*> Axes for $type {}

        impl<$($generics)*> private::Resolve for $type {
            fn resolve(self, $ndim: usize) -> Result<AxisSet> {
                let $axes = self;
                $set
            }
        }
    )*};
}

axes! {
    [] RangeFull, _all, ndim => Ok(AxisSet { bits: ((1u128 << ndim) - 1) as u64, keep: false });
    [I: AxisIndex] I, axis, ndim => AxisSet::of(&widen(&[axis]), ndim);
    [I: AxisIndex, const N: usize] [I; N], axes, ndim => AxisSet::of(&widen(&axes), ndim);
    [I: AxisIndex] &[I], axes, ndim => AxisSet::of(&widen(axes), ndim);
    [I: AxisIndex] Vec<I>, axes, ndim => AxisSet::of(&widen(&axes), ndim);
    [A: Axes] Keep<A>, axes, ndim => axes.0.resolve(ndim).map(AxisSet::kept);
}
