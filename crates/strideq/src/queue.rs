//! The methods of a queue that need the array library.

use crate::array::scope;
use crate::kernel::Extents;
use crate::sealed::Sealed;
use crate::{Event, IntoRange, Launch, Queue, Result, Scope};

/// The methods of [`Queue`] that deal in arrays and kernels. It is in the prelude.
pub trait QueueExt: Sealed {
    /// Runs `body`, which may [`lend`](Scope::lend) the caller's slices to this queue as arrays.
    ///
    /// When `body` returns or panics, the arrays stop working, their work is waited for, and the
    /// slices hold what was written. An array that escaped gives an error from then on.
    ///
    /// ```
    /// use strideq::prelude::*;
    ///
    /// let (x, mut y) = (vec![1.0f32, 2.0], [10.0f32; 2]);
    /// Device::best()?.queue().scope(|scope| {
    ///     let (x, y) = (scope.lend(&x)?, scope.lend(&mut y)?);
    ///     y.assign(2.0 * &x + &y)
    /// })?;
    /// assert_eq!(y, [12.0, 14.0]);
    /// # Ok::<(), strideq::Error>(())
    /// ```
    fn scope<'data, R>(&self, body: impl FnOnce(&Scope<'data>) -> Result<R>) -> Result<R>;

    /// Queues a kernel, with an item for each point of `range`.
    ///
    /// The arrays may be on any queue of this device. A launch is refused, by the parameter's name,
    /// if an array has the wrong shape, or is written and shares an element with another argument.
    /// A fault comes back from the event, and from reading anything that the launch could write.
    fn parallel_for<I>(&self, range: impl IntoRange<I>, kernel: Launch<I>) -> Result<Event>;

    /// [`parallel_for`](Self::parallel_for) over the shape of the arrays that give each item its own
    /// element or row.
    fn for_each<I>(&self, kernel: Launch<I>) -> Result<Event>;

    /// Compiles a kernel now, so that a launch with arguments of these ranks and layouts need not.
    fn compile<I>(&self, kernel: &Launch<I>) -> Result<()>;
}

impl Sealed for Queue {}

impl QueueExt for Queue {
    fn scope<'data, R>(&self, body: impl FnOnce(&Scope<'data>) -> Result<R>) -> Result<R> {
        scope(self, body)
    }

    fn parallel_for<I>(&self, range: impl IntoRange<I>, kernel: Launch<I>) -> Result<Event> {
        kernel.submit(self, Some(Extents::extents(&range)))
    }

    fn for_each<I>(&self, kernel: Launch<I>) -> Result<Event> {
        kernel.submit(self, None)
    }

    fn compile<I>(&self, kernel: &Launch<I>) -> Result<()> {
        kernel.compile(self)
    }
}
