//! Work-groups: local memory, and what crosses a barrier.

use crate::launching::{for_each, parallel_for};
use crate::support::*;

#[kernel(group = [N])]
fn tree_sum<const N: usize>(item: Item<1>, x: &i32, by_tree: ViewMut<i32, 1>, by_group: Reduce<i32, Sum>) {
    let mut partial = Local::<i32, 1>::new([N]);
    let own = item.local_linear_id();
    partial[own] = *x;
    let mut half = N.next_power_of_two() / 2;
    while half > 0 {
        item.barrier();
        if own < half && own + half < N {
            partial[own] += partial[own + half];
        }
        half /= 2;
    }
    let total = item.group_reduce(*x, Sum);
    if own == 0 {
        by_tree.fetch_add(0, partial[0]);
        by_group.combine(total);
    }
}

#[test]
fn odd_group_sizes() -> Result<()> {
    fn sums<const N: usize>() -> Result<[i32; 2]> {
        let queue = queue();
        let (by_tree, by_group) = (array(&queue, &[0]), array(&queue, &[-1]));
        parallel_for(&queue, 90, tree_sum::<N>(&ramp(&queue, &[90]), &by_tree, &by_group))?;
        Ok([by_tree.item()?, by_group.item()?])
    }
    assert_eq!([sums::<1>()?, sums::<3>()?, sums::<6>()?, sums::<15>()?], [[4005; 2]; 4]);
    Ok(())
}

#[device]
#[derive(Clone, Copy)]
struct Walk {
    last: i32,
    seen: [i32; 2],
}

#[kernel(group = [8])]
fn rotate(item: Item<1>, turns: i32, x: &mut i32) {
    let mut ring = Local::<i32, 1>::new([8]);
    let [own] = item.local_id();
    let mut walk = Walk { last: *x, seen: [0; 2] };
    let mut first_even = None;
    let mut turn = 0;
    while turn < turns {
        let before = walk.last;
        // It must not be computed again from a later `turn`.
        let offset = own as i32 * turn;
        ring[own] = before;
        turn += 1;
        item.barrier();
        walk.last = ring[(own + 1) % 8];
        if first_even.is_none() && walk.last % 2 == 0 {
            first_even = Some(turn);
        }
        item.barrier();
        walk.seen[turn as usize % 2] += before + offset;
    }
    turn += own as i32;
    *x = walk.last + 100 * walk.seen[0] - 7 * walk.seen[1] + first_even.unwrap_or(-1) + 3 * turn;
}

#[test]
fn locals_and_barriers() -> Result<()> {
    let queue = queue();
    for turns in [0, 1, 5] {
        let expected = (0..24).map(|i| {
            let at = |turn| i / 8 * 8 + (i + turn) % 8;
            let seen = |parity| -> i32 {
                (0..turns).filter(|turn| (turn + 1) % 2 == parity).map(|turn| at(turn) + i % 8 * turn).sum()
            };
            let first_even = (1..=turns).find(|turn| at(*turn) % 2 == 0).unwrap_or(-1);
            at(turns) + 100 * seen(0) - 7 * seen(1) + first_even + 3 * (turns + i % 8)
        });
        let x = ramp(&queue, &[24]);
        for_each(&queue, rotate(turns, &x))?;
        assert_eq!(x.to_vec()?, expected.collect::<Vec<_>>(), "{turns} turns");
    }
    Ok(())
}

#[kernel(group = [4])]
fn steered(item: Item<1>, steps: View<u8, 2>, x: &mut i32) {
    let mut shared = Local::<i32, 1>::new([4]);
    let own = item.local_linear_id();
    let steps = steps.at(item.group_linear_id());
    'steps: for position in 0..steps.size(0) {
        shared[own] = *x;
        item.barrier();
        let next = shared[(own + 1) % 4];
        item.barrier();
        match steps[position] {
            0 => continue,
            1 => {
                *x += 1000;
                break;
            }
            2 => return,
            3 => {
                shared[3 - own] = next;
                item.barrier();
                *x = shared[own];
                item.barrier();
            }
            step if step < 6 => *x += next,
            _ => 'inner: {
                *x -= next;
                if position % 2 == 0 {
                    continue 'steps;
                } else if position == 1 {
                    break 'inner;
                }
                break 'steps;
            }
        }
        *x += 1;
    }
    *x *= 2;
}

