//! Reductions that are fused with their consumers, and those that must not be.

use approx::assert_relative_eq;
use strideq::explain;
use strideq_runtime::internal::execution;

use crate::explained::*;
use crate::support::*;

/// The values, after checking that they took `fused` passes, or `apart` on a driver for CPUs.
#[track_caller]
fn values<T: strideq::Scalar>(expr: Expr<T>, fused: usize, apart: usize) -> Result<Vec<T>> {
    let (values, report) = explain(|| expr.to_vec());
    assert_eq!(passes(&report), if has_gpu_shapes() || is_native() { fused } else { apart });
    values
}

/// One count of passes for the native CPU, which fuses only rows that are dense, and one for a GPU.
fn cpu_or_gpu(cpu: usize, gpu: usize) -> usize {
    if is_native() { cpu } else { gpu }
}

fn softmax(x: &Array<f32>, axis: isize) -> Expr<f32> {
    let weights = (x - x.max_axis(Keep(axis))).exp();
    &weights / weights.sum_axis(Keep(axis))
}

#[test]
fn a_softmax_is_one_pass() -> Result<()> {
    let queue = queue();
    for (rows, cols) in [(70, 3), (40, 10), (33, 15), (9, 40), (5, 513), (3, 1000), (2, 4096)] {
        let logits: Vec<f32> = (0..rows * cols).map(|at| (at * 37 % 101) as f32 / 8.0 - 90.0).collect();
        let x = array(&queue, &logits).reshape([rows, cols])?;
        let weights = values(softmax(&x, 1), 1, 3)?;
        for (logits, weights) in logits.chunks(cols).zip(weights.chunks(cols)) {
            let total: f64 = logits.iter().map(|x| f64::from(*x).exp()).sum();
            for (logit, weight) in logits.iter().zip(weights) {
                assert_relative_eq!(f64::from(*weight), f64::from(*logit).exp() / total, max_relative = 1e-5);
            }
        }
        x.assign(softmax(&x, 1))?;
        assert_eq!(x.to_vec()?, weights);
    }
    Ok(())
}

#[test]
fn short_columns_fuse_and_long_ones_do_not() -> Result<()> {
    let queue = queue();
    for (rows, cols, fused) in [(3, 300, 1), (60, 37, 1), (600, 5, 2)] {
        let x = ramp(&queue, &[rows, cols]);
        let expected = (0..rows * cols).map(|at| (at - at % cols) as i32);
        assert!(values(&x - x.min_axis(0), cpu_or_gpu(2, fused), 2)?.into_iter().eq(expected));
    }
    Ok(())
}

#[test]
fn the_widest_row_that_fuses_and_the_first_that_does_not() -> Result<()> {
    let queue = queue();
    let limits = device().limits();
    let most_lanes = if execution(&device()).sub_group_size.is_some() { 1024 } else { 256 };
    let longest = 16 << limits.max_group_size.min(limits.local_memory_bytes / 48).min(most_lanes).ilog2();
    let longest = cpu_or_gpu(1 << 16, longest);
    for (cols, fused) in [(longest, 1), (longest + 1, 2)] {
        let x = ramp(&queue, &[2, cols]);
        let expected = (0..2 * cols).map(|at| (cols - 1 - at % cols) as i32);
        assert!(values(x.max_axis(Keep(1)) - &x, fused, 2)?.into_iter().eq(expected));
    }
    Ok(())
}

