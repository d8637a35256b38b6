//! Choosing the instructions for a program.
//!
//! Each step runs at the lowest [`Level`] that its arguments allow. Simple steps on points are held back, and
//! then run together as one compiled chain; any other step is a loop of its own.

use smallvec::{SmallVec, smallvec};
use strideq_ir::{Constant, DType};

use super::code::{Action, Code, Id, Instruction, Level, Place, Value};
use super::combine::combiner;
use super::compiled::{self, Chain, MAX_STRIDE, Reading, Routine};
use super::complex::{complex_loop, join_loop};
use super::division::division_loop;
use super::isa::Isa;
use super::lanes::{cast_loop, select_loop};
use super::movement::{Positions, gather_loop};
use super::shapes::TileShape;
use crate::{Program, Slot, Source, Space, Step};

/// The shortest row that a chain takes by itself. Shorter ones are laid end to end in registers first.
const SHORTEST_ROW_BYTES: usize = 64;

/// What becomes of a program's value.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    /// It is reduced, and its positions are wanted in a register or not.
    Terms { with_positions: bool },
    /// It is stored, past the caches if that is asked for and can be done.
    Output { streamed: bool },
}

/// All that code is made from.
#[derive(Clone, Copy)]
pub(super) struct Brief<'a> {
    pub program: &'a Program,
    /// The scalars that follow the pass's own.
    pub constants: &'a [Constant],
    pub own_scalars: usize,
    pub space: &'a Space,
    pub shape: TileShape,
    pub goal: Goal,
    pub isa: Isa,
    pub compiles: bool,
}

#[derive(Clone, Copy)]
struct SlotState {
    level: Level,
    /// The reads of it that are not yet part of a chain that has been written.
    uses: usize,
    is_held_back: bool,
    at_level: [Option<Id>; 3],
}

struct Scheduler<'a> {
    brief: &'a Brief<'a>,
    code: Code,
    slots: SmallVec<[SlotState; 8]>,
    held_back: Vec<Slot>,
}

pub(super) fn schedule(brief: &Brief) -> Code {
    let Brief { program, goal, .. } = *brief;
    let unused = SlotState { level: Level::Pass, uses: 0, is_held_back: false, at_level: [None; 3] };
    let slots = smallvec![unused; program.steps.len()];
    let mut scheduler = Scheduler { brief, code: Code::default(), slots, held_back: Vec::new() };
    let position = program.position.filter(|_| matches!(goal, Goal::Terms { with_positions: true }));
    [Some(program.value), position].into_iter().flatten().for_each(|slot| scheduler.slot(slot).uses += 1);
    for (slot, (step, _)) in program.steps.iter().enumerate().rev() {
        if scheduler.slots[slot].uses > 0 {
            step.arguments().iter().for_each(|argument| scheduler.slot(*argument).uses += 1);
        }
    }

    for (slot, &(step, dtype)) in (0..).zip(&program.steps) {
        let level = scheduler.level_of(step);
        scheduler.slot(slot).level = level;
        match step.arguments().last() {
            Some(_) if scheduler.slot(slot).uses == 0 => {}
            Some(last)
                if brief.compiles
                    && level == Level::Point
                    && compiled::supports(step, program.dtype(*last), dtype) =>
            {
                scheduler.slot(slot).is_held_back = true;
                scheduler.held_back.push(slot);
            }
            Some(_) => scheduler.write_loop(slot),
            // Inputs and scalars are read when they are first needed, and as that user needs them.
            None => {}
        }
    }
    scheduler.finish(position)
}

