//! Device functions that fault in another file than their kernel's.

use strideq::prelude::*;

pub const FILE: (&str, &str) = (file!(), include_str!("elsewhere.rs"));

#[device]
pub fn ratio(a: i32, b: i32) -> i32 {
    a / b // ratio
}

#[device]
#[derive(Clone, Copy)]
pub struct Table(pub View<i32, 2>);

#[device]
impl Table {
    pub fn diagonal(&self, i: usize) -> i32 {
        self.0[[i, i]] // diagonal
    }
}
