//! Six chains that arithmetic limits, beside one hand-fused loop each.

use std::cell::RefCell;

use anyhow::Result;
use ndarray::Array1;
use strideq::Scalar;
use strideq::prelude::*;
use strideq_bench::race::{MILLISECONDS, race};

use crate::native::{Native, ensure_close, random};

const LEN: usize = 1 << 22;

/// Writes a chain once, for our expressions and for ndarray's arrays, whose operators are spelled alike.
macro_rules! chains {
    ($native:ident; $($name:ident($($input:ident),*): $ty:ty => $body:expr;)*) => {$({
        let ours = {
            use ours::*;
            |[$($input),*]: [&Expr<$ty>; _]| $body
        };
        let theirs = {
            use theirs::*;
            |[$($input),*]: [&Array1<$ty>; _]| $body
        };
        compare($native, concat!("chain_", stringify!($name)), ours, theirs)?;
    })*};
}

/// What the two spell differently.
mod ours {
    pub type Values<T> = strideq::Expr<T>;

    pub fn ln(x: Values<f32>) -> Values<f32> {
        x.log()
    }

    pub fn if_positive(x: &Values<f32>, yes: Values<f32>, no: Values<f32>) -> Values<f32> {
        x.greater(0.0).select(yes, no)
    }

    pub fn scramble(x: Values<u32>, factor: u32) -> Values<u32> {
        x * factor
    }
}

mod theirs {
    pub type Values<T> = ndarray::Array1<T>;

    pub fn ln(x: Values<f32>) -> Values<f32> {
        x.ln()
    }

    pub fn if_positive(x: &Values<f32>, yes: Values<f32>, no: Values<f32>) -> Values<f32> {
        ndarray::Zip::from(x).and(&yes).and(&no).map_collect(|x, yes, no| if *x > 0.0 { *yes } else { *no })
    }

    pub fn scramble(x: Values<u32>, factor: u32) -> Values<u32> {
        x.mapv_into(|x| x.wrapping_mul(factor))
    }
}

#[allow(unused_imports, reason = "a chain uses only some of the spellings")]
pub fn run(native: &Native) -> Result<()> {
    chains! { native;
        polynomial(x): f64 => (1..16).fold(x * 0.05 + 0.1, |sum, term| sum * x + 1.0 / f64::from(term));
        orbit(x, y): f32 => {
            let (cx, cy) = (x * 0.2, y * 0.1);
            let step = |(x, y): (Values<f32>, Values<f32>), _| (&x * &x - &y * &y + &cx, (&x + &x) * &y + &cy);
            let (x, y) = (0..8).fold((cx.clone(), cy.clone()), step);
            &x * &x + &y * &y
        };
        hash(key): u32 => (1..9).fold(key.clone(), |h, round| scramble(&h ^ (&h >> 15), 0x2c1b_3c6d) ^ round);
        gelu(x): f32 => x * 0.5 * (((x + x * x * x * 0.044_715) * 0.797_884_6).tanh() + 1.0);
        haversine(north, east): f32 => {
            let (up, across) = (((north - 0.9) * 0.5).sin(), ((east - 0.2) * 0.5).sin());
            (&up * &up + north.cos() * 0.621_61 * &across * &across).sqrt().asin() * 12_742.0
        };
        black_scholes(spot, strike, years): f32 => {
            let normal_cdf = |x: &Values<f32>| {
                let t = 1.0 / (x.abs() * 0.231_641_9 + 1.0);
                let terms = [-1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53];
                let series = terms.into_iter().fold(&t * 1.330_274_5, |sum, term| (sum + term) * &t);
                let tail = (x * -0.5 * x).exp() * 0.398_942_3 * series;
                if_positive(x, 1.0 - &tail, tail)
            };
            let spread = years.sqrt() * 0.3;
            let d1 = (ln(spot / strike) + years * 0.065) / &spread;
            spot * normal_cdf(&d1) - strike * (years * -0.02).exp() * normal_cdf(&(&d1 - spread))
        };
    }
    Ok(())
}

fn compare<T: Scalar + Into<f64>, const N: usize>(
    native: &Native,
    name: &str,
    ours: impl Fn([&Expr<T>; N]) -> Expr<T>,
    theirs: impl Fn([&Array1<T>; N]) -> Array1<T>,
) -> Result<()> {
    let inputs = (0..N as u64).map(|seed| random::<T>(seed, LEN)).collect::<Result<Vec<_>>>()?;
    let (queue, leaves) = (inputs[0].0.queue(), std::array::from_fn(|n| Expr::from(&inputs[n].0)));
    let (result, nd_result) = (Array::<T>::zeros(queue, [LEN])?, RefCell::default());
    let arrays: Vec<&Array<T>> = inputs.iter().map(|(array, _)| array).chain([&result]).collect();
    queue.wait()?;
    race(
        &format!("{name} on {LEN} elements"),
        &MILLISECONDS,
        &[
            // SAFETY: these are the loop's arrays, and all queued work has finished.
            ("a hand-fused rayon loop", &|| unsafe { native.call(name, &arrays) }),
            ("strideq", &|| Ok(ours(leaves.each_ref()).eval()?.queue().wait()?)),
            ("ndarray's operators", &|| {
                nd_result.replace(theirs(std::array::from_fn(|n| &inputs[n].1)));
                Ok(())
            }),
        ],
    )?;
    let expected = ours(leaves.each_ref()).to_vec()?;
    ensure_close(name, &expected, &result.to_vec()?, 1e-5)?;
    ensure_close(name, &expected, &nd_result.into_inner().to_vec(), 1e-5)
}
