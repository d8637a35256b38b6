//! The Rust that kernels accept means what it means in Rust, on the device that `STRIDEQ_DEVICE` picks.

#[allow(dead_code)]
#[path = "../common/launching.rs"]
mod launching;
#[allow(dead_code, unused_imports)]
#[path = "../common/support.rs"]
mod support;

#[macro_use]
mod twins;

mod control;
mod data;
mod functions;
mod generated;
mod macros;
mod numbers;
mod patterns;
mod pitfalls;
