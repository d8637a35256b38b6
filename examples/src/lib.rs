//! Runs the Rust code in the manual as doc tests.

#![cfg(doctest)]

#[doc = include_str!("../../README.md")]
struct Readme;

#[doc = include_str!("../../docs/arrays.md")]
struct Arrays;

#[doc = include_str!("../../docs/devices.md")]
struct Devices;
