//! The numeric rules and the launch limits of reductions.

use approx::assert_relative_eq;

use crate::support::*;

#[test]
fn long_sums_have_pairwise_accuracy_on_every_axis() -> Result<()> {
    let len = sized(4_000_000, 40_000);
    let tenths = Array::full(&queue(), [len], 0.1f32)?;
    // A running total would be off by 4e-4 even at the smaller size.
    assert_relative_eq!(tenths.sum().item()?, len as f32 / 10.0, max_relative = 2e-6);
    for column in tenths.reshape([-1, 2])?.sum_axis(0).to_vec()? {
        assert_relative_eq!(column, len as f32 / 20.0, max_relative = 2e-6);
    }
    Ok(())
}

#[test]
fn many_rows_and_long_rows() -> Result<()> {
    let queue = queue();
    let tall = ramp(&queue, &[70_000, 3]).slice(s![.., ..2])?;
    assert!(
        (&tall + 1).to_vec()? == (0..70_000).flat_map(|row| [3 * row + 1, 3 * row + 2]).collect::<Vec<_>>()
    );
    assert!(tall.sum_axis(1).to_vec()? == (0..70_000).map(|row| 6 * row + 1).collect::<Vec<_>>());
    let wide = ramp(&queue, &[2, 20_000]);
    assert_eq!(wide.sum_axis(1).to_vec()?, [199_990_000, 599_990_000]);
    assert_eq!((&wide % 17_000).argmax_axis(1).to_vec()?, [16_999, 13_999]);
    Ok(())
}

#[test]
fn nan_wins_and_the_first_position_breaks_ties() -> Result<()> {
    let queue = queue();
    let mut values = vec![f32::NEG_INFINITY; 3000];
    assert_eq!(array(&queue, &values).argmax().item()?, 0);
    (values[700], values[1400], values[2900]) = (9.0, f32::NAN, f32::NAN);
    let a = array(&queue, &values);
    assert!(a.max().item()?.is_nan() && a.min().item()?.is_nan());
    assert_eq!([a.argmax().item()?, a.argmin().item()?, a.flip([0])?.argmax().item()?], [1400, 1400, 99]);
    assert_eq!(a.reshape([30, 100])?.argmax_axis(0).to_vec()?[..2], [14, 0]);
    Ok(())
}

#[test]
fn empty_axes_give_identities_or_errors() -> Result<()> {
    let empty = Array::<f32>::zeros(&queue(), [2, 0])?;
    assert_eq!([empty.sum_axis(1).to_vec()?, empty.prod_axis(1).to_vec()?], [[0.0; 2], [1.0; 2]]);
    assert!(empty.all().item()? && !empty.any().item()? && empty.mean().item()?.is_nan());
    assert_eq!(empty.max_axis(0).shape()?, [0]);
    refused(empty.max_axis(1).eval(), ErrorKind::Shape, &["empty", "(2, 0)"]);
    refused(empty.argmin().eval(), ErrorKind::Shape, &["empty"]);
    refused(empty.sum_axis(-3).eval(), ErrorKind::Axis, &["-3", "2 dimensions"]);
    refused(empty.sum_axis([1, -1]).eval(), ErrorKind::Axis, &["repeated"]);
    Ok(())
}

#[test]
fn statistics_do_not_cancel() -> Result<()> {
    let a = array(&queue(), &[10_001.0f32, 10_002.0, 10_003.0, 10_006.0]);
    assert_relative_eq!(a.mean().item()?, 10_003.0);
    assert_relative_eq!(a.var(0.0).item()?, 3.5, max_relative = 1e-6);
    assert_relative_eq!(a.std(1.0).item()?, (14.0f32 / 3.0).sqrt(), max_relative = 1e-6);
    Ok(())
}

#[test]
fn f32_work_never_emits_a_double() -> Result<()> {
    let queue = queue();
    let (deviation, report) =
        strideq::explain(|| (Array::linspace(&queue, 0.0f32..=1.0, 3)? * 2.0).std(1.0).item());
    assert_relative_eq!(deviation?, 1.0);
    assert!(!report.contains("float64") && !report.contains("USES_F64 1"), "{report}");
    assert_eq!(report.contains("KERNEL void"), !is_native());
    Ok(())
}
