//! Listing and selecting devices, with and without drivers.

use std::sync::Barrier;
use std::thread;

use crate::support::*;

#[test]
fn every_device_is_found_by_its_selector_and_by_its_name() -> Result<()> {
    assert_eq!(Device::all()[0], Device::cpu());
    for device in Device::all() {
        assert_eq!(Device::select(&device.selector().to_uppercase())?, device);
        assert_eq!(
            Device::select(&format!("{}:{}", device.backend(), device.driver()))?.driver(),
            device.driver()
        );
        let by_type = Device::select(&format!("{}:{}", device.backend(), device.device_type()))?;
        assert_eq!((by_type.backend(), by_type.device_type()), (device.backend(), device.device_type()));
        let limits = device.limits();
        assert!(limits.max_allocation_bytes <= limits.memory_bytes && limits.compute_units > 0);
    }
    Ok(())
}

#[test]
fn scores_choose_and_reject() -> Result<()> {
    assert_eq!(Device::select_by(|candidate| Some(*candidate == device()))?, device());
    assert_eq!(
        Device::select_by(|candidate| candidate.has(Aspects::CPU | Aspects::FP64).then_some(0))?,
        Device::cpu()
    );
    refused(Device::select_by(|_| None::<u8>), ErrorKind::NoDevice, &["rejected", "cpu ("]);
    Ok(())
}

#[test]
fn a_selector_that_matches_nothing_lists_what_exists() {
    for selector in ["cpu:1", "opencl:99", "cuda:no such card", "gpu:99999999999999999999999", "vulkan", ""] {
        refused(
            Device::select(selector),
            ErrorKind::NoDevice,
            &[selector, &device().to_string(), "cuda", "opencl"],
        );
    }
}

#[test]
fn a_bad_override_does_not_fall_back() {
    if is_child() {
        return refused(Device::best(), ErrorKind::NoDevice, &["STRIDEQ_DEVICE", "cuda:7777"]);
    }
    run_child(&[("STRIDEQ_DEVICE", &"cuda:7777")]);
}

#[test]
fn without_drivers_the_error_says_what_is_missing() -> Result<()> {
    if is_child() {
        refused(
            Device::select("opencl"),
            ErrorKind::NoDevice,
            &["opencl is absent: the OpenCL loader", "install"],
        );
        refused(Device::select("cuda"), ErrorKind::NoDevice, &["cuda is absent: "]);
        refused(
            strideq_runtime::internal::Nvrtc::load(13, 90).map(drop),
            ErrorKind::NoDevice,
            &["STRIDEQ_NVRTC", "NVRTC"],
        );
        assert_eq!((Device::all(), Device::best()?), (vec![Device::cpu()], Device::cpu()));
        return Ok(());
    }
    let empty = tempfile::tempdir()?;
    let empty = empty.path();
    run_child(&[
        ("OCL_ICD_VENDORS", &empty),
        ("OCL_ICD_FILENAMES", &""),
        ("CUDA_VISIBLE_DEVICES", &""),
        ("STRIDEQ_NVRTC", &empty),
        ("STRIDEQ_DEVICE", &""),
    ]);
    Ok(())
}

#[test]
fn threads_that_race_at_start_up_see_one_list() {
    alone(|| {
        let start = Barrier::new(4);
        let list = || {
            start.wait();
            (Device::all(), device().queue())
        };
        let lists =
            thread::scope(|scope| [(); 4].map(|()| scope.spawn(list)).map(|thread| thread.join().unwrap()));
        assert!(lists.iter().all(|seen| *seen == lists[0]));
        Ok(())
    });
}

#[test]
fn handles_cross_threads() {
    fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Device, Queue, Event, strideq::Error, strideq::Allocation, Usm<f32, strideq::kind::Device>)>(
    );
    shareable::<(Array<f32>, DynArray, Expr<f32>, DynExpr, strideq::DevicePtr<f32>)>();
}
