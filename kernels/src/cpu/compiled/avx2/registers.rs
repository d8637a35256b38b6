//! Where each value lives.
//!
//! One turn of the main loop runs several *copies* of the instructions side by side, so that none waits
//! for the one before it. A value that changes from point to point therefore takes a group of registers.

use std::cmp::Reverse;

use super::VECTOR_BYTES;
use super::vectors::{Operation, Pace, Vectors};

/// The registers that hold values. The other two hold what one instruction needs.
pub(super) const USABLE: usize = 14;

const MAX_COPIES: usize = 6;

/// The most instructions in the main loop that has several copies, so that it stays in the cache of decoded ones.
const MAX_TURN: usize = 1024;

#[derive(Clone, Copy, Default)]
pub(super) struct Home {
    pub is_used: bool,
    /// The first of its group, or the one that it is kept in for a whole row.
    pub register: Option<usize>,
    /// Where it is in the frame, if it is computed before a row.
    pub frame_offset: usize,
}

pub(super) struct Allocation {
    /// One for each instruction.
    pub homes: Vec<Home>,
    pub copies: usize,
    pub frame_bytes: usize,
}

impl Allocation {
    /// There is none if more values are alive at once than there are registers.
    pub fn new(Vectors { instructions, .. }: &Vectors) -> Option<Self> {
        let mut homes = vec![Home::default(); instructions.len()];
        let (mut last_use, mut uses_in_loop) = (vec![0; homes.len()], vec![0; homes.len()]);
        for (id, instruction) in instructions.iter().enumerate().rev() {
            homes[id].is_used |= matches!(instruction.operation, Operation::Store { .. });
            for &argument in if homes[id].is_used { &instruction.arguments[..] } else { &[] } {
                homes[argument].is_used = true;
                last_use[argument] = last_use[argument].max(id);
                uses_in_loop[argument] += usize::from(instruction.pace == Pace::Point);
            }
        }

        // The last use of what each group holds.
        let (mut groups, mut frame_bytes, mut turn) = (Vec::<usize>::new(), 0, 0);
        for (id, (instruction, home)) in instructions.iter().zip(&mut homes).enumerate() {
            turn += usize::from(home.is_used && instruction.pace == Pace::Point);
            match instruction.operation {
                _ if !home.is_used => {}
                Operation::Constant(_) | Operation::Store { .. } => {}
                _ if instruction.pace != Pace::Point => {
                    home.frame_offset = frame_bytes;
                    frame_bytes += VECTOR_BYTES;
                }
                _ => {
                    let group =
                        groups.iter().position(|held_until| *held_until <= id).unwrap_or(groups.len());
                    groups.resize(groups.len().max(group + 1), 0);
                    (groups[group], home.register) = (last_use[id], Some(group));
                }
            }
        }
        if groups.len() > USABLE {
            return None;
        }

        // A short chain waits for memory, and not for its own results.
        let wanted = if turn > 16 { MAX_COPIES.min(MAX_TURN / turn).max(1) } else { 4 };
        let copies = wanted.min(USABLE / groups.len().max(1));
        homes.iter_mut().filter_map(|home| home.register.as_mut()).for_each(|group| *group *= copies);
        let mut steady: Vec<usize> = (0..homes.len())
            .filter(|id| instructions[*id].pace != Pace::Point && uses_in_loop[*id] > 0)
            .collect();
        steady.sort_by_key(|id| Reverse(uses_in_loop[*id]));
        for (id, register) in steady.into_iter().zip(groups.len() * copies..USABLE) {
            homes[id].register = Some(register);
        }
        Some(Self { homes, copies, frame_bytes })
    }
}
