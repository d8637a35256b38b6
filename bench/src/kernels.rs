//! The kernels, as a user would write them, with every check on.

use strideq::prelude::*;

pub const GROUP: usize = 256;
pub const TILE: usize = 16;

#[kernel]
pub fn saxpy(a: f32, x: &f32, y: &mut f32) {
    *y += a * x;
}

/// Abramowitz and Stegun's formula 26.2.17.
#[device]
fn normal_cdf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let series =
        t * (0.319_381_53 + t * (-0.356_563_78 + t * (1.781_477_9 + t * (-1.821_255_9 + t * 1.330_274_5))));
    let tail = 0.398_942_3 * (-0.5 * x * x).exp() * series;
    if x > 0.0 { 1.0 - tail } else { tail }
}

#[kernel]
pub fn black_scholes(rate: f32, volatility: f32, spot: &f32, strike: &f32, years: &f32, call: &mut f32) {
    let spread = volatility * years.sqrt();
    let d1 = ((spot / strike).ln() + (rate + 0.5 * volatility * volatility) * years) / spread;
    *call = spot * normal_cdf(d1) - strike * (-rate * years).exp() * normal_cdf(d1 - spread);
}

#[kernel]
pub fn stencil(item: Item<2>, grid: View<f32, 2>, next: &mut f32) {
    let [i, j] = item.id();
    *next = 0.2
        * (grid[[i + 1, j + 1]]
            + grid[[i, j + 1]]
            + grid[[i + 2, j + 1]]
            + grid[[i + 1, j]]
            + grid[[i + 1, j + 2]]);
}

#[kernel]
pub fn mandelbrot(item: Item<2>, scale: f32, steps: &mut u32) {
    let [row, column] = item.id();
    let (cx, cy) = (column as f32 * scale - 2.0, row as f32 * scale - 1.25);
    let (mut x, mut y, mut count) = (0.0, 0.0, 0);
    while count < 256 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + cx, 2.0 * x * y + cy);
        count += 1;
    }
    *steps = count;
}

#[kernel]
pub fn nbody(item: Item<1>, bodies: View<[f32; 4], 1>, pull: &mut [f32; 3]) {
    let [x, y, z, _] = bodies[item.id()];
    let mut sum = [0.0; 3];
    for j in 0..bodies.size(0) {
        let other = bodies[j];
        let (dx, dy, dz) = (other[0] - x, other[1] - y, other[2] - z);
        let square = dx * dx + dy * dy + dz * dz + 0.01;
        let weight = other[3] / (square * square.sqrt());
        sum = [sum[0] + weight * dx, sum[1] + weight * dy, sum[2] + weight * dz];
    }
    *pull = sum;
}

#[kernel]
pub fn histogram(sample: &u8, bins: ReduceInto<u32, Sum>) {
    bins.combine(*sample as usize, 1);
}

#[kernel(group = [GROUP])]
pub fn tree_reduction(item: Item<1>, x: &f32, sums: ViewMut<f32, 1>) {
    let mut tile = Local::<f32, 1>::new([GROUP]);
    let [lane] = item.local_id();
    tile[lane] = *x;
    item.barrier();
    let mut half = GROUP / 2;
    while half > 0 {
        if lane < half {
            tile[lane] += tile[lane + half];
        }
        item.barrier();
        half /= 2;
    }
    if lane == 0 {
        sums.store(item.group_id(), tile[0]);
    }
}

#[kernel(group = [TILE, TILE])]
pub fn tiled_matmul(item: Item<2>, a: View<f32, 2>, b: View<f32, 2>, c: &mut f32) {
    let mut tile_a = Local::<f32, 2>::new([TILE, TILE]);
    let mut tile_b = Local::<f32, 2>::new([TILE, TILE]);
    let [row, column] = item.id();
    let [y, x] = item.local_id();
    let mut sum = 0.0;
    for step in 0..a.size(1).div_ceil(TILE) {
        tile_a[[y, x]] = a.get_or([row, step * TILE + x], 0.0);
        tile_b[[y, x]] = b.get_or([step * TILE + y, column], 0.0);
        item.barrier();
        for k in 0..TILE {
            sum += tile_a[[y, k]] * tile_b[[k, x]];
        }
        item.barrier();
    }
    *c = sum;
}
