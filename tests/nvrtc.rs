//! NVRTC compiles the CUDA C of every function, cast and launch shape for sm_90. No GPU is needed.

#[path = "suite/ir/probes.rs"]
mod probes;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use strideq_ir::{Builder, Constant, DType, Dialect, Message, Value};
use strideq_kernels::gpu::{Stage, Target};
use strideq_kernels::{
    Body, BuildError, Dim, Fold, Op, Pass, Program, Reduction, Source, Space, Step, UserFn, UserOperator,
};
use strideq_runtime::internal::Nvrtc;

const GPU: Target = Target { max_group_size: 1024, serial_groups: false, max_param_bytes: 4096 };

static NVRTC: LazyLock<Nvrtc> = LazyLock::new(|| Nvrtc::load(13, 90).unwrap());

/// Compiles every launch of a pass over `(extent, reduced)` loops, and returns how many there were.
fn compile(program: Program, loops: &[(usize, bool)], reduction: Option<Fold>, target: Target) -> usize {
    let operands = program.inputs.len() + 1;
    let mut stride = 1;
    let dims = loops.iter().rev().map(|&(extent, reduced)| {
        let strides = (1..=operands).map(|n| if n == operands && reduced { 0 } else { stride }).collect();
        stride *= extent as isize + 1;
        Dim { extent, reduced, strides }
    });
    let space = Space::new(dims, vec![0; operands].into(), &program.inputs);
    let scalars = program.steps.iter().filter(|(step, _)| matches!(step, Step::Scalar(_)));
    let scalars = scalars.map(|(_, dtype)| Constant::from_int(*dtype, 1)).collect();
    let passes = std::iter::successors(Some(Pass { program, scalars, space, reduction }), |pass| {
        let stage = Stage::new(pass, target);
        let source = stage.variant.build().unwrap().source(Dialect::Cuda);
        let cubin = NVRTC.compile(&source, 90).unwrap_or_else(|error| panic!("{error}\n{source}"));
        assert!(cubin.starts_with(b"\x7fELF"));
        stage.partials.map(|partials| partials.rest)
    });
    passes.count()
}

#[test]
fn every_function_and_cast() {
    for &dtype in DType::ALL {
        let mut program = Program::default();
        let mut value = program.push_input(Source::Memory(dtype));
        let other = program.push(Step::Scalar(0), dtype);
        for &op in Op::ALL.iter().filter(|op| op.domain().contains(dtype)) {
            let arguments = [value, if op.arity() == 1 { value } else { other }];
            value = if op.is_predicate() {
                let condition = program.push(Step::Apply(op, arguments), DType::Bool);
                program.push(Step::Select([condition, value, other]), dtype)
            } else {
                program.push(Step::Apply(op, arguments), dtype)
            };
        }
        for &through in DType::ALL {
            value = program.push(Step::Cast(value), through);
            value = program.push(Step::Cast(value), dtype);
        }
        program.value = value;
        assert_eq!(compile(program.clone(), &[(1000, false)], None, GPU), 1);
        let few_params = Target { max_param_bytes: 32, ..GPU };
        assert_eq!(compile(program, &[(5, false), (6, false), (70, false)], None, few_params), 1);
    }
}

#[test]
fn every_reduction_and_shape() {
    use Reduction::*;
    let shapes: [(&[(usize, bool)], usize); 4] = [
        (&[(1 << 24, true)], 2),
        (&[(9, false), (7, true), (30, true)], 1),
        (&[(100_000, true), (40, false)], 2),
        (&[(3, true), (4000, false)], 1),
    ];
    for (turn, reduction) in [Sum, Product, Min, Max, ArgMin, ArgMax].into_iter().enumerate() {
        let dtypes =
            DType::ALL.iter().filter(|dtype| **dtype != DType::Bool || !matches!(reduction, Sum | Product));
        for (&dtype, &(loops, launches)) in dtypes.zip(shapes.iter().cycle().skip(turn)) {
            let mut program = Program::default();
            program.value = program.push_input(Source::Memory(dtype));
            program.position = reduction.finds_position().then(|| program.push_input(Source::Position));
            assert_eq!(
                compile(program, loops, Some(reduction.into()), GPU),
                launches,
                "{reduction:?} {loops:?}"
            );
        }
    }
}

