//! Choosing a device.

use std::env;

use crate::{Backend, Device, DeviceType, Error, Result, error};

const OVERRIDE: &str = "STRIDEQ_DEVICE";

impl Device {
    /// The device that `STRIDEQ_DEVICE` selects; without it, a GPU (CUDA before OpenCL), or else the CPU.
    pub fn best() -> Result<Self> {
        match env::var_os(OVERRIDE).filter(|selector| !selector.is_empty()) {
            Some(selector) => Self::select(&selector.to_string_lossy())
                .map_err(|error| Error::new(error.kind(), format!("{OVERRIDE}: {error}"))),
            None => Ok(gpus().next().unwrap_or_else(Self::cpu)),
        }
    }

    /// The first device that a selector matches.
    ///
    /// A selector is `cpu`, `gpu`, `cuda` or `opencl`, then optionally `:` and an index, a type, or
    /// part of the name of the driver or the device: `cuda:1`, `opencl:gpu`, `opencl:pocl`. Case does
    /// not matter. If nothing matches, the error lists what exists and why each backend is absent.
    pub fn select(selector: &str) -> Result<Self> {
        let lowered = selector.to_lowercase();
        let (family, qualifier) = lowered.split_once(':').unwrap_or((&lowered, "0"));
        let (family, qualifier) = (family.trim(), qualifier.trim());
        let candidates = match Backend::ALL.iter().find(|backend| backend.to_string() == family) {
            Some(backend) => backend.devices().unwrap_or_default(),
            None if family == "gpu" => gpus().collect(),
            None => {
                let problem =
                    format!("{selector:?} is not a selector, which starts with cpu, gpu, cuda or opencl");
                return Err(no_device(&problem));
            }
        };
        let named =
            |text: fn(&Self) -> &str| candidates.iter().find(|d| text(d).to_lowercase().contains(qualifier));
        let found = match qualifier.parse::<usize>() {
            Ok(index) => candidates.get(index),
            Err(_) if ["cpu", "gpu", "accelerator"].contains(&qualifier) => {
                candidates.iter().find(|device| device.device_type().to_string() == qualifier)
            }
            // The driver comes first, so that `opencl:intel` is not PoCL on an Intel processor.
            Err(_) => named(Self::driver).or_else(|| named(Self::name)),
        };
        found.cloned().ok_or_else(|| no_device(&format!("no device matches {selector:?}")))
    }

    /// The device with the highest score, as with a SYCL selector. `None` rejects one; the first wins a tie.
    pub fn select_by<Score: Ord>(mut score: impl FnMut(&Self) -> Option<Score>) -> Result<Self> {
        let scored = Self::all().into_iter().rev().filter_map(|device| Some((score(&device)?, device)));
        let best = scored.max_by(|(a, _), (b, _)| a.cmp(b));
        best.map(|(_, device)| device).ok_or_else(|| no_device("the selector rejected every device"))
    }
}

fn gpus() -> impl Iterator<Item = Device> {
    let devices = Backend::ALL.iter().flat_map(|backend| backend.devices().unwrap_or_default());
    devices.filter(|device| device.device_type() == DeviceType::Gpu)
}

fn no_device(problem: &str) -> Error {
    let lines = Backend::ALL.iter().flat_map(|backend| match backend.devices() {
        Ok(devices) => devices.iter().map(|device| format!("\n  {device}")).collect(),
        Err(reason) => vec![format!("\n  {backend} is absent: {reason}")],
    });
    error!(NoDevice, "{problem}. This machine has:{}", lines.collect::<String>())
}
