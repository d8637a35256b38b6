//! An OpenCL event that can be dropped on a lost device.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use opencl3::types::cl_event;

/// opencl3's own `Drop` panics if the release fails.
pub(super) struct Event(ManuallyDrop<opencl3::event::Event>);

impl Event {
    /// Takes over a reference to `event`.
    pub fn new(event: cl_event) -> Self {
        opencl3::event::Event::new(event).into()
    }
}

impl From<opencl3::event::Event> for Event {
    fn from(event: opencl3::event::Event) -> Self {
        Self(ManuallyDrop::new(event))
    }
}

impl Deref for Event {
    type Target = opencl3::event::Event;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and the wrapper that would release it again is never dropped.
        let _ = unsafe { cl3::event::release_event(self.get()) };
    }
}
