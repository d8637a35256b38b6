//! Shades an elevation model, on the device that `STRIDEQ_DEVICE` picks or else the best one.
//!
//! ```text
//! cargo run --release --example hillshade [-- IN.npy OUT.png]
//! ```

use std::path::PathBuf;
use std::time::Instant;

use anyhow::ensure;
use clap::Parser;
use strideq::prelude::*;
use strideq_examples::write_png;

/// Shades an elevation model as if lit from the north-west, at one pixel for each cell.
#[derive(Parser)]
struct Options {
    /// Elevations in a 2-D .npy array, north first [default: made-up terrain]
    input: Option<PathBuf>,
    /// The picture to write
    #[arg(default_value = "hillshade.png")]
    output: PathBuf,
    /// A cell's width in the unit of the elevations [default: whatever shows the relief well]
    #[arg(long)]
    cell_size: Option<f32>,
    /// The elevation that marks a cell without data, besides NaN [default: -32768 and below]
    #[arg(long, allow_negative_numbers = true)]
    no_data: Option<f32>,
}

/// Toward the light, which is 45 degrees up in the north-west, as (east, south, up).
const LIGHT: [f32; 3] = [-0.5, -0.5, std::f32::consts::FRAC_1_SQRT_2];

/// The slope that the terrain is scaled to have, as a root mean square, if no cell size is given.
const PLEASING_SLOPE: f32 = 0.5;

/// What marks a void in 16-bit models. Float models use a still lower number.
const USUAL_VOID: f32 = -32768.0;

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    ensure!(options.cell_size.is_none_or(|size| size > 0.0), "the cell size must be above zero");
    let device = Device::best()?;
    let queue = device.queue();
    let elevation: Array<f32> = match &options.input {
        // Converting on the CPU lets a device without doubles shade a float64 file.
        Some(path) => strideq::io::load(&Device::cpu().queue(), path)?
            .cast(DType::F32)
            .eval()?
            .to_queue(&queue)?
            .try_into()?,
        None => make_terrain(&queue, [768, 1024])?,
    };
    let &[rows @ (2..), cols @ (2..)] = elevation.shape() else {
        anyhow::bail!("an elevation model has 2 axes of at least 2 cells, not shape {:?}", elevation.shape());
    };

    let void =
        options.no_data.map_or_else(|| elevation.less_equal(USUAL_VOID), |marker| elevation.equal(marker));
    elevation.assign(void.select(f32::NAN, &elevation))?;
    let known = elevation.isfinite();
    let missing = (!&known).count_nonzero().item()?;
    ensure!(missing < elevation.size() as i64, "no cell has a finite elevation");
    let lowest = known.select(&elevation, f32::INFINITY).min().item()?;
    let highest = known.select(&elevation, f32::NEG_INFINITY).max().item()?;
    let mean = finite_mean(&(&elevation).into())?;
    let deviation = finite_mean(&(&elevation - mean).square())?.sqrt();

    let (east, south) = rises(&elevation)?;
    let typical_rise = finite_mean(&(east.square() + south.square()))?.sqrt();
    // Rounding keeps the last bits of a sum, which differ between devices, out of the picture.
    let fitted: f32 = format!("{:.1e}", typical_rise / PLEASING_SLOPE).parse()?;
    let cell_size = options.cell_size.unwrap_or(if fitted.is_normal() { fitted } else { 1.0 });

    let timed = || -> strideq::Result<_> {
        let start = Instant::now();
        let picture = shade(&east, &south, cell_size).eval()?;
        picture.ready().wait()?;
        Ok((picture, start.elapsed()))
    };
    let (_, first) = timed()?;
    let (picture, again) = timed()?;
    write_png(&options.output, &picture)?;

    println!("device     {device}");
    println!(
        "terrain    {rows} x {cols} cells, {missing} without data, shaded with a cell size of {cell_size}"
    );
    println!("elevation  {lowest:.1} to {highest:.1}, mean {mean:.1}, standard deviation {deviation:.1}");
    println!("time       {again:.2?} ({first:.2?} on the first run, with any compiling)");
    println!("picture    {}", options.output.display());
    Ok(())
}

fn finite_mean(values: &Expr<f32>) -> strideq::Result<f32> {
    let known = values.isfinite();
    (known.select(values, 0.0).sum() / known.count_nonzero().cast::<f32>()).item()
}

