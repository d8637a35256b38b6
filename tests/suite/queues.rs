//! Order, events and host tasks.

use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn submitting_does_not_wait_and_work_runs_in_order() -> Result<()> {
    let queue = queue();
    let memory = queue.alloc_shared::<u32>(100)?;
    let gate = Gate::on(&queue);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let mut events = Vec::new();
    for value in 1..=5 {
        events.push(queue.fill(&memory, value)?);
        let seen = seen.clone();
        queue.host_task_on(&memory, move |data| {
            seen.lock().unwrap().push(data[99]);
            Ok(())
        })?;
    }
    assert!(!events.iter().any(Event::is_complete) && seen.lock().unwrap().is_empty());
    drop(gate);
    queue.wait()?;
    assert!(events.iter().all(Event::is_complete));
    assert_eq!(*seen.lock().unwrap(), [1, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn a_blocked_queue_does_not_hold_up_another() -> Result<()> {
    let (blocked, free) = (queue(), queue());
    let _gate = Gate::on(&blocked);
    let held = Array::full(&blocked, [4], 1)?;
    assert_eq!(Array::full(&free, [4], 2)?.to_vec()?, [2; 4]);
    assert!(!held.ready().is_complete());
    Ok(())
}

#[test]
fn a_barrier_waits_for_events_of_any_queue() -> Result<()> {
    for (first, second) in [(queue(), queue()), (cpu_queue(), queue()), (queue(), cpu_queue())] {
        let gate = Gate::on(&first);
        let slow = Array::full(&first, [1000], 1)?.ready();
        second.barrier([&slow])?;
        let after = Array::full(&second, [4], 2)?.ready();
        gate.open_soon();
        after.wait()?;
        assert!(slow.is_complete());
    }
    Ok(())
}

#[test]
fn events_can_be_awaited() -> Result<()> {
    let queue = queue();
    Gate::on(&queue).open_soon();
    pollster::block_on(async {
        // The first is awaited before the driver has it, and the second after.
        for value in [1.5f32, 2.5] {
            let array = Array::full(&queue, [sized(1 << 20, 100)], value)?;
            array.ready().await?;
            assert!(array.ready().is_complete());
        }
        refused(queue.host_task(|| panic!("on purpose"))?.await, ErrorKind::Panicked, &["on purpose"]);
        Ok(())
    })
}

#[test]
fn a_profiling_queue_times_its_work() -> Result<()> {
    let profiled = device().new_profiling_queue()?;
    let before = Instant::now();
    let a = Array::full(&profiled, [1000], 1.0f32)?;
    for event in [a.ready(), (&a + 1.0).eval()?.ready(), profiled.barrier([])?] {
        let profile = event.profile()?;
        assert!(
            before <= profile.submitted
                && profile.submitted <= profile.started
                && profile.started <= profile.ended
        );
    }
    let pause = Duration::from_millis(2);
    let sleep = move || {
        std::thread::sleep(pause);
        Ok(())
    };
    assert!(profiled.host_task(sleep)?.profile()?.duration() >= pause);
    refused(queue().barrier([])?.profile(), ErrorKind::Unsupported, &["new_profiling_queue"]);
    Ok(())
}

#[test]
fn a_host_task_that_waits_for_its_own_queue_gets_an_error() -> Result<()> {
    let queue = queue();
    let (own, array) = (queue.clone(), ramp(&queue, &[3]));
    let task = move || {
        refused(own.wait(), ErrorKind::Deadlock, &["host task"]);
        refused(array.to_vec(), ErrorKind::Deadlock, &[]);
        refused(own.scope(|scope| scope.lend(&[1]).map(drop)), ErrorKind::Deadlock, &[]);
        assert_eq!(ramp(&cpu_queue(), &[3]).sum().item()?, 3);
        Ok(())
    };
    queue.host_task(task)?.wait()
}

#[test]
fn work_outlives_its_queue_and_its_handles() -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let queue = queue();
    let gate = Gate::on(&queue);
    let memory = queue.alloc_host::<u8>(3)?;
    queue.fill(&memory, 9)?;
    queue.host_task_on(&memory, move |data| {
        sender.send(data.to_vec()).unwrap();
        Ok(())
    })?;
    drop((memory, queue));
    drop(gate);
    assert_eq!(receiver.recv().unwrap(), [9; 3]);
    Ok(())
}

#[test]
fn a_process_may_exit_with_work_in_flight() -> Result<()> {
    if is_child() {
        let a = Array::full(&device().queue(), [sized(1 << 22, 100)], 0.5f32)?;
        return (0..4).try_for_each(|_| a.assign(a.sin().exp().atan2(&a)));
    }
    let cache = tempfile::tempdir()?;
    assert_eq!(run_child(&[("STRIDEQ_CACHE_DIR", &cache.path()), ("POCL_KERNEL_CACHE", &"0")]), "");
    Ok(())
}

#[test]
fn a_busy_queue_does_not_starve_another() -> Result<()> {
    if !is_child() {
        for threads in ["1", "2"] {
            run_child(&[("RAYON_NUM_THREADS", &threads)]);
        }
        return Ok(());
    }
    let (quiet, busy) = (cpu_queue(), cpu_queue());
    let (large, churned) = (quiet.alloc_device::<u8>(1 << 25)?, busy.alloc_device::<u8>(1 << 21)?);
    (0..100).try_for_each(|_| busy.fill(&churned, 1).map(drop))?;
    let event = quiet.fill(&large, 1)?;
    let mut submitted = 0;
    while !event.is_complete() {
        busy.fill(&churned, 1)?;
        submitted += 1;
        assert!(submitted < 100_000);
    }
    Ok(())
}

#[test]
fn a_waker_that_panics_does_not_stop_the_queue() -> Result<()> {
    struct Panicking;
    impl Wake for Panicking {
        fn wake(self: Arc<Self>) {
            panic!("on purpose");
        }
    }
    let queue = queue();
    let gate = Gate::on(&queue);
    let array = Array::full(&queue, [3], 7)?;
    let waker = Waker::from(Arc::new(Panicking));
    assert!(pin!(array.ready()).poll(&mut Context::from_waker(&waker)).is_pending());
    drop(gate);
    assert_eq!(array.to_vec()?, [7; 3]);
    Ok(())
}
