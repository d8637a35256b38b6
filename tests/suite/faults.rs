//! How a failure spreads, is reported, and is cleared.

use strideq::{Error, kind};

use crate::support::*;

fn fail_on(queue: &Queue, memory: &Usm<i32, kind::Shared>, message: &'static str) -> Result<Event> {
    queue.host_task_on(memory, move |_| Err(Error::new(ErrorKind::Other, message)))
}

#[test]
fn a_fault_marks_what_was_written_and_what_is_computed_from_it() -> Result<()> {
    for gated in [false, true] {
        let (queue, other) = (queue(), cpu_queue());
        let memory = queue.alloc_shared::<i32>(4)?;
        let gate = gated.then(|| Gate::on(&queue));
        fail_on(&queue, &memory, "first")?;
        fail_on(&queue, &memory, "second")?;
        let derived = (Array::from(&memory) + 1).eval()?;
        let elsewhere = derived.to_queue(&other)?.sum().eval()?;
        let unrelated = ramp(&queue, &[3]).copy()?;
        drop(gate);
        refused(elsewhere.item(), ErrorKind::Other, &["first"]);
        refused(derived.ready().wait(), ErrorKind::Other, &["first"]);
        refused(memory.read(), ErrorKind::Other, &["first"]);
        assert!(derived.to_string().contains("first"));
        assert_eq!(unrelated.to_vec()?, [0, 1, 2]);
    }
    Ok(())
}

#[test]
fn only_overwriting_everything_clears_the_mark() -> Result<()> {
    let queue = queue();
    let memory = queue.alloc_shared::<i32>(4)?;
    let array = Array::from(&memory);
    fail_on(&queue, &memory, "broken")?;
    array.slice(s![1..])?.fill(1)?;
    refused(array.to_vec(), ErrorKind::Other, &["broken"]);
    array.assign(&array * 0)?;
    refused(array.to_vec(), ErrorKind::Other, &["broken"]);
    array.flip([0])?.fill(2)?;
    assert_eq!(array.to_vec()?, [2; 4]);
    Ok(())
}

#[test]
fn a_queue_reports_each_fault_once() -> Result<()> {
    let queue = queue();
    let memory = queue.alloc_shared::<i32>(4)?;
    drop(fail_on(&queue, &memory, "dropped event")?);
    assert!(memory.to_vec().is_err());
    queue.host_task(|| panic!("a panic"))?;
    refused(queue.wait(), ErrorKind::Other, &["dropped event"]);
    refused(queue.wait(), ErrorKind::Panicked, &["a panic"]);
    assert!(memory.to_vec().is_err());
    queue.wait()
}

#[test]
fn a_barrier_fails_with_its_event_and_later_work_runs() -> Result<()> {
    let (first, second) = (queue(), queue());
    let failed = first.host_task(|| Err(Error::new(ErrorKind::Other, "upstream")))?;
    refused(second.barrier([&failed])?.wait(), ErrorKind::Other, &["upstream"]);
    assert_eq!(Array::full(&second, [2], 3)?.to_vec()?, [3, 3]);
    Ok(())
}

#[test]
fn a_refused_assignment_changes_nothing() -> Result<()> {
    let queue = queue();
    let (target, stale) = (ramp(&queue, &[3]), ramp(&queue, &[3]));
    let expr = &stale - stale.max();
    stale.fill(0)?;
    refused(target.assign(expr), ErrorKind::Stale, &["eval"]);
    refused(target.assign(ramp(&queue, &[2, 3])), ErrorKind::Shape, &["(2, 3)", "(3,)"]);
    refused(target.assign(ramp(&cpu_queue(), &[3])), ErrorKind::Placement, &["to_queue"]);
    refused(target.read_only().slice(s![1..])?.fill(1), ErrorKind::ReadOnly, &["read-only"]);
    assert_eq!(target.to_vec()?, [0, 1, 2]);
    queue.wait()
}
