//! The structure of a kernel, apart from the numbers that it is launched with.

use smallvec::SmallVec;
use strideq_ir::{Constant, DType, REPORT_PARAM_BYTES, ValidKernel};

use super::frame::Frame;
use super::{Target, divisor, map, packing, reduce, serial, tiles};
use crate::{BuildError, Fold, Pass, Program, Source, Step, UserOperator};

/// Strides of 0 and ±1 are written into the source, so that the compiler sees dense and uniform accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stride {
    Zero,
    Unit,
    Reversed,
    Passed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct DimShape {
    pub reduced: bool,
    pub strides: SmallVec<[Stride; 16]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Serial,
    Map { turns: usize },
    Tiles(tiles::Shape),
    Reduce(reduce::Shape),
}

/// A size that a kernel is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Count {
    /// The points along a loop.
    Extent(usize),
    /// The points, packs or tiles along a loop, whichever the kernel counts there.
    Steps(usize),
    /// The packs of a map, the rows of a serial one, or the outputs of a reduction or their packs.
    Outputs,
    /// The groups that it takes to cover a serial map's row, or a reduction's outputs.
    Blocks,
    /// The terms of one output, or their packs.
    Terms,
    /// The points after the last whole pack.
    Tail,
    /// The terms that one group takes for each output.
    Share,
    /// The elements between the partial results of one output.
    SplitStride,
}

/// A number that a kernel is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Word {
    Scalar(usize),
    /// The identity of a user's operator.
    Identity,
    Offset(usize),
    Stride {
        dim: usize,
        operand: usize,
    },
    Count(Count),
    /// With the shift, what divides by a count.
    Multiplier(Count),
    Shift(Count),
}

/// Everything that a kernel's source depends on, and so its key in a cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub(super) program: Program,
    pub(super) dims: SmallVec<[DimShape; 2]>,
    pub(super) form: Form,
    /// The points in a pack.
    pub(super) width: usize,
    /// The type of counts and offsets: `u32`, in which negative ones wrap, or `i64`.
    pub(super) index: DType,
    /// Whether it has complex numbers, and their addresses are multiples of their size.
    pub(super) is_aligned: bool,
    has_table: bool,
}

impl Variant {
    /// The variant, and the values of its words. `count` gives the sizes that the pass does not.
    pub(super) fn new(
        pass: &Pass,
        form: Form,
        width: usize,
        target: Target,
        count: impl Fn(Count) -> usize,
    ) -> (Self, Vec<Constant>) {
        let classify = |stride: &isize| match stride {
            0 => Stride::Zero,
            1 => Stride::Unit,
            -1 => Stride::Reversed,
            _ => Stride::Passed,
        };
        let space = &pass.space;
        let dims = space.dims.iter().map(|dim| DimShape {
            reduced: dim.reduced,
            strides: dim.strides.iter().map(classify).collect(),
        });
        let index = if packing::is_narrow(pass, target) { DType::U32 } else { DType::I64 };
        let mut variant = Self {
            program: pass.program.clone(),
            dims: dims.collect(),
            form,
            width,
            index,
            is_aligned: target.aligned && pass.program.steps.iter().any(|(_, dtype)| dtype.is_complex()),
            has_table: false,
        };

        let count = |which| match (which, form) {
            (Count::Extent(dim), _) => space.dims[dim].extent,
            (Count::Steps(dim), Form::Tiles(shape)) => space.dims[dim].extent.div_ceil(shape.side(dim)),
            (Count::Steps(dim), _) => space.dims[dim].extent / if dim == variant.inner() { width } else { 1 },
            (Count::Tail, _) => space.innermost().extent % width,
            _ => count(which),
        };
        let mut words = Vec::with_capacity(16);
        variant.for_each_word(|word, dtype| {
            words.push(match (word, pass.reduction) {
                (Word::Scalar(index), _) => pass.scalars[index],
                (Word::Identity, Some(fold)) => fold.identity(dtype),
                (Word::Identity, None) => unreachable!("only a reduction has an identity"),
                (Word::Offset(operand), _) => Constant::from_bits(dtype, space.offsets[operand] as u64),
                (Word::Stride { dim, operand }, _) => {
                    Constant::from_bits(dtype, space.dims[dim].strides[operand] as u64)
                }
                (Word::Count(which), _) => Constant::from_bits(dtype, count(which) as u64),
                (Word::Multiplier(which), _) => {
                    Constant::from_bits(dtype, divisor::multiplier(count(which), 8 * dtype.size()))
                }
                (Word::Shift(which), _) => Constant::from_bits(dtype, divisor::shift(count(which)) as u64),
            })
        });

        let pointers = variant.program.inputs.iter().filter(|source| **source != Source::Position).count();
        let second_parts = words.iter().filter(|word| word.dtype().is_complex()).count();
        let params = pointers + variant.output_dtypes().len() + words.len() + second_parts;
        // A user's function may fault, which takes hidden parameters.
        let hidden = if pass.calls_user() { REPORT_PARAM_BYTES } else { 0 };
        variant.has_table = params * size_of::<u64>() + hidden > target.max_param_bytes;
        (variant, words)
    }

