//! What all built-in kernels share: their parameters, index arithmetic, and the fused program.

use std::cell::OnceCell;

use strideq_ir::{Buffer, Builder, Constant, DType, ValidKernel, Value};

use super::variant::{Form, Stride, Variant, Word};
use crate::user::Definition;
use crate::{BuildError, Source, Step};

/// A kernel whose parameters are declared and whose body is being written.
pub(super) struct Frame<'a> {
    pub k: Builder,
    pub variant: &'a Variant,
    pub outputs: Vec<Buffer>,
    inputs: Vec<Option<Buffer>>,
    words: Vec<(Word, Value)>,
    /// Why the first of the users' functions that could not be lowered was refused.
    refusal: OnceCell<BuildError>,
}

impl<'a> Frame<'a> {
    pub fn new(variant: &'a Variant) -> Self {
        let k = Builder::new(if variant.form == Form::Map { "map" } else { "reduce" });
        let input = |source: &Source| match *source {
            Source::Memory(dtype) => Some(k.buffer_param(dtype, false)),
            Source::Position => None,
        };
        let inputs = variant.program.inputs.iter().map(input).collect();
        let outputs = variant.output_dtypes().into_iter().map(|dtype| k.buffer_param(dtype, true)).collect();
        let table = variant.has_table().then(|| k.buffer_param(DType::U64, false));
        let declare = |index: i64, dtype: DType| {
            let Some(table) = table else { return k.scalar_param(dtype) };
            k.decode(k.load(table, k.constant(index)), dtype)
        };
        let words =
            (0..).zip(variant.words()).map(|(index, (word, dtype))| (word, declare(index, dtype))).collect();
        Self { k, variant, outputs, inputs, words, refusal: OnceCell::new() }
    }

    pub fn finish(self) -> Result<ValidKernel, BuildError> {
        match self.refusal.into_inner() {
            Some(refusal) => Err(refusal),
            None => Ok(self.k.finish()?),
        }
    }

    /// Writes a user's function in place. If that fails, so does [`finish`](Self::finish).
    pub fn call(&self, function: &Definition, arguments: &[Value]) -> Value {
        (function.lower)(&self.k, arguments).unwrap_or_else(|refusal| {
            self.refusal.get_or_init(|| refusal);
            self.k.constant(Constant::from_int(function.result, 0))
        })
    }

    pub fn word(&self, wanted: Word) -> Value {
        let found = self.words.iter().find(|(word, _)| *word == wanted);
        found.map_or_else(|| unreachable!("{wanted:?} is not a parameter"), |(_, value)| *value)
    }

    /// Each operand's offset at the first point.
    pub fn origin(&self) -> Vec<Value> {
        (0..=self.inputs.len()).map(|operand| self.word(Word::Offset(operand))).collect()
    }

    /// `offsets` moved to the point that is number `index` in the nested loops `dims`.
    pub fn advance(&self, offsets: &[Value], dims: &[usize], mut index: Value) -> Vec<Value> {
        let k = &self.k;
        let mut offsets = offsets.to_vec();
        for &dim in dims.iter().rev() {
            let mut turn = index;
            if dim != dims[0] {
                let extent = self.word(Word::Extent(dim));
                index = k.div(turn, extent);
                turn = k.sub(turn, k.mul(index, extent));
            }
            for (operand, offset) in offsets.iter_mut().enumerate() {
                *offset = match self.variant.dims[dim].strides[operand] {
                    Stride::Zero => *offset,
                    Stride::Unit => k.add(*offset, turn),
                    Stride::Passed => k.add(*offset, k.mul(turn, self.word(Word::Stride { dim, operand }))),
                };
            }
        }
        offsets
    }

    /// The program's value at one point, followed by its position if it has one.
    pub fn evaluate(&self, offsets: &[Value]) -> Vec<Value> {
        let (k, program) = (&self.k, &self.variant.program);
        let mut slots: Vec<Value> = Vec::with_capacity(program.steps.len());
        for (step, dtype) in &program.steps {
            let arguments: Vec<Value> =
                step.arguments().iter().map(|slot| slots[usize::from(*slot)]).collect();
            slots.push(match *step {
                Step::Input(index) => {
                    let offset = offsets[usize::from(index)];
                    self.inputs[usize::from(index)].map_or(offset, |buffer| k.load(buffer, offset))
                }
                Step::Scalar(index) => self.word(Word::Scalar(index.into())),
                Step::Cast(_) => k.cast(arguments[0], *dtype),
                Step::Select(_) => k.select(arguments[0], arguments[1], arguments[2]),
                Step::Apply(op, _) => op.lower(k, &arguments),
                Step::Call(function, _) => self.call(&function.definition, &arguments),
            });
        }
        [Some(program.value), program.position]
            .into_iter()
            .flatten()
            .map(|slot| slots[usize::from(slot)])
            .collect()
    }
}
