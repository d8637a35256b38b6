//! Writes the random functions that `language/generated.rs` tests.

#[path = "language/generator.rs"]
mod generator;

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=STRIDEQ_TEST_SEED");
    let seed =
        env::var("STRIDEQ_TEST_SEED").map_or(1, |seed| seed.parse().expect("STRIDEQ_TEST_SEED is a number"));
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("generated.rs"), generator::source(seed)).expect("OUT_DIR is writable");
}
