//! Rewriting the steps on halves and complex numbers that have no loop, as steps that do.
//!
//! So these dtypes get the vectorised math of `f32` and `f64`, and cost few loops of their own.

use std::cell::RefCell;

use smallvec::SmallVec;
use strideq_ir::{Constant, DType};

use super::complex::has_loop;
use crate::complex::{self, Machine};
use crate::{Op, Pass, Program, Slot, Step};

/// A program, and the scalars that it has after those of its pass.
#[derive(Default)]
pub(super) struct Expansion {
    pub program: Program,
    pub constants: SmallVec<[Constant; 4]>,
    own_scalars: usize,
}

impl Expansion {
    /// The program of a pass in that form, unless it has neither halves nor complex numbers.
    pub fn of(Pass { program, scalars, .. }: &Pass) -> Option<Self> {
        if !program.steps.iter().any(|(_, dtype)| dtype.is_half() || dtype.is_complex()) {
            return None;
        }
        let writer = Writer(RefCell::new(Self { own_scalars: scalars.len(), ..Self::default() }));
        let mut slots = Vec::<Slot>::with_capacity(program.steps.len());
        for &(step, dtype) in &program.steps {
            let new = |slot: Slot| slots[usize::from(slot)];
            let slot = match step {
                Step::Cast(x) => writer.cast(new(x), dtype),
                Step::Join(parts) => writer.join(parts.map(new)),
                Step::Apply(op, arguments) => writer.function(op, &arguments.map(new)[..op.arity()]),
                _ => writer.push(step.with_arguments(new), dtype),
            };
            slots.push(slot);
        }
        let mut expansion = writer.0.into_inner();
        expansion.program.inputs.clone_from(&program.inputs);
        expansion.program.value = slots[usize::from(program.value)];
        expansion.program.position = program.position.map(|slot| slots[usize::from(slot)]);
        Some(expansion)
    }
}

/// How far back an equal step is looked for. That finds what one formula repeats, and keeps few registers alive.
const RECENT: usize = 32;

struct Writer(RefCell<Expansion>);

impl Writer {
    fn push(&self, step: Step, dtype: DType) -> Slot {
        let program = &mut self.0.borrow_mut().program;
        let len = program.steps.len();
        let known = (len.saturating_sub(RECENT)..len).rfind(|slot| program.steps[*slot] == (step, dtype));
        assert!(len < Slot::MAX.into(), "the planner bounds the size of a pass");
        known.map_or_else(|| program.push(step, dtype), |slot| slot as Slot)
    }

    fn step(&self, slot: Slot) -> Step {
        self.0.borrow().program.steps[usize::from(slot)].0
    }

    fn cast(&self, x: Slot, to: DType) -> Slot {
        let from = self.dtype(x);
        match () {
            _ if from == to => x,
            _ if from.is_complex() && to.is_complex() => {
                self.join(self.split(x).map(|part| self.cast(part, to.real())))
            }
            _ if from.is_complex() && to == DType::Bool => {
                self.apply(Op::LogicalOr, &self.split(x).map(|part| self.cast(part, to)))
            }
            _ if from.is_complex() => self.cast(self.apply(Op::Real, &[x]), to),
            _ if to.is_complex() => {
                self.join([self.cast(x, to.real()), self.constant(Constant::from_int(to.real(), 0))])
            }
            _ if (from.is_half() && to != DType::F32)
                || (to.is_half() && !matches!(from, DType::F32 | DType::F64)) =>
            {
                self.cast(self.cast(x, DType::F32), to)
            }
            _ => self.push(Step::Cast(x), to),
        }
    }

    fn function(&self, op: Op, arguments: &[Slot]) -> Slot {
        let dtype = self.dtype(arguments[0]);
        if dtype.is_complex() && !has_loop(op) {
            return complex::apply(self, op, arguments);
        }
        if !dtype.is_half() {
            return self.apply(op, arguments);
        }
        let singles: SmallVec<[Slot; 2]> = arguments.iter().map(|x| self.cast(*x, DType::F32)).collect();
        let result = match op {
            Op::NextAfter => complex::next_half(self, dtype, singles[0], singles[1]),
            _ => self.apply(op, &singles),
        };
        self.cast(result, op.result(dtype))
    }
}

/// The formulas call these thousands of times, which inlined would take long to compile.
impl Machine for Writer {
    type Value = Slot;

    #[inline(never)]
    fn dtype(&self, slot: Slot) -> DType {
        self.0.borrow().program.dtype(slot)
    }

    #[inline(never)]
    fn constant(&self, value: Constant) -> Slot {
        let index = {
            let Expansion { constants, own_scalars, .. } = &mut *self.0.borrow_mut();
            let index = constants.iter().position(|known| *known == value).unwrap_or_else(|| {
                constants.push(value);
                constants.len() - 1
            });
            *own_scalars + index
        };
        self.push(Step::Scalar(index as u16), value.dtype())
    }

    #[inline(never)]
    fn apply(&self, op: Op, arguments: &[Slot]) -> Slot {
        let (x, y) = (arguments[0], arguments[arguments.len() - 1]);
        self.push(Step::Apply(op, [x, y]), op.result(self.dtype(x)))
    }

    #[inline(never)]
    fn select(&self, condition: Slot, if_true: Slot, if_false: Slot) -> Slot {
        self.push(Step::Select([condition, if_true, if_false]), self.dtype(if_true))
    }

    #[inline(never)]
    fn split(&self, slot: Slot) -> [Slot; 2] {
        match self.step(slot) {
            Step::Join(parts) => parts,
            _ => [Op::Real, Op::Imag].map(|part| self.apply(part, &[slot])),
        }
    }

    #[inline(never)]
    fn join(&self, parts: [Slot; 2]) -> Slot {
        self.push(
            Step::Join(parts),
            if self.dtype(parts[0]) == DType::F32 { DType::C64 } else { DType::C128 },
        )
    }
}
