//! The structure of a kernel, apart from the numbers that it is launched with.

use strideq_ir::{DType, REPORT_PARAM_BYTES, ValidKernel};

use super::frame::Frame;
use super::{Target, map, reduce};
use crate::{BuildError, Fold, Pass, Program, Source, Step, UserOperator};

/// Strides of 0 and 1 are written into the source, so that the compiler sees dense and uniform accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stride {
    Zero,
    Unit,
    Passed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct DimShape {
    pub reduced: bool,
    pub strides: Vec<Stride>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Map,
    Reduce {
        fold: Fold<()>,
        /// Whether several items share an output, and combine their totals through local memory.
        cooperative: bool,
        /// Whether the totals are partial, so that a position's value is stored with it.
        partial: bool,
    },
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
    Extent(usize),
    /// The rows of a map, or the outputs of a reduction.
    Rows,
    /// The groups that share one row or output.
    Splits,
    /// The terms of one output.
    Terms,
    /// The terms that one group takes for each output.
    TermsPerSplit,
    /// The elements between the partial results of one output.
    SplitStride,
}

/// Everything that a kernel's source depends on, and so its key in a cache.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub(super) program: Program,
    pub(super) dims: Vec<DimShape>,
    pub(super) form: Form,
    has_table: bool,
}

impl Variant {
    pub(super) fn new(pass: &Pass, form: Form, target: Target) -> Self {
        let classify = |stride: &isize| match stride {
            0 => Stride::Zero,
            1 => Stride::Unit,
            _ => Stride::Passed,
        };
        let dims = pass.space.dims.iter();
        let dims = dims.map(|dim| DimShape {
            reduced: dim.reduced,
            strides: dim.strides.iter().map(classify).collect(),
        });
        let mut variant =
            Self { program: pass.program.clone(), dims: dims.collect(), form, has_table: false };
        let pointers = variant.program.inputs.iter().filter(|source| **source != Source::Position).count();
        let params = pointers + variant.output_dtypes().len() + variant.words().len();
        // A user's function may fault, which takes hidden parameters.
        let hidden = if variant.calls_user() { REPORT_PARAM_BYTES } else { 0 };
        variant.has_table = params * size_of::<u64>() + hidden > target.max_param_bytes;
        variant
    }

    /// Whether the words are too many for the device's argument list, and are passed in a buffer.
    pub fn has_table(&self) -> bool {
        self.has_table
    }

    /// Writes the kernel.
    pub fn build(&self) -> Result<ValidKernel, BuildError> {
        let frame = Frame::new(self);
        match self.form {
            Form::Map => map::write_body(&frame),
            Form::Reduce { fold, cooperative, .. } => reduce::write_body(&frame, fold, cooperative),
        }
        frame.finish()
    }

    fn calls_user(&self) -> bool {
        self.user_operator().is_some()
            || self.program.steps.iter().any(|(step, _)| matches!(step, Step::Call(..)))
    }

    fn user_operator(&self) -> Option<&'static UserOperator> {
        match self.form {
            Form::Reduce { fold: Fold::User(operator, ()), .. } => Some(operator),
            _ => None,
        }
    }

    pub(super) fn output_dtypes(&self) -> Vec<DType> {
        let program = &self.program;
        match (self.form, program.position) {
            (Form::Reduce { partial: true, .. }, Some(_)) => vec![program.dtype(program.value), DType::I64],
            _ => vec![program.output_dtype()],
        }
    }

    pub(super) fn words(&self) -> Vec<(Word, DType)> {
        let launch: &[Word] = match self.form {
            Form::Map => &[Word::Rows, Word::Splits],
            Form::Reduce { .. } => {
                &[Word::Rows, Word::Splits, Word::Terms, Word::TermsPerSplit, Word::SplitStride]
            }
        };
        let offsets = (0..=self.program.inputs.len()).map(Word::Offset);
        let geometry = self.dims.iter().enumerate().flat_map(|(dim, shape)| {
            let passed = shape.strides.iter().enumerate().filter(|(_, stride)| **stride == Stride::Passed);
            passed.map(move |(operand, _)| Word::Stride { dim, operand }).chain([Word::Extent(dim)])
        });
        let scalars = self.program.steps.iter().filter_map(|(step, dtype)| match step {
            Step::Scalar(index) => Some((Word::Scalar(usize::from(*index)), *dtype)),
            _ => None,
        });
        let identity = self.user_operator().map(|operator| (Word::Identity, operator.result()));
        launch
            .iter()
            .copied()
            .chain(offsets)
            .chain(geometry)
            .map(|word| (word, DType::I64))
            .chain(scalars)
            .chain(identity)
            .collect()
    }
}
