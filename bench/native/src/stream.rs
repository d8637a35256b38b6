//! Loops that only memory limits, each plainly and with the trick that helps it most.

use rayon::prelude::*;

/// Long, so that each stream of addresses runs for many pages.
const CHUNK: usize = 1 << 18;

/// Two cache lines.
const LANES: usize = 16;

/// Fills `out`, which must be aligned to a cache line and have whole blocks of lanes, past the caches.
#[inline(always)]
fn stream(out: &mut [f64], block: impl Fn(usize) -> [f64; LANES]) {
    assert!(out.as_ptr().addr().is_multiple_of(64) && out.len().is_multiple_of(LANES));
    for (index, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let values = block(index);
        #[cfg(target_feature = "avx")]
        for (out, values) in out.chunks_mut(4).zip(values.chunks(4)) {
            use std::arch::x86_64::{_mm256_loadu_pd, _mm256_stream_pd};
            // SAFETY: both have four elements, and `out` is aligned. The fence follows.
            unsafe { _mm256_stream_pd(out.as_mut_ptr(), _mm256_loadu_pd(values.as_ptr())) }
        }
        #[cfg(not(target_feature = "avx"))]
        out.copy_from_slice(&values);
    }
    // SAFETY: SSE is part of x86-64.
    #[cfg(target_feature = "avx")]
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

#[inline(always)]
fn blocks(values: &[f64]) -> &[[f64; LANES]] {
    values.as_chunks().0
}

/// The sum of `count` blocks, which are taken from `PLACES` parts side by side.
#[inline(always)]
fn total<const PLACES: usize>(count: usize, block: impl Fn(usize) -> [f64; LANES]) -> f64 {
    assert!(count.is_multiple_of(PLACES));
    let mut sums = [0.0; LANES];
    for index in 0..count / PLACES {
        for place in 0..PLACES {
            sums.iter_mut().zip(block(place * (count / PLACES) + index)).for_each(|(sum, term)| *sum += term);
        }
    }
    std::hint::black_box(sums).iter().sum()
}

fn dot_product<const PLACES: usize>(a: &[f64], b: &[f64]) -> f64 {
    let part = |(a, b): (&[f64], &[f64])| {
        let (a, b) = (blocks(a), blocks(b));
        total::<PLACES>(a.len(), |at| std::array::from_fn(|lane| a[at][lane] * b[at][lane]))
    };
    a.par_chunks(CHUNK).zip(b.par_chunks(CHUNK)).map(part).sum()
}

fn sum_of<const PLACES: usize>(a: &[f64]) -> f64 {
    a.par_chunks(CHUNK).map(blocks).map(|a| total::<PLACES>(a.len(), |at| a[at])).sum()
}

loops! {
    fn triad(n; a: [f64; n], b: [f64; n]; out: [f64; n]) {
        (out.par_chunks_mut(CHUNK), a.par_chunks(CHUNK), b.par_chunks(CHUNK)).into_par_iter().for_each(|(out, a, b)| {
            out.iter_mut().zip(a).zip(b).for_each(|((out, a), b)| *out = a + 0.4 * b);
        });
    }

    fn triad_streamed(n; a: [f64; n], b: [f64; n]; out: [f64; n]) {
        (out.par_chunks_mut(CHUNK), a.par_chunks(CHUNK), b.par_chunks(CHUNK)).into_par_iter().for_each(|(out, a, b)| {
            let (a, b) = (blocks(a), blocks(b));
            stream(out, |at| std::array::from_fn(|lane| a[at][lane] + 0.4 * b[at][lane]));
        });
    }

    fn copy(n; a: [f64; n]; out: [f64; n]) {
        out.par_chunks_mut(CHUNK).zip(a.par_chunks(CHUNK)).for_each(|(out, a)| out.copy_from_slice(a));
    }

    fn copy_streamed(n; a: [f64; n]; out: [f64; n]) {
        out.par_chunks_mut(CHUNK).zip(a.par_chunks(CHUNK)).for_each(|(out, a)| stream(out, |at| blocks(a)[at]));
    }

    fn dot(n; a: [f64; n], b: [f64; n]; out: [f64; 1]) {
        out[0] = dot_product::<1>(a, b);
    }

    fn dot_by_quarters(n; a: [f64; n], b: [f64; n]; out: [f64; 1]) {
        out[0] = dot_product::<4>(a, b);
    }

    fn sum(n; a: [f64; n]; out: [f64; 1]) {
        out[0] = sum_of::<1>(a);
    }

    fn sum_by_quarters(n; a: [f64; n]; out: [f64; 1]) {
        out[0] = sum_of::<4>(a);
    }
}
