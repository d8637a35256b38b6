//! `Reduce` and `ReduceInto`.

use crate::launching::for_each;
use crate::support::*;

#[kernel]
fn summarise(
    x: &i32,
    sum: Reduce<i64, Sum>,
    product: Reduce<u8, Product>,
    least: Reduce<[i16; 2], Min>,
    greatest: Reduce<f32, Max>,
) {
    sum.combine(*x as i64 * (1 << 30));
    if *x % 3 == 0 {
        sum.combine(1);
    }
    product.combine(*x as u8 | 1);
    least.combine([*x as i16, -*x as i16]);
    greatest.combine(if *x == 9999 { f32::NAN } else { *x as f32 });
}

#[test]
fn one_kernel_has_several_totals() -> Result<()> {
    let queue = queue();
    for len in [1, 255, sized(1_000_003, 1003)] {
        let host: Vec<i32> = (0..len as i32).map(|n| (n % 977 * 31) % 977 - 500).collect();
        // Each total is one element of a larger array, whose others stay.
        let (sum, product) = (array(&queue, &[7; 3]), array(&queue, &[7; 3]));
        let (least, greatest) = (array(&queue, &[[-999; 2]; 2]), array(&queue, &[1e9]));
        let (x, middle) = (array(&queue, &host), s![1]);
        let launch = || {
            let (sum, product) = (sum.slice(middle)?, product.slice(middle)?);
            for_each(&queue, summarise(&x, &sum, &product, &least.slice(middle)?, &greatest))
        };
        launch()?;
        let (low, high) = (*host.iter().min().unwrap(), *host.iter().max().unwrap());
        let total = host.iter().map(|x| (i64::from(*x) << 30) + i64::from(x % 3 == 0)).sum();
        assert_eq!(sum.to_vec()?, [7, total, 7]);
        assert_eq!(product.to_vec()?, [7, host.iter().fold(1u8, |p, x| p.wrapping_mul(*x as u8 | 1)), 7]);
        assert_eq!(
            (least.to_vec()?, greatest.item()?),
            (vec![[-999; 2], [low as i16, -high as i16]], high as f32)
        );

        x.slice(s![len as isize / 2])?.fill(9999)?;
        launch()?;
        assert!(greatest.item()?.is_nan());
    }
    Ok(())
}

#[kernel]
fn add_up(x: &f32, total: Reduce<f32, Sum>) {
    total.combine(*x);
}

#[test]
fn a_float_sum_is_as_accurate_as_a_pairwise_one() -> Result<()> {
    let (queue, len) = (queue(), sized(1 << 25, 1 << 13));
    let total = Array::scalar(&queue, 0.0)?;
    for_each(&queue, add_up(&Array::scalar(&queue, 0.1)?.broadcast_to([len])?, &total))?;
    // Adding in a row is off by 1e-4 at the smaller length, and stalls at the larger.
    approx::assert_relative_eq!(total.item()?, 0.1 * len as f32, max_relative = 1e-6);
    Ok(())
}

#[test]
fn a_float_sum_has_the_same_bits_for_any_number_of_threads() -> Result<()> {
    if !is_child() {
        let [one, three] = ["1", "3"].map(|threads| run_child(&[("RAYON_NUM_THREADS", &threads)]));
        assert!(!one.is_empty() && one == three, "{one} and {three}");
        return Ok(());
    }
    let (queue, mut rng) = (queue(), fastrand::Rng::with_seed(7));
    let x = Array::from_vec(&queue, (0..sized(3_000_000, 3000)).map(|_| rng.f32() - 0.5).collect())?;
    let total = Array::scalar(&queue, 0.0)?;
    for_each(&queue, add_up(&x, &total))?;
    report(total.item()?.to_bits());
    Ok(())
}

#[kernel]
fn sort_into(
    x: &u32,
    sums: ReduceInto<[f32; 2], Sum>,
    products: ReduceInto<u32, Product>,
    least: ReduceInto<f32, Min>,
    greatest: ReduceInto<i32, Max>,
) {
    let bin = *x as usize % sums.len();
    sums.combine(bin, [1.0, (*x % 4) as f32]);
    products.combine([bin], *x | 1);
    least.combine(bin, *x as f32);
    greatest.combine(bin, *x as i32 - 1_000_000);
}

#[test]
fn bins_keep_what_they_had_and_may_be_few_or_many() -> Result<()> {
    let (queue, mut rng) = (queue(), fastrand::Rng::with_seed(3));
    let x: Vec<u32> = (0..sized(400_000, 500)).map(|_| rng.u32(..2_000_000)).collect();
    for len in [5, sized(100_000, 5000)] {
        let mut expected = vec![([0.5; 2], 3u32, 900_000f32, -5); len];
        for &x in &x {
            let (sums, product, least, greatest) = &mut expected[x as usize % len];
            (*sums, *product) = ([sums[0] + 1.0, sums[1] + (x % 4) as f32], product.wrapping_mul(x | 1));
            (*least, *greatest) = (least.min(x as f32), (x as i32 - 1_000_000).max(*greatest));
        }
        let sums = Array::full(&queue, [len], [0.5; 2])?.flip([0])?;
        let products = Array::full(&queue, [len, 2], 3)?;
        let (least, greatest) = (Array::full(&queue, [len], 900_000.0)?, Array::full(&queue, [len], -5)?);
        for_each(
            &queue,
            sort_into(&array(&queue, &x), &sums, &products.slice(s![.., 1])?, &least, &greatest),
        )?;
        let found = (sums.to_vec()?, products.to_vec()?, least.to_vec()?, greatest.to_vec()?);
        for (bin, expected) in expected.into_iter().enumerate() {
            assert_eq!(
                (found.0[bin], found.1[2 * bin + 1], found.2[bin], found.3[bin]),
                expected,
                "bin {bin}"
            );
            assert_eq!(found.1[2 * bin], 3);
        }
    }
    Ok(())
}

#[test]
fn a_reducer_of_the_wrong_shape_or_place_is_refused() -> Result<()> {
    let queue = queue();
    let x = array(&queue, &[1.0, 2.0]);
    refused(
        for_each(&queue, add_up(&x, &x.copy()?)),
        ErrorKind::Shape,
        &["`add_up`", "`total`", "one element"],
    );
    refused(for_each(&queue, add_up(&x, &x.slice(s![0])?)), ErrorKind::InvalidArgument, &["`x` and `total`"]);
    let (sums, square) = (array(&queue, &[[0.0; 2]; 2]), ramp(&queue, &[2, 2]));
    let kernel = sort_into(&array(&queue, &[0]), &sums, &array(&queue, &[0; 2]), &x, &square);
    refused(for_each(&queue, kernel), ErrorKind::Shape, &["`sort_into`", "`greatest`", "rank 1"]);
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn unbounded_growth() {
    alone(|| {
        let (queue, steps) = (queue(), if is_native() { 200_000 } else { sized(5000, 20) });
        let (x, total) = (array(&queue, &[1.0, 2.0]), array(&queue, &[0.0]));
        for_each(&queue, add_up(&x, &total))?;
        let mut resident = [0; 2];
        for half in &mut resident {
            // The first launch has been through NVRTC, and printing the source of each would be slow.
            (0..steps).try_for_each(|_| queue.for_each(add_up(&x, &total)).map(drop))?;
            *half = resident_kibibytes();
        }
        assert_eq!(total.item()?, 3.0);
        assert!(resident[1] < resident[0] + 8192, "{resident:?}");
        assert!(device().pool_stats().cached_bytes <= 1024);
        Ok(())
    });
}
