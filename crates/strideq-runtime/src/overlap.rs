//! Whether two views of one allocation have a byte in common.
//!
//! Count one view's bytes up from its lowest, and the other's down from its highest. They meet if
//! `sum(step[i] * x[i])` equals the distance between those two, for some `x[i]` in `0..=limit[i]`. There
//! is one term for each axis, and one for the bytes of an element. That is NP-hard in general, but the
//! terms of real views merge into a few, and a search that is pruned by size and divisibility ends at once.

use smallvec::SmallVec;

use crate::layout::Layout;

/// The most candidates that the search tries, which takes some milliseconds.
const MAX_TRIES: usize = 1 << 16;

/// Whether two views of one allocation may share a byte. False is certain, and so is true unless the
/// strides are so irregular that the search gives up.
pub fn may_share_bytes(a: &Layout, a_element_bytes: usize, b: &Layout, b_element_bytes: usize) -> bool {
    let (Some((a_low, a_high)), Some((b_low, b_high))) =
        (byte_span(a, a_element_bytes), byte_span(b, b_element_bytes))
    else {
        return false;
    };
    if a_high < b_low || b_high < a_low {
        return false;
    }
    // The two ways round mirror each other, and the shorter distance leaves fewer candidates.
    let distance = (b_high - a_low).min(a_high - b_low);
    let terms = simplify(terms(a, a_element_bytes).chain(terms(b, b_element_bytes)).collect());
    may_reach(&terms, distance, &mut { MAX_TRIES })
}

/// The multiples of `step` up to `step * limit`.
///
/// Both, and their product, are below twice an allocation's size, so `u128` holds any product of two.
#[derive(Clone, Copy)]
struct Term {
    step: u128,
    limit: u128,
}

type Terms = SmallVec<[Term; 8]>;

/// The first and the last byte of a view, unless it has none.
fn byte_span(layout: &Layout, element_bytes: usize) -> Option<(u128, u128)> {
    let (span, size) = (layout.span().filter(|_| element_bytes > 0)?, element_bytes as u128);
    Some((*span.start() as u128 * size, (*span.end() as u128 + 1) * size - 1))
}

fn terms(layout: &Layout, element_bytes: usize) -> impl Iterator<Item = Term> {
    let size = element_bytes as u128;
    let axes = layout.axes().map(move |(extent, stride)| Term {
        step: stride.unsigned_abs() as u128 * size,
        limit: extent as u128 - 1,
    });
    axes.chain([Term { step: 1, limit: size - 1 }]).filter(|term| term.step > 0 && term.limit > 0)
}

/// Fewer terms with the same sums, by rising step.
fn simplify(mut terms: Terms) -> Terms {
    terms.sort_unstable_by_key(|term| term.step);
    let mut merged = Terms::new();
    for term in terms {
        // A finer term that fills the gaps of a coarser one absorbs it.
        let fills_gaps =
            |fine: &&mut Term| term.step % fine.step == 0 && term.step / fine.step <= fine.limit + 1;
        match merged.iter_mut().find(fills_gaps) {
            Some(fine) => fine.limit += term.step / fine.step * term.limit,
            None => merged.push(term),
        }
    }
    merged
}

