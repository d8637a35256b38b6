//! Kernels that compile, but that no device could run. Their first launch says why, on the CPU too.

use crate::launching::for_each;
use crate::support::*;

#[device]
fn is_even(n: i32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device]
fn is_odd(n: i32) -> bool {
    n != 0 && is_even(n - 1)
}

#[kernel]
fn parity(n: &mut i32) {
    *n = is_even(*n) as i32;
}

#[kernel]
fn either(x: &mut i32) {
    let (mut a, mut b) = (0, 1);
    let chosen = if *x > 0 { &mut a } else { &mut b };
    *chosen += 1;
    *x = a + b;
}

#[kernel(group = [4])]
fn greedy(item: Item<1>, x: &mut i32) {
    let first = Local::<i32, 1>::new([8192]);
    let second = Local::<i32, 2>::new([64, 65]);
    *x = first[item.id()] + second[[0, 0]];
}

#[kernel]
fn hoarding(x: &mut i32) {
    let mut all = [0; 200_000];
    all[*x as usize] = 1;
    *x = all[*x as usize / 2];
}

#[kernel(group = [1024])]
fn crowded(_item: Item<1>, x: &mut i32) {
    let mut all = [0; 3000];
    all[*x as usize] = 1;
    *x = all[*x as usize / 2];
}

#[device]
#[derive(Clone, Copy)]
struct Counter(ViewMut<i32, 1>);

#[device]
impl Counter {
    fn next(self) -> i32 {
        self.0.fetch_add(0, 1)
    }
}

#[kernel(group = [4])]
fn racing(item: Item<1>, counter: Counter, x: &mut i32) {
    if counter.next() == 0 {
        item.barrier();
    }
    *x = 1;
}

#[test]
fn what_no_device_can_run_is_refused_at_the_launch() -> Result<()> {
    let queue = queue();
    let (x, unsupported) = (ramp(&queue, &[4]), ErrorKind::Unsupported);
    refused(for_each(&queue, parity(&x)), unsupported, &["kernel `parity`", "recursion", file!()]);
    refused(for_each(&queue, either(&x)), unsupported, &["kernel `either`", "reference", file!()]);
    refused(for_each(&queue, greedy(&x)), unsupported, &["kernel `greedy`", "49408 bytes of local", file!()]);
    refused(for_each(&queue, hoarding(&x)), ErrorKind::TooLarge, &["kernel `hoarding`", "bytes of arrays"]);
    refused(for_each(&queue, crowded(&x)), ErrorKind::TooLarge, &["kernel `crowded`", "limit of 8192"]);
    let kernel = racing(Counter::bundle(&ramp(&queue, &[1])), &x);
    refused(for_each(&queue, kernel), unsupported, &["kernel `racing`", "differ between items", file!()]);
    assert_eq!(x.to_vec()?, [0, 1, 2, 3]);
    Ok(())
}
