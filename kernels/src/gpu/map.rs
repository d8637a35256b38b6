//! The elementwise kernel: one item for each element, with axis 0 of a group along the innermost loop.

use strideq_ir::Id;

use super::frame::Frame;
use super::variant::{Form, Variant, Word};
use super::{Stage, Target, fit_group, word_values};
use crate::Pass;

pub(super) fn stage(pass: &Pass, target: Target) -> Stage {
    let cols = pass.space.innermost().extent;
    let rows = pass.space.size() / cols;
    let group_size = fit_group(target.group_size(), cols, rows);
    let splits = cols.div_ceil(group_size[0]);
    let variant = Variant::new(pass, Form::Map, target);
    let words = word_values(&variant, pass, |word| if word == Word::Rows { rows } else { splits });
    // Only axis 0 of a CUDA grid can count past 65,535, so it numbers the groups of all rows.
    Stage { variant, words, groups: splits * rows.div_ceil(group_size[1]), group_size, partials: None }
}

pub(super) fn write_body(frame: &Frame) {
    let k = &frame.k;
    let inner = frame.variant.dims.len() - 1;
    let outer: Vec<usize> = (0..inner).collect();
    let item = |block, axis| k.add(k.mul(block, k.id(Id::GroupSize, axis)), k.id(Id::Local, axis));
    let (group, splits) = (k.id(Id::Group, 0), frame.word(Word::Splits));
    let (row, col) = if outer.is_empty() {
        (k.constant(0i64), item(group, 0))
    } else {
        (item(k.div(group, splits), 1), item(k.rem(group, splits), 0))
    };
    k.when(k.and(k.lt(row, frame.word(Word::Rows)), k.lt(col, frame.word(Word::Extent(inner)))), || {
        let offsets = frame.advance(&frame.advance(&frame.origin(), &outer, row), &[inner], col);
        k.store(frame.outputs[0], offsets[offsets.len() - 1], frame.evaluate(&offsets)[0]);
    });
}
