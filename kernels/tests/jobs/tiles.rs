//! Every shape of tile gives what plain loops over the points do.

use fastrand::Rng;
use strideq_ir::{Constant, DType};
use strideq_kernels::cpu::Isa;
use strideq_kernels::{Dim, Op, Pass, Program, Reduction, Source, Space, Step};

use crate::memory::{Buffer, run};

/// Extents on both sides of each limit that picks a shape.
const SHAPES: &[&[usize]] = &[
    &[70_003],
    &[2, 65_538],
    &[3, 5001],
    &[18, 4300],
    &[2, 131, 520],
    &[700, 3],
    &[300, 8],
    &[290, 12],
    &[300, 17],
    &[70, 46],
    &[67, 130],
    &[9, 300],
    &[260, 5, 3],
    &[3, 280, 2],
    &[4, 3, 2, 70],
];

/// What is made of `a * b + 3`.
#[derive(Clone, Copy, Debug)]
enum Use {
    Stored,
    Reduced(Reduction),
    /// Less the greatest of its row, and then stored, summed or searched.
    Centred(Option<Reduction>),
    /// The sum of each row, times the greatest.
    PerRow,
}

/// A layout in any order of the axes, with some reversed, spread out or repeated. Also its start and its span.
fn random_layout(rng: &mut Rng, shape: &[usize], may_repeat: bool) -> (Vec<isize>, isize, usize) {
    let mut order: Vec<usize> = (0..shape.len()).rev().collect();
    if rng.u8(..3) == 0 {
        rng.shuffle(&mut order);
    }
    let (mut strides, mut start, mut len) = (vec![0; shape.len()], 0, 1);
    for axis in order {
        let step = rng.choice([1, 1, 1, 1, 1, -1, 2, isize::from(!may_repeat)]).unwrap();
        strides[axis] = if shape[axis] == 1 { 0 } else { step * len as isize };
        start -= strides[axis].min(0) * (shape[axis] as isize - 1);
        len += strides[axis].unsigned_abs() * (shape[axis] - 1);
    }
    (strides, start, len)
}

fn program(what: Use, is_plain: bool) -> Program {
    let mut program = Program::default();
    let [a, b] = [(); 2].map(|()| program.push_input(Source::Memory(DType::I32)));
    let mut push = |step| program.push(step, DType::I32);
    let (product, three) = (push(Step::Apply(Op::Multiply, [a, b])), push(Step::Scalar(0)));
    let x = if is_plain { a } else { push(Step::Apply(Op::Add, [product, three])) };
    program.value = match what {
        Use::Stored | Use::Reduced(_) => x,
        Use::Centred(_) => {
            let greatest = push(Step::Total(Reduction::Max, x));
            push(Step::Apply(Op::Subtract, [x, greatest]))
        }
        Use::PerRow => {
            let totals = [Reduction::Sum, Reduction::Max].map(|reduction| push(Step::Total(reduction, x)));
            push(Step::Apply(Op::Multiply, totals))
        }
    };
    if matches!(what, Use::Reduced(reduction) | Use::Centred(Some(reduction)) if reduction.finds_position()) {
        program.position = Some(program.push_input(Source::Position));
    }
    program
}

/// The result for each of a row's points.
fn expected(what: Use, row: &[i32]) -> Vec<i64> {
    let (least, greatest) = (*row.iter().min().unwrap(), *row.iter().max().unwrap());
    let position = |wanted| row.iter().position(|x| *x == wanted).unwrap() as i64;
    let total = match what {
        Use::Stored => return row.iter().map(|x| i64::from(*x)).collect(),
        Use::Centred(then) => {
            return expected(
                then.map_or(Use::Stored, Use::Reduced),
                &row.iter().map(|x| x - greatest).collect::<Vec<_>>(),
            );
        }
        Use::PerRow => row.iter().sum::<i32>().wrapping_mul(greatest).into(),
        Use::Reduced(Reduction::Sum) => row.iter().sum::<i32>().into(),
        Use::Reduced(Reduction::Min) => least.into(),
        Use::Reduced(Reduction::ArgMin) => position(least),
        Use::Reduced(_) => position(greatest),
    };
    vec![total; row.len()]
}

