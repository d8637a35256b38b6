//! A program as the instructions that evaluate one tile.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use strideq_ir::Constant;

use super::call::CallLoop;
use super::combine::Combiner;
use super::compiled::Routine;
use super::lanes::MapLoop;
use super::movement::MoveLoop;

/// How many elements a value has in one tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    /// One, which is the same in every tile.
    Pass,
    /// One for each row.
    Row,
    /// One for each point.
    Point,
}

/// The position of a value in its code.
pub(super) type Id = usize;

/// Dense elements, in a register or in an input's own memory.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub level: Level,
    pub element_size: usize,
    /// Whether it must outlast a tile.
    pub is_kept: bool,
    /// Among those of its level.
    pub register: usize,
}

/// Where compiled code reads or writes.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Value(Id),
    Operand(usize),
}

pub(super) enum Action {
    /// Writes one of the pass's scalars.
    Scalar(usize),
    Constant(Constant),
    /// Reads an operand: where it lies if it is dense in memory, else by `gather`.
    Load {
        operand: usize,
        is_memory: bool,
        gather: MoveLoop,
    },
    /// Repeats a value of a lower level.
    Spread {
        from: Id,
        gather: MoveLoop,
    },
    Map {
        run: MapLoop,
        arguments: [Id; 3],
    },
    Call {
        run: CallLoop,
        arguments: SmallVec<[Id; 2]>,
    },
    /// Combines each row of `terms`.
    Total {
        combine: Combiner,
        identity: Constant,
        terms: Id,
    },
}

pub(super) enum Instruction {
    Loop {
        action: Action,
        result: Id,
    },
    /// The first `inputs` places are read, and the others written. Unless it goes `by_rows`, it takes a tile as one row.
    Chain {
        routine: Arc<Routine>,
        places: Vec<Place>,
        inputs: usize,
        by_rows: bool,
    },
}

impl Instruction {
    /// The values that it reads, and those that it writes.
    fn values(&self) -> [SmallVec<[Id; 4]>; 2] {
        let values = |places: &[Place]| {
            places
                .iter()
                .filter_map(|place| if let Place::Value(id) = place { Some(*id) } else { None })
                .collect()
        };
        let (action, result) = match self {
            Self::Chain { places, inputs, .. } => {
                return [values(&places[..*inputs]), values(&places[*inputs..])];
            }
            Self::Loop { action, result } => (action, *result),
        };
        let read = match action {
            Action::Scalar(_) | Action::Constant(_) | Action::Load { .. } => &[][..],
            Action::Spread { from: id, .. } | Action::Total { terms: id, .. } => std::slice::from_ref(id),
            Action::Map { arguments, .. } => arguments,
            Action::Call { arguments, .. } => arguments,
        };
        [read.into(), smallvec![result]]
    }
}

/// A program with its loops chosen and its registers assigned.
#[derive(Default)]
pub(super) struct Code {
    /// What runs once, before the first tile.
    pub prelude: Vec<Instruction>,
    pub body: Vec<Instruction>,
    pub values: Vec<Value>,
    /// There is none if the body stores the result itself.
    pub result: Option<Id>,
    pub position: Option<Id>,
    /// Whether the body's stores go past the caches.
    pub streams: bool,
    /// How many there are at each level.
    pub registers: [usize; 3],
    pub frame_bytes: usize,
}

impl Code {
    pub fn assign_registers(&mut self) {
        let mut last_use: SmallVec<[usize; 32]> = smallvec![0; self.values.len()];
        for (index, instruction) in self.body.iter().enumerate() {
            instruction.values()[0].iter().for_each(|id| last_use[*id] = index);
        }
        [self.result, self.position].into_iter().flatten().for_each(|id| last_use[id] = usize::MAX);

        let mut new_register = |level: Level| {
            self.registers[level as usize] += 1;
            self.registers[level as usize] - 1
        };
        for value in self.values.iter_mut().filter(|value| value.is_kept) {
            value.register = new_register(value.level);
        }
        let mut free: [SmallVec<[usize; 8]>; 3] = Default::default();
        for (index, instruction) in self.body.iter().enumerate() {
            let [read, written] = instruction.values();
            // Results take their registers before the arguments' are freed, so that the two never alias.
            for id in written {
                if let Value { level, is_kept: false, register, .. } = &mut self.values[id] {
                    *register = free[*level as usize].pop().unwrap_or_else(|| new_register(*level));
                }
            }
            for id in read {
                let Value { level, is_kept, register, .. } = self.values[id];
                if !is_kept && last_use[id] == index {
                    last_use[id] = usize::MAX;
                    free[level as usize].push(register);
                }
            }
        }
    }
}
