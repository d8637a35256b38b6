//! The oracle: rustc compiles the same tokens once without `#[device]`.
//!
//! A *case* is a function of two small `i32`s that returns an array of `i32`s. Many cases share one
//! kernel, since drivers take long to compile each.

use crate::launching::parallel_for;
use crate::support::*;

/// Puts the items into `plain` as they are, and into `marked` with `#[device]`.
macro_rules! twins {
    ($($item:item)*) => {
        mod plain {
            #[allow(unused_imports)]
            use super::*;
            $($item)*
        }

        mod marked {
            #[allow(unused_imports)]
            use super::*;
            $(#[strideq::device] $item)*
        }
    };
}

/// A test that the marked cases give what the plain ones do, in a kernel and on the host.
macro_rules! agree {
    ($test:ident: $($case:ident),*) => {
        #[test]
        fn $test() -> strideq::Result<()> {
            #[strideq::kernel]
            fn cases(a: &i32, b: &i32, results: &mut [i32]) {
                let mut at = 0;
                $(for value in marked::$case(*a, *b) {
                    results[at] = value;
                    at += 1;
                })*
            }
            crate::twins::check(
                &[$((stringify!($case), |a, b| [plain::$case(a, b).to_vec(), marked::$case(a, b).to_vec()])),*],
                |a, b, results| cases(a, b, results),
            )
        }
    };
}

/// A case's name, and its plain and its marked results on the host.
type Case = (&'static str, fn(i32, i32) -> [Vec<i32>; 2]);

/// Gives a kernel its two operands and its rows of results.
pub type Binder<T, R> = fn(&Array<T>, &Array<T>, &Array<R>) -> strideq::Launch<()>;

pub fn check(cases: &[Case], kernel: Binder<i32, i32>) -> Result<()> {
    let (queue, reach) = (queue(), sized(9, 5) as i32);
    let (a, b): (Vec<_>, Vec<_>) =
        (-reach..=reach).flat_map(|a| (-reach..=reach).map(move |b| (a, b))).unzip();
    let width = cases.iter().map(|(_, case)| case(0, 0)[0].len()).sum();
    let results = Array::full(&queue, [a.len(), width], i32::MIN)?;
    parallel_for(&queue, [a.len()], kernel(&array(&queue, &a), &array(&queue, &b), &results))?;
    let mut results = results.to_vec()?.into_iter();
    for (a, b) in a.into_iter().zip(b) {
        for (name, case) in cases {
            let [plain, on_host] = case(a, b);
            assert_eq!(on_host, plain, "{name}({a}, {b}) on the host");
            assert_eq!(results.by_ref().take(plain.len()).collect::<Vec<_>>(), plain, "{name}({a}, {b})");
        }
    }
    Ok(())
}
