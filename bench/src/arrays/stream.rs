//! Four programs that only memory limits, beside the best of several hand-written loops.

use std::cell::RefCell;

use anyhow::Result;
use ndarray::{Array1, Zip, arr1};
use strideq::prelude::*;
use strideq_bench::race::{Contender, MILLISECONDS, race};

use crate::native::{Native, ensure_close, random};

const LEN: usize = 1 << 24;

/// The endings of the names of each program's hand-written loops.
const STORES: [&str; 2] = ["", "_streamed"];
const READS: [&str; 2] = ["", "_by_quarters"];

struct Program<'a> {
    name: &'static str,
    inputs: &'a [&'a Array<f64>],
    endings: [&'static str; 2],
    ours: &'a dyn Fn() -> strideq::Result<Array<f64>>,
    /// It writes a result that exists.
    ndarray: &'a dyn Fn(&mut Array1<f64>),
}

pub fn run(native: &Native) -> Result<()> {
    let ((a, nd_a), (b, nd_b)) = (random::<f64>(1, LEN)?, random::<f64>(2, LEN)?);
    let programs = [
        Program {
            name: "triad",
            inputs: &[&a, &b],
            endings: STORES,
            ours: &|| (&a + 0.4 * &b).eval(),
            ndarray: &|out| Zip::from(out).and(&nd_a).and(&nd_b).par_for_each(|out, a, b| *out = a + 0.4 * b),
        },
        Program {
            name: "copy",
            inputs: &[&a],
            endings: STORES,
            ours: &|| a.copy(),
            ndarray: &|out| Zip::from(out).and(&nd_a).par_for_each(|out, a| *out = *a),
        },
        Program {
            name: "dot",
            inputs: &[&a, &b],
            endings: READS,
            ours: &|| (&a * &b).sum().eval(),
            ndarray: &|out| *out = arr1(&[nd_a.dot(&nd_b)]),
        },
        Program {
            name: "sum",
            inputs: &[&a],
            endings: READS,
            ours: &|| a.sum().eval(),
            ndarray: &|out| *out = arr1(&[nd_a.sum()]),
        },
    ];
    for Program { name, inputs, endings, ours, ndarray } in programs {
        let expected = ours()?.to_vec()?;
        let (result, nd_result) =
            (Array::zeros(a.queue(), [expected.len()])?, RefCell::new(Array1::zeros(expected.len())));
        let arrays = [inputs, &[&result]].concat();
        let names = endings.map(|ending| format!("{name}{ending}"));
        // SAFETY: these are the loop's arrays, and all queued work has finished.
        let by_hand = |name: &str| unsafe { native.call(name, &arrays) };
        for name in &names {
            result.fill(0.0)?;
            a.queue().wait()?;
            by_hand(name)?;
            ensure_close(name, &expected, &result.to_vec()?, 1e-9)?;
        }
        let finished = || Ok(ours()?.queue().wait()?);
        let contenders: [Contender; _] = [
            ("strideq", &finished),
            (&names[0], &|| by_hand(&names[0])),
            (&names[1], &|| by_hand(&names[1])),
            ("ndarray", &|| {
                ndarray(&mut nd_result.borrow_mut());
                Ok(())
            }),
            ("strideq, with no memory to reuse", &|| {
                a.device().trim_pool();
                finished()
            }),
        ];
        let best = race(&format!("The {name} of {LEN} f64s"), &MILLISECONDS, &contenders)?;
        ensure_close(name, &expected, &nd_result.into_inner().to_vec(), 1e-9)?;
        println!(
            "  strideq has {:.0}% of the best hand-written loop's rate",
            100.0 * best[1].min(best[2]) / best[0]
        );
    }
    Ok(())
}
