//! The operations of groups and sub-groups, and atomics.

use strideq::Atomic;

use crate::launching::{for_each, parallel_for};
use crate::support::*;

fn values(len: usize) -> Vec<i32> {
    (0..len as i32).map(|n| (n * 37 + 11) % 101 - 40).collect()
}

#[kernel(group = [H, W])]
fn over_groups<const H: usize, const W: usize>(item: Item<2>, x: &i32, out: &mut [i32; 9]) {
    out[0] = item.group_reduce(*x, Min);
    out[1] = item.group_inclusive_scan(*x, Sum);
    out[2] = item.group_exclusive_scan(*x, Max);
    out[3] = item.group_any(*x == 60) as i32 + 2 * item.group_all(*x > -39) as i32;
    let (value, is_odd) = item.group_broadcast((*x, *x % 2 != 0), item.group_linear_id() % (H * W));
    (out[4], out[5]) = (value, is_odd as i32);
    let [sum, count] = item.group_reduce([*x as f32, 1.0], Sum);
    (out[6], out[7]) = (sum as i32, count as i32);
    out[8] = item.group_reduce(*x as u8 | 1, Product) as i32;
}

#[test]
fn group_operations_agree_with_the_host() -> Result<()> {
    fn check<const H: usize, const W: usize>() -> Result<()> {
        let (queue, x) = (queue(), values(3 * H * W));
        let out = Array::zeros(&queue, [3 * H, W])?;
        for_each(&queue, over_groups::<H, W>(&array(&queue, &x).reshape([3 * H, W])?, &out))?;
        let expected = x.chunks(H * W).enumerate().flat_map(|(group, x)| {
            (0..x.len()).map(move |own| {
                [
                    *x.iter().min().unwrap(),
                    x[..=own].iter().sum(),
                    x[..own].iter().copied().max().unwrap_or(i32::MIN),
                    i32::from(x.contains(&60)) + 2 * i32::from(x.iter().all(|x| *x > -39)),
                    x[group],
                    x[group] & 1,
                    x.iter().sum(),
                    x.len() as i32,
                    x.iter().fold(1u8, |product, x| product.wrapping_mul(*x as u8 | 1)).into(),
                ]
            })
        });
        assert_eq!(out.to_vec()?, expected.collect::<Vec<_>>());
        Ok(())
    }
    check::<1, 64>()?;
    check::<3, 7>()
}

#[kernel(group = [H, W])]
fn over_sub_groups<const H: usize, const W: usize>(item: Item<2>, by: usize, x: &i32, out: &mut [i32; 10]) {
    (out[0], out[1], out[2]) = (item.sub_group_size() as i32, item.sub_group_id() as i32, item.lane() as i32);
    out[3] = item.sub_group_reduce(*x, Sum);
    out[4] = item.sub_group_inclusive_scan(*x as f32, Min) as i32;
    out[5] = item.sub_group_exclusive_scan(*x as i64, Sum) as i32;
    out[6] = item.sub_group_shuffle(*x as i8, item.lane() * 3 % 17) as i32;
    out[7] = item.sub_group_shuffle_xor(*x, by);
    out[8] = item.sub_group_shuffle_up(*x, by);
    out[9] = item.sub_group_shuffle_down((*x > 0).then_some(*x), by).unwrap_or(0);
}

#[test]
fn sub_group_operations_agree_with_the_host() -> Result<()> {
    fn check<const H: usize, const W: usize>(by: usize) -> Result<()> {
        let (queue, x) = (queue(), values(2 * H * W));
        let out = Array::zeros(&queue, [2 * H, W])?;
        for_each(&queue, over_sub_groups::<H, W>(by, &array(&queue, &x).reshape([2 * H, W])?, &out))?;
        let out = out.to_vec()?;
        let size = out[0][0] as usize;
        assert!(size.is_power_of_two());
        let sub_groups = x.chunks(H * W).flat_map(|group| group.chunks(size).zip(0..));
        let expected = sub_groups.flat_map(|(x, id)| {
            (0..x.len()).map(move |lane| {
                let from =
                    |source: Option<usize>| *source.and_then(|source| x.get(source)).unwrap_or(&x[lane]);
                [
                    size as i32,
                    id,
                    lane as i32,
                    x.iter().sum(),
                    *x[..=lane].iter().min().unwrap(),
                    x[..lane].iter().sum(),
                    from(Some(lane * 3 % 17)),
                    from(Some(lane ^ by)),
                    from(lane.checked_sub(by)),
                    from(lane.checked_add(by)).max(0),
                ]
            })
        });
        assert_eq!(out, expected.collect::<Vec<_>>(), "by {by}");
        Ok(())
    }
    [0, 1, 5, 64, usize::MAX].into_iter().try_for_each(|by| check::<8, 8>(by).and(check::<3, 13>(by)))
}

