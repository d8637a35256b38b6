//! Every instruction set that this CPU has gives the results of the best one, which the suite checks.

use strideq_ir::{Complex, Constant, DType};
use strideq_kernels::cpu::Isa;
use strideq_kernels::{Dim, Fold, Op, Pass, Program, Reduction, Source, Space, Step};

use crate::memory::{self, Buffer};

const LEN: usize = 1000;

/// Runs a program on two rows of random values, and returns the output's words.
fn run(program: &Program, reduction: Option<Reduction>, isa: Isa) -> Vec<u64> {
    let (dtype, mut rng) = (program.dtype(0), fastrand::Rng::with_seed(3));
    let mut random = |_| Constant::from_complex(dtype, Complex::new(rng.f64() - 0.3, rng.f64() - 0.5) * 9.0);
    let inputs = [(); 2].map(|()| Buffer::of(dtype, (0..LEN).map(&mut random), true));
    let mut output = Buffer::new(DType::U64, 2 * LEN, false);
    let dim = Dim {
        extent: LEN,
        reduced: reduction.is_some(),
        strides: vec![1, 1, reduction.is_none().into()].into(),
    };
    let space = Space::new([dim], vec![0; 3].into(), &program.inputs);
    let pass = Pass {
        program: program.clone(),
        scalars: Default::default(),
        space,
        reduction: reduction.map(Fold::from),
    };
    memory::run(&pass, &inputs, &mut output, isa, true);
    output.bits()
}

fn two_inputs(dtype: DType, second: Source) -> Program {
    let mut program = Program::default();
    program.push_input(Source::Memory(dtype));
    program.push_input(second);
    program
}

#[test]
fn functions_and_casts_agree() {
    for &dtype in DType::ALL {
        let functions = Op::ALL.iter().filter(|op| op.domain().contains(dtype));
        let functions = functions.map(|op| (Step::Apply(*op, [0, op.arity() as u16 - 1]), op.result(dtype)));
        for (step, result) in functions.chain(DType::ALL.iter().map(|to| (Step::Cast(0), *to))) {
            let mut program = two_inputs(dtype, Source::Memory(dtype));
            program.value = program.push(step, result);
            // Each level is within 4 ULP of the truth, and one without FMA takes another path there.
            let is_math =
                matches!(step, Step::Apply(op, _) if op.costly_calls(dtype) > 0) && dtype.real().is_float();
            if is_math {
                program.value = program.push(Step::Cast(program.value), DType::C128);
            }
            let epsilon = Constant::from_bits(dtype.real(), Constant::from_int(dtype.real(), 1).bits() + 1)
                .to_float()
                - 1.0;
            // The error of a complex power grows with its exponent.
            let ulps = if !dtype.is_complex() {
                8.0
            } else if matches!(step, Step::Apply(Op::Pow, _)) {
                128.0
            } else {
                16.0
            };
            let number = |words: &[u64]| Complex::new(f64::from_bits(words[0]), f64::from_bits(words[1]));
            let near = |a: Complex<f64>, b: Complex<f64>| {
                (a - b).norm() <= ulps * epsilon * a.norm() || (a.is_nan() && b.is_nan())
            };
            let best = run(&program, None, Isa::best());
            for isa in Isa::available() {
                let agree = |(a, b): (&[u64], &[u64])| a == b || (is_math && near(number(a), number(b)));
                assert!(
                    best.chunks(2).zip(run(&program, None, isa).chunks(2)).all(agree),
                    "{step:?} on {dtype} with {isa:?}"
                );
            }
        }
    }
}

#[test]
fn reductions_have_the_same_bits() {
    use Reduction::*;
    for &dtype in DType::ALL[1..].iter().filter(|dtype| !dtype.is_half()) {
        for reduction in
            [Sum, Product, Min, Max, ArgMin, ArgMax].into_iter().take(if dtype.is_complex() { 2 } else { 6 })
        {
            let program = Program {
                position: reduction.finds_position().then_some(1),
                ..two_inputs(dtype, Source::Position)
            };
            let best = run(&program, Some(reduction), Isa::best());
            assert!(
                Isa::available().all(|isa| run(&program, Some(reduction), isa) == best),
                "{reduction:?} on {dtype}"
            );
        }
    }
}