#[test]
fn what_is_done_to_totals_is_in_their_pass() -> Result<()> {
    let queue = queue();
    let x = array(&queue, &[1.0f32, 3.0, 5.0, 2.0, 2.0, 8.0, 0.0, 0.0, 0.0]).reshape([3, 3])?;
    assert_eq!(values(x.var_axis(1, 1.0), 1, 3)?, [4.0, 12.0, 0.0]);
    // The array is read by rows for the totals, and its first row is read once for each total.
    assert_eq!(values((x.max_axis(1) - x.min_axis(1)) * x.slice(s![0])?, 1, 3)?, [4.0, 18.0, 0.0]);
    assert_eq!(values((&x - x.mean_axis(Keep(1))).abs().argmax_axis(1), 1, 2)?, [0, 2, 0]);

    let twice = Array::zeros(&queue, [2, 3])?;
    twice.assign(x.sum_axis(1) + 1.0)?;
    assert_eq!(twice.to_vec()?, [10.0, 13.0, 1.0, 10.0, 13.0, 1.0]);
    x.slice(s![0])?.assign(x.sum_axis(1) + x.slice(s![0])?)?;
    assert_eq!(x.to_vec()?[..3], [10.0, 15.0, 5.0]);
    Ok(())
}

#[test]
fn totals_that_other_rows_need_keep_their_pass() -> Result<()> {
    let x = ramp(&queue(), &[2, 2]);
    // Without `Keep`, the rows' totals broadcast along the columns.
    assert_eq!(values(&x - x.sum_axis(1), 2, 2)?, [-1, -4, 1, -2]);
    assert_eq!(values((&x - x.sum_axis(1)).sum_axis(1) + x.sum_axis(1), 2, 3)?, [-4, 4]);
    assert_eq!(values(&x - x.sum_axis(Keep(1)) - x.sum_axis(Keep(0)), 2, 3)?, [-3, -4, -5, -6]);
    assert_eq!(values((&x - x.max_axis(Keep(1))).sum_axis(0), 2, 2)?, [-2, 0]);
    assert_eq!(
        values(x.expand_dims([0])?.broadcast_to([2, 2, 2])? - x.sum_axis(Keep(1)), 2, 2)?[4..],
        [-1, 0, -3, -2]
    );
    Ok(())
}

#[test]
fn every_point_of_a_row_sees_the_same_total() -> Result<()> {
    for len in [2, 64, 1024] {
        let zeros: Vec<f32> = (0..len).map(|at| if at % 3 == 0 { 0.0 } else { -0.0 }).collect();
        let x = array(&queue(), &zeros);
        let signs = (x.abs() + 1.0).copysign(x.max()).to_vec()?;
        assert!(signs.iter().all(|sign| *sign == signs[0]), "{len}");
    }
    Ok(())
}

#[test]
fn a_sum_of_negative_zeros_is_positive_as_in_numpy() -> Result<()> {
    for cols in [3, 4, 1024] {
        let x = Array::full(&queue(), [2, cols], -0.0f32)?;
        assert!(values(x.mean_axis(1), 1, 2)?.iter().all(|mean| mean.to_bits() == 0), "{cols}");
    }
    Ok(())
}

#[test]
fn costly_terms_and_rows_across_an_input_are_streamed() -> Result<()> {
    let x = Array::<f32>::zeros(&queue(), [2, 600])?;
    assert_eq!(values((x.sin() + x.cos() + x.exp()).mean_axis(1), cpu_or_gpu(1, 2), 2)?, [2.0; 2]);
    let across = Array::ones(x.queue(), [600, 8])?.t();
    assert_eq!(values((x.expand_dims([1])? + across).mean_axis(2), 2, 2)?, [1.0; 16]);
    Ok(())
}

#[test]
fn the_cpu_fuses_no_rows_that_lie_across_another_operand() -> Result<()> {
    let x = ramp(&cpu_queue(), &[20, 20]);
    let greatest = |at: i32| at / 20 * 20 + 19;
    let (across, report) = explain(|| (x.t() - x.max_axis(Keep(1))).to_vec());
    assert!(across?.into_iter().eq((0..400).map(|at| at % 20 * 20 + at / 20 - greatest(at))));
    let target = x.copy()?;
    let (assigned, second) = explain(|| target.t().assign(&x - x.max_axis(Keep(1))));
    assert!(target.t().to_vec()?.into_iter().eq((0..400).map(|at| at - greatest(at))));
    assert_eq!([passes(&report), passes(&second)], [2, 2]);
    assigned
}
