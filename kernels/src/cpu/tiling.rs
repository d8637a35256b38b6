//! Cutting a space into two-dimensional tiles, and walking over them.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::Job;
use super::movement::{Block, CACHE_LINE};
use crate::{PerOperand, Source};

/// The longest run of one row that makes a tile. It is evaluated in pieces that fit the registers.
const LONG_ROW: usize = 4096;

/// The side of the square tiles that serve operands of different layouts.
pub(super) const SQUARE: usize = 64;

/// Which two dimensions of a space make up a tile, and how much of each.
#[derive(Clone, Copy)]
pub(super) struct TileShape {
    /// The columns are always the innermost dimension.
    pub row_dim: Option<usize>,
    pub rows: usize,
    pub cols: usize,
}

impl TileShape {
    /// Part of one long row, or as many whole short rows as fit in `capacity` elements.
    pub fn along_rows(job: &Job, capacity: usize) -> Self {
        let dims = &job.pass.space.dims;
        let width = job.pass.space.innermost().extent;
        match dims.len().checked_sub(2) {
            Some(row_dim) if width <= capacity / 4 => Self {
                row_dim: Some(row_dim),
                rows: (capacity / width).min(dims[row_dim].extent),
                cols: width,
            },
            _ => Self { row_dim: None, rows: 1, cols: width.min(LONG_ROW) },
        }
    }

    /// A square, if walking along rows would use one element of each cache line of some input.
    pub fn across_layouts(job: &Job) -> Option<Self> {
        let space = &job.pass.space;
        let inner = space.innermost();
        if inner.extent <= SQUARE {
            return None;
        }
        let row_dim = job.pass.program.inputs.iter().enumerate().find_map(|(operand, source)| {
            let bytes = |stride: isize| stride.unsigned_abs() * job.element_size(operand);
            let scattered = *source != Source::Position && bytes(inner.strides[operand]) >= CACHE_LINE;
            let dense =
                space.dims.iter().rposition(|dim| (1..CACHE_LINE / 2).contains(&bytes(dim.strides[operand])));
            dense.filter(|_| scattered)
        })?;
        Some(Self { row_dim: Some(row_dim), rows: SQUARE.min(space.dims[row_dim].extent), cols: SQUARE })
    }

    pub fn size(&self) -> usize {
        self.rows * self.cols
    }
}

/// Where one tile starts in each operand, and its size, which is smaller at the edges.
#[derive(Clone)]
pub(super) struct Tile {
    addresses: PerOperand,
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
    pub origin: Tile,
    pub kept: Grid,
    pub reduced: Grid,
    row_strides: PerOperand,
    col_strides: PerOperand,
}

impl Tiling {
    pub fn new(job: &Job, shape: TileShape) -> Self {
        let space = &job.pass.space;
        let in_bytes = |elements: &PerOperand, times: usize| -> PerOperand {
            let scale =
                |(operand, n): (usize, &isize)| n.wrapping_mul((job.element_size(operand) * times) as isize);
            elements.iter().enumerate().map(scale).collect()
        };
        let (mut kept, mut reduced) = (Grid::default(), Grid::default());
        for (index, dim) in space.dims.iter().enumerate() {
            let (side, step) = match index {
                _ if index + 1 == space.dims.len() => (Some(Side::Cols), shape.cols),
                _ if Some(index) == shape.row_dim => (Some(Side::Rows), shape.rows),
                _ => (None, 1),
            };
            let grid = if dim.reduced { &mut reduced } else { &mut kept };
            grid.0.push(Axis { extent: dim.extent, step, strides: in_bytes(&dim.strides, step), side });
        }
        let mut origin = Tile { addresses: job.bases.clone(), rows: shape.rows, cols: shape.cols };
        origin.shift(&in_bytes(&space.offsets, 1), 1);
        let row_strides = match shape.row_dim {
            Some(dim) => in_bytes(&space.dims[dim].strides, 1),
            None => smallvec![0; job.bases.len()],
        };
        Self {
            shape,
            origin,
            kept,
            reduced,
            row_strides,
            col_strides: in_bytes(&space.innermost().strides, 1),
        }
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

    /// Visits the tiles with the numbers in `range`, counted from the one at `origin`.
    pub fn walk(&self, origin: &Tile, range: Range<usize>, mut visit: impl FnMut(&Tile)) {
        let mut tile = origin.clone();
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
    leaf: &(impl Fn(Range<usize>) -> T + Sync),
    merge: &(impl Fn(T, T) -> T + Sync),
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
