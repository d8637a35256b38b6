//! Passes on the host: every way to run one gives the same result, and the right one.

mod chains;
mod instruction_sets;
mod memory;
mod tiles;
