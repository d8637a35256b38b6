//! The cost of an expression whose work is next to nothing.

use std::hint::black_box;

use anyhow::{Result, ensure};
use strideq_bench::race::{Unit, race};

use crate::native::random;

const LEN: usize = 16;
const REPEATS: usize = 100_000;

pub fn run() -> Result<()> {
    let (a, nd_a) = random::<f32>(1, LEN)?;
    let ours = || (black_box(&a) * 2.0 + &a).eval();
    let theirs = || black_box(&nd_a) * 2.0 + &nd_a;
    race(
        &format!("a * 2 + a on {LEN} f32s: built, evaluated, finished and dropped"),
        &Unit { name: "nanoseconds", seconds: 1e-9 * REPEATS as f64 },
        &[
            ("ndarray", &|| {
                (0..REPEATS).for_each(|_| drop(black_box(theirs())));
                Ok(())
            }),
            ("strideq", &|| (0..REPEATS).try_for_each(|_| Ok(black_box(ours()?).queue().wait()?))),
        ],
    )?;
    ensure!(ours()?.to_vec()? == theirs().to_vec(), "the results differ");
    Ok(())
}
