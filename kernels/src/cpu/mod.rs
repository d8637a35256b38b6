//! Runs a pass on the host, tile by tile in L1, over compiled chains and SIMD loops chosen at run time.

mod accumulator;
pub(crate) mod call;
mod code;
pub(crate) mod combine;
mod compiled;
mod complex;
mod division;
mod expansion;
mod fold;
mod halves;
mod interpreter;
mod isa;
mod lane_totals;
pub(crate) mod lanes;
mod map;
mod movement;
mod quarters;
mod reduce;
mod schedule;
mod shapes;
mod tiling;

pub use isa::{Isa, Loop};
pub use lane_totals::LaneTotals;
pub use shapes::LONGEST_ROW_BYTES;
use smallvec::SmallVec;
use strideq_ir::Constant;
pub use tiling::split;

use crate::{Pass, PerOperand};

/// The work of one task, in simple operations on one element: about 35 µs.
const GRAIN: usize = 1 << 20;

/// The tasks that it takes to repay waking the threads, and then whoever waits for them.
const FEWEST_TASKS: usize = 4;

/// The work, in the same unit, in which compiled chains save as much time as they take to make.
pub const WORTH_COMPILING: usize = 1 << 19;

/// The most work that is brief.
const BRIEF: usize = 1 << 16;

/// What a user's function, which may be of any size, multiplies the work by.
const UNKNOWN_COST: usize = 8;

/// What a job is made for, besides its pass.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The loops to use.
    pub isa: Isa,
    /// Whether an input may lie in the output's allocation.
    pub in_place: bool,
    /// Whether to make machine code for chains of simple steps, where that can be done.
    pub compiles: bool,
}

/// What differs between the runs of one job.
pub struct Operands {
    /// The address that each operand's offsets count from; 0 for a [`Source::Position`](crate::Source::Position).
    pub addresses: PerOperand,
    /// They take the place of the pass's own, whose dtypes they have.
    pub scalars: SmallVec<[Constant; 4]>,
}

/// A pass that is ready to run on any operands.
pub struct Job {
    form: Form,
    is_small: bool,
    is_brief: bool,
}

enum Form {
    Map(map::Mapper),
    Reduce(reduce::Reducer),
}

impl Job {
    /// # Panics
    ///
    /// If the program has totals, and several dimensions are reduced.
    pub fn new(pass: &Pass, setting: Setting) -> Self {
        let form = match pass.reduction {
            None => Form::Map(map::Mapper::new(pass, setting)),
            Some(fold) => Form::Reduce(reduce::Reducer::new(pass, fold, setting)),
        };
        Self { form, is_small: grain(pass).is_none(), is_brief: work(pass) <= BRIEF && !pass.calls_user() }
    }

    /// Whether [`run`](Self::run) is over before other threads could be of help.
    ///
    /// A small job never calls rayon.
    pub fn is_small(&self) -> bool {
        self.is_small
    }

    /// Whether it takes a few microseconds at most, and runs none of a user's code.
    pub fn is_brief(&self) -> bool {
        self.is_brief
    }

    /// Whether any of it is compiled.
    pub fn has_chains(&self) -> bool {
        let (Form::Map(map::Mapper { evaluator, .. }) | Form::Reduce(reduce::Reducer { evaluator, .. })) =
            &self.form;
        evaluator.code.body.iter().any(|instruction| matches!(instruction, code::Instruction::Chain { .. }))
    }

    /// Computes the output, on the rayon pool of the calling thread unless the job is small.
    ///
    /// The result's bits depend neither on the number of threads nor on whether chains are compiled, but
    /// for the payload of a NaN. If a user's function unwinds, so does this, once no thread is at work on
    /// the job; the output is then written only in part.
    ///
    /// # Safety
    ///
    /// Every element that the space reaches must be valid, aligned and not used by others in a way that
    /// conflicts, and each operand must lie within one allocation. Output elements must be distinct. An input
    /// may share an element with the output only if the job is for that, has a result for each point, and
    /// reads the element at the point that writes it.
    pub unsafe fn run(&self, operands: &Operands) {
        // SAFETY: the caller's promises are those of both functions.
        unsafe {
            match &self.form {
                Form::Map(mapper) => mapper.run(operands),
                Form::Reduce(reducer) => reducer.run(operands),
            }
        }
    }
}

/// A rough count of the simple operations in a pass.
pub fn work(pass: &Pass) -> usize {
    pass.space.size().saturating_mul(cost(pass))
}

fn cost(pass: &Pass) -> usize {
    pass.cost() * if pass.calls_user() { UNKNOWN_COST } else { 1 }
}

/// The number of points that make one task, unless the pass is too small to share out.
fn grain(pass: &Pass) -> Option<usize> {
    (work(pass) > FEWEST_TASKS * GRAIN).then(|| GRAIN / cost(pass))
}

fn code_for(pass: &Pass, shape: shapes::TileShape, goal: schedule::Goal, setting: Setting) -> code::Code {
    let expansion = expansion::Expansion::of(pass);
    let (program, constants) =
        expansion.as_ref().map_or((&pass.program, &[][..]), |x| (&x.program, &x.constants));
    schedule::schedule(&schedule::Brief {
        program,
        constants,
        own_scalars: pass.scalars.len(),
        space: &pass.space,
        shape,
        goal,
        isa: setting.isa,
        compiles: setting.compiles && setting.isa.runs_chains(),
    })
}
