//! Relaxed atomics on an array's elements.

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use strideq_runtime::internal::normalize;

use crate::{Element, Number};

/// A number that kernels can update atomically: an integer or a float of 32 or 64 bits.
///
/// Those of 64 bits need [`Aspects::ATOMIC64`](crate::Aspects::ATOMIC64).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no atomic updates",
    note = "integers and floats of 32 and 64 bits have"
)]
pub trait Atomic: Number + private::Updates {}

pub(super) use private::Update;

mod private {
    #[derive(Clone, Copy)]
    pub enum Update<T> {
        Add(T),
        Sub(T),
        Min(T),
        Max(T),
        And(T),
        Or(T),
        Xor(T),
        Swap(T),
        /// The value that is expected, and the one to put in its place.
        Exchange(T, T),
    }

    pub trait Updates: Sized {
        fn updated(self, update: Update<Self>) -> Self;

        /// Returns the old value.
        ///
        /// # Safety
        ///
        /// The element must be writable, and accessed only atomically.
        unsafe fn update_shared(element: *mut Self, update: Update<Self>) -> Self;
    }
}

macro_rules! integers {
    ($($int:ty: $atomic:ty),*) => {$(
        impl Atomic for $int {}

        impl private::Updates for $int {
            #[inline(always)]
            fn updated(self, update: Update<Self>) -> Self {
                match update {
                    Update::Add(value) => self.wrapping_add(value),
                    Update::Sub(value) => self.wrapping_sub(value),
                    Update::Min(value) => self.min(value),
                    Update::Max(value) => self.max(value),
                    Update::And(value) => self & value,
                    Update::Or(value) => self | value,
                    Update::Xor(value) => self ^ value,
                    Update::Swap(value) => value,
                    Update::Exchange(expected, new) => if self == expected { new } else { self },
                }
            }

            #[inline(always)]
            unsafe fn update_shared(element: *mut Self, update: Update<Self>) -> Self {
                // SAFETY: the caller's promise.
                let element: &$atomic = unsafe { shared(element) };
                match update {
                    Update::Add(value) => element.fetch_add(value, Relaxed),
                    Update::Sub(value) => element.fetch_sub(value, Relaxed),
                    Update::Min(value) => element.fetch_min(value, Relaxed),
                    Update::Max(value) => element.fetch_max(value, Relaxed),
                    Update::And(value) => element.fetch_and(value, Relaxed),
                    Update::Or(value) => element.fetch_or(value, Relaxed),
                    Update::Xor(value) => element.fetch_xor(value, Relaxed),
                    Update::Swap(value) => element.swap(value, Relaxed),
                    Update::Exchange(expected, new) => {
                        element.compare_exchange(expected, new, Relaxed, Relaxed).unwrap_or_else(|old| old)
                    }
                }
            }
        }
    )*};
}
integers!(i32: AtomicI32, u32: AtomicU32, i64: AtomicI64, u64: AtomicU64);

macro_rules! floats {
    ($($float:ty: $atomic:ty),*) => {$(
        impl Atomic for $float {}

        impl private::Updates for $float {
            #[inline(always)]
            fn updated(self, update: Update<Self>) -> Self {
                match update {
                    Update::Add(value) => self + value,
                    Update::Sub(value) => self - value,
                    Update::Min(value) => self.min(value),
                    Update::Max(value) => self.max(value),
                    Update::Swap(value) => value,
                    Update::Exchange(expected, new) => if self.to_bits() == expected.to_bits() { new } else { self },
                    Update::And(_) | Update::Or(_) | Update::Xor(_) => unreachable!("only integers have these"),
                }
            }

            #[inline(always)]
            unsafe fn update_shared(element: *mut Self, update: Update<Self>) -> Self {
                // SAFETY: the caller's promise.
                let element: &$atomic = unsafe { shared(element) };
                Self::from_bits(element.update(Relaxed, Relaxed, |bits| Self::from_bits(bits).updated(update).to_bits()))
            }
        }
    )*};
}
floats!(f32: AtomicU32, f64: AtomicU64);