/// Whether some sum of the terms is `target`, or the tries ran out.
fn may_reach(terms: &[Term], target: u128, tries: &mut usize) -> bool {
    let reach = |terms: &[Term]| terms.iter().map(|term| term.step * term.limit).sum::<u128>();
    let Some((coarsest, rest)) = terms.split_last() else { return target == 0 };

    // The coarser terms add up to a multiple of their common divisor, and the finer must make up the
    // remainder. This tells interleaved views apart however long they are.
    let mut divisor = 0;
    for (finer, term) in terms.iter().enumerate().rev() {
        divisor = gcd(divisor, term.step);
        if target % divisor > reach(&terms[..finer]) {
            return false;
        }
    }

    // What is left for the rest must be within their reach, and a multiple of their common divisor.
    let least = target.saturating_sub(reach(rest)).div_ceil(coarsest.step);
    let most = coarsest.limit.min(target / coarsest.step);
    let modulus = rest.iter().fold(0, |divisor, term| gcd(divisor, term.step)).max(divisor) / divisor;
    let residue = target / divisor % modulus * inverse(coarsest.step / divisor, modulus) % modulus;
    let mut count = least + (residue + modulus - least % modulus) % modulus;
    while count <= most {
        *tries = tries.saturating_sub(1);
        if *tries == 0 || may_reach(rest, target - count * coarsest.step, tries) {
            return true;
        }
        count += modulus;
    }
    false
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The `x` for which `x * value % modulus` is 1. The two must be coprime.
fn inverse(value: u128, modulus: u128) -> u128 {
    let (mut this, mut next) = ((modulus as i128, 0), ((value % modulus) as i128, 1));
    while next.0 != 0 {
        let quotient = this.0 / next.0;
        (this, next) = (next, (this.0 - quotient * next.0, this.1 - quotient * next.1));
    }
    this.1.rem_euclid(modulus as i128) as u128
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn view(shape: &[usize], strides: &[isize], offset: usize) -> Layout {
        Layout::new(shape, strides, offset, usize::MAX).unwrap()
    }

    fn bytes(layout: &Layout, size: usize) -> HashSet<usize> {
        let starts = layout.axes().fold(vec![layout.offset], |starts, (extent, stride)| {
            starts
                .iter()
                .flat_map(|at| (0..extent as isize).map(move |i| at.wrapping_add_signed(i * stride)))
                .collect()
        });
        starts.iter().flat_map(|at| at * size..(at + 1) * size).collect()
    }

    #[test]
    fn answers_match_enumeration() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut counts = [0; 2];
        for _ in 0..40_000 {
            let widest = [3, 12, 60][rng.usize(..3)];
            let [(a, a_size), (b, b_size)] = [(); 2].map(|()| {
                let shape: Vec<usize> = (0..rng.usize(..4)).map(|_| rng.usize(..40).div_ceil(8)).collect();
                let strides: Vec<isize> = shape.iter().map(|_| rng.isize(-widest..=widest)).collect();
                let below: isize =
                    shape.iter().zip(&strides).map(|(n, s)| n.saturating_sub(1) as isize * -s.min(&0)).sum();
                (
                    view(&shape, &strides, below as usize + rng.usize(..12)),
                    [1, 1, 2, 4, 4, 12][rng.usize(..6)],
                )
            });
            let shared = !bytes(&a, a_size).is_disjoint(&bytes(&b, b_size));
            assert_eq!(
                may_share_bytes(&a, a_size, &b, b_size),
                shared,
                "{a:?} of {a_size}, {b:?} of {b_size}"
            );
            counts[usize::from(shared)] += 1;
        }
        assert!(counts.iter().all(|count| *count > 5000), "{counts:?}");
    }

    #[test]
    fn the_views_of_stencils_are_told_apart_at_any_size() {
        for n in [6, 7, 1000, 1001, (1 << 19) - 1, 1 << 19] {
            let (row, plane, half) = (n as isize, (n * n) as isize, n / 2);
            let check = |a: &Layout, b: &Layout, shared| {
                assert_eq!(
                    [may_share_bytes(a, 8, b, 8), may_share_bytes(b, 8, a, 8)],
                    [shared; 2],
                    "{a:?}, {b:?}"
                );
            };
            let columns = |first| view(&[n, half], &[row, 1], first);
            check(&columns(0), &columns(half), false);
            check(&columns(0), &columns(half - 1), true);

            let interior = view(&[n - 2; 3], &[plane, row, 1], n * n + n + 1);
            for (strides, step) in [([plane, row], 1), ([plane, 1], n), ([row, 1], n * n)] {
                for layer in [0, 1, n - 2, n - 1] {
                    check(&interior, &view(&[n, n], &strides, layer * step), (1..n - 1).contains(&layer));
                }
            }

            let every = |step: usize, first| view(&[n * n / step], &[step as isize], first);
            check(&every(2, 0), &every(2, 1), false);
            check(&every(4, 0), &every(6, 1), false);
            check(&every(4, 0), &every(6, 2), true);

            let colour = |c: usize| {
                view(&[half; 3], &[2 * plane, 2 * row, 2], (c >> 2) * n * n + (c >> 1 & 1) * n + (c & 1))
            };
            (0..64).for_each(|pair| check(&colour(pair / 8), &colour(pair % 8), pair / 8 == pair % 8));

            // Fields of a struct of 24 bytes: an `f64`, three `f32`s and four `u8`s.
            let mass = view(&[n, n], &[3 * row, 3], 0);
            let position = view(&[n, half, 3], &[6 * row, 12, 1], 2);
            let flags = view(&[n, n, 4], &[24, 24 * row, 1], 20);
            assert!(!may_share_bytes(&mass, 8, &position, 4) && !may_share_bytes(&position, 4, &flags, 1));
            assert!(may_share_bytes(&view(&[n * n], &[1], 0), 24, &flags, 1));
        }
    }

    #[test]
    fn a_search_that_gives_up_counts_as_overlap() {
        // Twenty of these steps fall short of the target, and twenty-one are past it.
        let terms: Terms = (0..40).map(|n| Term { step: 1_000_000 + n * n, limit: 1 }).collect();
        let mut tries = MAX_TRIES;
        assert!(may_reach(&terms, 20_500_000, &mut tries) && tries == 0);
    }
}