impl Scheduler<'_> {
    fn slot(&mut self, slot: Slot) -> &mut SlotState {
        &mut self.slots[usize::from(slot)]
    }

    fn level(&self, slot: Slot) -> Level {
        self.slots[usize::from(slot)].level
    }

    fn step(&self, slot: Slot) -> Step {
        self.brief.program.steps[usize::from(slot)].0
    }

    /// An operand's strides between rows and between columns.
    fn strides(&self, operand: usize) -> [isize; 2] {
        self.brief.shape.strides(self.brief.space, operand)
    }

    /// Whether each of an operand's rows in a tile starts where the one before it ends.
    fn is_flat(&self, operand: usize) -> bool {
        let ([down, across], Brief { shape, space, .. }) = (self.strides(operand), self.brief);
        // The last of several tiles across a row is narrower, and so has gaps where the others have none.
        let is_whole_rows = shape.cols == space.dims[shape.col_dim].extent;
        shape.row_dim.is_none() || (is_whole_rows && Some(down) == across.checked_mul(shape.cols as isize))
    }

    fn may_go_by_rows(&self) -> bool {
        let Brief { shape, program, .. } = self.brief;
        let fills_vectors = |(_, dtype): &(Step, DType)| shape.cols * dtype.size() >= SHORTEST_ROW_BYTES;
        shape.row_dim.is_none() || program.steps.iter().any(fills_vectors)
    }

    fn level_of(&self, step: Step) -> Level {
        match step {
            Step::Input(operand) if self.strides(operand.into())[1] != 0 => Level::Point,
            Step::Input(operand)
                if self.brief.space.dims.iter().any(|dim| dim.strides[usize::from(operand)] != 0) =>
            {
                Level::Row
            }
            Step::Total(..) => Level::Row,
            // A user's function may print, so it sees every point.
            Step::Call(..) => Level::Point,
            _ => step.arguments().iter().map(|slot| self.level(*slot)).max().unwrap_or(Level::Pass),
        }
    }

    fn new_value(&mut self, slot: Slot, level: Level, is_kept: bool) -> Id {
        let element_size = self.brief.program.dtype(slot).size();
        self.code.values.push(Value { level, element_size, is_kept, register: 0 });
        let id = self.code.values.len() - 1;
        *self.slot(slot).at_level[level as usize].insert(id)
    }

    fn write(&mut self, slot: Slot, level: Level, action: Action) -> Id {
        let is_fixed = self.level(slot) == Level::Pass;
        // An input whose rows are all the same is likely to be the same in the next tile too.
        let repeats = matches!(action, Action::Load { operand, .. }
            if level == Level::Point && self.brief.shape.row_dim.is_some() && self.strides(operand)[0] == 0);
        let result = self.new_value(slot, level, is_fixed || repeats);
        let list = if is_fixed { &mut self.code.prelude } else { &mut self.code.body };
        list.push(Instruction::Loop { action, result });
        result
    }

    /// A slot's dense elements at its own level or a higher one.
    fn dense(&mut self, slot: Slot, level: Level) -> Id {
        if self.slot(slot).is_held_back {
            self.release(None);
        }
        if let Some(known) = self.slot(slot).at_level[level as usize] {
            return known;
        }
        let (Brief { program, isa, own_scalars, constants, .. }, own_level) = (*self.brief, self.level(slot));
        let gather = gather_loop(program.dtype(slot).size(), isa);
        let action = match self.step(slot) {
            Step::Input(operand) if level == own_level || own_level == Level::Row => {
                let is_memory = program.inputs[usize::from(operand)] != Source::Position;
                let gather = if is_memory { gather } else { isa.select_narrow::<Positions>() };
                Action::Load { operand: operand.into(), is_memory, gather }
            }
            Step::Scalar(index) if level == own_level => match usize::from(index).checked_sub(own_scalars) {
                Some(index) => Action::Constant(constants[index]),
                None => Action::Scalar(index.into()),
            },
            _ => Action::Spread { from: self.dense(slot, own_level), gather },
        };
        self.write(slot, level, action)
    }

    fn write_loop(&mut self, slot: Slot) {
        let (Brief { program, isa, shape, .. }, step, level) =
            (*self.brief, self.step(slot), self.level(slot));
        let dtype = program.dtype(slot);
        let is_one_number =
            |slot| self.level(slot) == Level::Pass || (self.level(slot), shape.row_dim) == (Level::Row, None);
        let action = match step {
            Step::Total(reduction, terms) => Action::Total {
                combine: combiner(reduction, dtype, isa),
                identity: reduction.identity(dtype),
                terms: self.dense(terms, Level::Point),
            },
            Step::Call(function, _) => Action::Call {
                run: (function.cpu_loop)(isa),
                arguments: step.arguments().iter().map(|slot| self.dense(*slot, level)).collect(),
            },
            Step::Apply(op, [x, y])
                if is_one_number(y)
                    && let Some(run) = division_loop(op, dtype, isa) =>
            {
                let (x, y) = (self.dense(x, level), self.dense(y, self.level(y)));
                Action::Map { run, arguments: [x, y, y] }
            }
            _ => {
                let (run, arguments) = match step {
                    Step::Cast(x) => (cast_loop(program.dtype(x), dtype, isa), [x; 3]),
                    Step::Select(arguments) => (select_loop(dtype, isa), arguments),
                    Step::Join([re, im]) => (join_loop(dtype, isa), [re, im, im]),
                    Step::Apply(op, [x, y]) if program.dtype(x).is_complex() => {
                        (complex_loop(op, program.dtype(x), isa), [x, y, y])
                    }
                    Step::Apply(op, [x, y]) => (op.cpu_loop(program.dtype(x), isa), [x, y, y]),
                    _ => unreachable!("{step:?} computes nothing"),
                };
                Action::Map { run, arguments: arguments.map(|slot| self.dense(slot, level)) }
            }
        };
        self.write(slot, level, action);
    }

    /// Where a chain finds a slot that it does not compute, and how it reads that.
    fn source(&mut self, slot: Slot, by_rows: &mut bool) -> (Place, Reading) {
        let (level, may_go_by_rows) = (self.level(slot), self.may_go_by_rows());
        let in_memory = match self.step(slot) {
            Step::Input(operand) if self.brief.program.inputs[usize::from(operand)] != Source::Position => {
                Some(usize::from(operand))
            }
            _ => None,
        };
        match (level, in_memory) {
            (Level::Pass, _) => (Place::Value(self.dense(slot, level)), Reading::Once),
            (Level::Row, _) if may_go_by_rows => {
                *by_rows = true;
                (
                    in_memory.map_or_else(|| Place::Value(self.dense(slot, level)), Place::Operand),
                    Reading::EachRow,
                )
            }
            (Level::Point, Some(operand))
                if self.strides(operand)[1].unsigned_abs() <= MAX_STRIDE
                    && (may_go_by_rows || self.is_flat(operand))
                    && self.slot(slot).at_level[level as usize].is_none() =>
            {
                *by_rows |= !self.is_flat(operand);
                (Place::Operand(operand), Reading::Strided(self.strides(operand)[1] as i8))
            }
            _ => (Place::Value(self.dense(slot, Level::Point)), Reading::Strided(1)),
        }
    }

    /// Writes the steps that are held back. If `streams` is given, they also store the program's value in
    /// the output, and this returns whether that could be done.
    fn release(&mut self, streams: Option<bool>) -> bool {
        let (members, program) = (std::mem::take(&mut self.held_back), self.brief.program);
        members.iter().for_each(|slot| self.slot(*slot).is_held_back = false);
        let (mut chain, mut places, mut by_rows) = (Chain::default(), Vec::new(), false);
        let mut renamed: SmallVec<[Option<Slot>; 32]> = smallvec![None; program.steps.len()];
        let mut rename = |scheduler: &mut Self, chain: &mut Chain, slot: Slot, step: Option<Step>| {
            *renamed[usize::from(slot)].get_or_insert_with(|| match step {
                Some(step) => chain.program.push(step, program.dtype(slot)),
                None => {
                    let (place, reading) = scheduler.source(slot, &mut by_rows);
                    places.push(place);
                    chain.readings.push(reading);
                    chain.program.push_input(Source::Memory(program.dtype(slot)))
                }
            })
        };
        for &member in &members {
            let step = self.step(member);
            step.arguments().iter().for_each(|argument| self.slot(*argument).uses -= 1);
            let step = step.with_arguments(|argument| rename(self, &mut chain, argument, None));
            rename(self, &mut chain, member, Some(step));
        }
        let stored = streams.map(|_| program.value);
        let mut results = members.clone();
        results.retain(|slot| self.slot(*slot).uses > 0 && Some(*slot) != stored);
        chain.results =
            results.iter().chain(&stored).map(|slot| rename(self, &mut chain, *slot, None)).collect();
        chain.streams = streams == Some(true);

        let Some(routine) = Routine::get(&chain) else {
            members.into_iter().for_each(|member| self.write_loop(member));
            return false;
        };
        let (inputs, output) = (places.len(), self.brief.space.output());
        places
            .extend(results.into_iter().map(|slot| Place::Value(self.new_value(slot, Level::Point, false))));
        places.extend(stored.map(|_| Place::Operand(output)));
        by_rows |= stored.is_some() && !self.is_flat(output);
        self.code.frame_bytes = self.code.frame_bytes.max(routine.frame_bytes());
        self.code.streams = chain.streams;
        self.code.body.push(Instruction::Chain { routine, places, inputs, by_rows });
        true
    }

    fn finish(mut self, position: Option<Slot>) -> Code {
        let (Brief { program, space, goal, compiles, .. }, output) = (*self.brief, self.brief.space.output());
        let (level, is_stored) = match goal {
            Goal::Terms { .. } => (Level::Point, false),
            Goal::Output { .. } if space.dims.iter().any(|dim| dim.reduced && dim.strides[output] == 0) => {
                (Level::Row, false)
            }
            Goal::Output { streamed } => {
                let is_in_reach =
                    self.strides(output)[1] == 1 && (self.may_go_by_rows() || self.is_flat(output));
                // A loop that has run could have stored its result itself.
                let gains = streamed || self.slot(program.value).at_level[Level::Point as usize].is_none();
                (Level::Point, compiles && is_in_reach && gains && self.release(Some(streamed)))
            }
        };
        self.code.result = (!is_stored).then(|| self.dense(program.value, level));
        self.code.position = position.map(|slot| self.dense(slot, Level::Point));
        self.code.assign_registers();
        self.code
    }
}