/// # Safety
///
/// `A` must be the atomic of the size of `T`, and the element accessed only atomically for `'a`.
#[inline(always)]
unsafe fn shared<'a, T, A>(element: *mut T) -> &'a A {
    const { assert!(align_of::<T>() == align_of::<A>(), "this target does not align the type for atomics") };
    // SAFETY: the caller's promise.
    unsafe { &*element.cast() }
}

/// Evaluates `$body` for each word of a `$element`, with `$atomic` as the word's atomic type.
macro_rules! for_each_word {
    ($element:ty, $atomic:ident, $word:ident => $body:expr) => {
        for_each_word!(@arms $element, $atomic, $word, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, _ AtomicU64)
    };
    (@arms $element:ty, $atomic:ident, $word:ident, $body:expr, $($bytes:tt $rust:ty),*) => {
        match align_of::<$element>() {$(
            $bytes => {
                type $atomic = $rust;
                for $word in 0..size_of::<$element>() / size_of::<$atomic>() {
                    $body
                }
            }
        )*}
    };
}

/// # Safety
///
/// The element must be readable, and accessed only by this module.
#[inline(always)]
pub(super) unsafe fn load<T: Element>(element: *mut T) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the words are aligned and cover the element, and once normalised any bits are a value.
    unsafe {
        for_each_word!(T, A, word => {
            value.as_mut_ptr().cast::<A>().add(word).write(A::new((*element.cast::<A>().add(word)).load(Relaxed)))
        });
        normalize(value.as_mut_ptr(), 1);
        value.assume_init()
    }
}

/// # Safety
///
/// The element must be writable, and accessed only by this module.
#[inline(always)]
pub(super) unsafe fn store<T: Element>(element: *mut T, value: T) {
    // SAFETY: the words are aligned and cover the element, which has no padding.
    unsafe {
        for_each_word!(T, A, word => {
            (*element.cast::<A>().add(word)).store((&raw const value).cast::<A>().add(word).read().into_inner(), Relaxed)
        });
    }
}

/// Gives a type that has `update` its atomic methods.
macro_rules! methods {
    ($name:ident, $receiver:ty) => {
        atomic::methods!(@each $name, $receiver, Atomic:
            fetch_add Add "Adds `value` to", fetch_sub Sub "Subtracts `value` from",
            fetch_min Min "Stores the lesser of `value` and", fetch_max Max "Stores the greater of `value` and",
            swap Swap "Puts `value` in place of"
        );
        atomic::methods!(@each $name, $receiver, Integer:
            fetch_and And "Applies `&` with `value` to", fetch_or Or "Applies `|` with `value` to",
            fetch_xor Xor "Applies `^` with `value` to"
        );

        #[builtin]
        impl<T: Atomic, const N: usize> $name<T, N> {
            /// Stores `new` if the element at `index` has the bits of `expected`. Returns the old value either way.
            #[allow(clippy::needless_arbitrary_self_type)]
            pub fn compare_exchange(self: $receiver, index: impl IntoIndex<N>, expected: T, new: T) -> T {
                self.update(index.to_index(), CHECKED, Update::Exchange(expected, new))
            }
        }
    };
    (@each $name:ident, $receiver:ty, $bound:ident: $($method:ident $update:ident $doc:literal),*) => {
        #[builtin]
        #[allow(clippy::needless_arbitrary_self_type)]
        impl<T: Atomic + $bound, const N: usize> $name<T, N> {$(
            #[doc = concat!($doc, " the element at `index`, atomically, and returns the old value.")]
            pub fn $method(self: $receiver, index: impl IntoIndex<N>, value: T) -> T {
                self.update(index.to_index(), CHECKED, Update::$update(value))
            }
        )*}
    };
}
pub(super) use methods;
