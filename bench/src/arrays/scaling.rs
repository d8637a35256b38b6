//! How time and memory go with the size, on one thread and on two.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::Result;
use ndarray::s;
use strideq::prelude::*;
use strideq_bench::resident::growth;

use crate::native::random;
use crate::{Args, numbers_from_child};

const POWERS: RangeInclusive<u32> = 10..=28;

/// The pool's size is fixed for a process, so the two sizes take turns as processes.
const ROUNDS: usize = 3;

type Program = fn(&Array<f32>) -> Expr<f32>;
const PROGRAMS: [(&str, Program); 3] =
    [("a * 2 + a", |a| a * 2.0 + a), ("sum(a)", Array::sum), ("exp(a)", Array::exp)];

/// What is printed for each size: the time of each program and of ndarray, and the first program's memory.
const COLUMNS: usize = PROGRAMS.len() + 2;

fn median_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let (mut times, begun) = (Vec::new(), Instant::now());
    while times.len() < 3 || begun.elapsed() < Duration::from_millis(25) {
        let start = Instant::now();
        work()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64())
}

pub fn measure() -> Result<()> {
    let (all, nd_all) = random::<f32>(1, 1 << POWERS.end())?;
    for len in POWERS.map(|power| 1usize << power) {
        let (a, nd_a) = (all.slice(strideq::s![..len])?, nd_all.slice(s![..len]));
        let finish = |program: Program| Ok(program(&a).eval()?.queue().wait()?);
        for (_, program) in PROGRAMS {
            println!("{}", median_seconds(|| finish(program))?);
        }
        let by_ndarray = || {
            std::hint::black_box(&nd_a * 2.0 + nd_a);
            Ok(())
        };
        println!("{}", median_seconds(by_ndarray)?);
        println!("{}", growth(a.device(), || finish(PROGRAMS[0].1))?);
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<()> {
    let mut best = [(); 2].map(|()| vec![f64::INFINITY; POWERS.count() * COLUMNS]);
    for _ in 0..ROUNDS {
        for (best, threads) in best.iter_mut().zip(["1", "2"]) {
            let numbers = numbers_from_child(args, "scaling", ("RAYON_NUM_THREADS", threads.as_ref()))?;
            best.iter_mut().zip(numbers).for_each(|(best, number)| *best = best.min(number));
        }
    }
    println!(
        "\nNanoseconds for each f32 on two threads, and that over the time on one. Memory is the peak, in results."
    );
    let names: String = PROGRAMS.iter().map(|(name, _)| format!("{name:>16}")).collect();
    println!("size{names}  ndarray's first  memory");
    for ((power, one), two) in POWERS.zip(best[0].chunks(COLUMNS)).zip(best[1].chunks(COLUMNS)) {
        let len = f64::from(1 << power);
        let cell = |program: usize| {
            format!("{:>10.3}{:>6.2}", two[program] * 1e9 / len, two[program] / one[program])
        };
        let (ndarray, memory) =
            (two[COLUMNS - 2] * 1e9 / len, two[COLUMNS - 1] / (len * size_of::<f32>() as f64));
        println!(
            "2^{power}{}{ndarray:>17.3}{memory:>8.2}",
            (0..PROGRAMS.len()).map(cell).collect::<String>()
        );
    }
    Ok(())
}
