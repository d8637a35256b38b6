//! Taking the four quarters of a long row side by side.
//!
//! A cheap program that reduces only waits for memory, which is idle whenever a tile's values are being
//! combined. If the program itself combines a point from each quarter, there are a quarter as many values,
//! and memory also serves four distant places faster than one.

use crate::{Fold, Op, Pass, PerOperand, Program, Reduction, Slot, Step};

pub(super) const PARTS: usize = 4;

/// The fewest points in a row that is divided.
const SHORTEST: usize = 1 << 16;

/// The most that the program may cost, and the most inputs that it may have. A CPU follows only so many streams.
const MAX_COST: usize = 8;
const MAX_INPUTS: usize = 3;

/// Two passes that between them have the terms of one.
pub(super) struct Quarters {
    /// It has the inputs once for each quarter.
    pub main: Pass,
    /// For the last points of a row, if four do not divide it. It has the same operands, and its offsets
    /// count from the start of that row.
    pub rest: Option<Pass>,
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
        let is_one_row = inner.reduced && space.dims.iter().filter(|dim| dim.reduced).count() == 1;
        // A row that is combined where it lies is divided by the loop that does that.
        let is_computed = program.steps.len() > 1;
        let is_cheap = pass.cost() <= MAX_COST && program.inputs.len() <= MAX_INPUTS;
        if !(is_one_row && inner.extent >= SHORTEST && is_computed && is_cheap) || program.has_totals() {
            return None;
        }

        let (quarter, inputs, last) = (inner.extent / PARTS, program.inputs.len(), space.dims.len() - 1);
        let offsets_at = |point: usize| {
            space
                .offsets
                .iter()
                .zip(&inner.strides)
                .map(move |(offset, stride)| offset + stride * point as isize)
        };
        let mut main = Pass { program: repeated(program, op), ..pass.clone() };
        main.space.dims[last].extent = quarter;
        main.space.dims.iter_mut().for_each(|dim| dim.strides = for_each_part(&dim.strides));
        let starts = (0..PARTS).flat_map(|part| offsets_at(part * quarter).take(inputs));
        main.space.offsets = starts.chain([space.offsets[inputs]]).collect();

        let mut rest = main.clone();
        (rest.program.steps, rest.program.value) = (program.steps.clone(), program.value);
        rest.space.dims[last].extent = inner.extent % PARTS;
        rest.space.offsets =
            main.space.innermost().strides.iter().map(|stride| stride * (PARTS * quarter) as isize).collect();
        Some(Self { main, rest: Some(rest).filter(|rest| rest.space.size() > 0) })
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
