//! Hand-written rayon loops. They are a library of their own so that they alone are built with
//! `-C target-cpu=native`, and still take turns with strideq in one process.
//!
//! Each takes the addresses of its arrays, the result last, and one size.

#![allow(clippy::missing_safety_doc, missing_docs)]

use rayon::prelude::*;
use strideq_kernels::math::{Exp, Function, Log};

const CHUNK: usize = 1 << 14;

/// Declares functions whose arrays have these lengths. The caller must give such arrays, apart from each other.
macro_rules! loops {
    ($(fn $name:ident($n:ident; $($input:ident: [$ty:ty; $len:expr]),*; $output:ident: [$out:ty; $out_len:expr]) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(arrays: *const *mut u8, $n: usize) {
            let mut next = 0..;
            // SAFETY: the caller's promise.
            let mut next = || unsafe { *arrays.add(next.next().unwrap_or_default()) };
            // SAFETY: as above.
            let ($($input,)* $output,) = unsafe {
                ($(std::slice::from_raw_parts(next().cast::<$ty>(), $len),)* std::slice::from_raw_parts_mut(next().cast::<$out>(), $out_len),)
            };
            $body
        }
    )*};
}

mod chains;
mod stream;

/// std's `exp` and `ln` do not vectorise, which would make this an easy opponent.
#[inline(always)]
fn normal_cdf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let series =
        t * (0.319_381_53 + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_255_9 + t * 1.330_274_5))));
    let tail = 0.398_942_3 * Exp::vector([-0.5 * x * x]) * series;
    if x > 0.0 { 1.0 - tail } else { tail }
}

loops! {
    fn saxpy(n; x: [f32; n]; y: [f32; n]) {
        y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).for_each(|(y, x)| {
            y.iter_mut().zip(x).for_each(|(y, x)| *y += 0.5 * x);
        });
    }

    fn black_scholes(n; spot: [f32; n], strike: [f32; n], years: [f32; n]; call: [f32; n]) {
        let (rate, volatility) = std::hint::black_box((0.02f32, 0.3f32));
        (call.par_chunks_mut(CHUNK), spot.par_chunks(CHUNK), strike.par_chunks(CHUNK), years.par_chunks(CHUNK))
            .into_par_iter()
            .for_each(|(call, spot, strike, years)| {
                for (((call, &spot), &strike), &years) in call.iter_mut().zip(spot).zip(strike).zip(years) {
                    let spread = volatility * years.sqrt();
                    let d1 = (Log::vector([spot / strike]) + (rate + 0.5 * volatility * volatility) * years) / spread;
                    *call = spot * normal_cdf(d1) - strike * Exp::vector([-rate * years]) * normal_cdf(d1 - spread);
                }
            });
    }

    fn stencil(n; grid: [f32; (n + 2) * (n + 2)]; next: [f32; n * n]) {
        next.par_chunks_mut(n).enumerate().for_each(|(i, next)| {
            let row = |down: usize, across: usize| &grid[(i + down) * (n + 2) + across..][..n];
            let (centre, north, south, west, east) = (row(1, 1), row(0, 1), row(2, 1), row(1, 0), row(1, 2));
            for (j, next) in next[..n].iter_mut().enumerate() {
                *next = 0.2 * (centre[j] + north[j] + south[j] + west[j] + east[j]);
            }
        });
    }

    fn mandelbrot(n; ; steps: [u32; n * n]) {
        let scale = 2.5 / n as f32;
        steps.par_chunks_mut(n).enumerate().for_each(|(row, steps)| {
            for (column, steps) in steps.iter_mut().enumerate() {
                let (cx, cy) = (column as f32 * scale - 2.0, row as f32 * scale - 1.25);
                let (mut x, mut y, mut count) = (0.0f32, 0.0f32, 0);
                while count < 256 && x * x + y * y <= 4.0 {
                    (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
                    count += 1;
                }
                *steps = count;
            }
        });
    }

    fn nbody(n; bodies: [[f32; 4]; n]; pulls: [[f32; 3]; n]) {
        pulls.par_iter_mut().zip(bodies).for_each(|(pull, &[x, y, z, _])| {
            let mut sum = [0.0; 3];
            for other in bodies {
                let (dx, dy, dz) = (other[0] - x, other[1] - y, other[2] - z);
                let square = dx * dx + dy * dy + dz * dz + 0.01;
                let weight = other[3] / (square * square.sqrt());
                sum = [sum[0] + weight * dx, sum[1] + weight * dy, sum[2] + weight * dz];
            }
            *pull = sum;
        });
    }

    fn histogram(n; samples: [u8; n]; bins: [u32; 256]) {
        let count = |mut counts: [u32; 256], samples: &[u8]| {
            samples.iter().for_each(|sample| counts[usize::from(*sample)] += 1);
            counts
        };
        let merge = |a: [u32; 256], b: [u32; 256]| std::array::from_fn(|bin| a[bin] + b[bin]);
        let counts = samples.par_chunks(4 * CHUNK).fold(|| [0; 256], count).reduce(|| [0; 256], merge);
        bins.iter_mut().zip(counts).for_each(|(bin, count)| *bin += count);
    }
}
