//! The elementwise kernel of CPU drivers: one item for each element, with axis 0 of a group along the
//! innermost loop, which the driver's compiler turns into the lanes of a vector.

use strideq_ir::Id;

use super::frame::Frame;
use super::variant::{Count, Form, Variant};
use super::{Stage, Target, fit_group};
use crate::{Dim, Pass};

/// The columns of a group over operands of different layouts.
const SQUARE: usize = 16;

pub(super) fn stage(pass: &Pass, target: Target) -> Stage {
    let cols = pass.space.innermost().extent;
    let rows = pass.space.size() / cols;
    // An input that is dense across the rows gives each of its cache lines to a whole column of a group.
    let is_across = |dim: &Dim| {
        dim.strides
            .iter()
            .zip(&pass.space.innermost().strides)
            .any(|(down, along)| down.abs() == 1 && along.unsigned_abs() >= SQUARE)
    };
    let width =
        if pass.space.dims.iter().nth_back(1).is_some_and(is_across) { cols.min(SQUARE) } else { cols };
    let group_size = fit_group(target.group_size(), [width, rows]);
    let blocks = cols.div_ceil(group_size[0]);
    let (variant, words) =
        Variant::new(
            pass,
            Form::Serial,
            1,
            target,
            |count| if count == Count::Outputs { rows } else { blocks },
        );
    Stage { variant, words, groups: blocks * rows.div_ceil(group_size[1]), group_size, partials: None }
}

pub(super) fn write_body(frame: &Frame) {
    let (k, inner) = (&frame.k, frame.variant.inner());
    let outer: Vec<usize> = (0..inner).collect();
    let item = |block, axis| k.add(k.mul(block, k.id(Id::GroupSize, axis)), k.id(Id::Local, axis));
    let (row, col) = if outer.is_empty() {
        (frame.index(0), item(frame.id(Id::Group), 0))
    } else {
        let (down, across) = frame.divide(frame.id(Id::Group), Count::Blocks);
        (item(down, 1), item(across, 0))
    };
    k.when(
        k.and(k.lt(row, frame.count(Count::Outputs)), k.lt(col, frame.count(Count::Extent(inner)))),
        || {
            frame.map_pack(&frame.along(&frame.advance(&frame.origin(), &outer, row), inner, col), 1);
        },
    );
}
