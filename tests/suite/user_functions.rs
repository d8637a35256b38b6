//! Users' functions inside array expressions.

use strideq::{explain, map};

use crate::support::*;

#[device]
fn halve(x: i32) -> f32 {
    x as f32 * 0.5
}

#[device]
fn scale_if(x: f32, count: u8, on: bool) -> f32 {
    if on { x * count as f32 } else { x }
}

#[device]
fn larger<T: Number>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

#[device]
#[allow(clippy::too_many_arguments)]
fn digits(a: i8, b: u8, c: i16, d: u16, e: i32, f: u32, g: i64, h: f32) -> i64 {
    let mut number = 0;
    for digit in [a as i64, b as i64, c as i64, d as i64, e as i64, f as i64, g, h as i64] {
        number = number * 10 + digit;
    }
    number
}

#[device]
fn plus(a: f32, b: f32) -> f32 {
    a + b
}

#[device]
fn xor(a: i32, b: i32) -> i32 {
    a ^ b
}

#[device]
fn differ(a: bool, b: bool) -> bool {
    a != b
}

#[device]
fn gcd(mut a: i32, mut b: i32) -> i32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

#[device]
fn quotient(a: i32, b: i32) -> i32 {
    a / b
}

/// No device can choose a reference at run time.
#[device]
fn either(x: i32) -> i32 {
    let (mut even, mut odd) = (0, 0);
    let chosen = if x % 2 == 0 { &mut even } else { &mut odd };
    *chosen = x;
    even - odd
}

/// The least of some numbers, which faults if one is zero.
#[device]
fn least_divisor(a: i32, b: i32) -> i32 {
    let _ = 1 / a + 1 / b;
    a.min(b)
}

fn passes(report: &str) -> usize {
    report.lines().filter(|line| line.starts_with("pass ")).count()
}

#[test]
fn operands_of_mixed_types_broadcast() -> Result<()> {
    let queue = queue();
    let x = array(&queue, &[1.0f32, 9.0, 2.0, 9.0, 3.0]).slice(s![..;-2])?;
    let counts = array(&queue, &[10u8, 200]).reshape([2, 1])?;
    // Any byte but zero is true.
    let bytes = array(&queue, &[2u8, 0, 255]);
    let on = Array::<bool>::from_allocation(&queue, bytes.allocation(), [3], [1], 0)?;
    let scaled = map(device_fn!(scale_if), (&x, &counts, &on));
    assert_eq!(scaled.shape()?, [2, 3]);
    assert_eq!(scaled.to_vec()?, [30.0, 2.0, 10.0, 600.0, 2.0, 200.0]);

    refused(map(device_fn!(scale_if), (&x, counts.t(), true)).eval(), ErrorKind::Shape, &["(3,)", "(1, 2)"]);
    let elsewhere = counts.to_queue(&cpu_queue())?;
    refused(map(device_fn!(scale_if), (&x, elsewhere, true)).eval(), ErrorKind::Placement, &["to_queue"]);
    refused(map(device_fn!(scale_if), (1.0, 2, true)).eval(), ErrorKind::Placement, &["plain numbers"]);
    Ok(())
}

#[test]
fn eight_operands_keep_their_order_and_numbers_take_their_types() -> Result<()> {
    let a = ramp(&queue(), &[2]);
    let number = map(device_fn!(digits), (1, 2, a.cast(), 4, &a + 5, 6, 7, 8.5));
    assert_eq!(number.to_vec()?, [12_045_678, 12_146_678]);
    Ok(())
}

#[test]
fn a_generic_function_has_a_body_for_each_type() -> Result<()> {
    let a = ramp(&queue(), &[3]);
    let both = map(device_fn!(larger), (&a, 1)).cast::<f32>()
        + map(device_fn!(larger), (0.75, a.map(device_fn!(halve))));
    assert_eq!(both.to_vec()?, [1.75, 1.75, 3.0]);
    Ok(())
}

