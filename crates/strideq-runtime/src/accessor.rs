//! Strided access to host memory, with the rank in the type.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use crate::layout::{Layout, Tuple};
use crate::{HostPtr, Result, ensure};

/// Reads a strided block of rank `N` on the host. Every index is checked.
#[derive(Clone, Copy, Debug)]
pub struct Accessor<'a, T, const N: usize> {
    data: HostPtr<T>,
    sizes: [usize; N],
    strides: [isize; N],
    borrow: PhantomData<&'a [T]>,
}

/// Reads and writes a strided block of rank `N` on the host. Every index is checked.
#[derive(Debug)]
pub struct AccessorMut<'a, T, const N: usize> {
    data: HostPtr<T>,
    sizes: [usize; N],
    strides: [isize; N],
    borrow: PhantomData<&'a mut [T]>,
}

/// The sizes and strides of a layout that has rank `N` and lies within `len` elements.
fn checked<const N: usize>(layout: &Layout, len: usize) -> Result<([usize; N], [isize; N])> {
    let layout = Layout::new(&layout.shape, &layout.strides, layout.offset, len)?;
    ensure!(layout.ndim() == N, Shape, "an accessor of rank {N} does not fit shape {}", Tuple(&layout.shape));
    Ok((std::array::from_fn(|axis| layout.shape[axis]), std::array::from_fn(|axis| layout.strides[axis])))
}

/// The elements of `data` that `layout` picks.
pub fn accessor<'a, T, const N: usize>(data: &'a [T], layout: &Layout) -> Result<Accessor<'a, T, N>> {
    let (sizes, strides) = checked(layout, data.len())?;
    let data = HostPtr::new(data.as_ptr().cast_mut().wrapping_add(layout.offset));
    Ok(Accessor { data, sizes, strides, borrow: PhantomData })
}

/// The elements of `data` that `layout` picks.
pub fn accessor_mut<'a, T, const N: usize>(
    data: &'a mut [T],
    layout: &Layout,
) -> Result<AccessorMut<'a, T, N>> {
    let (sizes, strides) = checked(layout, data.len())?;
    let data = HostPtr::new(data.as_mut_ptr().wrapping_add(layout.offset));
    Ok(AccessorMut { data, sizes, strides, borrow: PhantomData })
}

macro_rules! reading {
    ($($name:ident),*) => {$(
        impl<T, const N: usize> $name<'_, T, N> {
            /// The extent of one axis.
            ///
            /// # Panics
            ///
            /// If `axis` is not below `N`.
            pub fn size(&self, axis: usize) -> usize {
                self.sizes[axis]
            }

            /// The elements between neighbours along one axis.
            ///
            /// # Panics
            ///
            /// If `axis` is not below `N`.
            pub fn stride(&self, axis: usize) -> isize {
                self.strides[axis]
            }

            /// The extent of every axis.
            pub fn sizes(&self) -> [usize; N] {
                self.sizes
            }

            /// The stride of every axis.
            pub fn strides(&self) -> [isize; N] {
                self.strides
            }

            /// The address of the element at the all-zero index.
            pub fn data(&self) -> HostPtr<T> {
                self.data
            }

            /// The element at `index`, unless that is out of bounds.
            pub fn get(&self, index: [usize; N]) -> Option<&T> {
                // SAFETY: the constructor checked that every index in bounds is within the borrow.
                self.locate(index).map(|element| unsafe { &*element })
            }

            #[inline]
            fn locate(&self, index: [usize; N]) -> Option<*mut T> {
                let inside = (0..N).all(|axis| index[axis] < self.sizes[axis]);
                inside.then(|| self.data.offset((0..N).map(|axis| index[axis] as isize * self.strides[axis]).sum()).as_raw())
            }
        }

        impl<T, const N: usize> Index<[usize; N]> for $name<'_, T, N> {
            type Output = T;

            #[track_caller]
            fn index(&self, index: [usize; N]) -> &T {
                let Some(element) = self.get(index) else { out_of_bounds(&index, &self.sizes) };
                element
            }
        }

        impl<T> Index<usize> for $name<'_, T, 1> {
            type Output = T;

            #[track_caller]
            fn index(&self, index: usize) -> &T {
                &self[[index]]
            }
        }
    )*};
}
reading!(Accessor, AccessorMut);

impl<T, const N: usize> AccessorMut<'_, T, N> {
    /// The element at `index`, unless that is out of bounds.
    pub fn get_mut(&mut self, index: [usize; N]) -> Option<&mut T> {
        // SAFETY: as in `get`, and the borrow of `self` makes the reference unique.
        self.locate(index).map(|element| unsafe { &mut *element })
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for AccessorMut<'_, T, N> {
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        let sizes = self.sizes;
        let Some(element) = self.get_mut(index) else { out_of_bounds(&index, &sizes) };
        element
    }
}

impl<T> IndexMut<usize> for AccessorMut<'_, T, 1> {
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self[[index]]
    }
}

#[cold]
#[track_caller]
fn out_of_bounds(index: &[usize], sizes: &[usize]) -> ! {
    panic!("index {index:?} is out of bounds for sizes {sizes:?}")
}

// Stable Rust cannot write `N - 1` in a type.
macro_rules! descending {
    ($($rank:literal),*) => {$(
        impl<'a, T> Accessor<'a, T, $rank> {
            descending!(@method at(&Self) -> Accessor<'a, $rank>);
        }

        impl<T> AccessorMut<'_, T, $rank> {
            descending!(@method at(&Self) -> Accessor<'_, $rank>);
            descending!(@method at_mut(&mut Self) -> AccessorMut<'_, $rank>);
        }
    )*};
    (@method $method:ident($receiver:ty) -> $result:ident<$life:lifetime, $rank:literal>) => {
        /// The part at `index` along the first axis, one rank lower.
        ///
        /// # Panics
        ///
        /// If `index` is out of bounds.
        #[track_caller]
        #[allow(clippy::needless_arbitrary_self_type)]
        pub fn $method(self: $receiver, index: usize) -> $result<$life, T, { $rank - 1 }> {
            let ([size, sizes @ ..], [stride, strides @ ..]) = (self.sizes, self.strides);
            if index >= size {
                out_of_bounds(&[index], &self.sizes);
            }
            $result { data: self.data.offset(index as isize * stride), sizes, strides, borrow: PhantomData }
        }
    };
}
descending!(1, 2, 3, 4, 5, 6, 7, 8);
