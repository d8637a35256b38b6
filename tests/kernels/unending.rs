//! A fault ends the loops around barriers, however long they would have run.

use crate::launching::for_each;
use crate::support::*;

#[kernel(group = [4])]
fn endless(item: Item<1>, case: u32, x: View<i32, 1>, y: &mut i32) {
    let [lane] = item.local_id();
    if case == 0 {
        // With fewer elements than items, the count wraps around.
        for turn in 0..x.size(0) / 4 - 1 {
            *y += x[turn * 4 + lane];
            item.barrier();
        }
    }
    loop {
        assert!(*y < (x[0] + 8).abs());
        *y += lane as i32;
        item.barrier();
    }
}

#[device]
fn unfinished(_: i32) -> bool {
    todo!()
}

#[kernel(group = [4])]
fn voting(item: Item<1>, y: &mut i32) {
    while item.group_any(unfinished(*y)) {}
}

#[test]
fn a_fault_ends_a_loop_of_the_whole_group() -> Result<()> {
    let queue = queue();
    let (x, y) = (array(&queue, &[1, 2, 3]), || array(&queue, &[0; 4]));
    refused(for_each(&queue, endless(0, &x, &y()))?.wait(), ErrorKind::Fault, &["index 3 is out of bounds"]);
    refused(
        for_each(&queue, endless(1, &x, &y()))?.wait(),
        ErrorKind::Fault,
        &["assertion failed: *y < (x[0] + 8).abs(),"],
    );
    refused(for_each(&queue, voting(&y()))?.wait(), ErrorKind::Fault, &["not implemented"]);
    Ok(())
}