    /// Whether the words are too many for the device's argument list, and are passed in a buffer.
    pub fn has_table(&self) -> bool {
        self.has_table
    }

    /// For each word that is one of the pass's scalars, its position among the words and among those.
    pub fn scalar_words(&self) -> Vec<[usize; 2]> {
        let (mut found, mut position) = (Vec::new(), 0);
        self.for_each_word(|word, _| {
            found.extend(if let Word::Scalar(scalar) = word { Some([position, scalar]) } else { None });
            position += 1;
        });
        found
    }

    /// The kernel's name, which tells its shape.
    pub fn name(&self) -> &'static str {
        match self.form {
            Form::Serial | Form::Map { .. } => "map",
            Form::Tiles(_) => "map_tiles",
            Form::Reduce(_) if self.program.has_totals() => "whole_rows",
            Form::Reduce(_) if self.dims[self.inner()].reduced => "reduce_rows",
            Form::Reduce(_) => "reduce_columns",
        }
    }

    /// Writes the kernel.
    pub fn build(&self) -> Result<ValidKernel, BuildError> {
        let frame = Frame::new(self);
        match self.form {
            Form::Serial => serial::write_body(&frame),
            Form::Map { turns } => map::write_body(&frame, turns),
            Form::Tiles(shape) => tiles::write_body(&frame, shape),
            Form::Reduce(shape) => reduce::write_body(&frame, shape),
        }
        frame.finish()
    }

    /// The innermost loop.
    pub(super) fn inner(&self) -> usize {
        self.dims.len() - 1
    }

    /// The loops that are reduced, or those that are not.
    pub(super) fn loops(&self, reduced: bool) -> SmallVec<[usize; 4]> {
        (0..self.dims.len()).filter(|dim| self.dims[*dim].reduced == reduced).collect()
    }

    pub(super) fn user_operator(&self) -> Option<&'static UserOperator> {
        match self.form {
            Form::Reduce(reduce::Shape { fold: Some(Fold::User(operator, ())), .. }) => Some(operator),
            _ => None,
        }
    }

    pub(super) fn output_dtypes(&self) -> SmallVec<[DType; 2]> {
        let program = &self.program;
        let is_partial = matches!(self.form, Form::Reduce(shape) if shape.partial);
        let value = program.position.filter(|_| is_partial).map(|_| program.dtype(program.value));
        value.into_iter().chain([program.output_dtype()]).collect()
    }

    /// Visits the words in the order of the kernel's parameters.
    pub(super) fn for_each_word(&self, mut visit: impl FnMut(Word, DType)) {
        let (counts, has_blocks): (&[Count], _) = match self.form {
            Form::Serial => (&[Count::Outputs, Count::Extent(self.inner())], true),
            Form::Map { .. } => (&[Count::Outputs, Count::Tail], false),
            Form::Tiles(shape) => (&shape.dims.map(Count::Extent), false),
            Form::Reduce(shape) if shape.partial => {
                (&[Count::Outputs, Count::Terms, Count::Tail, Count::Share, Count::SplitStride], true)
            }
            Form::Reduce(_) => (&[Count::Outputs, Count::Terms, Count::Tail], false),
        };
        // The outermost of the kept loops, and of the reduced ones, takes what the others leave of an index.
        let is_nested =
            |dim: &usize| self.dims[..*dim].iter().any(|outer| outer.reduced == self.dims[*dim].reduced);
        let divisors = (0..self.dims.len())
            .filter(is_nested)
            .map(Count::Steps)
            .chain(has_blocks.then_some(Count::Blocks));
        let strides = self.dims.iter().enumerate().flat_map(|(dim, shape)| {
            let passed = shape.strides.iter().enumerate().filter(|(_, stride)| **stride == Stride::Passed);
            passed.map(move |(operand, _)| Word::Stride { dim, operand })
        });
        counts
            .iter()
            .map(|count| Word::Count(*count))
            .chain(
                divisors.flat_map(|count| [Word::Count(count), Word::Multiplier(count), Word::Shift(count)]),
            )
            .chain((0..=self.program.inputs.len()).map(Word::Offset))
            .chain(strides)
            .for_each(|word| visit(word, self.index));
        for (step, dtype) in &self.program.steps {
            if let Step::Scalar(index) = step {
                visit(Word::Scalar(usize::from(*index)), *dtype);
            }
        }
        self.user_operator().into_iter().for_each(|operator| visit(Word::Identity, operator.result()));
    }
}
