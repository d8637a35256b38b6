//! Measures how a sort's time and memory grow with its input. Run it as `cargo xtask bench sort`.

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use rayon::prelude::*;
use strideq::prelude::*;
use strideq::random::Generator;
use strideq_bench::resident::growth;

const ROUNDS: usize = 5;

#[derive(Parser)]
struct Args {
    /// The device that sorts
    #[arg(long, default_value = "cpu")]
    device: String,
    /// The elements of the shorter input, which should not fit in the cache
    #[arg(long, default_value_t = 1 << 24)]
    len: usize,
}

/// The seconds of `work`.
fn timed(queue: &Queue, work: impl FnOnce() -> strideq::Result<DynArray>) -> Result<f64> {
    let start = Instant::now();
    let _result = work()?;
    queue.wait()?;
    Ok(start.elapsed().as_secs_f64())
}

fn main() -> Result<()> {
    let Args { device, len } = Args::parse();
    let device = Device::select(&device)?;
    let queue = &device.queue();
    let mut random = Generator::new(queue, 1);
    let inputs = [random.uniform::<f32>([len]).eval()?, random.uniform::<f32>([10 * len]).eval()?];
    let mut expected = inputs[0].to_vec()?;
    expected.par_sort_by(f32::total_cmp);
    ensure!(inputs[0].sort(0)?.to_vec()? == expected, "the sort is wrong");

    let sort = |x: &Array<f32>| timed(queue, || x.sort(0).map(DynArray::from));
    let argsort = |x: &Array<f32>| timed(queue, || x.argsort(0).map(DynArray::from));
    let by_rayon = |x: &Array<f32>| {
        let (mut copy, start) = (x.to_vec()?, Instant::now());
        copy.par_sort_by(f32::total_cmp);
        Ok(start.elapsed().as_secs_f64())
    };
    type Way<'a> = &'a dyn Fn(&Array<f32>) -> Result<f64>;
    let ways: [(&str, Way); 3] = [("rayon's stable sort", &by_rayon), ("sort", &sort), ("argsort", &argsort)];

    println!("\nUniform f32 on {device}. Memory is the peak beyond the input, result included, in inputs.");
    println!("{:<22}{len:>12}{:>12}{:>8}{:>8}", "best ms of elements", 10 * len, "ratio", "memory");
    for (name, run) in ways {
        let mut best = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            for (best, input) in best.iter_mut().zip(&inputs) {
                *best = best.min(run(input)? * 1e3);
            }
        }
        let memory = growth(&device, || run(&inputs[1]))? / (size_of::<f32>() * 10 * len) as f64;
        println!("  {name:<20}{:>12.1}{:>12.1}{:>8.1}{memory:>8.2}", best[0], best[1], best[1] / best[0]);
    }
    Ok(())
}
