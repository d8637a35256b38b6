//! Measures flows and recordings, each beside a peer. Run it as `cargo xtask bench flow`.

mod memory;
mod overhead;
mod overlap;
mod replay;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use strideq::Device;

#[derive(Parser)]
struct Args {
    /// The device to use beside the native CPU
    #[arg(long, default_value = "opencl")]
    device: String,
    /// Run only this part
    #[arg(long)]
    only: Option<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    // It comes first, since memory that another part has freed could hide growth.
    Memory,
    Overhead,
    Replay,
    Overlap,
}

fn main() -> Result<()> {
    let Args { device, only } = Args::parse();
    for part in only.as_ref().map_or(Part::value_variants(), std::slice::from_ref) {
        // Finding a device loads its driver, whose memory and threads the first two parts can do without.
        match part {
            Part::Memory => memory::run()?,
            Part::Overhead => overhead::run()?,
            Part::Replay => replay::run(&Device::select(&device)?)?,
            Part::Overlap => overlap::run(&Device::select(&device)?)?,
        }
    }
    Ok(())
}
