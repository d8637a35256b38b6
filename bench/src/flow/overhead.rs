//! What one task costs on the CPU, from its submission through its completion.
//!
//! An empty body only counts that it has run. Each task reads one datum and updates another, so it follows
//! the task before it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Result, ensure};
use strideq::flow::Data;
use strideq::prelude::*;

use strideq_bench::race::{Unit, race};

const TASKS: usize = 50_000;

const LEN: usize = 16;

const PER_TASK: Unit = Unit { name: "µs for each", seconds: 1e-6 * TASKS as f64 };

static BODIES_RUN: AtomicUsize = AtomicUsize::new(0);

#[kernel]
pub fn accumulate(x: &u32, total: &mut u32) {
    *total += *x;
}

fn empty_body() -> strideq::Result<()> {
    BODIES_RUN.fetch_add(1, Ordering::Relaxed);
    Ok(())
}

fn check_bodies() -> Result<()> {
    let run = BODIES_RUN.swap(0, Ordering::Relaxed);
    ensure!(run == TASKS, "{run} of {TASKS} bodies have run");
    Ok(())
}

fn check_totals(totals: &[u32]) -> Result<()> {
    ensure!(totals == [TASKS as u32; LEN], "{TASKS} launches have counted {totals:?}");
    Ok(())
}

fn rayon_spawns() -> Result<()> {
    (0..TASKS).for_each(|_| rayon::spawn(|| _ = empty_body()));
    // A spawn has no handle to wait on.
    while BODIES_RUN.load(Ordering::Relaxed) < TASKS {
        thread::yield_now();
    }
    check_bodies()
}

fn bare_host_tasks(queue: &Queue) -> Result<()> {
    (0..TASKS).try_for_each(|_| queue.host_task(empty_body).map(drop))?;
    queue.wait()?;
    check_bodies()
}

fn bare_launches(queue: &Queue) -> Result<()> {
    let (ones, totals) = (Array::ones(queue, [LEN])?, Array::zeros(queue, [LEN])?);
    (0..TASKS).try_for_each(|_| queue.for_each(accumulate(&ones, &totals)).map(drop))?;
    check_totals(&totals.to_vec()?)
}

/// Has `submit` give a flow each task on an array of ones and one of totals, and returns the totals.
fn in_flow(
    submit: impl Fn(&Flow, &Data<Array<u32>>, &Data<Array<u32>>) -> strideq::Result<Event>,
) -> Result<[u32; LEN]> {
    let mut totals = [0; LEN];
    Flow::scope(|flow| {
        let (ones, totals) = (flow.lend(&[1; LEN]), flow.lend(&mut totals));
        (0..TASKS).try_for_each(|_| submit(flow, &ones, &totals).map(drop))
    })?;
    Ok(totals)
}

fn empty_tasks(queue: &Queue) -> Result<()> {
    in_flow(|flow, x, total| flow.task(queue, (x.read(), total.update()), |_| empty_body()))?;
    check_bodies()
}

fn empty_host_tasks(queue: &Queue) -> Result<()> {
    in_flow(|flow, x, total| flow.host_task(queue, (x.read(), total.update()), |_| empty_body()))?;
    check_bodies()
}

fn launching_tasks(queue: &Queue) -> Result<()> {
    check_totals(&in_flow(|flow, x, total| {
        let uses = (x.read(), total.update());
        flow.task(queue, uses, |(x, total)| queue.for_each(accumulate(&x, &total)).map(drop))
    })?)
}

pub fn run() -> Result<()> {
    let queue = &Device::cpu().queue();
    race(
        &format!("{TASKS} empty tasks on {}", queue.device()),
        &PER_TASK,
        &[
            ("rayon::spawn", &rayon_spawns),
            ("queue.host_task, with no dependencies", &|| bare_host_tasks(queue)),
            ("flow.task, with two", &|| empty_tasks(queue)),
            ("flow.host_task, with two", &|| empty_host_tasks(queue)),
        ],
    )?;
    race(
        &format!("{TASKS} launches of {LEN} items on {}", queue.device()),
        &PER_TASK,
        &[
            ("queue.for_each", &|| bare_launches(queue)),
            ("the same in a flow.task", &|| launching_tasks(queue)),
        ],
    )
    .map(drop)
}
