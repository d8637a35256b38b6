//! Random functions, which `generator.rs` writes when the tests are built. `STRIDEQ_TEST_SEED` picks others.

use crate::launching::parallel_for;
use crate::support::*;
use crate::twins::Binder;

/// The functions of one kernel. Each makes a digest of two words.
struct Batch {
    /// Whether it has `f64`, and `/` and `sqrt` of floats.
    demanding: bool,
    plain: &'static [fn(u64, u64) -> u64],
    kernel: Binder<u64, u64>,
}

#[allow(warnings, clippy::all)]
mod source {
    include!(concat!(env!("OUT_DIR"), "/generated.rs"));
}

#[test]
fn random_functions_give_the_same_bits_everywhere() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(source::SEED);
    let mut words =
        || -> Vec<u64> { (0..sized(1000, 24)).map(|_| (rng.i64(..) >> rng.u32(..64)) as u64).collect() };
    let (a, b) = (words(), words());
    let is_capable = supports(DType::F64) && device().has(Aspects::EXACT_DIVIDE_SQRT);
    for (number, Batch { demanding, plain, kernel }) in source::BATCHES.iter().enumerate() {
        for queue in [cpu_queue()].into_iter().chain((!is_native() && (is_capable || !demanding)).then(queue))
        {
            let digests = Array::zeros(&queue, [a.len(), plain.len()])?;
            parallel_for(&queue, [a.len()], kernel(&array(&queue, &a), &array(&queue, &b), &digests))?;
            for ((a, b), digests) in a.iter().zip(&b).zip(digests.to_vec()?.chunks(plain.len())) {
                for (position, (plain, digest)) in plain.iter().zip(digests).enumerate() {
                    assert_eq!(
                        *digest,
                        plain(*a, *b),
                        "marked_{number}::case_{position}({a}, {b}) on {}, with seed {}, in {}/generated.rs",
                        queue.device().name(),
                        source::SEED,
                        env!("OUT_DIR"),
                    );
                }
            }
        }
    }
    Ok(())
}
