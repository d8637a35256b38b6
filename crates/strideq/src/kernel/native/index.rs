//! Indices and their checks, and what a `for` may run over.

use std::ops::{Index, IndexMut};

use super::report::{out_of_bounds, raise};
use crate::kernel::faults::STEP_OF_ZERO;

/// A position along `N` axes: `[usize; N]`, or for one axis also a bare `usize`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an index of rank {N}",
    note = "an index is `[usize; {N}]`, or for rank 1 also a `usize`"
)]
pub trait IntoIndex<const N: usize>: private::ToIndex<N> {}

mod private {
    pub trait ToIndex<const N: usize> {
        const CHECKED: bool = true;

        fn to_index(self) -> [usize; N];
    }
}
pub(super) use private::ToIndex;

impl<const N: usize> IntoIndex<N> for [usize; N] {}

impl<const N: usize> ToIndex<N> for [usize; N] {
    #[inline(always)]
    fn to_index(self) -> Self {
        self
    }
}

impl IntoIndex<1> for usize {}

impl ToIndex<1> for usize {
    #[inline(always)]
    fn to_index(self) -> [usize; 1] {
        [self]
    }
}

/// What the macros wrap each index in, so that arrays and slices fault as views do.
pub struct At<I, const CHECKED: bool>(pub I);

impl<I: IntoIndex<N>, const N: usize, const CHECKED: bool> IntoIndex<N> for At<I, CHECKED> {}

impl<I: ToIndex<N>, const N: usize, const CHECKED: bool> ToIndex<N> for At<I, CHECKED> {
    const CHECKED: bool = CHECKED;

    #[inline(always)]
    fn to_index(self) -> [usize; N] {
        self.0.to_index()
    }
}

#[inline(always)]
pub(super) fn is_inside<const N: usize>(index: [usize; N], sizes: [usize; N]) -> bool {
    let mut axis = 0;
    while axis < N && index[axis] < sizes[axis] {
        axis += 1;
    }
    axis == N
}

/// The elements from the first to the one at `index`, which is in bounds if it was `checked`.
#[inline(always)]
#[track_caller]
pub(super) fn offset<const N: usize>(
    index: [usize; N],
    sizes: [usize; N],
    strides: [isize; N],
    checked: bool,
) -> isize {
    let (mut offset, mut axis) = (0isize, 0);
    while axis < N {
        // A test for each axis lets the compiler move those of the outer axes out of a loop.
        if checked && index[axis] >= sizes[axis] {
            // Passing the two arrays themselves would have the loop store them to memory at every turn.
            let (mut axes, mut axis) = ([[0; 2]; N], 0);
            while axis < N {
                (axes[axis], axis) = ([index[axis], sizes[axis]], axis + 1);
            }
            out_of_bounds(&axes);
        }
        offset = offset.wrapping_add((index[axis] as isize).wrapping_mul(strides[axis]));
        axis += 1;
    }
    offset
}

impl<T, const CHECKED: bool> Index<At<usize, CHECKED>> for [T] {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, At(index): At<usize, CHECKED>) -> &T {
        // SAFETY: the index is checked, or the caller of an unchecked function has vouched for it.
        unsafe { &*self.as_ptr().offset(offset([index], [self.len()], [1], CHECKED)) }
    }
}

impl<T, const CHECKED: bool> IndexMut<At<usize, CHECKED>> for [T] {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, At(index): At<usize, CHECKED>) -> &mut T {
        let offset = offset([index], [self.len()], [1], CHECKED);
        // SAFETY: as in `index`.
        unsafe { &mut *self.as_mut_ptr().offset(offset) }
    }
}

/// The argument of `step_by`.
#[inline(always)]
#[track_caller]
pub fn step(step: usize) -> usize {
    if step == 0 { raise(STEP_OF_ZERO) } else { step }
}

/// What a `for` takes the elements of.
#[diagnostic::on_unimplemented(
    message = "a `for` in a kernel cannot run over `{Self}`",
    note = "it runs over a range, a fixed array or a row"
)]
pub trait Elements: IntoIterator {}

impl<T, const N: usize> Elements for [T; N] {}
impl<T, const N: usize> Elements for &[T; N] {}
impl<T, const N: usize> Elements for &mut [T; N] {}
impl<T> Elements for &[T] {}
impl<T> Elements for &mut [T] {}

/// The iterator of a `for` that has no range.
#[inline(always)]
pub fn elements<E: Elements>(elements: E) -> E::IntoIter {
    elements.into_iter()
}
