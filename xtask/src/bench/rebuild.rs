//! `cargo xtask bench rebuild`: what an edit to a kernel costs a user's crate.
//!
//! Two crates hold the same 20 bodies, one as kernels and one as plain functions that a loop calls.
//! Both use strideq's arrays, so they link the same libraries.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use crate::process;

const FUNCTIONS: usize = 20;
const EDITS: usize = 5;

/// Bodies over `i: usize`, a rank-1 `x` and `y: &mut f32`, in which `K` stands for a number.
const BODIES: [&str; 4] = [
    "*y += K * x[i];",
    "let spread = 0.3 * x[i].sqrt();
     let d = ((x[i] / K).ln() + 0.065 * x[i]) / spread;
     let t = 1.0 / (1.0 + 0.23 * d.abs());
     let tail = 0.4 * (-0.5 * d * d).exp() * t * (0.32 + t * (-0.36 + t * 1.78));
     *y = if d > 0.0 { 1.0 - tail } else { tail };",
    "let (cx, cy) = (x[i] * K - 2.0, i as f32 * 0.01);
     let (mut a, mut b, mut count) = (0.0, 0.0, 0);
     while count < 256 && a * a + b * b <= 4.0 {
         (a, b) = (a * a - b * b + cx, 2.0 * a * b + cy);
         count += 1;
     }
     *y = count as f32;",
    "let mut sum = 0.0;
     for j in i.saturating_sub(2)..(i + 3).min(1000) {
         let gap = x[j] - x[i];
         sum += gap / (gap * gap + K).sqrt();
     }
     *y = sum;",
];

/// The program, in whose first function the number depends on `edit`.
fn program(as_kernels: bool, edit: usize) -> String {
    let (mut functions, mut calls) = (String::new(), String::new());
    for (index, body) in BODIES.iter().cycle().skip(1).take(FUNCTIONS).enumerate() {
        let body = body.replace('K', &format!("{}.5", if index == 0 { 100 + edit } else { index }));
        let (function, call) = if as_kernels {
            (
                format!(
                    "#[kernel]\nfn f{index}(item: Item<1>, x: View<f32, 1>, y: &mut f32) {{\nlet [i] = item.id();\n{body}\n}}"
                ),
                format!("queue.for_each(f{index}(&x, &y))?;"),
            )
        } else {
            (
                format!("fn f{index}(i: usize, x: &[f32], y: &mut f32) {{\n{body}\n}}"),
                format!("y.iter_mut().enumerate().for_each(|(i, y)| f{index}(i, &x, y));"),
            )
        };
        let _ = writeln!(functions, "{function}").and(writeln!(calls, "{call}"));
    }
    let (before, after) = if as_kernels {
        ("", "let y = y.to_vec()?;")
    } else {
        ("let (x, mut y) = (x.to_vec()?, y.to_vec()?);", "")
    };
    format!(
        "use strideq::prelude::*;\n{functions}
        fn main() -> strideq::Result<()> {{
            let queue = Device::best()?.queue();
            let (x, y) = (Array::<f32>::ones(&queue, [1000])?, Array::<f32>::zeros(&queue, [1000])?);
            {before}\n{calls}{after}
            println!(\"{{y:?}}\");
            Ok(())
        }}"
    )
}

pub fn run() -> Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder = workspace.join("target/rebuild");
    fs::create_dir_all(folder.join("src/bin"))?;
    let manifest = "[package]\nname = \"user\"\nedition = \"2024\"\n[dependencies]\nstrideq.path = \"../../crates/strideq\"\n[workspace]\n";
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(workspace.join("Cargo.lock"), folder.join("Cargo.lock"))?;

    println!("{:<10}{:>14}{:>12}{:>8}", "profile", "kernels (s)", "plain (s)", "ratio");
    for profile in ["dev", "release"] {
        let mut best = [f64::INFINITY; 2];
        for edit in 0..=EDITS {
            for (best, name) in best.iter_mut().zip(["kernels", "plain"]) {
                fs::write(folder.join(format!("src/bin/{name}.rs")), program(name == "kernels", edit))?;
                let start = Instant::now();
                process::run(
                    process::cargo(&["build", "--quiet", "--profile", profile, "--bin", name])
                        .current_dir(&folder),
                )?;
                // The first build is no rebuild.
                *best = if edit == 0 { *best } else { best.min(start.elapsed().as_secs_f64()) };
            }
        }
        println!("{profile:<10}{:>14.2}{:>12.2}{:>8.2}", best[0], best[1], best[0] / best[1]);
    }
    Ok(())
}
