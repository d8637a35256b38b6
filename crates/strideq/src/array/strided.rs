//! What a kernel can be given as an array.

use strideq_runtime::internal::Layout;

use super::{Array, ElementSize, RawArray};
use crate::{Element, Usm, kind};

/// Elements of `T` in a device's memory: an [`Array`] with any strides, or a [`Usm`] as one axis.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an array of `{T}`")]
pub trait Strided<T>: private::ToArray<T> {}

pub(crate) mod private {
    pub trait ToArray<T> {
        /// Another handle to the same elements.
        fn to_array(&self) -> super::Array<T>;
    }
}

impl<T: Element> Strided<T> for Array<T> {}

impl<T: Element> private::ToArray<T> for Array<T> {
    fn to_array(&self) -> Array<T> {
        self.view()
    }
}

impl<T: Element, K: kind::Kind> Strided<T> for Usm<T, K> {}

impl<T: Element, K: kind::Kind> private::ToArray<T> for Usm<T, K> {
    fn to_array(&self) -> Array<T> {
        let layout = Layout { shape: [self.len()][..].into(), strides: [1][..].into(), offset: 0 };
        Array::wrap(RawArray::dense(self.queue(), self.allocation().clone(), layout, ElementSize::of::<T>()))
    }
}

/// A function that holds an array by reference can pass it on as `&array` too.
impl<T, A: Strided<T>> Strided<T> for &A {}

impl<T, A: Strided<T>> private::ToArray<T> for &A {
    fn to_array(&self) -> Array<T> {
        A::to_array(self)
    }
}