#[test]
fn a_group_branches_and_jumps_as_one() -> Result<()> {
    let queue = queue();
    let steps = [[0, 3, 4, 3], [4, 1, 4, 4], [3, 2, 4, 4], [6, 6, 5, 6], [0, 0, 0, 0]];
    let expected = steps.iter().zip(0..).flat_map(|(steps, group)| {
        let mut x = [0, 1, 2, 3].map(|own| 4 * group + own);
        for (position, step) in steps.iter().enumerate() {
            let next = |own: usize| x[(own + 1) % 4];
            x = std::array::from_fn(|own| match step {
                0 | 2 => x[own],
                1 => x[own] + 1000,
                3 => next(3 - own) + 1,
                4 | 5 => x[own] + next(own) + 1,
                _ => x[own] - next(own) + i32::from(position == 1),
            });
            match (step, position) {
                (2, _) => return x,
                (1, _) | (6, 3) => break,
                _ => {}
            }
        }
        x.map(|x| 2 * x)
    });
    let x = ramp(&queue, &[20]);
    for_each(&queue, steered(&array(&queue, steps.as_flattened()).reshape([5, 4])?, &x))?;
    assert_eq!(x.to_vec()?, expected.collect::<Vec<_>>());
    Ok(())
}

#[kernel(group = [4])]
fn parting(item: Item<1>, case: u8, marks: ViewMut<u32, 1>) {
    let (own, [i]) = (item.local_linear_id(), item.id());
    if case == 1 {
        return;
    }
    if case == 2 {
        item.barrier();
        if own == 1 {
            marks.fetch_or(i, 1);
        }
    }
    for turn in 0..case {
        item.barrier();
        if own == 2 {
            marks.fetch_add(i, 16);
        }
        if turn == 3 {
            break;
        } else if turn == 1 {
            continue;
        }
        item.barrier();
        if own != 0 {
            marks.fetch_add(i, 256);
        }
    }
    item.barrier();
    if own == 3 {
        marks.fetch_or(i, 2);
    }
}

/// PoCL lets the first item decide a branch that ends where the group's own paths meet.
#[test]
fn items_may_part_just_before_the_groups_paths_meet() -> Result<()> {
    let queue = queue();
    for (case, expected) in [(0, [0, 0, 0, 2]), (1, [0; 4]), (2, [0, 257, 288, 258]), (9, [0, 512, 576, 514])]
    {
        let marks = array(&queue, &[0; 8]);
        parallel_for(&queue, 8, parting(case, &marks))?;
        assert_eq!(marks.to_vec()?, expected.repeat(2), "case {case}");
    }
    Ok(())
}

#[device]
fn halved(n: u32) -> u32 {
    n / 2
}

#[kernel(group = [4])]
fn shadows(item: Item<1>, mut n: u32, (low, high): (u32, u32), out: &mut [u32; 6]) {
    let x = item.linear_id() as u32;
    let y = x + 1;
    let x = n;
    out[0] = x;
    item.barrier();
    let x = x * y;
    {
        let y = x + low;
        item.barrier();
        let x = y * 2;
        out[1] = x;
    }
    {
        let y = high;
        item.barrier();
        out[2] = x + y;
    }
    while halved(n) > 0 {
        let y = y + n;
        n = halved(n);
        item.barrier();
        out[3] += y;
    }
    let (mut a, b) = (n, y);
    if let Some(y) = high.checked_sub(low) {
        a += y;
        item.barrier();
        out[4] = a + b + y;
    }
    let out = &mut out[5];
    if y == 2 {
        return;
    }
    *out = x + y + a;
}

