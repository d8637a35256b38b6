//! `cargo xtask bench build`: what an array library costs a user's release build, cold and after an edit.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use crate::process;

const EDITS: usize = 5;

/// The same 30 calls for strideq, candle-core and ndarray, on square matrices `a` and `b`.
const CALLS: [[&str; 3]; 30] = [
    ["&a + &b", "(&a + &b)?", "&a + &b"],
    ["&a - &b", "(&a - &b)?", "&a - &b"],
    ["&a * &b", "(&a * &b)?", "&a * &b"],
    ["&a / &b", "(&a / &b)?", "&a / &b"],
    ["-&a", "a.neg()?", "-&a"],
    ["a.abs()", "a.abs()?", "a.abs()"],
    ["a.exp()", "a.exp()?", "a.exp()"],
    ["a.log()", "a.log()?", "a.ln()"],
    ["a.sqrt()", "a.sqrt()?", "a.sqrt()"],
    ["a.sin()", "a.sin()?", "a.sin()"],
    ["a.cos()", "a.cos()?", "a.cos()"],
    ["a.tanh()", "a.tanh()?", "a.tanh()"],
    ["a.floor()", "a.floor()?", "a.floor()"],
    ["a.ceil()", "a.ceil()?", "a.ceil()"],
    ["a.round()", "a.round()?", "a.round()"],
    ["a.square()", "a.sqr()?", "a.pow2()"],
    ["a.reciprocal()", "a.recip()?", "a.recip()"],
    ["a.pow(1.5)", "a.powf(1.5)?", "a.powf(1.5)"],
    ["a.clip(0.0, 1.0)", "a.clamp(0f32, 1f32)?", "a.clamp(0.0, 1.0)"],
    ["a.greater(&b)", "a.gt(&b)?", "Zip::from(&a).and(&b).map_collect(|a, b| a > b)"],
    ["a.cast::<f64>()", "a.to_dtype(DType::F64)?", "a.mapv(f64::from)"],
    ["a.sum()", "a.sum_all()?", "a.sum()"],
    ["a.sum_axis(0)", "a.sum(0)?", "a.sum_axis(Axis(0))"],
    ["a.var_axis(1, 1.0)", "a.var(1)?", "a.var_axis(Axis(1), 1.0)"],
    ["a.max_axis(1)", "a.max(1)?", "a.fold_axis(Axis(1), f32::MIN, |x, y| x.max(*y))"],
    ["Expr::from(&a.t())", "a.t()?", "a.t()"],
    ["Expr::from(&a.reshape([16])?)", "a.reshape(16)?", "a.to_shape(16)?"],
    ["Expr::from(&a.matmul(&b)?)", "a.matmul(&b)?", "a.dot(&b)"],
    [
        "Expr::from(&a.cumulative_sum(1)?)",
        "a.cumsum(1)?",
        "{ let mut c = a.clone(); c.accumulate_axis_inplace(Axis(1), |x, y| *y += x); c }",
    ],
    [
        "Expr::from(&Array::concat([&a, &b], 0)?)",
        "Tensor::cat(&[&a, &b], 0)?",
        "concatenate(Axis(0), &[a.view(), b.view()])?",
    ],
];

struct Library {
    name: &'static str,
    dependency: &'static str,
    imports: &'static str,
    /// A matrix that is full of `NUMBER`.
    matrix: &'static str,
    /// What makes something printable of a call's `VALUE`.
    finished: &'static str,
}

const LIBRARIES: [Library; 3] = [
    Library {
        name: "strideq",
        dependency: concat!("{ path = '", env!("CARGO_MANIFEST_DIR"), "/../crates/strideq' }"),
        imports: "strideq::prelude::*",
        matrix: "Array::<f32>::full(&Device::best()?.queue(), [4, 4], NUMBER)?",
        finished: "(VALUE).eval()?",
    },
    Library {
        name: "candle-core",
        dependency: "'0.11'",
        imports: "candle_core::{DType, Device, Tensor}",
        matrix: "Tensor::full(NUMBER as f32, (4, 4), &Device::Cpu)?",
        finished: "VALUE",
    },
    Library {
        name: "ndarray",
        dependency: "{ version = '0.17', features = ['rayon'] }",
        imports: "ndarray::{Zip, concatenate, prelude::*}",
        matrix: "Array2::<f32>::from_elem((4, 4), NUMBER)",
        finished: "VALUE",
    },
];

fn program(library: usize, edit: usize) -> String {
    let Library { imports, matrix, finished, .. } = LIBRARIES[library];
    let [a, b] = [edit, 2].map(|number| matrix.replace("NUMBER", &format!("{number}.5")));
    let print =
        |call: &[&str; 3]| format!("println!(\"{{}}\", {});\n", finished.replace("VALUE", call[library]));
    let calls: String = CALLS.iter().map(print).collect();
    format!(
        "use {imports};\nfn main() -> Result<(), Box<dyn std::error::Error>> {{\nlet (a, b) = ({a}, {b});\n{calls}Ok(())\n}}"
    )
}

fn build_seconds(folder: &Path, source: String) -> Result<f64> {
    fs::write(folder.join("src/main.rs"), source)?;
    let start = Instant::now();
    process::run(
        process::cargo(&["build", "--quiet", "--release", "--target-dir=target"]).current_dir(folder),
    )?;
    Ok(start.elapsed().as_secs_f64())
}

pub fn run() -> Result<()> {
    println!("\n{:<14}{:>10}{:>14}{:>16}", "release build", "cold (s)", "rebuild (s)", "of the cold one");
    for (index, Library { name, dependency, .. }) in LIBRARIES.iter().enumerate() {
        let folder = process::fresh_target_folder("build-time")?;
        fs::create_dir(folder.join("src"))?;
        let manifest = format!(
            "[package]\nname = 'user'\nedition = '2024'\n[dependencies]\n{name} = {dependency}\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("src/main.rs"), "")?;
        // Downloads are not part of the time.
        process::run(process::cargo(&["fetch", "--quiet"]).current_dir(&folder))?;
        let cold = build_seconds(&folder, program(index, 0))?;
        let rebuild = (1..=EDITS).try_fold(f64::INFINITY, |best, edit| {
            anyhow::Ok(best.min(build_seconds(&folder, program(index, edit))?))
        })?;
        process::read(
            std::process::Command::new(folder.join("target/release/user")).env("STRIDEQ_DEVICE", "cpu"),
        )?;
        println!("{name:<14}{cold:>10.1}{rebuild:>14.2}{:>15.1}%", 100.0 * rebuild / cold);
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
