//! Chains of arithmetic, each fused by hand into one loop. They use strideq's math, since std's does not vectorise.

use rayon::prelude::*;
use strideq_kernels::math::{Asin, Cos, Exp, Function, Log, Sin, Tanh};

use crate::{CHUNK, normal_cdf};

/// Declares loops over inputs and a result of one length.
macro_rules! chains {
    ($(fn $name:ident($($input:ident),*): $ty:ty $body:block)*) => {$(loops! {
        fn $name(n; $($input: [$ty; n]),*; out: [$ty; n]) {
            out.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, out)| {
                $(let $input = &$input[chunk * CHUNK..][..out.len()];)*
                for index in 0..out.len() {
                    $(let $input = $input[index];)*
                    out[index] = $body;
                }
            });
        }
    })*};
}

chains! {
    fn chain_polynomial(x): f64 {
        (1..16).fold(x * 0.05 + 0.1, |sum, term| sum * x + 1.0 / f64::from(term))
    }

    fn chain_orbit(x, y): f32 {
        let (cx, cy) = (x * 0.2, y * 0.1);
        let (x, y) = (0..8).fold((cx, cy), |(x, y), _| (x * x - y * y + cx, (x + x) * y + cy));
        x * x + y * y
    }

    fn chain_hash(key): u32 {
        (1..9).fold(key, |h, round| (h ^ (h >> 15)).wrapping_mul(0x2c1b_3c6d) ^ round)
    }

    fn chain_gelu(x): f32 {
        x * 0.5 * (Tanh::vector([(x + x * x * x * 0.044_715) * 0.797_884_6]) + 1.0)
    }

    fn chain_haversine(north, east): f32 {
        let (up, across): (f32, f32) = (Sin::vector([(north - 0.9) * 0.5]), Sin::vector([(east - 0.2) * 0.5]));
        Asin::vector([(up * up + Cos::vector([north]) * 0.621_61 * across * across).sqrt()]) * 12_742.0
    }

    fn chain_black_scholes(spot, strike, years): f32 {
        let spread = years.sqrt() * 0.3;
        let d1 = (Log::vector([spot / strike]) + years * 0.065) / spread;
        spot * normal_cdf(d1) - strike * Exp::vector([years * -0.02]) * normal_cdf(d1 - spread)
    }
}
