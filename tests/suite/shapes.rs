//! Each shape of the built-in kernels, at its edges. Where the device runs the shapes of GPUs, the
//! tests also check that the one they mean was chosen.

use strideq::explain;
use strideq_runtime::internal::execution;

use crate::explained::*;
use crate::support::*;

/// Whether a kernel in the report loads `pack`, such as `i32x4`, in one access.
fn loads(report: &str, pack: &str) -> bool {
    report.contains(&format!("= *(GLOBAL const {pack} *)"))
}

#[test]
fn packs_cover_every_length_and_leave_the_neighbours_alone() -> Result<()> {
    let queue = queue();
    // Past twice the resident items, each takes two packs.
    let busy = 2 * execution(&device()).resident_items * 4;
    for len in [2, 3, 4, 5, 7, 1023, 1024, 1027, busy + 1029] {
        let (source, target) = (ramp(&queue, &[len]), Array::full(&queue, [len + 8], -1)?);
        let (done, report) = explain(|| target.slice(s![4..-4])?.assign(&source * 3));
        done?;
        let expected = [-1; 4].into_iter().chain((0..len as i32).map(|x| 3 * x)).chain([-1; 4]);
        assert!(target.to_vec()?.into_iter().eq(expected), "{len}");
        assert_eq!(loads(&report, "i32x4"), has_gpu_shapes());
    }
    Ok(())
}

#[test]
fn a_pack_is_as_wide_as_every_operand_allows() -> Result<()> {
    let queue = queue();
    let bytes = Array::from_vec(&queue, (0..=255).collect::<Vec<u8>>())?;
    for (start, pack) in
        [(0, Some("u8x16")), (16, Some("u8x16")), (4, Some("u8x4")), (2, Some("u8x2")), (3, None)]
    {
        let (values, report) = explain(|| (bytes.slice(s![start..])? ^ 1).to_vec());
        assert!(values?.into_iter().eq((start as u8..=255).map(|x| x ^ 1)), "{start}");
        assert_eq!(pack.is_some_and(|pack| loads(&report, pack)), has_gpu_shapes() && pack.is_some());
        assert_eq!(report.contains("= *(GLOBAL const"), has_gpu_shapes() && pack.is_some());
    }

    let words = ramp(&queue, &[256]);
    let (values, report) = explain(|| (bytes.cast::<i32>() - words.flip([0])?).greater(0).to_vec());
    assert!(values?.into_iter().eq((0..256).map(|x| x > 127)));
    assert_eq!([loads(&report, "u8x4"), loads(&report, "i32x4")], [has_gpu_shapes(); 2]);

    let matrix = ramp(&queue, &[5, 12]);
    let (values, report) = explain(|| (&matrix - matrix.slice(s![0])? - matrix.slice(s![.., ..1])?).to_vec());
    assert_eq!((values?, loads(&report, "i32x4")), (vec![0; 60], has_gpu_shapes()));
    Ok(())
}

#[test]
fn single_points_take_several_turns_in_place() -> Result<()> {
    let rows = execution(&device()).resident_items * 4 / 99 + 3;
    let matrix = ramp(&queue(), &[rows, 101]);
    let inside = matrix.slice(s![.., 1..-1])?;
    inside.assign(-&inside)?;
    let expected = (0..rows as i32 * 101).map(|x| if (1..100).contains(&(x % 101)) { -x } else { x });
    assert!(matrix.to_vec()?.into_iter().eq(expected));
    Ok(())
}

#[test]
fn indices_are_narrow_and_nothing_divides() -> Result<()> {
    let cube = ramp(&queue(), &[5, 6, 7]).slice(s![..;-1, 1.., ..;2])?;
    let (outcome, report) =
        explain(|| Ok::<_, strideq::Error>(((&cube + 1).to_vec()?, cube.sum_axis([0, 2]).to_vec()?)));
    let (values, sums) = outcome?;
    assert_eq!((&values[..5], sums), (&[176, 178, 180, 182, 183][..], vec![1880, 2020, 2160, 2300, 2440]));
    for body in report.split("KERNEL ").skip(1).filter_map(|kernel| kernel.split_once("\n}\n")) {
        assert!(!body.0.contains(" / ") && !body.0.contains(" % "), "{}", body.0);
        assert_eq!(body.0.contains("(u64)"), !has_gpu_shapes(), "{}", body.0);
    }
    Ok(())
}

