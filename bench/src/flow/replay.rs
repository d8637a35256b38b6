//! What replaying a sequence of small commands saves over submitting it anew.

use anyhow::{Result, ensure};
use strideq::prelude::*;

use strideq_bench::race::{Unit, race};

/// Each is a launch and an expression.
const PAIRS: u32 = 50;

/// The sequences between two waits.
const REPEATS: usize = 100;

const LEN: u32 = 256;

const PER_SEQUENCE: Unit = Unit { name: "µs for each sequence", seconds: 1e-6 * REPEATS as f64 };

#[kernel]
fn stir(salt: u32, x: &u32, y: &mut u32) {
    *y = (*y ^ *x).rotate_left(5) + salt;
}

fn submit_sequence(x: &Array<u32>, y: &Array<u32>) -> strideq::Result<()> {
    (0..PAIRS).try_for_each(|salt| {
        x.queue().for_each(stir(salt, x, y))?;
        x.assign(x * 3 + y)
    })
}

/// What all the repeats make of one element of `x`, if `y` starts at zero.
fn on_host(mut x: u32) -> u32 {
    let mut y = 0u32;
    for salt in (0..REPEATS).flat_map(|_| 0..PAIRS) {
        y = (y ^ x).rotate_left(5).wrapping_add(salt);
        x = x.wrapping_mul(3).wrapping_add(y);
    }
    x
}

fn run_on(queue: &Queue) -> Result<()> {
    let (start, expected) = (Array::arange(queue, 0, LEN, 1)?, (0..LEN).map(on_host).collect::<Vec<_>>());
    let (x, y) = (start.copy()?, start.copy()?);
    let recording = queue.record(|| submit_sequence(&x, &y))?;
    let repeat = |sequence: &dyn Fn() -> strideq::Result<()>| {
        x.assign(&start)?;
        y.fill(0)?;
        (0..REPEATS).try_for_each(|_| sequence())?;
        ensure!(x.to_vec()? == expected, "the result differs from the host's");
        Ok(())
    };
    race(
        &format!(
            "A sequence of {PAIRS} launches and {PAIRS} expressions of {LEN} items on {}",
            queue.device()
        ),
        &PER_SEQUENCE,
        &[
            ("submitted anew", &|| repeat(&|| submit_sequence(&x, &y))),
            ("replayed", &|| repeat(&|| recording.replay().map(drop))),
        ],
    )
    .map(drop)
}

pub fn run(device: &Device) -> Result<()> {
    run_on(&Device::cpu().queue())?;
    run_on(&device.queue())
}