#[test]
fn names_keep_their_meaning_across_barriers() -> Result<()> {
    let queue = queue();
    let out = Array::<[u32; 6]>::zeros(&queue, [7])?;
    for_each(&queue, shadows(9, (3, 5), &out))?;
    let expected =
        |y: u32| [9, 18 * y + 6, 9 * y + 5, 3 * y + 15, y + 5, if y == 2 { 0 } else { 10 * y + 3 }];
    assert_eq!(out.to_vec()?, [1, 2, 3, 4, 5, 6, 7].map(expected));
    Ok(())
}

#[device]
#[derive(Clone, Copy)]
struct Tickets(ViewMut<u32, 1>);

#[device]
impl Tickets {
    fn draw(self) -> u32 {
        self.0.fetch_add(0, 1)
    }
}

#[device]
#[derive(Clone, Copy)]
struct Stream(u32);

#[device]
impl Stream {
    /// It has the name of a built-in method that changes nothing.
    fn get(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }
}

#[kernel(group = [4])]
fn calling(item: Item<1>, n: u32, tickets: Tickets, out: &mut [u32; 3]) {
    let mut own = Stream(10 * item.linear_id() as u32);
    let mut common = Stream(0);
    out[0] = common.0;
    let first = common.get();
    let rounds = halved(n);
    for round in 0..9 {
        out[1] += own.get() + first;
        item.barrier();
        let ticket = tickets.draw();
        out[2] += (ticket < 1000) as u32;
        if round + 1 == rounds {
            tickets.draw();
            break;
        }
    }
    out[0] += own.0;
}

