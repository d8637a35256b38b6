//! Turning one stored node, and all that is fused into it, into a pass.

use std::cmp::Reverse;

use smallvec::SmallVec;
use strideq_ir::Constant;
use strideq_kernels::{Dim, Fold, Pass, PerOperand, Program, Slot, Source, Space, Step};
use strideq_runtime::internal::{Layout, Strides, may_share_bytes};

use super::axes::AxisSet;
use super::node::Kind;
use super::plan::{Entry, Id, Plan};
use crate::Result;
use crate::array::{RawArray, broadcast_strides};

/// The values of the stored entries that have run and are still needed.
pub(super) type Stored = [Option<RawArray>];

/// One input of a pass.
pub(super) struct Input<'a> {
    /// The array, unless the input counts positions.
    pub array: Option<&'a RawArray>,
    /// The version that a user's array must still have.
    pub version: Option<u64>,
    /// Along each axis of the pass.
    pub strides: Strides,
}

/// A pass that lacks only its output.
pub(super) struct Fused<'a> {
    pub inputs: SmallVec<[Input<'a>; 4]>,
    program: Program,
    scalars: SmallVec<[Constant; 4]>,
    shape: &'a [usize],
    reduction: Option<(Fold, AxisSet)>,
}

impl<'a> Fused<'a> {
    /// The pass that gives entry `id`, repeated to fill `shape`. If it is stored already, that is a copy.
    ///
    /// A reduction that has yet to run must be given its own shape.
    pub fn new(plan: &Plan<'a>, stored: &'a Stored, id: Id, shape: &'a [usize]) -> Self {
        let entry = &plan.0[id];
        let mut members = if stored[id].is_none() { plan.cone(id) } else { Vec::new() };
        let (value, shape, reduction) = match entry.node.kind {
            Kind::Reduce(reduction, axes) if stored[id].is_none() => {
                (entry.arguments[0], &entry.node.arguments[0].shape[..], Some((reduction, axes)))
            }
            _ => {
                members.push(id);
                (id, shape, None)
            }
        };
        let mut fused = Self {
            inputs: SmallVec::new(),
            program: Program::default(),
            scalars: SmallVec::new(),
            shape,
            reduction,
        };
        fused.program.steps.reserve(members.len());

        // A number gets a step at each use, so that the kernel is the same when two happen to be equal.
        members.retain(|member| !matches!(plan.0[*member].node.kind, Kind::Scalar(_)));
        let mut slots: SmallVec<[Slot; 32]> = SmallVec::new();
        let slot_of = |fused: &mut Self, slots: &[Slot], id: Id| match plan.0[id].node.kind {
            Kind::Scalar(value) => fused.push_scalar(value),
            _ => slots[members.partition_point(|member| *member < id)],
        };
        for &member in &members {
            let Entry { node, arguments, .. } = &plan.0[member];
            let source = Source::Memory(node.dtype);
            slots.push(match (&stored[member], &node.kind) {
                (Some(array), _) => fused.push_input(source, &array.layout, Some(array), None),
                (None, Kind::Leaf(array, version)) => {
                    fused.push_input(source, &array.layout, Some(array), Some(*version))
                }
                (None, Kind::Position(strides)) => fused.push_position(&node.shape, strides.clone()),
                (None, kind) => {
                    let slots: SmallVec<[Slot; 3]> =
                        arguments.iter().map(|id| slot_of(&mut fused, &slots, *id)).collect();
                    let step = match (kind, &slots[..]) {
                        (Kind::Cast, &[x]) => Step::Cast(x),
                        (Kind::Select, &[condition, x, y]) => Step::Select([condition, x, y]),
                        (Kind::Apply(op), &[x]) => Step::Apply(*op, [x, x]),
                        (Kind::Apply(op), &[x, y]) => Step::Apply(*op, [x, y]),
                        (Kind::Call(function), slots) => {
                            Step::Call(function, std::array::from_fn(|n| slots.get(n).copied().unwrap_or(0)))
                        }
                        _ => unreachable!("a reduction is stored before its users run"),
                    };
                    fused.program.push(step, node.dtype)
                }
            });
        }
        fused.program.value = slot_of(&mut fused, &slots, value);
        if let Some((_, axes)) = reduction.filter(|(reduction, _)| reduction.finds_position()) {
            fused.program.position = Some(fused.push_position(shape, axes.counting_strides(shape)));
        }
        fused
    }