/// How much the ground rises over one cell to the east and to the south.
fn rises(elevation: &Array<f32>) -> strideq::Result<(Expr<f32>, Expr<f32>)> {
    // A border that continues each slope lets one expression serve the edge cells too.
    let padded = Array::zeros(elevation.queue(), [elevation.shape()[0] + 2, elevation.shape()[1] + 2])?;
    padded.slice(s![1..-1, 1..-1])?.assign(elevation)?;
    for (padded, inner) in [(padded.view(), elevation.view()), (padded.t(), elevation.t())] {
        for (edge, next) in [(0, 1), (-1, -2)] {
            padded.slice(s![edge, 1..-1])?.assign(2.0 * inner.slice(s![edge])? - inner.slice(s![next])?)?;
        }
    }
    let east = 0.5 * (padded.slice(s![1..-1, 2..])? - padded.slice(s![1..-1, ..-2])?);
    let south = 0.5 * (padded.slice(s![2.., 1..-1])? - padded.slice(s![..-2, 1..-1])?);
    Ok((east, south))
}

/// The cosine between the ground's normal and the light, as a grey level. It is one pass over memory.
fn shade(east: &Expr<f32>, south: &Expr<f32>, cell_size: f32) -> Expr<u8> {
    let (east, south) = (east / cell_size, south / cell_size);
    let lit =
        (LIGHT[2] - LIGHT[0] * &east - LIGHT[1] * &south) / (1.0 + east.square() + south.square()).sqrt();
    // The cast takes shadow, which is negative, and NaN to black.
    (255.0 * lit + 0.5).cast()
}

/// Ridges and valleys: smooth noise, folded about its middle and summed over several scales.
fn make_terrain(queue: &Queue, [rows, cols]: [usize; 2]) -> strideq::Result<Array<f32>> {
    let y = Array::arange(queue, 0.0, rows as f32, 1.0)?.reshape([rows, 1])?;
    let x = Array::arange(queue, 0.0, cols as f32, 1.0)?;
    let height = Array::zeros(queue, [rows, cols])?;
    for octave in 0..8 {
        // Turning each scale its own way hides the lattice.
        let (wavelength, (sin, cos)) = (320.0 / 2f32.powi(octave), (0.6 + 1.1 * octave as f32).sin_cos());
        let (u, v) = ((cos * &x + sin * &y) / wavelength, (cos * &y - sin * &x) / wavelength);
        let ridge = 1.0 - (2.0 * noise(&u, &v) - 1.0).abs();
        let ruggedness = 0.25 + &height / 1500.0;
        height.assign(&height + 3.0 * wavelength * ridge.square() * ruggedness)?;
    }
    Ok(height)
}

/// A value from 0 to 1 that is random at each whole `(u, v)` and smooth between them.
fn noise(u: &Expr<f32>, v: &Expr<f32>) -> Expr<f32> {
    let lattice = |x: &Expr<f32>| {
        let within = x - x.floor();
        (x.floor().cast::<i32>().cast::<u32>(), within.square() * (3.0 - 2.0 * within))
    };
    let ((i, across), (j, down)) = (lattice(u), lattice(v));
    let corner = |right: u32, below: u32| {
        let mixed = ((&i + right) * 0x9e37_79b1) ^ ((&j + below) * 0x7f4a_7c15);
        let mixed = (&mixed ^ (&mixed >> 15)) * 0x2c92_77b5;
        (mixed >> 8).cast::<f32>() / 16_777_216.0
    };
    let blend = |from: Expr<f32>, to: Expr<f32>, share: &Expr<f32>| &from + (to - &from) * share;
    blend(blend(corner(0, 0), corner(1, 0), &across), blend(corner(0, 1), corner(1, 1), &across), &down)
}

#[test]
fn a_plane_has_one_shade_up_to_its_edges() -> strideq::Result<()> {
    let queue = Device::best()?.queue();
    let eastward = Array::arange(&queue, 0.0f32, 8.0, 2.0)?.broadcast_to([3, 4])?;
    for (plane, grey) in [(eastward.full_like(5.0)?, 180), (eastward.view(), 218), (eastward.flip([1])?, 37)]
    {
        let (east, south) = rises(&plane)?;
        assert_eq!(shade(&east, &south, 2.0).to_vec()?, [grey; 12]);
    }
    Ok(())
}