#[test]
fn offsets_past_31_bits_are_wide() -> Result<()> {
    const STEP: usize = 1 << 24;
    let (queue, rows) = (queue(), 130);
    if device().limits().max_allocation_bytes < (2 * rows * STEP) as u64 {
        return Ok(());
    }
    let far = Array::<u8>::zeros(&queue, [rows, STEP])?.slice(s![.., ..48])?;
    let near = ramp(&queue, &[rows, 48]).cast::<u8>().eval()?;
    far.assign(&near)?;
    assert_eq!((&far + 1).to_vec()?, (&near + 1).to_vec()?);
    assert_eq!((far.t() + 1).to_vec()?, (near.t() + 1).to_vec()?);
    for axis in [0, 1] {
        assert_eq!(far.argmax_axis(axis).to_vec()?, near.argmax_axis(axis).to_vec()?);
        assert_eq!(
            (&far - far.max_axis(Keep(axis))).to_vec()?,
            (&near - near.max_axis(Keep(axis))).to_vec()?
        );
    }
    assert_eq!(far.flip([0])?.cast::<i32>().sum().item()?, near.cast::<i32>().sum().item()?);
    Ok(())
}

#[test]
fn crossing_layouts_go_through_tiles() -> Result<()> {
    let queue = queue();
    for (batch, rows, cols, tiled) in [
        (1, 32, 32, true),
        (2, 33, 70, true),
        (1, 17, 31, true),
        (1, 3, 700, true),
        (2, 300, 3, true),
        (9, 4, 5, false),
    ] {
        let (straight, across) = (ramp(&queue, &[batch, rows, cols]), ramp(&queue, &[batch, cols, rows]));
        let across = across.permute_dims([0, 2, 1])?;
        let sum = &straight * 2 + &across + across.flip([1])? * 3;
        let (done, report) = explain(|| straight.assign(sum));
        done?;
        let expected = (0..batch * rows * cols).map(|at| {
            let (first, row, col) = (at - at % (rows * cols), at / cols % rows, at % cols);
            (2 * at + (first + col * rows + row) + 3 * (first + col * rows + rows - 1 - row)) as i32
        });
        assert!(straight.to_vec()?.into_iter().eq(expected), "{batch} x {rows} x {cols}");
        assert_eq!(launches(&report, "map_tiles"), usize::from(tiled && has_gpu_shapes()));
    }
    Ok(())
}

#[test]
fn rows_and_columns_of_every_number_of_lanes() -> Result<()> {
    let queue = queue();
    let shapes =
        [(300, 3), (70, 8), (37, 33), (9, 128), (5, 1000), (3, 2051), (2, 4096), (1, 70_003), (2, 40_000)];
    for (rows, cols) in shapes {
        // The greatest values tie, and lie anywhere in a row.
        let value = |at: usize| (at * 7919 % 1009) as i32;
        let matrix = Array::from_vec(&queue, (0..rows * cols).map(value).collect())?.reshape([rows, cols])?;
        let transposed = Array::from_vec(&queue, matrix.t().to_vec()?)?.reshape([cols, rows])?;
        let row = |row: usize| (row * cols..(row + 1) * cols).map(value);
        let sums: Vec<i32> = (0..rows).map(|at| row(at).sum()).collect();
        let first_greatest = |at| row(at).max().and_then(|greatest| row(at).position(|x| x == greatest));
        let positions: Vec<i64> = (0..rows).map(|at| first_greatest(at).unwrap() as i64).collect();
        for (array, axis) in [(&matrix, 1), (&transposed, 0)] {
            assert_eq!(array.sum_axis(axis).to_vec()?, sums, "{rows} x {cols}, axis {axis}");
            assert_eq!(array.argmax_axis(axis).to_vec()?, positions, "{rows} x {cols}, axis {axis}");
        }
    }
    Ok(())
}

#[test]
fn reductions_load_packs_and_shuffle() -> Result<()> {
    let matrix = ramp(&queue(), &[128, 512]);
    let (total, report) = explain(|| matrix.sum().item());
    assert_eq!((total?, launches(&report, "reduce_rows") > 0), (65_535 << 15, !is_native()));
    let shuffles = has_gpu_shapes() && execution(&device()).sub_group_size.is_some();
    // A CPU's driver takes packs too, but only along a row.
    assert_eq!((loads(&report, "i32x4"), report.contains("= SHUFFLE(")), (!is_native(), shuffles));

    let (columns, report) = explain(|| matrix.max_axis(0).to_vec());
    assert!(columns?.into_iter().eq(127 * 512..128 * 512));
    let backwards = Array::zeros(matrix.queue(), [512])?;
    backwards.flip([0])?.assign(matrix.slice(s![..2])?.min_axis(0))?;
    assert!(backwards.to_vec()?.into_iter().eq((0..512).rev()));
    assert_eq!(
        (launches(&report, "reduce_columns") > 0, loads(&report, "i32x4")),
        (!is_native(), has_gpu_shapes())
    );
    Ok(())
}
