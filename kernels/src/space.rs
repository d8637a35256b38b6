//! The points that a pass visits, arranged so that its innermost loop is long and dense.

use std::cmp::Reverse;

use smallvec::{SmallVec, smallvec};

use crate::Source;

/// One number for each input of a pass, and then one for its output.
pub type PerOperand = SmallVec<[isize; 8]>;

/// A clone of a list, which for a short one is a few moves and no call.
#[inline(always)]
pub fn copy_of<T: Copy, const N: usize>(list: &SmallVec<[T; N]>) -> SmallVec<[T; N]> {
    // SAFETY: a list that has not spilled owns nothing on the heap, and its items are `Copy`.
    if list.spilled() { SmallVec::from_slice(list) } else { unsafe { std::ptr::read(list) } }
}

/// One loop of a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dim {
    /// How many times it runs.
    pub extent: usize,
    /// Whether its values are combined into one output element.
    pub reduced: bool,
    /// The elements by which each operand moves at each turn.
    pub strides: PerOperand,
}

/// Nested loops over several strided operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Space {
    /// Outermost first. At least one is kept, and in a reduction at least one is reduced.
    pub dims: SmallVec<[Dim; 2]>,
    /// The element at which each operand starts.
    pub offsets: PerOperand,
}

impl Space {
    /// The same points as `dims` gives, in fewer loops and in the order of memory.
    ///
    /// An elementwise pass follows its output, and a reduction its inputs. No extent may be zero.
    pub fn new(dims: impl IntoIterator<Item = Dim>, mut offsets: PerOperand, inputs: &[Source]) -> Self {
        let mut dims: SmallVec<[Dim; 2]> = dims.into_iter().collect();
        let reduces = dims.iter().any(|dim| dim.reduced);
        let leads = |operand: usize| match inputs.get(operand) {
            Some(source) => reduces && *source != Source::Position,
            None => !reduces,
        };
        let leading = |dim: &Dim| -> PerOperand {
            dim.strides.iter().enumerate().filter(|(operand, _)| leads(*operand)).map(|(_, s)| *s).collect()
        };

        dims.retain(|dim| dim.extent != 1);
        for dim in &mut dims {
            if leading(dim).iter().map(|stride| stride.signum()).sum::<isize>() < 0 {
                for (offset, stride) in offsets.iter_mut().zip(&mut dim.strides) {
                    *offset += *stride * (dim.extent as isize - 1);
                    *stride = -*stride;
                }
            }
        }
        dims.sort_by_key(|dim| Reverse(leading(dim).iter().map(|s| s.unsigned_abs() as u128).sum::<u128>()));
        dims.dedup_by(|inner, outer| {
            let continues = |(o, i): (&isize, &isize)| i.checked_mul(inner.extent as isize) == Some(*o);
            let merges =
                inner.reduced == outer.reduced && outer.strides.iter().zip(&inner.strides).all(continues);
            if merges {
                outer.extent *= inner.extent;
                outer.strides = std::mem::take(&mut inner.strides);
            }
            merges
        });

        for reduced in [false, reduces] {
            if !dims.iter().any(|dim| dim.reduced == reduced) {
                dims.insert(0, Dim { extent: 1, reduced, strides: smallvec![0; offsets.len()] });
            }
        }
        Self { dims, offsets }
    }

    /// The number of points.
    pub fn size(&self) -> usize {
        self.dims.iter().map(|dim| dim.extent).product()
    }

    /// The number of output elements.
    pub fn output_size(&self) -> usize {
        self.dims.iter().filter(|dim| !dim.reduced).map(|dim| dim.extent).product()
    }

    /// The loop that varies fastest.
    pub fn innermost(&self) -> &Dim {
        &self.dims[self.dims.len() - 1]
    }

    /// The index of the output among the operands.
    pub fn output(&self) -> usize {
        self.offsets.len() - 1
    }
}

#[cfg(test)]
mod tests {
    use strideq_ir::DType;

    use super::*;

    const INPUT: [Source; 1] = [Source::Memory(DType::F32)];

    fn dim(extent: usize, reduced: bool, strides: [isize; 2]) -> Dim {
        Dim { extent, reduced, strides: PerOperand::from_slice(&strides) }
    }

    #[test]
    fn transposed_and_reversed_operands_become_one_loop() {
        let dims = [dim(4, false, [-1, -1]), dim(1, false, [9, 7]), dim(3, false, [4, 4])];
        let space = Space::new(dims, smallvec![3, 3], &INPUT);
        assert_eq!(space.dims[..], [dim(12, false, [1, 1])]);
        assert_eq!(space.offsets[..], [0, 0]);
    }

    #[test]
    fn a_reduction_follows_its_input() {
        let space = Space::new([dim(4, true, [1, 0]), dim(3, false, [4, 1])], smallvec![0, 0], &INPUT);
        assert_eq!(space.dims[..], [dim(3, false, [4, 1]), dim(4, true, [1, 0])]);
    }
}
