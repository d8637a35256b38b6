//! Moving a tile between strided memory and a dense register.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use strideq_ir::Constant;

use super::isa::{Isa, Loop};
use super::lanes::with_word;

pub(super) const CACHE_LINE: usize = 64;

/// Memory for registers or accumulators.
pub(super) struct Scratch(Vec<MaybeUninit<u8>>);

impl Scratch {
    pub fn new(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes + CACHE_LINE))
    }

    /// The first of the bytes that were asked for, aligned to a cache line.
    pub fn start(&mut self) -> *mut u8 {
        let unaligned = self.0.as_mut_ptr().cast::<u8>();
        unaligned.wrapping_add(unaligned.addr().wrapping_neg() % CACHE_LINE)
    }
}

/// `rows` by `cols` elements of one operand. For memory the numbers are bytes.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub address: isize,
    pub rows: usize,
    pub cols: usize,
    pub row_stride: isize,
    pub col_stride: isize,
}

impl Block {
    pub fn pointer(&self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// Whether the block already has the layout of a register.
    pub fn is_dense(&self, element_size: usize) -> bool {
        (self.col_stride == element_size as isize || self.cols == 1)
            && (self.rows == 1 || self.row_stride == (self.cols * element_size) as isize)
    }
}

/// A valid block, and a register apart from it with room for all its elements.
pub(super) type MoveArgs = (Block, *mut u8);
pub(super) type MoveLoop = unsafe fn(MoveArgs);

struct Gather<T>(PhantomData<T>);

impl<T: Copy> Loop for Gather<T> {
    type Args = MoveArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>((block, register): MoveArgs) {
        let Block { rows, cols, row_stride, col_stride, .. } = block;
        let (from, to) = (block.pointer().cast::<T>(), register.cast::<T>());
        // SAFETY: every address is that of an element of the block or of the register.
        unsafe {
            if row_stride == 0 && rows > 1 {
                gather_row(from, to, cols, col_stride / size_of::<T>() as isize);
                let mut done = cols;
                while done < rows * cols {
                    let len = done.min(rows * cols - done);
                    ptr::copy_nonoverlapping(register, to.add(done).cast(), len * size_of::<T>());
                    done += len;
                }
                return;
            }
            if cols == 1 {
                return gather_rows(from, to, Block { rows: 1, cols: rows, col_stride: row_stride, ..block });
            }
            // A width and strides that the compiler knows become whole loads and shuffles.
            macro_rules! known {
                ($($cols:literal by [$down:literal, $across:literal]),*) => {$(
                    if (cols, [row_stride, col_stride]) == ($cols, [$down, $across].map(|n| n * size_of::<T>() as isize)) {
                        return (0..rows).for_each(|row| gather_row(from.add(row * $down), to.add(row * $cols), $cols, $across));
                    }
                )*};
            }
            known!(2 by [1, 0], 3 by [1, 0], 4 by [1, 0], 8 by [1, 0], 3 by [3, -1], 3 by [4, 1]);
            // Short rows and transposed blocks are quicker to read down their columns.
            if rows > 1 && (cols < 8 || row_stride.abs() < col_stride.abs()) {
                for col in 0..cols {
                    let column = from.byte_offset(col as isize * col_stride);
                    for row in 0..rows {
                        to.add(row * cols + col)
                            .write_unaligned(column.byte_offset(row as isize * row_stride).read_unaligned());
                    }
                }
                return;
            }
            gather_rows(from, to, block);
        }
    }
}

#[inline(always)]
unsafe fn gather_rows<T: Copy>(
    from: *const T,
    to: *mut T,
    Block { rows, cols, row_stride, col_stride, .. }: Block,
) {
    for row in 0..rows {
        // SAFETY: the caller gives the block at `from`, and room for it at `to`.
        unsafe {
            let (from, to) = (from.byte_offset(row as isize * row_stride), to.add(row * cols));
            // As above, for long rows.
            match col_stride / size_of::<T>() as isize {
                0 => gather_row(from, to, cols, 0),
                1 => gather_row(from, to, cols, 1),
                -1 => gather_row(from, to, cols, -1),
                2 => gather_row(from, to, cols, 2),
                -2 => gather_row(from, to, cols, -2),
                3 => gather_row(from, to, cols, 3),
                4 => gather_row(from, to, cols, 4),
                stride => gather_row(from, to, cols, stride),
            }
        }
    }
}

#[inline(always)]
unsafe fn gather_row<T: Copy>(from: *const T, to: *mut T, len: usize, stride: isize) {
    for index in 0..len {
        // SAFETY: the caller gives a row of `len` elements on each side.
        unsafe { to.add(index).write_unaligned(from.offset(index as isize * stride).read_unaligned()) }
    }
}

pub(super) fn gather_loop(element_size: usize, isa: Isa) -> MoveLoop {
    with_word!(element_size, T => isa.select_narrow::<Gather<T>>())
}

/// Writes the offsets that a block stands for, as `i64`s.
pub(super) struct Positions;

impl Loop for Positions {
    type Args = MoveArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>((block, register): MoveArgs) {
        for row in 0..block.rows {
            let mut position = (block.address + row as isize * block.row_stride) as i64;
            for col in 0..block.cols {
                // SAFETY: the register has room for the block.
                unsafe { register.cast::<i64>().add(row * block.cols + col).write(position) };
                position = position.wrapping_add(block.col_stride as i64);
            }
        }
    }
}

/// Copies dense elements into a block.
///
/// # Safety
///
/// Both must be valid, and either apart or the very same elements.
pub(super) unsafe fn scatter(from: *const u8, block: Block, element_size: usize) {
    let Block { rows, cols, row_stride, col_stride, .. } = block;
    // SAFETY: every address is that of an element on its side, and `ptr::copy` allows overlap.
    unsafe {
        if block.is_dense(element_size) {
            return ptr::copy(from, block.pointer(), rows * cols * element_size);
        }
        with_word!(element_size, T => for row in 0..rows {
            let from = from.cast::<T>().add(row * cols);
            let to = block.pointer().offset(row as isize * row_stride).cast::<T>();
            if col_stride == element_size as isize && cols >= 8 {
                ptr::copy(from, to, cols);
            } else {
                (0..cols).for_each(|col| to.byte_offset(col as isize * col_stride).write_unaligned(from.add(col).read_unaligned()));
            }
        })
    }
}

/// Sets `len` elements to `value`.
///
/// # Safety
///
/// They must be writable.
pub(super) unsafe fn fill(to: *mut u8, len: usize, value: Constant) {
    let bits = u128::from_ne_bytes(value.to_ne_bytes());
    let bits = if cfg!(target_endian = "big") { bits >> (128 - 8 * value.dtype().size()) } else { bits };
    with_word!(value.dtype().size(), T => for index in 0..len {
        // SAFETY: `index` is below `len`.
        unsafe { to.cast::<T>().add(index).write_unaligned(bits as T) }
    })
}
