//! Fusing the reductions of short rows into the pass that uses them.
//!
//! In a softmax each total would take a pass of its own, and the result another. If a group's registers or
//! the CPU's cache can hold a row, one pass reads it once and does all of that. Such a pass runs over the reductions' input, and
//! its result has that shape or theirs.

use strideq_kernels::Fold;
use strideq_kernels::cpu::LONGEST_ROW_BYTES;
use strideq_kernels::gpu::Target;
use strideq_runtime::internal::{Layout, Strides};

use super::axes::AxisSet;
use super::node::{Kind, Node};
use super::plan::{Id, Plan};
use crate::array::broadcast_strides;

/// The most entries in such a pass, and the most costly ones, such as `exp`, on a GPU. There its code is repeated for each
/// point that an item holds.
const MAX_ENTRIES: usize = 48;
const MAX_COSTLY: usize = 2;

/// The most totals in it, each of which may take local memory.
const MAX_TOTALS: usize = 4;

/// The stride past which each point of a row has a cache line of its own, and the points for which that is no harm.
const FEW_LINES: usize = 8;

/// The points that a reduction runs over, and the axes that make a row of them.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub shape: &'a [usize],
    pub axes: AxisSet,
}

impl<'a> Rows<'a> {
    pub fn of(node: &'a Node) -> Option<Self> {
        match node.kind {
            Kind::Reduce(_, axes) => Some(Self { shape: &node.arguments[0].shape, axes }),
            _ => None,
        }
    }

    fn same_as(self, other: Self) -> bool {
        self.shape == other.shape && self.axes.kept() == other.axes.kept()
    }

    /// Whether totals of this shape broadcast each over its own row.
    fn lines_up(self, totals: &[usize]) -> bool {
        let kept = self.axes.kept().result_shape(self.shape);
        kept.ends_with(totals) && kept[..kept.len() - totals.len()].iter().all(|extent| *extent == 1)
    }
}

/// The passes that need an entry.
#[derive(Clone, Copy)]
enum Users {
    None,
    /// A pass, and whether the entry goes into its result directly, and into the terms of a reduction.
    One {
        pass: Id,
        in_result: bool,
        in_terms: bool,
    },
    Several,
}

impl Users {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, users) => users,
            (
                Self::One { pass, in_result: a, in_terms: b },
                Self::One { pass: same, in_result, in_terms },
            ) if pass == same => Self::One { pass, in_result: a || in_result, in_terms: b || in_terms },
            _ => Self::Several,
        }
    }
}

impl<'a> Plan<'a> {
    /// Fuses each reduction of short rows that just one pass needs. It must run before anything but
    /// reductions is marked as stored.
    pub(super) fn fuse_rows(&mut self, target: Option<&Target>, output: Option<&Layout>) {
        if target.is_some_and(|target| target.serial_groups)
            || !self.0[..self.root()].iter().any(|entry| entry.stored)
        {
            return;
        }
        // Users come first in this order, so their passes are settled.
        let mut users = vec![Users::None; self.0.len()];
        for id in (0..self.0.len()).rev() {
            if let Users::One { pass, in_result, in_terms } = users[id]
                && self.0[id].stored
                && self.agrees(pass, id, in_result, in_terms)
                && self.has_room(pass, id, target.map_or(usize::MAX, |_| MAX_COSTLY))
                && self.is_short(id, target)
                && (target.is_some() || self.keeps_to_lines(pass, id, output.filter(|_| pass == self.root())))
            {
                self.0[id].stored = false;
            }
            let (entry, reduces) = (&self.0[id], Rows::of(self.0[id].node).is_some());
            let of_arguments = match users[id] {
                _ if entry.stored || id == self.root() => {
                    Users::One { pass: id, in_result: !reduces, in_terms: reduces }
                }
                Users::One { pass, .. } if reduces => Users::One { pass, in_result: false, in_terms: true },
                same => same,
            };
            entry.arguments.iter().for_each(|argument| users[*argument] = users[*argument].and(of_arguments));
        }
        for id in 0..self.0.len() {
            let entry = &self.0[id];
            let needs_rows =
                Rows::of(entry.node).is_some() || entry.arguments.iter().any(|x| self.0[*x].needs_rows);
            self.0[id].needs_rows = needs_rows && !entry.stored;
        }
    }