#[test]
fn a_function_fuses_with_its_neighbours_and_equal_calls_are_shared() -> Result<()> {
    let a = ramp(&queue(), &[4]);
    let terms = (&a + 1).map(device_fn!(halve)) * (&a + 1).map(device_fn!(halve)) + a.map(device_fn!(halve));
    let (total, report) = explain(|| terms.reduce(device_fn!(plus), 0.0).item());
    assert_eq!((total?, passes(&report), report.matches("= halve(").count()), (10.5, 1, 2), "{report}");
    assert!(report.contains("plus, 0.0)"), "{report}");

    // Functions of one signature, and one operator's identities, are told apart.
    let a = ramp(&cpu_queue(), &[4]) + 6;
    assert_eq!(
        (map(device_fn!(xor), (&a, 4)) * 10 + map(device_fn!(gcd), (&a, 4))).to_vec()?,
        [22, 31, 124, 131]
    );
    let (total, report) = explain(|| {
        (a.reduce(device_fn!(larger), 0) + a.reduce(device_fn!(larger), 0) + a.reduce(device_fn!(larger), 50))
            .item()
    });
    assert_eq!((total?, passes(&report)), (68, 3));
    Ok(())
}

#[test]
fn large_and_transposed_operands_are_mapped_in_place() -> Result<()> {
    let side = sized(1001, 67);
    let a = ramp(&queue(), &[side, side]);
    a.assign(map(device_fn!(xor), (&a, a.t())))?;
    let expected = (0..side * side).map(|at| (at ^ (at % side * side + at / side)) as i32);
    assert!(a.to_vec()?.into_iter().eq(expected));
    Ok(())
}

#[test]
fn an_operator_reduces_any_axes() -> Result<()> {
    let (queue, mut rng) = (queue(), fastrand::Rng::with_seed(5));
    let long = sized(300_001, 17_001);
    // Short and long rows and columns, which take partial results if they are long, and mixtures.
    let cases: [([usize; 3], &[usize]); 9] = [
        ([1, 1, long], &[0, 1, 2]),
        ([1, 2, long], &[2]),
        ([1, long / 4, 3], &[1]),
        ([1, 700, 3], &[2]),
        ([1, 37, 45], &[2]),
        ([1, 5, 4100], &[1]),
        ([5, 6, 7], &[0, 2]),
        ([5, 6, 7], &[1]),
        ([5, 6, 7], &[]),
    ];
    for (shape, axes) in cases {
        let values: Vec<i32> = (0..shape.iter().product()).map(|_: usize| rng.i32(..)).collect();
        let kept = [0, 1, 2].map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] });
        let mut expected = vec![0; kept.iter().product()];
        for (at, value) in values.iter().enumerate() {
            let index = [at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]];
            expected[(0..3).fold(0, |at, axis| at * kept[axis] + index[axis] % kept[axis])] ^= value;
        }
        let reduced = array(&queue, &values).reshape(shape)?.reduce_axis(Keep(axes), device_fn!(xor), 0);
        assert_eq!(reduced.shape()?, kept);
        assert!(reduced.to_vec()? == expected, "{shape:?} over {axes:?}");
    }
    Ok(())
}

#[test]
fn operators_may_loop_and_take_bools() -> Result<()> {
    let a = ramp(&queue(), &[301]);
    assert_eq!(((&a + 2) * 42).reduce(device_fn!(gcd), 0).item()?, 42);
    assert_eq!(
        [
            a.less(7).reduce(device_fn!(differ), false).item()?,
            a.less(8).reduce(device_fn!(differ), false).item()?
        ],
        [true, false]
    );
    Ok(())
}