#[test]
fn all_that_the_ir_can_say() {
    let updates = probes::updates(DType::ALL);
    let kernels = [
        probes::tables_and_shuffles(DType::ALL, true),
        probes::functions(&DType::ALL[1..]),
        probes::atomics(&updates, false),
        probes::atomics(&updates, true),
        probes::control_flow(),
        probes::faults(),
        probes::prints(),
    ];
    for source in kernels.map(|kernel| kernel.source(Dialect::Cuda)) {
        NVRTC.compile(&source, 90).unwrap_or_else(|error| panic!("{error}\n{source}"));
    }
}

#[test]
fn users_functions_that_fault() {
    struct Checked;

    impl Body for Checked {
        type Args = (u8, u8);
        type Output = u8;

        const NAME: &'static str = "checked";

        fn call((a, b): (u8, u8)) -> u8 {
            a | b
        }

        fn lower(k: &Builder, args: &[Value]) -> Result<Value, BuildError> {
            k.when(k.gt(args[0], args[1]), || k.fault(Message(Arc::new(|_| String::new())), args));
            Ok(k.or(args[0], args[1]))
        }
    }

    let mut program = Program::default();
    let x = program.push_input(Source::Memory(DType::U8));
    program.value = program.push(Step::Call(UserFn::of::<Checked>(), [x; _]), DType::U8);
    let fold = Fold::User(UserOperator::of::<u8, Checked>(), 0u8.into());
    assert_eq!(compile(program.clone(), &[(1000, false)], None, GPU), 1);
    assert_eq!(compile(program, &[(1 << 24, true)], Some(fold), Target { max_param_bytes: 40, ..GPU }), 2);
}

#[test]
fn the_foreign_source_of_the_suite() {
    NVRTC.compile(include_str!("suite/foreign/kernels.cu"), 90).unwrap();
}

#[test]
fn an_error_carries_the_log() {
    let message = NVRTC.compile("__global__ void k() { missing(); }", 90).unwrap_err().to_string();
    assert!(message.contains("missing") && message.contains("sm_90"), "{message}");
}

#[test]
fn a_card_newer_than_the_compiler_gets_ptx() {
    let ptx = NVRTC.compile("extern \"C\" __global__ void k() {}", 990).unwrap();
    assert!(String::from_utf8_lossy(&ptx).contains(".entry k") && ptx.ends_with(&[0]));
}

#[test]
fn a_compiler_too_new_for_the_driver_or_the_card_is_refused() {
    for (driver_major, architecture) in [(10, 90), (13, 20)] {
        let message = Nvrtc::load(driver_major, architecture).map(drop).unwrap_err().to_string();
        assert!(message.contains("too new") && message.contains("nvidia-cuda-nvrtc-cu12"), "{message}");
    }
}

#[cfg(unix)]
#[test]
fn a_toolkit_with_only_versioned_names_is_found() {
    let named = PathBuf::from(env::var_os("STRIDEQ_NVRTC").expect("STRIDEQ_NVRTC names the library"));
    let folder = if named.is_dir() { &named } else { named.parent().unwrap() };
    let toolkit = tempfile::tempdir().unwrap();
    fs::create_dir(toolkit.path().join("lib64")).unwrap();
    for library in fs::read_dir(folder.canonicalize().unwrap()).unwrap().map(Result::unwrap) {
        if library.file_name().to_string_lossy().contains(".so.") {
            std::os::unix::fs::symlink(
                library.path(),
                toolkit.path().join("lib64").join(library.file_name()),
            )
            .unwrap();
        }
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .arg("a_card_newer_than_the_compiler_gets_ptx")
        .env_remove("STRIDEQ_NVRTC")
        .env("CUDA_HOME", toolkit.path());
    assert!(String::from_utf8_lossy(&child.output().unwrap().stdout).contains("ok. 1 passed"));
}
