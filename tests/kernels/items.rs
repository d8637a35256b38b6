//! Ranges, and what an item knows of its place in one.

use crate::launching::{for_each, parallel_for};
use crate::support::*;

#[device]
fn queries<const N: usize>(item: Item<N>, out: &mut [[u32; N]; 8]) {
    let all =
        [item.id(), item.range(), item.local_id(), item.group_id(), item.group_size(), item.group_count()];
    for axis in 0..N {
        for query in 0..6 {
            out[query][axis] = all[query][axis] as u32;
        }
        out[6][axis] = item.linear_id() as u32;
        out[7][axis] = (item.group_linear_id() * 1000 + item.local_linear_id()) as u32;
    }
}

macro_rules! asking {
    ($($name:ident $rank:literal $(group = $sides:expr)?;)*) => {$(
        #[kernel($(group = $sides)?)]
        fn $name(item: Item<$rank>, out: &mut [[u32; $rank]; 8]) {
            queries(item, out);
        }
    )*};
}

asking! {
    line 1;
    plane 2;
    volume 3;
    bricks 3 group = [2, 3, 4];
    pillars 3 group = [65, 1, 2];
}

type Answers<const N: usize> = Array<[[u32; N]; 8]>;

fn check<const N: usize>(
    range: [u32; N],
    sides: [u32; N],
    kernel: impl Fn(&Answers<N>) -> strideq::Launch<Item<N>>,
) -> Result<()> {
    let (queue, shape) = (queue(), range.map(|extent| extent as usize));
    let out = Array::zeros(&queue, shape)?;
    parallel_for(&queue, shape, kernel(&out))?;
    let number = |index: [u32; N], sizes: [u32; N]| (0..N).fold(0, |n, axis| n * sizes[axis] + index[axis]);
    for (answers, linear) in out.to_vec()?.into_iter().zip(0..) {
        let each = |of: &dyn Fn(usize) -> u32| std::array::from_fn(of);
        let id = each(&|axis| linear / range[axis + 1..].iter().product::<u32>() % range[axis]);
        let (local, group) = (each(&|axis| id[axis] % sides[axis]), each(&|axis| id[axis] / sides[axis]));
        let count = each(&|axis| range[axis].div_ceil(sides[axis]));
        let numbers = number(group, count) * 1000 + number(local, sides);
        assert_eq!(answers, [id, range, local, group, sides, count, [linear; N], [numbers; N]]);
    }
    Ok(())
}

#[test]
fn an_item_knows_its_place() -> Result<()> {
    check([sized(10_001, 301) as u32], [1], line)?;
    check([7, 33], [1; 2], plane)?;
    check([3, 5, 9], [1; 3], volume)?;
    check([3, 7, 9], [2, 3, 4], bricks)?;
    check([66, 2, 3], [65, 1, 2], pillars)
}

#[test]
fn outer_axes_may_be_longer_than_cuda_allows() -> Result<()> {
    check([sized(300_000, 3) as u32, 1, 1], [1; 3], volume)?;
    check([sized(140_000, 3) as u32, 1, 2], [2, 3, 4], bricks)
}

#[kernel]
fn count(items: Reduce<u32, Sum>, least: Reduce<f32, Min>) {
    items.combine(1);
    least.combine(0.5);
}

#[test]
fn a_range_may_be_empty_or_have_no_axes() -> Result<()> {
    let queue = queue();
    for (range, items) in [(&[0][..], 0), (&[3, 0, 2], 0), (&[], 1), (&[2, 1, 3, 2, 5], 60)] {
        let (total, least) = (Array::scalar(&queue, 9)?, Array::scalar(&queue, -9.0)?);
        parallel_for(&queue, range, count(&total, &least))?.wait()?;
        assert_eq!((total.item()?, least.item()?), (items, if items == 0 { f32::INFINITY } else { 0.5 }));
    }
    for shape in [[0, 2, 2], [2, 0, 2], [2, 2, 0]] {
        let out = Array::zeros(&queue, shape)?;
        for_each(&queue, volume(&out))?.wait()?;
        for_each(&queue, bricks(&out))?.wait()?;
        assert!(out.to_vec()?.is_empty());
    }
    let (total, least) = (Array::scalar(&queue, 9)?, Array::scalar(&queue, -9.0)?);
    refused(parallel_for(&queue, [usize::MAX, 2], count(&total, &least)), ErrorKind::TooLarge, &["`count`"]);
    Ok(())
}