#[test]
fn an_empty_axis_gives_the_identity() -> Result<()> {
    let empty = Array::<i32>::zeros(&queue(), [2, 0])?;
    assert_eq!(
        map(device_fn!(quotient), (&empty, 0)).reduce_axis(1, device_fn!(larger), -7).to_vec()?,
        [-7, -7]
    );
    assert_eq!(empty.reduce_axis(0, device_fn!(larger), -7).shape()?, [0]);
    assert!(map(device_fn!(quotient), (&empty, 0)).to_vec()?.is_empty());
    refused(empty.reduce_axis(2, device_fn!(larger), 0).eval(), ErrorKind::Axis, &["2 dimensions"]);
    Ok(())
}

#[test]
fn another_identity_needs_no_other_kernel() {
    alone(|| {
        let a = ramp(&queue(), &[5]) - 20;
        assert_eq!(a.reduce(device_fn!(larger), i32::MIN).item()?, -16);
        let before = device().kernel_stats();
        assert_eq!(a.reduce(device_fn!(larger), -20).item()?, -16);
        assert_eq!(device().kernel_stats(), before);
        Ok(())
    });
}

#[test]
fn totals_have_the_same_bits_for_any_number_of_threads() -> Result<()> {
    if !is_child() {
        let reports = ["1", "5"].map(|threads| run_child(&[("RAYON_NUM_THREADS", &threads)]));
        assert!(!reports[0].is_empty() && reports[0] == reports[1], "{reports:?}");
        return Ok(());
    }
    let mut rng = fastrand::Rng::with_seed(7);
    let a = Array::from_vec(&queue(), (0..sized(3_000_000, 3000)).map(|_| rng.f32() - 0.5).collect())?;
    report([
        a.reduce(device_fn!(plus), 0.0).to_vec()?,
        a.reshape([-1, 3])?.reduce_axis(0, device_fn!(plus), 0.0).to_vec()?,
    ]);
    Ok(())
}

#[test]
fn a_function_sees_nothing_but_the_elements() -> Result<()> {
    // Zeros lie around and between the elements, and no extent fills a tile or a group.
    let padded = Array::<i32>::zeros(&queue(), [39, 150])?;
    let threes = padded.slice(s![1..-1, 1..-3;2])?;
    threes.fill(3)?;
    let twos = map(device_fn!(quotient), (7, &threes));
    assert_eq!(twos.to_vec()?, [2; 37 * 73]);
    assert_eq!(twos.reduce_axis(0, device_fn!(least_divisor), i32::MAX).to_vec()?, [2; 73]);
    assert_eq!(twos.reduce_axis(1, device_fn!(least_divisor), i32::MAX).to_vec()?, [2; 37]);
    Ok(())
}

#[test]
fn a_function_that_cannot_be_lowered_gives_its_own_error() {
    if !is_native() {
        refused(
            ramp(&queue(), &[3]).map(device_fn!(either)).sum().item(),
            ErrorKind::Unsupported,
            &["reference", "user_functions.rs"],
        );
    }
}

#[test]
fn a_fault_is_an_error_and_leaves_the_device_usable() -> Result<()> {
    let queue = queue();
    let words = ["an array expression: ", "is divided by zero", "user_functions.rs"];
    // On the CPU, the small one runs inline, and the large one on several threads and past the caches.
    for len in [100, sized(5_000_000, 17_000)] {
        let divisors = ramp(&queue, &[len]) - (len as i32 - 10);
        let quotients = map(device_fn!(quotient), (1, &divisors));
        refused(quotients.to_vec(), ErrorKind::Fault, &words);
        refused(quotients.eval()?.sum().item(), ErrorKind::Fault, &words);
        refused(divisors.reduce(device_fn!(least_divisor), i32::MAX).item(), ErrorKind::Fault, &words);
        assert_eq!((&divisors + len as i32).reduce(device_fn!(least_divisor), i32::MAX).item()?, 10);
    }
    // Both sides of a `select` are computed.
    let a = ramp(&queue, &[3]);
    refused(a.equal(0).select(0, map(device_fn!(quotient), (6, &a))).to_vec(), ErrorKind::Fault, &words);
    Ok(())
}
