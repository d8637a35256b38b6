//! Choosing the shape of a pass's tiles.
//!
//! The shape fixes the order of a sum, so a reduction's depends only on the pass.

use super::movement::CACHE_LINE;
use crate::{Pass, Source, Space, Step};

/// The longest run of one row that makes a tile. It is evaluated in pieces that fit the registers.
const LONG_ROW: usize = 4096;

/// The points of a tile that needs no registers, and so stays in no cache.
const UNBUFFERED: usize = 1 << 16;

/// The side of the square tiles that serve operands of different layouts.
const SQUARE: usize = 64;

/// The points of a tile below which going from one to the next takes longer than their work. Rows
/// that are not neighbours cost more if each point has a result to store, so for those it is fewer.
const FEW_POINTS: usize = 256;
const FEW_STORED_POINTS: usize = 64;

/// The rows in which a position is found sooner by comparing one column of many at a time, and how many.
const SHORT_SEARCH: usize = 16;
const SEARCHED_TOGETHER: usize = 256;

/// The most bytes in a row whose [`Step::Total`]s a pass may hold. A few such rows stay in L2.
pub const LONGEST_ROW_BYTES: usize = 256 << 10;

/// Which two dimensions of a space make up a tile, and how much of each.
#[derive(Clone, Copy)]
pub(super) struct TileShape {
    pub row_dim: Option<usize>,
    pub col_dim: usize,
    pub rows: usize,
    pub cols: usize,
    /// The most columns that are evaluated at once. That is all of them if there are several rows.
    pub piece: usize,
}

/// The number of elements to evaluate at once. Whole pages keep the hardware's prefetcher running, and
/// a long program takes less so that its registers stay in L1. A short one that reduces takes more, since
/// memory is idle at each change between computing and combining.
fn capacity(pass: &Pass) -> usize {
    let program = &pass.program;
    let values = (0..).zip(&program.steps).filter(|(slot, _)| program.position != Some(*slot));
    let widest = values.map(|(_, (_, dtype))| dtype.size()).max().unwrap_or(1);
    let steps = program.steps.iter().map(|(step, dtype)| match step {
        Step::Scalar(_) => 0,
        _ if dtype.is_complex() => 8,
        _ => 1,
    });
    let bytes = match steps.sum::<usize>() {
        33.. => 2048,
        _ if pass.reduction.is_some()
            && pass.cost() <= if pass.space.innermost().reduced { 6 } else { 2 } =>
        {
            16384
        }
        _ => 4096,
    };
    bytes / widest
}

impl TileShape {
    pub fn for_map(pass: &Pass) -> Self {
        Self::whole_rows(pass)
            .or_else(|| Self::across_layouts(pass))
            .unwrap_or_else(|| Self::along_rows(&pass.space, capacity(pass)))
    }

    pub fn for_reduction(pass: &Pass) -> Self {
        let (space, program, capacity) = (&pass.space, &pass.program, capacity(pass));
        let inner = space.innermost();
        let is_in_memory = matches!(program.steps[usize::from(program.value)].0, Step::Input(input)
            if program.inputs[usize::from(input)] != Source::Position && inner.strides[usize::from(input)] == 1);
        let long_and_kept =
            space.dims.iter().rposition(|dim| !dim.reduced && dim.extent >= SEARCHED_TOGETHER);
        match (Self::whole_rows(pass), long_and_kept) {
            (Some(shape), _) => shape,
            (_, Some(col_dim))
                if program.position.is_some() && inner.reduced && inner.extent <= SHORT_SEARCH =>
            {
                // The lines of these rows are read once for each column, so they must stay in L1.
                Self::one_row(col_dim, space.dims[col_dim].extent.min(SEARCHED_TOGETHER), capacity)
            }
            _ if is_in_memory && inner.reduced && inner.extent > capacity => {
                Self::one_row(space.dims.len() - 1, inner.extent.min(UNBUFFERED), UNBUFFERED)
            }
            _ => Self::along_rows(space, capacity),
        }
    }

