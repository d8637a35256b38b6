//! The reduction kernel.
//!
//! A group is lanes by outputs, with axis 0 along whichever is dense in memory. Each lane totals
//! its share of an output's terms, and the lanes combine in a tree. An output with more terms than
//! one group should take is split between groups, whose partial results a further launch reduces.
//! Nothing depends on timing, so the bits are the same on every run.

use smallvec::smallvec;
use strideq_ir::{Buffer, Id, Value, Variable};

use super::frame::Frame;
use super::variant::{Form, Variant, Word};
use super::{MAX_GROUP, Partials, Stage, Target, fit_group, word_values};
use crate::ops::lowering::minimum;
use crate::{Dim, Fold, Pass, PerOperand, Program, Source, Space};

/// The terms that a lane adds in a row before it starts a new subtotal, which bounds rounding errors.
const RUN: usize = 16;

/// The fewest and the most terms that a lane takes, if there are that many.
const SHARE: (usize, usize) = (64, 1024);

/// The number of items that fills a large GPU. Past it, lanes take more terms each.
const BUSY_ITEMS: usize = 1 << 18;

pub(super) fn stage(pass: &Pass, fold: Fold, target: Target) -> Stage {
    let outputs = pass.space.output_size();
    let terms = pass.space.size() / outputs;
    let along_rows = pass.space.innermost().reduced;
    let size = target.group_size();
    let group_size = match (target.serial_groups, along_rows) {
        (true, _) => fit_group(size, outputs, 1),
        (false, true) => fit_group(size, terms, outputs),
        // A warp's width of outputs keeps loads coalesced.
        (false, false) => {
            fit_group(size, outputs.min(if terms < SHARE.0 { size } else { 32 }), terms.div_ceil(8))
        }
    };
    let cooperative = !target.serial_groups && group_size[usize::from(!along_rows)] > 1;
    let [lanes, outputs_per_group] = match (cooperative, along_rows) {
        (false, _) => [1, group_size[0] * group_size[1]],
        (true, true) => group_size,
        (true, false) => [group_size[1], group_size[0]],
    };
    let group_size = if cooperative { group_size } else { [outputs_per_group, 1] };
    let terms_per_split = lanes * (pass.space.size() / BUSY_ITEMS).clamp(SHARE.0, SHARE.1);
    let splits = terms.div_ceil(terms_per_split);

    // Partial results lie so that neighbouring groups write, and the next launch reads, densely.
    let (split_stride, output_stride) = if along_rows { (1, splits) } else { (outputs, 1) };
    let partial = splits > 1;
    let first = partial.then(|| write_to_partials(pass, output_stride));
    let first = first.as_ref().unwrap_or(pass);
    let variant =
        Variant::new(first, Form::Reduce { fold: fold.without_identity(), cooperative, partial }, target);
    let words = word_values(&variant, first, |word| match word {
        Word::Rows => outputs,
        Word::Splits => splits,
        Word::Terms => terms,
        Word::TermsPerSplit => terms_per_split,
        _ => split_stride,
    });
    let partials = partial.then(|| {
        let dtypes = variant.output_dtypes();
        let mut program = Program::default();
        let slots: Vec<_> = dtypes.iter().map(|dtype| program.push_input(Source::Memory(*dtype))).collect();
        (program.value, program.position) = (slots[0], slots.get(1).copied());

        let output = pass.space.output();
        let operands = |inputs: isize, output: isize| -> PerOperand {
            slots.iter().map(|_| inputs).chain([output]).collect()
        };
        let kept = pass.space.dims.iter().zip(&first.space.dims).filter(|(dim, _)| !dim.reduced);
        let dims = kept
            .map(|(dim, written)| Dim {
                strides: operands(written.strides[output], dim.strides[output]),
                ..*dim
            })
            .chain([Dim { extent: splits, reduced: true, strides: operands(split_stride as isize, 0) }]);
        let space = Space::new(dims, operands(0, pass.space.offsets[output]), &program.inputs);
        let rest = Pass { program, scalars: smallvec![], space, reduction: Some(fold) };
        Partials { dtypes, len: outputs * splits, rest }
    });
    Stage { variant, words, groups: splits * outputs.div_ceil(outputs_per_group), group_size, partials }
}

/// `pass` with its outputs in the order of its loops, `stride` elements apart.
fn write_to_partials(pass: &Pass, mut stride: usize) -> Pass {
    let mut pass = pass.clone();
    let output = pass.space.output();
    pass.space.offsets[output] = 0;
    for dim in pass.space.dims.iter_mut().rev().filter(|dim| !dim.reduced) {
        dim.strides[output] = stride as isize;
        stride *= dim.extent;
    }
    pass
}

/// A running value, and its position if the reduction finds one.
struct Total<'a> {
    frame: &'a Frame<'a>,
    fold: Fold<()>,
    parts: Vec<Variable>,
}

