//! Typed pointers that own nothing.

use std::fmt;

macro_rules! pointer {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[repr(transparent)]
        pub struct $name<T>(*mut T);

        impl<T> $name<T> {
            /// Wraps an address.
            pub const fn new(raw: *mut T) -> Self {
                Self(raw)
            }

            /// The address, to hand to a driver or another library.
            pub const fn as_raw(self) -> *mut T {
                self.0
            }

            /// Whether the address is null.
            pub const fn is_null(self) -> bool {
                self.0.is_null()
            }

            /// The pointer `count` elements further on.
            pub const fn offset(self, count: isize) -> Self {
                Self(self.0.wrapping_offset(count))
            }

            /// The same address with another element type.
            pub const fn cast<U>(self) -> $name<U> {
                $name(self.0.cast())
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<T> Eq for $name<T> {}

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.0).finish()
            }
        }

        // SAFETY: it is only an address; everything that follows it is `unsafe`.
        unsafe impl<T: Send + Sync> Send for $name<T> {}
        // SAFETY: as for `Send`.
        unsafe impl<T: Send + Sync> Sync for $name<T> {}
    };
}

pointer! {
    /// The address of a `T` in memory that the host may touch. It keeps nothing alive.
    HostPtr
}

pointer! {
    /// The address of a `T` as a device sees it. It keeps nothing alive, and cannot be dereferenced:
    ///
    /// ```compile_fail,E0599
    /// # use strideq_runtime::DevicePtr;
    /// fn peek(pointer: DevicePtr<f32>) -> f32 {
    ///     unsafe { pointer.read() }
    /// }
    /// ```
    DevicePtr
}

impl<T: Copy> HostPtr<T> {
    /// Reads the element.
    ///
    /// # Safety
    ///
    /// The pointer must be to a valid `T` in a live allocation, which no queued work is writing.
    pub unsafe fn read(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.read() }
    }

    /// Overwrites the element.
    ///
    /// # Safety
    ///
    /// The pointer must be to an element of a live allocation, which no queued work or guard is using.
    pub unsafe fn write(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.0.write(value) }
    }
}
