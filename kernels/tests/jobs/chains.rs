//! Compiled chains give the bits of the loops, and touch nothing outside their operands.

use fastrand::Rng;
use strideq_ir::{Constant, DType};
use strideq_kernels::cpu::Isa;
use strideq_kernels::{Dim, Op, Pass, Program, Slot, Source, Space, Step};

use crate::memory::{Buffer, run};

/// The values at which instructions and Rust are likeliest to differ.
fn edges(dtype: DType) -> Vec<Constant> {
    let powers = [0, 1, 3, 5, 6, 7, 8, 15, 16, 24, 31, 32, 63, 64].map(|power| 1i128 << power);
    let whole = powers.iter().flat_map(|power| [power - 1, *power, power + 1, -power, -power - 1]);
    let fractions = [
        -0.0,
        0.5,
        -0.5,
        1.5,
        2.5,
        -2.7,
        255.9,
        1e-40,
        1e-310,
        1e-6,
        f64::NAN,
        f64::INFINITY,
        -f64::INFINITY,
    ];
    let mut edges: Vec<Constant> = Vec::new();
    for edge in
        whole.map(|x| Constant::from_int(dtype, x)).chain(fractions.map(|x| Constant::from_float(dtype, x)))
    {
        edges.extend(Some(edge).filter(|edge| !edges.contains(edge)));
    }
    edges
}

/// Compares the two ways to run a pass, and returns whether there was a chain.
#[track_caller]
fn agree(pass: &Pass, inputs: &[Buffer], len: usize, at_end: bool) -> bool {
    let [(_, by_loops), (job, compiled)] = [false, true].map(|compiles| {
        let mut output = Buffer::new(pass.program.output_dtype(), len, at_end);
        (run(pass, inputs, &mut output, Isa::best(), compiles), output)
    });
    assert!(compiled.bytes() == by_loops.bytes() || compiled.bits() == by_loops.bits(), "{pass:?}");
    job.has_chains()
}

fn map(program: Program, dims: impl IntoIterator<Item = (usize, Vec<isize>)>, offsets: Vec<isize>) -> Pass {
    let dims =
        dims.into_iter().map(|(extent, strides)| Dim { extent, reduced: false, strides: strides.into() });
    Pass {
        space: Space::new(dims, offsets.into(), &program.inputs),
        program,
        scalars: Default::default(),
        reduction: None,
    }
}

#[test]
fn every_step_agrees_on_every_pair_of_edges() {
    for &dtype in DType::ALL.iter().filter(|dtype| !dtype.is_complex()) {
        let (edges, mut base) = (edges(dtype), Program::default());
        let (inputs, len) =
            ([true, false].map(|at_end| Buffer::of(dtype, edges.iter().copied(), at_end)), edges.len());
        let [x, y] = [(); 2].map(|()| base.push_input(Source::Memory(dtype)));
        let condition = base.push(Step::Apply(Op::Less, [x, y]), DType::Bool);
        let functions = Op::ALL.iter().filter(|op| op.domain().contains(dtype));
        let functions = functions.map(|op| (Step::Apply(*op, [x, op.arity() as Slot - 1]), op.result(dtype)));
        let casts = DType::ALL.iter().map(|to| (Step::Cast(x), *to));
        for (step, result) in functions.chain(casts).chain([(Step::Select([condition, x, y]), dtype)]) {
            let mut program = base.clone();
            program.value = program.push(step, result);
            // Each argument is the one that stays the same along a row, in turn.
            for [down, across] in [[0, 1], [1, 0]] {
                let dims = [(len, vec![down, across, len as isize]), (len, vec![across, down, 1])];
                agree(&map(program.clone(), dims, vec![0; 3]), &inputs, len * len, true);
            }
        }
    }
}

fn random_program(rng: &mut Rng, dtypes: &[DType], scalars: &mut Vec<Constant>) -> Program {
    let mut program = Program::default();
    (0..rng.usize(1..5)).for_each(|_| _ = program.push_input(Source::Memory(*rng.choice(dtypes).unwrap())));
    // The longest keep more values alive than there are registers.
    for _ in 0..rng.choice([1, 4, 12, 40, 150]).unwrap() {
        let x = program.steps.len().saturating_sub(rng.usize(1..3)) as Slot;
        let dtype = program.dtype(x);
        let like = |rng: &mut Rng, program: &Program, dtype| {
            let slots = (0..program.steps.len() as Slot).filter(|slot| program.dtype(*slot) == dtype);
            rng.choice(slots.collect::<Vec<_>>())
        };
        let y = match like(rng, &program, dtype) {
            Some(slot) if rng.u8(..4) > 0 => slot,
            _ => {
                scalars.extend(rng.choice(edges(dtype)));
                program.push(Step::Scalar(scalars.len() as u16 - 1), dtype)
            }
        };
        // The sign of a NaN is not promised, so nothing may look at it.
        let is_fit = |op: &&Op| op.domain().contains(dtype) && !matches!(op, Op::Copysign | Op::SignBit);
        let cheap = Op::ALL.iter().filter(is_fit).filter(|op| !op.is_costly() || **op == Op::Exp);
        let op = *rng.choice(cheap.collect::<Vec<_>>()).unwrap();
        program.value = match (rng.u8(..8), like(rng, &program, DType::Bool)) {
            (0, _) => program.push(Step::Cast(x), *rng.choice(dtypes).unwrap()),
            (1, Some(condition)) => program.push(Step::Select([condition, x, y]), dtype),
            _ => {
                program.push(Step::Apply(op, if op.arity() == 1 { [x, x] } else { [x, y] }), op.result(dtype))
            }
        };
    }
    program
}