    /// The same dimensions, for code that has no registers to keep small.
    pub fn without_registers(self, pass: &Pass) -> Self {
        let (dims, points) = (&pass.space.dims, UNBUFFERED / 4);
        match self.row_dim {
            None => Self::one_row(self.col_dim, dims[self.col_dim].extent.min(points), points),
            Some(row_dim) if row_dim + 1 == self.col_dim && self.cols == dims[self.col_dim].extent => {
                Self { rows: (points / self.cols).clamp(1, dims[row_dim].extent), ..self }
            }
            Some(_) => self,
        }
    }

    pub fn one_row(col_dim: usize, cols: usize, capacity: usize) -> Self {
        Self { row_dim: None, col_dim, rows: 1, cols, piece: cols.min(capacity) }
    }

    /// As many whole rows along `col_dim` as fit in `capacity` elements, if that is several.
    fn several_rows(space: &Space, col_dim: usize, capacity: usize) -> Option<Self> {
        let cols = space.dims[col_dim].extent;
        let mut others = (0..space.dims.len()).rev().filter(|dim| *dim != col_dim);
        let nearest = others.clone().next().filter(|_| cols <= capacity / 2)?;
        let few = if space.dims[col_dim].reduced { FEW_POINTS } else { FEW_STORED_POINTS };
        let row_dim = others.find(|dim| space.dims[*dim].extent * cols >= few).unwrap_or(nearest);
        // A multiple of the vectors leaves no remainder in a loop over the rows, or over all their points.
        let rows = if capacity / cols > 32 { capacity / cols / 32 * 32 } else { capacity / cols };
        Some(Self {
            row_dim: Some(row_dim),
            col_dim,
            rows: rows.min(space.dims[row_dim].extent),
            cols,
            piece: cols,
        })
    }

    /// Part of one long row, or several short ones.
    fn along_rows(space: &Space, capacity: usize) -> Self {
        let (col_dim, width) = (space.dims.len() - 1, space.innermost().extent);
        Self::several_rows(space, col_dim, capacity)
            .filter(|_| width <= capacity / 4)
            .unwrap_or_else(|| Self::one_row(col_dim, width.min(LONG_ROW), capacity))
    }

    /// The rows that a program's totals run along, if it has any.
    fn whole_rows(pass: &Pass) -> Option<Self> {
        let space = &pass.space;
        let col_dim = space.dims.iter().position(|dim| dim.reduced).filter(|_| pass.program.has_totals())?;
        assert!(!space.dims[col_dim + 1..].iter().any(|dim| dim.reduced), "a row is along one dimension");
        let cols = space.dims[col_dim].extent;
        Some(Self::several_rows(space, col_dim, capacity(pass)).unwrap_or(Self::one_row(col_dim, cols, cols)))
    }

    /// A square, if walking along rows would use one element of each cache line of some input.
    fn across_layouts(pass: &Pass) -> Option<Self> {
        let (space, inner) = (&pass.space, pass.space.innermost());
        if inner.extent <= SQUARE {
            return None;
        }
        let row_dim = pass.program.inputs.iter().enumerate().find_map(|(operand, source)| {
            let bytes = |stride: isize| stride.unsigned_abs() * pass.element_size(operand);
            let scattered = *source != Source::Position && bytes(inner.strides[operand]) >= CACHE_LINE;
            let dense =
                space.dims.iter().rposition(|dim| (1..CACHE_LINE / 2).contains(&bytes(dim.strides[operand])));
            dense.filter(|_| scattered)
        })?;
        let rows = SQUARE.min(space.dims[row_dim].extent);
        Some(Self {
            row_dim: Some(row_dim),
            col_dim: space.dims.len() - 1,
            rows,
            cols: SQUARE,
            piece: SQUARE,
        })
    }

    pub fn size(&self) -> usize {
        self.rows * self.cols
    }

    /// An operand's strides between rows and between columns.
    pub fn strides(&self, space: &Space, operand: usize) -> [isize; 2] {
        [self.row_dim, Some(self.col_dim)].map(|dim| dim.map_or(0, |dim| space.dims[dim].strides[operand]))
    }
}
