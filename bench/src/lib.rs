//! What the benchmarks share.

pub mod race;
pub mod resident;