/// The offset of each point along some axes, in row-major order.
fn offsets(shape: &[usize], strides: &[isize], is_wanted: impl Fn(usize) -> bool) -> Vec<isize> {
    (0..shape.len()).filter(|axis| is_wanted(*axis)).fold(vec![0], |offsets, axis| {
        offsets
            .iter()
            .flat_map(|offset| (0..shape[axis] as isize).map(move |at| offset + at * strides[axis]))
            .collect()
    })
}

fn check(rng: &mut Rng, shape: &[usize], what: Use) {
    let (reduction, one_axis) = match what {
        Use::Stored => (None, Some(usize::MAX)),
        Use::Reduced(reduction) => (Some(reduction), None),
        Use::Centred(then) => (then, Some(rng.usize(..shape.len()))),
        Use::PerRow => (None, Some(rng.usize(..shape.len()))),
    };
    let axes = rng.usize(1..1 << shape.len());
    let is_reduced = |axis: usize| one_axis.map_or(axes >> axis & 1 == 1, |only| only == axis);
    let is_per_row = reduction.is_some() || matches!(what, Use::PerRow);
    let result_shape: Vec<usize> =
        (0..shape.len()).map(|axis| if is_per_row && is_reduced(axis) { 1 } else { shape[axis] }).collect();
    let [a, b, result] = [(shape, true), (shape, true), (&result_shape, false)]
        .map(|(shape, may_repeat)| random_layout(rng, shape, may_repeat));
    let values = [a.2, b.2].map(|len| (0..len).map(|_| rng.i32(-30..30)).collect::<Vec<_>>());

    let is_plain = rng.u8(..3) == 0;
    let program = program(what, is_plain);
    let counting = |axis: usize| {
        (axis + 1..shape.len()).filter(|x| is_reduced(*x)).map(|x| shape[x] as isize).product::<isize>()
    };
    let dims = (0..shape.len()).map(|axis| {
        let position = program.position.map(|_| if is_reduced(axis) { counting(axis) } else { 0 });
        let strides = [a.0[axis], b.0[axis]].into_iter().chain(position).chain([result.0[axis]]).collect();
        Dim { extent: shape[axis], reduced: is_reduced(axis), strides }
    });
    let starts = [a.1, b.1].into_iter().chain(program.position.map(|_| 0)).chain([result.1]).collect();
    let space = Space::new(dims, starts, &program.inputs);
    let (dtype, scalars) = (program.output_dtype(), vec![3i32.into()].into());
    let pass = Pass { program, scalars, space, reduction: reduction.map(Into::into) };

    let mut wanted = Buffer::new(dtype, result.2, true).bits();
    let [firsts, along] = [false, true].map(|reduced| {
        [&a, &b, &result].map(|layout| offsets(shape, &layout.0, |axis| is_reduced(axis) == reduced))
    });
    for first in (0..firsts[0].len()).map(|row| firsts.each_ref().map(|firsts| firsts[row])) {
        let at = |operand: usize, point: usize| {
            ([a.1, b.1, result.1][operand] + first[operand] + along[operand][point]) as usize
        };
        let term = |point| {
            if is_plain {
                values[0][at(0, point)]
            } else {
                values[0][at(0, point)] * values[1][at(1, point)] + 3
            }
        };
        for (point, value) in
            expected(what, &(0..along[0].len()).map(term).collect::<Vec<_>>()).into_iter().enumerate()
        {
            wanted[at(2, point)] = Constant::from_int(dtype, value.into()).bits();
        }
    }
    let inputs =
        values.map(|values| Buffer::of(DType::I32, values.into_iter().map(Constant::from), rng.bool()));
    for compiles in [false, true] {
        let mut output = Buffer::new(dtype, result.2, rng.bool());
        run(&pass, &inputs, &mut output, Isa::best(), compiles);
        assert!(output.bits() == wanted, "{what:?}, compiled: {compiles}, {pass:?}");
    }
}

#[test]
fn maps_reductions_and_totals_are_right_in_every_layout() {
    use Reduction::*;
    let mut rng = Rng::with_seed(7);
    let reduced = [Sum, Min, ArgMin, ArgMax].map(Use::Reduced);
    let centred = [None, Some(Sum), Some(ArgMin)].map(Use::Centred);
    for what in [Use::Stored, Use::PerRow].into_iter().chain(reduced).chain(centred) {
        for shape in SHAPES {
            (0..10).for_each(|_| check(&mut rng, shape, what));
        }
    }
}