    fn is_short(&self, id: Id, target: Option<&Target>) -> bool {
        let node = self.0[id].node;
        let (Some(rows), Kind::Reduce(Fold::BuiltIn(reduction), _)) = (Rows::of(node), &node.kind) else {
            return false;
        };
        let len = rows.axes.count(rows.shape);
        let longest = |dense| match target {
            Some(target) => target.longest_row(node.dtype, dense),
            // The CPU's tiles have rows along one axis.
            None if dense
                && (0..rows.shape.len()).any(|axis| rows.axes.contains(axis) && rows.shape[axis] == len) =>
            {
                LONGEST_ROW_BYTES / node.dtype.size().max(4)
            }
            None => 0,
        };
        !reduction.finds_position()
            && (2..=longest(true)).contains(&len)
            && (len <= longest(false) || self.is_dense(id, rows))
    }

    /// Whether the pass's innermost loop, which follows its inputs' strides, will run along the rows.
    fn is_dense(&self, id: Id, rows: Rows) -> bool {
        let strides_of = |member: Id| match &self.0[member].node.kind {
            Kind::Leaf(array, _) => broadcast_strides(&array.layout, rows.shape),
            _ if self.0[member].stored => {
                broadcast_strides(&Layout::row_major(&self.0[member].node.shape).ok()?, rows.shape)
            }
            _ => None,
        };
        let inputs: Vec<Strides> = self.cone(id).into_iter().filter_map(strides_of).collect();
        let weight =
            |axis: &usize| inputs.iter().map(|strides| strides[*axis].unsigned_abs() as u128).sum::<u128>();
        let axes = (0..rows.shape.len()).rev().filter(|axis| rows.shape[*axis] > 1);
        axes.min_by_key(weight).is_none_or(|innermost| rows.axes.contains(innermost))
    }

    /// Whether the CPU can walk the rows of reduction `id` in the other operands of a pass too. It has square
    /// tiles for those that lie across, but only in a pass without totals.
    fn keeps_to_lines(&self, pass: Id, id: Id, output: Option<&Layout>) -> bool {
        let Some(rows) = Rows::of(self.0[id].node) else { return false };
        let is_across = |layout: &Layout| {
            let strides = broadcast_strides(layout, rows.shape).unwrap_or_default();
            let mut steps =
                strides.iter().zip(rows.shape).enumerate().filter(|(axis, _)| rows.axes.contains(*axis));
            steps.any(|(_, (stride, extent))| stride.unsigned_abs().min(*extent) > FEW_LINES)
        };
        let layouts = self.cone(pass).into_iter().filter_map(|member| match &self.0[member].node.kind {
            Kind::Leaf(array, _) if array.layout.shape[..] == *rows.shape => Some(&array.layout),
            _ => None,
        });
        !layouts.chain(output.filter(|layout| layout.shape[..] == *rows.shape)).any(is_across)
    }

    /// Whether each point of the pass needs only the total of its own row.
    fn agrees(&self, pass: Id, id: Id, in_result: bool, in_terms: bool) -> bool {
        let (result, totals) = (&self.0[pass].node.shape, &self.0[id].node.shape);
        Rows::of(self.0[id].node).is_some_and(|rows| {
            let lines_up = rows.lines_up(totals);
            (!in_terms || lines_up)
                && (!in_result || result == totals || (lines_up && result[..] == *rows.shape))
        })
    }

    /// Whether the pass, with reduction `id` in it, is small and has rows of only one kind.
    fn has_room(&self, pass: Id, id: Id, most_costly: usize) -> bool {
        let Some(rows) = Rows::of(self.0[id].node) else { return false };
        let (mut members, mut totals, mut costly, mut next) = (vec![pass], 0, 0, 0);
        while let Some(&member) = members.get(next) {
            next += 1;
            let entry = &self.0[member];
            if entry.stored && member != pass && member != id {
                continue;
            }
            let own = Rows::of(entry.node);
            totals += usize::from(own.is_some());
            costly += entry.node.costly_calls();
            // A user's function may be of any size, and must not see the points that pad a row.
            let calls_user = matches!(entry.node.kind, Kind::Call(_) | Kind::Reduce(Fold::User(..), _));
            for argument in &entry.arguments {
                if !members.contains(argument) {
                    members.push(*argument);
                }
            }
            if calls_user
                || own.is_some_and(|own| !own.same_as(rows))
                || totals > MAX_TOTALS
                || costly > most_costly
                || members.len() > MAX_ENTRIES
            {
                return false;
            }
        }
        true
    }
}
