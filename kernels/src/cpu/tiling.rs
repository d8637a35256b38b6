//! Cutting a space into two-dimensional tiles, and walking over them.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::movement::Block;
use super::shapes::TileShape;
use crate::{Pass, PerOperand, copy_of};

/// Where one tile starts in each operand, and its size, which is smaller at the edges.
pub(super) struct Tile {
    pub addresses: PerOperand,
    pub rows: usize,
    pub cols: usize,
}

/// One loop over tiles.
struct Axis {
    extent: usize,
    /// The elements that one turn covers.
    step: usize,
    /// How far one turn moves each address.
    strides: PerOperand,
    side: Option<Side>,
}

#[derive(Clone, Copy)]
enum Side {
    Rows,
    Cols,
}

/// Nested loops over tiles, outermost first.
#[derive(Default)]
pub(super) struct Grid(SmallVec<[Axis; 2]>);

/// A space as tiles.
pub(super) struct Tiling {
    pub shape: TileShape,
    /// The bytes from each operand's address to its first point.
    offsets: PerOperand,
    pub kept: Grid,
    pub reduced: Grid,
    row_strides: PerOperand,
    col_strides: PerOperand,
}

impl Tiling {
    pub fn new(pass: &Pass, shape: TileShape) -> Self {
        let space = &pass.space;
        let in_bytes = |elements: &PerOperand, times: usize| -> PerOperand {
            let scale =
                |(operand, n): (usize, &isize)| n.wrapping_mul((pass.element_size(operand) * times) as isize);
            elements.iter().enumerate().map(scale).collect()
        };
        let (mut kept, mut reduced) = (Grid::default(), Grid::default());
        for (index, dim) in space.dims.iter().enumerate() {
            let (side, step) = match index {
                _ if index == shape.col_dim => (Some(Side::Cols), shape.cols),
                _ if Some(index) == shape.row_dim => (Some(Side::Rows), shape.rows),
                _ => (None, 1),
            };
            let grid = if dim.reduced && pass.reduction.is_some() { &mut reduced } else { &mut kept };
            // The first tile already covers a loop that has no second turn.
            if dim.extent > step {
                grid.0.push(Axis { extent: dim.extent, step, strides: in_bytes(&dim.strides, step), side });
            }
        }
        let row_strides = match shape.row_dim {
            Some(dim) => in_bytes(&space.dims[dim].strides, 1),
            None => smallvec![0; space.offsets.len()],
        };
        Self {
            shape,
            offsets: in_bytes(&space.offsets, 1),
            kept,
            reduced,
            row_strides,
            col_strides: in_bytes(&space.dims[shape.col_dim].strides, 1),
        }
    }

    /// The first tile of the operands at these addresses.
    #[inline]
    pub fn origin(&self, addresses: &PerOperand) -> Tile {
        let mut tile = Tile { addresses: copy_of(addresses), rows: self.shape.rows, cols: self.shape.cols };
        tile.addresses
            .iter_mut()
            .zip(&self.offsets)
            .for_each(|(address, offset)| *address = address.wrapping_add(*offset));
        tile
    }

    /// Some columns of one operand's part of a tile.
    #[inline]
    pub fn block(&self, tile: &Tile, operand: usize, cols: &Range<usize>) -> Block {
        let col_stride = self.col_strides[operand];
        Block {
            address: tile.addresses[operand] + cols.start as isize * col_stride,
            rows: tile.rows,
            cols: cols.len(),
            row_stride: self.row_strides[operand],
            col_stride,
        }
    }
}

impl Tile {
    /// Its columns, at most `piece` at a time.
    #[inline]
    pub fn pieces(&self, piece: usize) -> impl Iterator<Item = Range<usize>> {
        let (cols, mut end) = (self.cols, 0);
        std::iter::from_fn(move || {
            let start = end;
            end = cols.min(start + piece);
            (start < end).then_some(start..end)
        })
    }

    fn shift(&mut self, strides: &[isize], turns: isize) {
        for (address, stride) in self.addresses.iter_mut().zip(strides) {
            *address = address.wrapping_add(stride.wrapping_mul(turns));
        }
    }

    fn enter(&mut self, axis: &Axis, from: usize, to: usize) {
        self.shift(&axis.strides, to as isize - from as isize);
        let length = axis.step.min(axis.extent - to * axis.step);
        match axis.side {
            Some(Side::Rows) => self.rows = length,
            Some(Side::Cols) => self.cols = length,
            None => {}
        }
    }
}

impl Grid {
    pub fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.extent.div_ceil(axis.step)).product()
    }

    /// Visits the tiles with the numbers in `range`, counted from the one at `origin`. There must be one.
    #[inline]
    pub fn walk(&self, origin: &Tile, range: Range<usize>, mut visit: impl FnMut(&Tile)) {
        if self.0.is_empty() {
            return visit(origin);
        }
        let mut tile = Tile { addresses: copy_of(&origin.addresses), ..*origin };
        let mut turns: SmallVec<[usize; 8]> = smallvec![0; self.0.len()];
        let mut rest = range.start;
        for (axis, turn) in self.0.iter().zip(&mut turns).rev() {
            if rest > 0 {
                let count = axis.extent.div_ceil(axis.step);
                (rest, *turn) = (rest / count, rest % count);
            }
            tile.enter(axis, 0, *turn);
        }
        for _ in range {
            visit(&tile);
            for (axis, turn) in self.0.iter().zip(&mut turns).rev() {
                let next = if (*turn + 1) * axis.step < axis.extent { *turn + 1 } else { 0 };
                tile.enter(axis, *turn, next);
                *turn = next;
                if next != 0 {
                    break;
                }
            }
        }
    }
}

/// Halves `range` down to parts of at most `grain`, runs `leaf` on each in parallel, and merges the
/// results. The tree depends on nothing but the two sizes.
pub fn split<T: Send>(
    range: Range<usize>,
    grain: usize,
    leaf: &(dyn Fn(Range<usize>) -> T + Sync),
    merge: &(dyn Fn(T, T) -> T + Sync),
) -> T {
    if range.len() <= grain.max(1) {
        return leaf(range);
    }
    let middle = range.start + range.len() / 2;
    let (low, high) = rayon::join(
        || split(range.start..middle, grain, leaf, merge),
        || split(middle..range.end, grain, leaf, merge),
    );
    merge(low, high)
}