    fn push_scalar(&mut self, value: Constant) -> Slot {
        self.scalars.push(value);
        self.program.push(Step::Scalar(self.scalars.len() as u16 - 1), value.dtype())
    }

    fn push_position(&mut self, shape: &[usize], strides: Strides) -> Slot {
        self.push_input(Source::Position, &Layout { shape: shape.into(), strides, offset: 0 }, None, None)
    }

    fn push_input(
        &mut self,
        source: Source,
        layout: &Layout,
        array: Option<&'a RawArray>,
        version: Option<u64>,
    ) -> Slot {
        let strides =
            broadcast_strides(layout, self.shape).unwrap_or_else(|| unreachable!("nodes check their shapes"));
        self.inputs.push(Input { array, version, strides });
        self.program.push_input(source)
    }

    /// A dense layout for the result, in the order of the inputs that have its full shape, if they agree.
    pub fn natural_layout(&self, shape: &[usize]) -> Result<Layout> {
        let order = |input: &Input| {
            let mut axes: SmallVec<[usize; 4]> = (0..shape.len()).collect();
            axes.sort_by_key(|axis| Reverse(input.strides[*axis].unsigned_abs()));
            axes
        };
        let is_full = |input: &&Input| {
            input.array.is_some() && input.strides.iter().zip(shape).all(|(s, n)| *s != 0 || *n == 1)
        };
        let inputs = if self.reduction.is_none() && shape.len() > 1 { &self.inputs[..] } else { &[] };
        let mut orders = inputs.iter().filter(is_full).map(order);
        let is_row_major = |order: &[usize]| order.iter().filter(|axis| shape[**axis] != 1).is_sorted();
        match orders.next() {
            Some(first) if !is_row_major(&first) && orders.all(|other| other == first) => {
                Layout::dense(shape, first.into_iter())
            }
            _ => Layout::row_major(shape),
        }
    }

    /// Whether writing `target` could change what this pass has yet to read.
    pub fn conflicts_with(&self, target: &RawArray) -> bool {
        self.inputs.iter().any(|input| {
            let Some(array) = input.array.filter(|array| array.allocation == target.allocation) else {
                return false;
            };
            let in_step = self.reduction.is_none()
                && (array.layout.offset, array.element.bytes) == (target.layout.offset, target.element.bytes)
                && target
                    .layout
                    .axes()
                    .zip(&input.strides)
                    .all(|((extent, stride), own)| extent == 1 || stride == *own);
            !in_step
                && may_share_bytes(&array.layout, array.element.bytes, &target.layout, target.element.bytes)
        })
    }

    /// The whole pass, and its inputs.
    pub fn writing(self, output: &Layout) -> (Pass, SmallVec<[Input<'a>; 4]>) {
        let axes = self.reduction.map(|(_, axes)| axes);
        let mut output_strides = output.strides.iter();
        let dims = self.shape.iter().enumerate().map(|(axis, &extent)| {
            let reduced = axes.is_some_and(|axes| axes.contains(axis));
            let has_axis = !reduced || axes.is_some_and(|axes| axes.keep);
            let stride =
                has_axis.then(|| output_strides.next()).flatten().filter(|_| !reduced).copied().unwrap_or(0);
            Dim {
                extent,
                reduced,
                strides: self.inputs.iter().map(|input| input.strides[axis]).chain([stride]).collect(),
            }
        });
        let offsets = self.inputs.iter().map(|input| input.array.map_or(0, |array| array.layout.offset));
        let offsets: PerOperand = offsets.chain([output.offset]).map(|offset| offset as isize).collect();
        // Over no axes each result is its one term, or that term's position.
        let (mut program, mut reduction) = (self.program, self.reduction.map(|(reduction, _)| reduction));
        let space = Space::new(dims, offsets, &program.inputs);
        if !space.dims.iter().any(|dim| dim.reduced) {
            (program.value, reduction) = (program.position.take().unwrap_or(program.value), None);
        }
        (Pass { program, scalars: self.scalars, space, reduction }, self.inputs)
    }
}