impl<'a> Total<'a> {
    fn new(frame: &'a Frame, fold: Fold<()>) -> Self {
        let (k, program) = (&frame.k, &frame.variant.program);
        let identity = match fold {
            Fold::BuiltIn(reduction) => k.constant(reduction.identity(program.dtype(program.value))),
            Fold::User(..) => frame.word(Word::Identity),
        };
        let parts = [Some(identity), program.position.map(|_| k.constant(i64::MAX))];
        Self { frame, fold, parts: parts.into_iter().flatten().map(|part| k.variable(part)).collect() }
    }

    fn read(&self) -> Vec<Value> {
        self.parts.iter().map(|part| self.frame.k.read(*part)).collect()
    }

    fn add(&self, term: &[Value]) {
        let (k, held) = (&self.frame.k, self.read());
        let value = match self.fold {
            Fold::BuiltIn(reduction) => reduction.combine(k, held[0], term[0]),
            Fold::User(operator, ()) => self.frame.call(&operator.definition, &[held[0], term[0]]),
        };
        k.assign(self.parts[0], value);
        if let Some(&position) = self.parts.get(1) {
            // If either side is NaN then so is `value`.
            let claim = |side: &[Value]| {
                k.select(k.or(k.eq(side[0], value), k.ne(side[0], side[0])), side[1], k.constant(i64::MAX))
            };
            k.assign(position, minimum(k, claim(&held), claim(term)));
        }
    }
}

pub(super) fn write_body(frame: &Frame, fold: Fold<()>, cooperative: bool) {
    let (k, dims) = (&frame.k, &frame.variant.dims);
    let (reduced, kept): (Vec<usize>, Vec<usize>) = (0..dims.len()).partition(|dim| dims[*dim].reduced);
    let output_axis = u8::from(cooperative && dims[dims.len() - 1].reduced);
    let (zero, one) = (k.constant(0i64), k.constant(1i64));
    let (lane, lanes) = if cooperative {
        (k.id(Id::Local, 1 - output_axis), k.id(Id::GroupSize, 1 - output_axis))
    } else {
        (zero, one)
    };
    let (group, splits) = (k.id(Id::Group, 0), frame.word(Word::Splits));
    let split = k.rem(group, splits);
    let output =
        k.add(k.mul(k.div(group, splits), k.id(Id::GroupSize, output_axis)), k.id(Id::Local, output_axis));
    let has_output = k.lt(output, frame.word(Word::Rows));
    let origin = frame.advance(&frame.origin(), &kept, output);

    let total = Total::new(frame, fold);
    k.when(has_output, || {
        let share = frame.word(Word::TermsPerSplit);
        let start = k.mul(split, share);
        let end = minimum(k, k.add(start, share), frame.word(Word::Terms));
        let run = k.mul(lanes, k.constant(RUN as i64));
        k.for_range(k.add(start, lane), end, run, |run_start| {
            let subtotal = Total::new(frame, fold);
            k.for_range(run_start, minimum(k, k.add(run_start, run), end), lanes, |term| {
                subtotal.add(&frame.evaluate(&frame.advance(&origin, &reduced, term)));
            });
            total.add(&subtotal.read());
        });
    });
    if cooperative {
        let width = k.id(Id::GroupSize, 0);
        combine_lanes(&total, lane, lanes, if output_axis == 1 { one } else { width });
    }

    k.when(k.and(has_output, k.eq(lane, zero)), || {
        let offset = k.add(origin[origin.len() - 1], k.mul(split, frame.word(Word::SplitStride)));
        // A final position is stored without its value.
        for (buffer, part) in frame.outputs.iter().rev().zip(total.read().into_iter().rev()) {
            k.store(*buffer, offset, part);
        }
    });
}

/// Leaves the total of all lanes in lane 0. Neighbouring lanes are `spacing` items apart in the group.
fn combine_lanes(total: &Total, lane: Value, lanes: Value, spacing: Value) {
    let k = &total.frame.k;
    let shared: Vec<Buffer> =
        total.read().iter().map(|part| k.local_array(k.dtype(*part), MAX_GROUP)).collect();
    let item = k.add(k.mul(k.id(Id::Local, 1), k.id(Id::GroupSize, 0)), k.id(Id::Local, 0));
    let publish = || shared.iter().zip(total.read()).for_each(|(array, part)| k.store(*array, item, part));
    let one = k.constant(1i64);
    publish();
    let active = k.variable(lanes);
    k.repeat_while(
        || k.gt(k.read(active), one),
        || {
            let half = k.shr(k.read(active), one);
            k.barrier();
            k.when(k.lt(lane, half), || {
                let partner = k.add(item, k.mul(half, spacing));
                total.add(&shared.iter().map(|array| k.load(*array, partner)).collect::<Vec<_>>());
                publish();
            });
            k.assign(active, half);
        },
    );
}
