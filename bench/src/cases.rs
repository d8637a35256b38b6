//! Each benchmark's data, our launch, and the shapes in which the hand-written OpenCL C is tried.

use strideq::prelude::*;
use strideq::{Allocation, Result};

use crate::kernels::{self, GROUP, TILE};

/// A range and a group, fastest axis first.
pub type Shape = ([usize; 2], [usize; 2]);

/// One benchmark with its arrays on one queue.
pub struct Case {
    /// The arrays as bytes, in the order that the hand-written versions take them. The result is last.
    pub arrays: Vec<Array<u8>>,
    pub size: usize,
    pub ours: Box<dyn Fn() -> Result<Event>>,
    pub shapes: Vec<Shape>,
    /// The result, and then zeros in its place.
    pub take_result: Box<dyn Fn() -> Result<Vec<f64>>>,
}

pub struct Benchmark {
    /// Also that of both hand-written versions.
    pub name: &'static str,
    pub has_barriers: bool,
    pub prepare: fn(&Queue) -> Result<Case>,
}

fn uniform(queue: &Queue, shape: &[usize], low: f32, high: f32) -> Result<Array<f32>> {
    let mut rng = fastrand::Rng::with_seed(u64::from(low.to_bits() ^ high.to_bits()));
    Array::from_vec(queue, (0..shape.iter().product()).map(|_| low + (high - low) * rng.f32()).collect())?
        .copy()?
        .reshape(shape)
}

/// The same memory with three or four scalars to an element.
fn grouped<const N: usize>(array: &Array<f32>) -> Result<Array<[f32; N]>> {
    Array::from_allocation(array.queue(), array.allocation(), [array.size() / N], [1], 0)
}

/// The hand-written version gets the best of these groups.
fn free_shapes(range: [usize; 2]) -> Vec<Shape> {
    [64, 256, 1024, 4096]
        .into_iter()
        .filter(|width| *width <= range[0])
        .map(|width| (range, [width, 1]))
        .collect()
}

fn case<T: Number + Into<f64>>(
    inputs: &[&Allocation],
    result: &Array<T>,
    size: usize,
    shapes: Vec<Shape>,
    ours: impl Fn(&Queue, &Array<T>) -> Result<Event> + 'static,
) -> Result<Case> {
    let bytes = |allocation: &Allocation| {
        Array::from_allocation(result.queue(), allocation, [allocation.nbytes()], [1], 0)
    };
    let arrays = inputs.iter().copied().chain([result.allocation()]).map(bytes).collect::<Result<_>>()?;
    let (written, read) = (result.view(), result.view());
    let take_result = move || {
        let values = read.to_vec()?.into_iter().map(Into::into).collect();
        read.fill(T::ZERO)?;
        read.ready().wait().map(|()| values)
    };
    Ok(Case {
        arrays,
        size,
        shapes,
        ours: Box::new(move || ours(written.queue(), &written)),
        take_result: Box::new(take_result),
    })
}

fn saxpy(queue: &Queue) -> Result<Case> {
    let n = 1 << 24;
    let x = uniform(queue, &[n], 0.0, 1.0)?;
    case(&[x.view().allocation()], &Array::zeros(queue, [n])?, n, free_shapes([n, 1]), move |queue, y| {
        queue.for_each(kernels::saxpy(0.5, &x, y))
    })
}

fn black_scholes(queue: &Queue) -> Result<Case> {
    let n = 1 << 22;
    let [spot, strike, years] = [
        uniform(queue, &[n], 5.0, 30.0)?,
        uniform(queue, &[n], 1.0, 100.0)?,
        uniform(queue, &[n], 0.25, 10.0)?,
    ];
    let inputs = [&spot, &strike, &years].map(|array| array.allocation().clone());
    case(&inputs.each_ref(), &Array::zeros(queue, [n])?, n, free_shapes([n, 1]), move |queue, call| {
        queue.for_each(kernels::black_scholes(0.02, 0.3, &spot, &strike, &years, call))
    })
}

fn stencil(queue: &Queue) -> Result<Case> {
    let n = 4096;
    let grid = uniform(queue, &[n + 2, n + 2], 0.0, 1.0)?;
    case(
        &[grid.view().allocation()],
        &Array::zeros(queue, [n, n])?,
        n,
        free_shapes([n, n]),
        move |queue, next| queue.for_each(kernels::stencil(&grid, next)),
    )
}

fn mandelbrot(queue: &Queue) -> Result<Case> {
    let n = 512;
    case(&[], &Array::zeros(queue, [n, n])?, n, free_shapes([n, n]), move |queue, steps| {
        queue.for_each(kernels::mandelbrot(2.5 / n as f32, steps))
    })
}

fn nbody(queue: &Queue) -> Result<Case> {
    let n = 4096;
    let bodies = grouped(&uniform(queue, &[4 * n], 0.0, 1.0)?)?;
    case(
        &[bodies.view().allocation()],
        &Array::zeros(queue, [3 * n])?,
        n,
        free_shapes([n, 1]),
        move |queue, pulls| queue.for_each(kernels::nbody(&bodies, &grouped(pulls)?)),
    )
}

fn histogram(queue: &Queue) -> Result<Case> {
    let n = 1 << 25;
    let samples = uniform(queue, &[n], 0.0, 256.0)?.cast::<u8>().eval()?;
    let shapes = vec![([256, 1], [1, 1]), ([1024 * GROUP, 1], [GROUP, 1])];
    case(&[samples.view().allocation()], &Array::zeros(queue, [256])?, n, shapes, move |queue, bins| {
        queue.for_each(kernels::histogram(&samples, bins))
    })
}

fn tree_reduction(queue: &Queue) -> Result<Case> {
    let n = 1 << 23;
    let x = uniform(queue, &[n], 0.0, 1.0)?;
    case(
        &[x.view().allocation()],
        &Array::zeros(queue, [n / GROUP])?,
        n,
        vec![([n, 1], [GROUP, 1])],
        move |queue, sums| queue.for_each(kernels::tree_reduction(&x, sums)),
    )
}

fn tiled_matmul(queue: &Queue) -> Result<Case> {
    let n = 768;
    let (a, b) = (uniform(queue, &[n, n], 0.0, 1.0)?, uniform(queue, &[n, n], 1.0, 2.0)?);
    case(
        &[a.view().allocation(), b.view().allocation()],
        &Array::zeros(queue, [n, n])?,
        n,
        vec![([n, n], [TILE, TILE])],
        move |queue, c| queue.for_each(kernels::tiled_matmul(&a, &b, c)),
    )
}

macro_rules! benchmarks {
    ($($name:ident $has_barriers:literal),*) => {
        pub const ALL: &[Benchmark] = &[$(Benchmark { name: stringify!($name), has_barriers: $has_barriers, prepare: $name }),*];
    };
}

benchmarks!(saxpy false, black_scholes false, stencil false, mandelbrot false, nbody false, histogram false, tree_reduction true, tiled_matmul true);
