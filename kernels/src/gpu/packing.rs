//! How many points an item takes, and how many of them in one access.
//!
//! A *pack* is `width` neighbours along the innermost loop. An item takes a pack at each of several
//! *turns*, and starts the loads of all before it uses any, since a GPU reaches its memory's rate
//! only with tens of bytes in flight for each item.

use strideq_ir::PACK_BYTES;

use super::Target;
use crate::{Pass, Source};

/// The [`cost`](Pass::cost) up to which an item gets more points. Past it they only make code that compiles slowly.
const ITEM_COST: usize = 256;

/// The most points that an item takes of a program with a user's function, which may be of any size.
const USER_POINTS: usize = 4;

/// The bytes in flight, which take registers, up to which an item gets more turns. A single turn may
/// have twice as many, since wide accesses matter more.
const LOADED_BYTES: usize = 64;

/// The shortest row, and the greatest cost, for which one item of a CPU driver does better than several in step.
const LONG_ROW: usize = 64;
const CHEAP: usize = 8;

/// The most points that an item should take.
fn most_points(pass: &Pass) -> usize {
    let most = (ITEM_COST / pass.cost()).max(1);
    if pass.calls_user() { most.min(USER_POINTS) } else { most }
}

/// Each operand in memory that moves along the innermost loop, with its element size.
fn moving(pass: &Pass) -> impl Iterator<Item = (usize, usize)> {
    let output = Source::Memory(pass.program.output_dtype());
    let sources = pass.program.inputs.iter().copied().chain([output]);
    sources.zip(&pass.space.innermost().strides).enumerate().filter_map(|(operand, moves)| match moves {
        (Source::Memory(dtype), stride) if *stride != 0 => Some((operand, dtype.size())),
        _ => None,
    })
}

/// The bytes of inputs that one point adds to a pack.
fn loaded_bytes(pass: &Pass) -> usize {
    let inputs = moving(pass).filter(|(operand, _)| *operand != pass.space.output());
    inputs.map(|(_, size)| size).sum::<usize>().max(1)
}

/// The widest pack, up to `most`, that is one aligned access to each operand.
///
/// If even one operand needed several, neighbouring items would no longer read neighbouring addresses.
/// The innermost loop may leave a remainder only if `has_tail`.
pub(super) fn width(pass: &Pass, target: Target, most: usize, has_tail: bool) -> usize {
    let (space, inner) = (&pass.space, pass.space.innermost());
    // With no memory to move, a pack still lets neighbouring random numbers share a block.
    let draws =
        inner.extent > 1 && pass.program.calls_user() && pass.program.inputs.contains(&Source::Position);
    let Some(largest) = moving(pass).map(|(_, size)| size).max().or(draws.then_some(1)) else { return 1 };
    // A CPU driver makes vectors of neighbouring items, which for a row each would have to gather.
    let walks_rows = inner.reduced && inner.extent >= LONG_ROW && pass.cost() <= CHEAP;
    if !target.aligned || (target.serial_groups && (!walks_rows || pass.program.position.is_some())) {
        return 1;
    }
    // The low bits of all that must be a multiple of the width.
    let mut bits = if has_tail { 0 } else { inner.extent };
    for (operand, _) in moving(pass) {
        let start = match inner.strides[operand] {
            1 => space.offsets[operand],
            -1 => space.offsets[operand] + 1,
            _ => return 1,
        };
        let outer = space.dims[..space.dims.len() - 1].iter().map(|dim| dim.strides[operand]);
        bits |= outer.fold(start, |bits, stride| bits | stride) as usize;
    }
    let limits = [most, PACK_BYTES / largest, most_points(pass), 2 * LOADED_BYTES / loaded_bytes(pass)];
    let widest = limits.into_iter().fold(usize::MAX, usize::min).max(1);
    1 << widest.ilog2().min(bits.trailing_zeros())
}

/// The packs of `width` that an item should load at once, up to `most`.
pub(super) fn turns(pass: &Pass, width: usize, most: usize) -> usize {
    (most_points(pass).min(LOADED_BYTES / loaded_bytes(pass)) / width).clamp(1, most)
}

/// Whether every count and offset of the pass fits in 31 bits and a sign.
pub(super) fn is_narrow(pass: &Pass, target: Target) -> bool {
    let space = &pass.space;
    let reach = |operand: usize| {
        let spans =
            space.dims.iter().map(|dim| dim.strides[operand].unsigned_abs().saturating_mul(dim.extent - 1));
        spans.fold(space.offsets[operand].unsigned_abs(), usize::saturating_add)
    };
    // A CPU driver's vectoriser sees that items touch neighbouring addresses only in 64-bit sums.
    !target.serial_groups && (0..space.offsets.len()).map(reach).chain([space.size()]).all(|n| n < 1 << 31)
}