#[test]
fn random_programs_agree_in_random_layouts() {
    const CASES: u64 = 1500;
    let real: Vec<DType> = DType::ALL.iter().copied().filter(|dtype| !dtype.is_complex()).collect();
    let mut with_chains = 0;
    for seed in 0..CASES {
        let (mut rng, mut scalars) = (Rng::with_seed(seed), Vec::new());
        let dtypes = [(); 2].map(|()| *rng.choice(&real).unwrap());
        let program = random_program(&mut rng, &dtypes, &mut scalars);
        let (rows, cols) = (rng.usize(1..5), rng.choice([1, 3, 16, 40, 250, 1100]).unwrap() + rng.usize(..3));
        let (mut strides, mut offsets, mut inputs) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        for slot in 0..program.inputs.len() as Slot {
            let across = if rng.bool() { 1 } else { rng.isize(-5..=5) };
            let down = rng.choice([0, 1, across * cols as isize, across * cols as isize + 7]).unwrap();
            let reach = [down * (rows as isize - 1), across * (cols as isize - 1)];
            let (dtype, len) =
                (program.dtype(slot), 1 + reach.iter().map(|x| x.unsigned_abs()).sum::<usize>());
            let (edges, at_end) = (edges(dtype), rng.bool());
            inputs.push(Buffer::of(dtype, (0..len).map(|_| *rng.choice(&edges).unwrap()), at_end));
            offsets.push(-reach.iter().map(|x| x.min(&0)).sum::<isize>());
            strides.iter_mut().zip([down, across]).for_each(|(strides, stride)| strides.push(stride));
        }
        let pitch = cols + rng.usize(..2);
        strides.iter_mut().zip([pitch as isize, 1]).for_each(|(strides, stride)| strides.push(stride));
        offsets.push(0);
        let pass =
            Pass { scalars: scalars.into(), ..map(program, [rows, cols].into_iter().zip(strides), offsets) };
        with_chains += u64::from(agree(&pass, &inputs, (rows - 1) * pitch + cols, rng.bool()));
    }
    assert!(
        if Isa::best().runs_chains() { with_chains > CASES / 2 } else { with_chains == 0 },
        "{with_chains}"
    );
}

#[test]
fn frames_that_overlap_agree_in_square_tiles() {
    const HOP: usize = 64;
    let (rows, cols, mut program) = (70, 100, Program::default());
    let [frames, across] = [(); 2].map(|()| program.push_input(Source::Memory(DType::F32)));
    let square = program.push(Step::Apply(Op::Square, [frames; 2]), DType::F32);
    program.value = program.push(Step::Apply(Op::Hypot, [square, across]), DType::F32);
    let inputs = [(rows - 1) * HOP + cols, rows * cols]
        .map(|len| Buffer::of(DType::F32, (0..len).map(|at| (at as f32).into()), true));
    let dims = [(rows, vec![HOP as isize, 1, cols as isize]), (cols, vec![1, rows as isize, 1])];
    assert_eq!(agree(&map(program, dims, vec![0; 3]), &inputs, rows * cols, true), Isa::best().runs_chains());
}

#[test]
fn streamed_results_are_whole_wherever_their_rows_start() {
    const COLS: usize = 1031;
    for (from, to) in [
        (DType::U8, DType::U8),
        (DType::F64, DType::Bool),
        (DType::F32, DType::I16),
        (DType::U8, DType::F32),
        (DType::F64, DType::F64),
        (DType::C64, DType::C64),
        (DType::C128, DType::C128),
    ] {
        let mut program = Program::default();
        let x = program.push_input(Source::Memory(from));
        program.value = if from == to { x } else { program.push(Step::Cast(x), to) };
        let rows = (16usize << 20).div_ceil(COLS * to.size());
        let input =
            Buffer::of(from, (0..rows + COLS - 1).map(|at| Constant::from_int(from, at as i128 % 97)), true);
        let pass = map(program, [(rows, vec![1, COLS as isize + 1]), (COLS, vec![1, 1])], vec![0; 2]);
        assert_eq!(agree(&pass, &[input], rows * (COLS + 1) - 1, true), Isa::best().runs_chains());
    }
}

#[test]
fn dividing_by_one_number_is_exact() {
    for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_integer()) {
        let mut rng = Rng::with_seed(1);
        let random = (0..200).map(|_| Constant::from_int(dtype, (rng.i64(..) >> rng.u32(..64)).into()));
        let values: Vec<Constant> = edges(dtype).into_iter().chain(random).collect();
        let input = [Buffer::of(dtype, values.iter().copied(), true)];
        for (op, &divisor) in
            [Op::FloorDivide, Op::Remainder].into_iter().flat_map(|op| values.iter().map(move |y| (op, y)))
        {
            let mut program = Program::default();
            let arguments = [program.push_input(Source::Memory(dtype)), program.push(Step::Scalar(0), dtype)];
            program.value = program.push(Step::Apply(op, arguments), dtype);
            let pass = Pass {
                scalars: vec![divisor].into(),
                ..map(program, [(values.len(), vec![1, 1])], vec![0; 2])
            };
            let expected = values.iter().map(|x| {
                let (x, y) = (x.to_int().unwrap(), divisor.to_int().unwrap());
                let quotient = if y == 0 { 0 } else { (x * y.signum()).div_euclid(y.abs()) };
                Constant::from_int(
                    dtype,
                    if op == Op::FloorDivide || y == 0 { quotient } else { x - quotient * y },
                )
            });
            let mut output = Buffer::new(dtype, values.len(), true);
            run(&pass, &input, &mut output, Isa::best(), false);
            assert_eq!(
                output.bits(),
                expected.map(Constant::bits).collect::<Vec<_>>(),
                "{op:?} by {divisor:?}"
            );
        }
    }
}
