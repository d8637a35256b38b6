//! The memory that the process takes, as Linux reports it.

use std::fs;

use anyhow::{Context, Result};
use strideq::Device;

fn status_bytes(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(kibibytes.context("the system does not tell a process's size")?.parse::<f64>()? * 1024.0)
}

/// The most that the process grows by during `work`, which counts memory that the pool does not see.
pub fn growth<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<f64> {
    device.trim_pool();
    fs::write("/proc/self/clear_refs", "5").context("cannot reset the peak of resident memory")?;
    let before = status_bytes("VmRSS:")?;
    work()?;
    Ok(status_bytes("VmHWM:")? - before)
}
