//! Measures array expressions beside hand-written loops, ndarray and the bare driver. Run it as
//! `cargo xtask bench arrays`.

mod chains;
mod driver;
mod native;
mod scaling;
mod small;
mod stream;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use native::Native;
use strideq::Device;

#[derive(Parser)]
struct Args {
    /// The library of rayon loops
    native: PathBuf,
    /// The OpenCL device
    #[arg(long, default_value = "opencl")]
    device: String,
    /// Run only this part
    #[arg(long)]
    only: Option<Part>,
    /// Do what that part needs a process of its own for
    #[arg(long, hide = true)]
    child: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Stream,
    Chains,
    Small,
    Scaling,
    Launch,
    Cache,
}

/// The numbers that a part prints in a process of its own, which has one more variable in its environment.
fn numbers_from_child(
    args: &Args,
    part: &str,
    (variable, value): (&str, &std::ffi::OsStr),
) -> Result<Vec<f64>> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg(&args.native)
        .args(["--device", &args.device, "--only", part, "--child"])
        .env(variable, value);
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout)?.split_whitespace().map(|word| Ok(word.parse()?)).collect()
}

fn main() -> Result<()> {
    let args = Args::parse();
    let native = Native::open(&args.native)?;
    for part in args.only.as_ref().map_or(Part::value_variants(), std::slice::from_ref) {
        match (part, args.child) {
            (Part::Stream, _) => stream::run(&native)?,
            (Part::Chains, _) => chains::run(&native)?,
            (Part::Small, _) => small::run()?,
            (Part::Scaling, false) => scaling::run(&args)?,
            (Part::Scaling, true) => scaling::measure()?,
            (Part::Launch, _) => driver::launch(&Device::select(&args.device)?)?,
            (Part::Cache, false) => driver::cache(&args)?,
            (Part::Cache, true) => driver::first_run(&Device::select(&args.device)?)?,
        }
    }
    Ok(())
}
