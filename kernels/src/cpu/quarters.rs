//! Taking the four quarters of a long reduced dimension side by side.
//!
//! A cheap program that reduces only waits for memory, which is idle whenever a tile's values are being
//! combined. If the program itself combines a point from each quarter, there are a quarter as many values,
//! and memory also serves four distant places faster than one.

use super::shapes::TileShape;
use crate::{Fold, Op, Pass, PerOperand, Program, Reduction, Slot, Step};

pub(super) const PARTS: usize = 4;

/// The fewest points that a quarter must have in a stretch, or the hardware would not see it as a stream.
const SHORTEST: usize = 1 << 14;

/// The most that the program may cost, and the most inputs that it may have. A CPU follows only so many streams.
const MAX_COST: usize = 8;
const MAX_INPUTS: usize = 3;

/// Two passes that between them have the terms of one.
pub(super) struct Quarters {
    /// It has the inputs once for each quarter, and a tile of one row.
    pub main: Pass,
    /// For the last steps along the dimension, if four do not divide it. It has the same operands and kept
    /// tiles, and its offsets count from the start of such a tile.
    pub rest: Option<(Pass, TileShape)>,
}

impl Quarters {
    pub fn of(pass: &Pass) -> Option<Self> {
        let (program, space, inner) = (&pass.program, &pass.space, pass.space.innermost());
        let op = match pass.reduction? {
            Fold::BuiltIn(Reduction::Sum) => Op::Add,
            Fold::BuiltIn(Reduction::Product) => Op::Multiply,
            Fold::BuiltIn(Reduction::Min) => Op::Minimum,
            Fold::BuiltIn(Reduction::Max) => Op::Maximum,
            _ => return None,
        };
        let (index, dim) = space.dims.iter().enumerate().find(|(_, dim)| dim.reduced)?;
        let (quarter, inputs, within) = (dim.extent / PARTS, program.inputs.len(), &space.dims[index + 1..]);
        let stretch = quarter * within.iter().map(|dim| dim.extent).product::<usize>();
        // A row that is combined where it lies is divided by the loop that does that.
        let gains = stretch >= SHORTEST && (program.steps.len() > 1 || !inner.reduced);
        let is_cheap = pass.cost() <= MAX_COST && inputs <= MAX_INPUTS && !program.has_totals();
        if !gains || !is_cheap || within.iter().any(|dim| dim.reduced) {
            return None;
        }

        let offsets_at = |point: usize| {
            space
                .offsets
                .iter()
                .zip(&dim.strides)
                .map(move |(offset, stride)| offset + stride * point as isize)
        };
        let mut main = Pass { program: repeated(program, op), ..pass.clone() };
        main.space.dims[index].extent = quarter;
        main.space.dims.iter_mut().for_each(|dim| dim.strides = for_each_part(&dim.strides));
        let starts = (0..PARTS).flat_map(|part| offsets_at(part * quarter).take(inputs));
        main.space.offsets = starts.chain([space.offsets[inputs]]).collect();

        let shape = Some(TileShape::for_reduction(&main)).filter(|shape| shape.row_dim.is_none())?;
        let left = dim.extent % PARTS;
        let rest = (left > 0).then(|| {
            let mut rest = main.clone();
            (rest.program.steps, rest.program.value) = (program.steps.clone(), program.value);
            rest.space.dims[index].extent = left;
            let strides = main.space.dims[index].strides.iter();
            rest.space.offsets = strides.map(|stride| stride * (PARTS * quarter) as isize).collect();
            (rest, if inner.reduced { TileShape::one_row(index, left, left) } else { shape })
        });
        Some(Self { main, rest })
    }
}

/// A number for each of a pass's operands, as one for each of those of its [`Quarters::main`].
pub(super) fn for_each_part(numbers: &[isize]) -> PerOperand {
    let (inputs, output) = numbers.split_at(numbers.len() - 1);
    std::iter::repeat_n(inputs, PARTS).chain([output]).flatten().copied().collect()
}

fn repeated(program: &Program, op: Op) -> Program {
    let (mut all, dtype) = (Program::default(), program.dtype(program.value));
    let mut push_part = || {
        let (first_input, first_slot) = (all.inputs.len() as u16, all.steps.len() as Slot);
        all.inputs.extend_from_slice(&program.inputs);
        for &(step, dtype) in &program.steps {
            let step = if let Step::Input(input) = step { Step::Input(first_input + input) } else { step };
            all.push(step.with_arguments(|slot| first_slot + slot), dtype);
        }
        first_slot + program.value
    };
    let [a, b, c, d]: [Slot; PARTS] = std::array::from_fn(|_| push_part());
    let halves = [[a, b], [c, d]].map(|pair| all.push(Step::Apply(op, pair), dtype));
    all.value = all.push(Step::Apply(op, halves), dtype);
    all
}