#[kernel(group = [8])]
fn collatz(item: Item<1>, n: &mut u32) {
    let mut rounds = 0;
    while item.group_any(*n > 1) {
        if *n > 1 {
            *n = if *n & 1 == 0 { *n / 2 } else { 3 * *n + 1 };
        }
        rounds += 1;
    }
    *n = rounds;
}

#[test]
fn a_group_operation_steers_a_loop() -> Result<()> {
    let queue = queue();
    let n = Array::arange(&queue, 1, 20, 1)?;
    for_each(&queue, collatz(&n))?;
    assert_eq!(n.to_vec()?, [&[16; 8][..], &[19; 8], &[20; 3]].concat());
    Ok(())
}

#[kernel(group = [16])]
fn arithmetic<T: Atomic>(item: Item<1>, x: &T, global: ViewMut<T, 1>, tickets: ViewMut<u32, 1>) {
    let mut local = Local::<T, 1>::new([4]);
    local.fetch_add(0, *x);
    local.fetch_sub(1, *x);
    local.fetch_min(2, *x);
    local.fetch_max(3, *x);
    tickets.fetch_add(global.fetch_add(4, T::ONE).cast::<u32>() as usize, 1);
    global.fetch_add(6, global.swap(5, *x));
    let mut seen = global.fetch_max(7, T::ZERO);
    loop {
        let old = global.compare_exchange(7, seen, seen + T::ONE + T::ONE);
        if old == seen {
            break;
        }
        seen = old;
    }
    item.barrier();
    if item.local_linear_id() == 0 {
        global.fetch_add(0, local[0]);
        global.fetch_sub(1, local[1]);
        global.fetch_min(2, local[2]);
        global.fetch_max(3, local[3]);
    }
}

#[test]
fn atomics_lose_no_update() -> Result<()> {
    fn check<T: Atomic>(scale: i64) -> Result<()> {
        let (queue, len) = (queue(), sized(4096, 64));
        let x: Vec<i64> = values(len).into_iter().map(|x| i64::from(x) * scale).collect();
        let (global, tickets) = (Array::<T>::zeros(&queue, [8])?, Array::zeros(&queue, [len])?);
        for_each(&queue, arithmetic(&array(&queue, &x).cast::<T>().eval()?, &global, &tickets))?;
        let (global, sum) = (global.cast::<i64>().to_vec()?, x.iter().sum());
        assert_eq!(global[..5], [sum, sum, *x.iter().min().unwrap(), *x.iter().max().unwrap(), len as i64]);
        assert_eq!([global[5] + global[6], global[7]], [sum, 2 * len as i64]);
        assert_eq!(tickets.to_vec()?, vec![1; len]);
        Ok(())
    }
    check::<i32>(1)?;
    check::<f32>(1)?;
    if device().has(Aspects::ATOMIC64) {
        check::<i64>(1 << 33)?;
        if supports(DType::F64) {
            check::<f64>(1 << 33)?;
        }
    }
    Ok(())
}

#[kernel]
fn bitwise(item: Item<1>, narrow: ViewMut<u32, 1>, wide: ViewMut<u64, 2>) {
    let [i] = item.id();
    narrow.fetch_or(0, 1 << (i % 32));
    narrow.fetch_and(1, !(1 << (i % 16)));
    narrow.fetch_xor(2, 1 << (i % 32));
    narrow.fetch_max(3, (i as u32) << 26);
    wide.fetch_or([0, 0], 1 << i);
    wide.fetch_and([0, 1], !(1 << i));
    wide.fetch_xor([1, 0], 3 << i);
    wide.at(1).fetch_min(1, u64::MAX - (1 << i));
}

#[test]
fn atomics_on_bits_and_unsigned_order() -> Result<()> {
    let queue = queue();
    let narrow = array(&queue, &[0, u32::MAX, 0, 0]);
    let wide = array(&queue, &[0, u64::MAX, 0, u64::MAX]).reshape([2, 2])?;
    let outcome = parallel_for(&queue, 40, bitwise(&narrow, &wide));
    if !device().has(Aspects::ATOMIC64) {
        refused(outcome, ErrorKind::Unsupported, &["bitwise"]);
        return Ok(());
    }
    assert_eq!(narrow.to_vec()?, [u32::MAX, 0xffff_0000, 0xffff_ff00, 39 << 26]);
    assert_eq!(wide.to_vec()?, [(1 << 40) - 1, u64::MAX << 40, (1 << 40) + 1, u64::MAX - (1 << 39)]);
    Ok(())
}
