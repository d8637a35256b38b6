//! The free functions of std that kernels may call by their full paths.

#![allow(missing_docs)]

use super::numbers::IntegerMethods;
use crate::{Value, device};

#[device]
pub fn swap<T: Value>(a: &mut T, b: &mut T) {
    (*a, *b) = (*b, *a);
}

#[device]
pub fn replace<T: Value>(place: &mut T, value: T) -> T {
    let old = *place;
    *place = value;
    old
}

#[device]
pub fn min<T: IntegerMethods>(a: T, b: T) -> T {
    a.min(b)
}

#[device]
pub fn max<T: IntegerMethods>(a: T, b: T) -> T {
    a.max(b)
}
