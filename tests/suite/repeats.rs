//! An expression that is like an earlier one takes that one's plan, and still has its own result.

use crate::support::*;

#[test]
fn each_run_has_its_own_numbers_offsets_and_arrays() -> Result<()> {
    let all = ramp(&queue(), &[8]);
    let pair = |start: usize| all.slice(s![start..start + 2]);
    // Equal numbers and equal arrays merge, and what follows them must not.
    for (x, y, left, right) in
        [(0, 0, 2, 2), (0, 0, 2, 3), (0, 4, 2, 2), (5, 1, 7, -1), (5, 1, 4, 9), (6, 6, 3, 3)]
    {
        let expected = [0, 1].map(|at| (x + at) as i32 * left + (y + at) as i32 * right);
        assert_eq!((pair(x)? * left + pair(y)? * right).to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn what_differs_only_in_one_detail_has_its_own_plan() -> Result<()> {
    let a = ramp(&queue(), &[2, 2]);
    assert_eq!(
        [a.sum_axis(0).to_vec()?, a.sum_axis(1).to_vec()?, a.max_axis(1).to_vec()?],
        [[2, 4], [1, 5], [1, 3]]
    );
    assert_eq!([a.sum_axis(1).eval()?.ndim(), a.sum_axis(Keep(1)).eval()?.ndim()], [1, 2]);
    assert_eq!(
        [(&a - 1).to_vec()?, (1 - &a).to_vec()?, (a.t() - 1).to_vec()?],
        [[-1, 0, 1, 2], [1, 0, -1, -2], [-1, 1, 0, 2]]
    );
    assert_eq!((a.t() - 1).eval()?.strides(), [1, 2]);
    Ok(())
}

#[test]
fn one_assignment_may_be_apart_in_place_or_overlapping() -> Result<()> {
    const LEN: usize = 40;
    // Far enough for the CPU to compile it.
    for round in 0..if is_native() { 600 } else { 3 } {
        let (all, to) = (ramp(&queue(), &[2 * LEN]), [LEN, 0, 1][round % 3]);
        let target = all.slice(s![to..to + LEN])?;
        target.assign(all.slice(s![..LEN])? * 3 + 1)?;
        assert!(target.to_vec()?.into_iter().eq((0..LEN as i32).map(|x| 3 * x + 1)), "{round}");
    }
    Ok(())
}

#[test]
fn a_sum_has_the_same_bits_before_and_after_it_is_compiled() -> Result<()> {
    let x = Array::linspace(&cpu_queue(), 0.1f32..7.0, 3001)?.reshape([1, 3001])?;
    let run = || ((&x - x.mean_axis(Keep(1))) * 0.3 + x.sqrt()).sum_axis(1).item().map(f32::to_bits);
    let first = run()?;
    (0..100).try_for_each(|_| run().map(|bits| assert_eq!(bits, first)))
}

#[test]
fn more_shapes_than_are_kept_are_all_right() -> Result<()> {
    for len in (1..600).chain(1..5) {
        assert_eq!((ramp(&cpu_queue(), &[len]) + 1).sum().item()?, (len * (len + 1) / 2) as i32);
    }
    Ok(())
}

#[test]
fn brief_work_keeps_its_place_behind_other_work() -> Result<()> {
    let [here, there] = [(); 2].map(|()| Device::cpu().new_queue().unwrap());
    let (source, target) = (ramp(&here, &[2]), ramp(&here, &[2]));
    let gate = Gate::on(&there);
    // Each of these could run at once, but for the one before it.
    let read_there = (source.to_queue(&there)? + 10).eval()?;
    source.assign(&target + 5)?;
    let read_here = (&target * 2).eval()?;
    assert!(![&read_there, &source, &read_here].iter().any(|array| array.ready().is_complete()));
    drop(gate);
    assert_eq!([read_there.to_vec()?, source.to_vec()?, read_here.to_vec()?], [[10, 11], [5, 6], [0, 2]]);
    Ok(())
}

#[test]
fn brief_work_is_refused_and_profiled_like_any_other() -> Result<()> {
    let queue = Device::cpu().new_queue()?;
    let a = Array::from_slice((&queue, strideq::UsmKind::Shared), &[1, 2])?;
    let (before, guard) = (&a + 1, a.read()?);
    refused(a.view().assign(&a + 1), ErrorKind::Guarded, &["read guard"]);
    drop(guard);
    a.assign(&a + 1)?;
    refused(before.eval(), ErrorKind::Stale, &["written after"]);
    assert_eq!(a.to_vec()?, [2, 3]);
    (ramp(&Device::cpu().new_profiling_queue()?, &[2]) + 1).eval()?.ready().profile().map(drop)
}

#[test]
fn small_whole_powers_are_products_within_the_bound() -> Result<()> {
    let bases: Vec<f32> = (0..sized(5000, 50)).map(|at| (at as f32 * 0.37).sin() * 9.0 + 0.01).collect();
    let x = array(&queue(), &bases);
    for exponent in [-2, -1, 1, 2, 3, 4] {
        let (powers, report) = strideq::explain(|| x.pow(exponent as f32).to_vec());
        assert!(!report.contains("= pow("));
        for (base, power) in bases.iter().zip(powers?) {
            let exact = f64::from(*base).powi(exponent) as f32;
            // Not every device divides exactly.
            let ulps = if exponent < 0 && !is_native() { 16 } else { 4 };
            assert!(power.to_bits().abs_diff(exact.to_bits()) <= ulps, "{base} to the {exponent}: {power}");
        }
    }
    assert_eq!(array(&queue(), &[-3i32, 0, 7]).pow(21).to_vec()?, [-3i32, 0, 7].map(|x| x.wrapping_pow(21)));
    Ok(())
}

#[test]
fn powers_of_one_half_keep_the_special_values_of_pow() -> Result<()> {
    let bases = [-f32::INFINITY, -0.0, 0.0, f32::INFINITY, 16.0];
    for exponent in [0.5, -0.5] {
        let powers = array(&queue(), &bases).pow(exponent).to_vec()?;
        for (base, power) in bases.iter().zip(powers) {
            assert!(
                power.to_bits().abs_diff(base.powf(exponent).to_bits()) <= 4,
                "{base} to the {exponent}: {power}"
            );
        }
        assert!(array(&queue(), &[-1.0f32]).pow(exponent).item()?.is_nan());
    }
    Ok(())
}
