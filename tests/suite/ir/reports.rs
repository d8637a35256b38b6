//! Faults and prints on their way from a kernel to the host.

use std::io::{self, Write};
use std::thread;

use super::probes::{self, ITEMS};
use super::{compile, start};
use crate::support::*;

/// Words for one group, all zero but one.
fn words_with(queue: &Queue, word: u64) -> Array<u64> {
    array(queue, &std::array::from_fn::<_, ITEMS, _>(|item| if item == 9 { word } else { 0 }))
}

#[track_caller]
fn assert_fault<T: std::fmt::Debug>(outcome: Result<T>, word: u64) {
    let error = outcome.unwrap_err();
    let text = format!("\"*/ [{word:x}, 1, ff, fffe, fffffffd, 3f800000]");
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Fault, text));
}

#[test]
fn a_fault_marks_what_was_written_and_the_earliest_is_inherited() -> Result<()> {
    if is_native() {
        return Ok(());
    }
    let (queue, other, kernel) = (queue(), queue(), compile("faults", probes::faults)?);
    let words = words_with(&queue, u64::MAX - 1);
    // Nothing waits in between, so all these are with the driver before the fault is known.
    let first = start(&queue, &kernel, &words, 1)?;
    let second = start(&other, &kernel, &words, 1)?;
    assert_fault((&words + 1).to_vec(), u64::MAX - 1);
    let skipped = start(&queue, &kernel, &words, 1)?;
    [first, second, skipped].iter().for_each(|event| assert_fault(event.wait(), u64::MAX - 1));
    assert_fault(queue.wait(), u64::MAX - 1);
    queue.wait()?;

    words.fill(0)?;
    start(&queue, &kernel, &words, 1)?;
    assert_eq!(words.to_vec()?, [1; ITEMS]);
    Ok(())
}

#[test]
fn many_items_may_fault_at_once() -> Result<()> {
    if is_native() {
        return Ok(());
    }
    let (queue, groups) = (queue(), sized(4096, 8));
    let words = array(&queue, &vec![5; groups * ITEMS]);
    assert_fault(start(&queue, &compile("faults", probes::faults)?, &words, groups)?.wait(), 5);
    Ok(())
}

#[test]
fn each_launch_has_its_own_report_whoever_waits() -> Result<()> {
    if is_native() {
        return Ok(());
    }
    let (queues, kernel) = ([queue(), queue()], compile("faults", probes::faults)?);
    for _ in 0..3 {
        // Held back, so that the launches reach the driver in a burst.
        let gate = Gate::on(&queues[0]);
        let launch = |turn: u64| {
            let (queue, word) = (&queues[turn as usize % 2], if turn.is_multiple_of(3) { turn } else { 0 });
            Ok((word, start(queue, &kernel, &words_with(queue, word), 1)?))
        };
        let launches = (0..sized(300, 40) as u64).map(launch).collect::<Result<Vec<_>>>()?;
        drop(gate);
        let check = |(word, event): &(u64, Event)| {
            if *word == 0 { event.wait().unwrap() } else { assert_fault(event.wait(), *word) }
        };
        thread::scope(|scope| {
            scope.spawn(|| launches.iter().for_each(check));
            scope.spawn(|| launches.iter().for_each(check));
            launches.iter().rev().for_each(check);
        });
    }
    Ok(())
}

fn print_in_every_way() -> Result<()> {
    let (queue, kernel) = (queue(), compile("prints", probes::prints)?);
    let launch = |word| start(&queue, &kernel, &words_with(&queue, word), 1);
    print!("BEGIN");
    eprint!("BEGIN");

    let polled = launch(2)?;
    while !polled.is_complete() {
        thread::yield_now();
    }
    launch(0)?.wait()?;
    print!("|");

    let words = words_with(&queue, 3);
    let (faulty, inheriting) = (start(&queue, &kernel, &words, 1)?, start(&queue, &kernel, &words, 1)?);
    [inheriting, faulty].iter().for_each(|event| refused(event.wait(), ErrorKind::Fault, &["three"]));
    print!("|");

    // Several threads wait, one of them with the stream locked, as when an array is being formatted.
    for _ in 0..20 {
        let mut stdout = io::stdout().lock();
        let event = launch(1)?;
        let waiters = [event.clone(), event.clone()].map(|event| thread::spawn(move || event.wait()));
        thread::yield_now();
        event.wait()?;
        write!(stdout, ",")?;
        drop(stdout);
        waiters.into_iter().try_for_each(|waiter| waiter.join().unwrap())?;
    }
    print!("|");

    // More launches than logs may be in flight, then more prints than a log holds.
    (0..40).try_for_each(|_| launch(1).map(drop))?;
    launch(5000)?.wait()?;
    launch(2)?.wait()?;
    println!("END");
    eprintln!("END");
    Ok(())
}

#[test]
fn prints_are_written_once_before_the_launch_is_seen_to_end() -> Result<()> {
    if is_native() {
        return Ok(());
    }
    if is_child() {
        return print_in_every_way();
    }
    let [out, err] = child_output(&[])
        .map(|text| text.split("BEGIN").nth(1).unwrap().split("END").next().unwrap().to_owned());
    let kept = 4227;
    let flood: String = (0..kept).map(|n| format!("<{}>", 5000 - n)).collect();
    assert_eq!(out, format!("<2><1>|<3><2><1>|{}|{}{flood}<2><1>", "<1>,".repeat(20), "<1>".repeat(40)));
    let note = format!(
        "strideq: a launch's log is full after {kept} prints, so {} more were dropped\n",
        5001 - kept
    );
    assert_eq!(err, format!("{}{note}[9]", "[9]".repeat(62)));
    Ok(())
}