#[test]
fn a_call_runs_in_every_item_unless_a_barrier_depends_on_it() -> Result<()> {
    let queue = queue();
    let (drawn, out) = (array(&queue, &[0]), Array::zeros(&queue, [4])?);
    for_each(&queue, calling(6, Tickets::bundle(&drawn), &out))?;
    assert_eq!(out.to_vec()?, [0, 10, 20, 30].map(|start| [start + 3, 3 * start + 9, 3]));
    assert_eq!(drawn.item()?, 16);
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Cell {
    weight: f32,
    tags: [u8; 2],
    count: i16,
}

#[device]
fn put(tile: &mut Local<Cell, 2>, [y, x]: [usize; 2], cell: Cell) {
    tile[[y, x]].weight += cell.weight;
    tile[[y, x]].tags[x % 2] += cell.tags[0];
    tile[[y, x]].count += cell.count;
}

#[device]
fn mirrored<T: Element>(tile: &Local<T, 2>, [y, x]: [usize; 2]) -> T {
    tile[[tile.size(0) - 1 - y, tile.sizes()[1] - 1 - x]]
}

#[kernel(group = [2, 3])]
fn mirror(item: Item<2>, cell: &mut Cell, stale: Reduce<u32, Sum>) {
    let mut tile = Local::new([2, 3]);
    let mut flags: Local<bool, 1> = Local::new([50]);
    put(&mut tile, item.local_id(), *cell);
    for index in (item.local_linear_id()..flags.size(0)).step_by(6) {
        stale.combine(flags[index] as u32);
        flags[index] = true;
    }
    item.barrier();
    *cell = mirrored(&tile, item.local_id());
}

#[test]
fn local_memory_starts_zeroed_and_holds_structs() -> Result<()> {
    let queue = queue();
    let cell = |n: usize| Cell { weight: n as f32, tags: [n as u8, 0], count: -(n as i16) };
    let cells = array(&queue, &(0..72).map(cell).collect::<Vec<_>>()).reshape([8, 9])?;
    let stale = Array::scalar(&queue, 9)?;
    for_each(&queue, mirror(&cells, &stale))?;
    let expected = (0..72).map(|n| {
        let (y, x) = ((n / 9) ^ 1, n % 9 / 3 * 3 + 2 - n % 3);
        let mut cell = cell(9 * y + x);
        cell.tags.rotate_left(x % 3 % 2);
        cell
    });
    assert_eq!((cells.to_vec()?, stale.item()?), (expected.collect(), 0));
    Ok(())
}

#[kernel(group = [2, 4])]
fn padded(
    item: Item<2>,
    own: &mut i32,
    row: &[i32],
    total: Reduce<i32, Sum>,
    bins: ReduceInto<i32, Sum>,
    extra: ViewMut<i32, 1>,
) {
    if !item.in_range() {
        extra.fetch_add(0, 1);
        extra.fetch_add(1, own.abs() + row.len() as i32);
    }
    *own += 100;
    item.barrier();
    *own += row.len() as i32;
    total.combine(*own);
    bins.combine(item.id()[1], 1);
}

#[test]
fn items_past_the_range_run_but_leave_nothing() -> Result<()> {
    let queue = queue();
    let (whole, rows) = (ramp(&queue, &[4, 8]), ramp(&queue, &[3, 5, 2]));
    let (total, bins, extra) = (array(&queue, &[7]), array(&queue, &[0; 5]), array(&queue, &[0; 2]));
    for_each(&queue, padded(&whole.slice(s![..3, ..5])?, &rows, &total, &bins, &extra))?;
    let inside = |n: &i32| n / 8 < 3 && n % 8 < 5;
    assert_eq!(whole.to_vec()?, (0..32).map(|n| if inside(&n) { n + 102 } else { n }).collect::<Vec<_>>());
    assert_eq!(total.item()?, (0..32).filter(inside).map(|n| n + 102).sum());
    assert_eq!((bins.to_vec()?, extra.to_vec()?), (vec![3; 5], vec![32 - 15, 0]));
    Ok(())
}

#[kernel(group = [2])]
fn through_global_memory(item: Item<1>, x: ViewMut<i32, 1>) {
    let [i] = item.id();
    let other = x.load(i ^ 1);
    item.barrier();
    x.store(i, other);
    item.barrier();
    let sum = x.load(i) + 10 * x.load(i ^ 1);
    item.barrier();
    x.store(i, sum);
}

#[test]
fn a_barrier_orders_a_groups_accesses_to_a_view() -> Result<()> {
    let queue = queue();
    let x = ramp(&queue, &[4]);
    parallel_for(&queue, 4, through_global_memory(&x))?;
    assert_eq!(x.to_vec()?, [1, 10, 23, 32]);
    Ok(())
}

#[kernel(group = [1, 4])]
fn row_totals(item: Item<2>, x: View<i32, 2>, totals: ViewMut<i32, 1>) {
    let [row, own] = item.id();
    let mut sum = 0;
    for column in (own..x.size(1)).step_by(4) {
        sum += x[[row, column]];
    }
    let total = item.group_reduce(sum, Sum);
    if own == 0 {
        totals.store(row, total);
    }
}

#[kernel]
fn running_totals(item: Item<2>, row: &mut [i32]) {
    let mut total = item.id()[0] as i32;
    for value in row {
        total += *value;
        *value = total;
    }
}

#[test]
fn launch_limits() -> Result<()> {
    let queue = queue();
    // The first has more groups along an outer axis than CUDA allows, and the second rows of 56 KB.
    for [rows, len] in [[sized(70_000, 70), 3], [2, 14_000]] {
        let (x, totals) = (ramp(&queue, &[rows, len]), Array::zeros(&queue, [rows])?);
        let host = x.to_vec()?;
        parallel_for(&queue, [rows, 4], row_totals(&x, &totals))?;
        assert!(totals.to_vec()?.into_iter().eq(host.chunks(len).map(|row| row.iter().sum::<i32>())));

        parallel_for(&queue, [rows, 1], running_totals(&x.expand_dims([1])?))?;
        let expected = host.chunks(len).zip(0..).flat_map(|(row, first)| {
            row.iter().scan(first, |total, value| {
                *total += value;
                Some(*total)
            })
        });
        assert!(x.to_vec()?.into_iter().eq(expected));
    }
    Ok(())
}
