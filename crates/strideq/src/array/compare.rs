//! Comparing whole arrays on the host, for tests. An array that cannot be read equals nothing.

use super::Array;
use crate::Element;

fn all_pairs<T: Element>(a: &Array<T>, b: &Array<T>, agree: impl Fn(&T, &T) -> bool) -> bool {
    let pairs_agree = |a: Vec<T>, b: Vec<T>| a.iter().zip(&b).all(|(a, b)| agree(a, b));
    a.shape() == b.shape() && a.to_vec().is_ok_and(|a| b.to_vec().is_ok_and(|b| pairs_agree(a, b)))
}

/// Compares shapes and elements on the host, whatever the devices. See [`Array::equal`] for a mask.
impl<T: Element + PartialEq> PartialEq for Array<T> {
    fn eq(&self, other: &Self) -> bool {
        all_pairs(self, other, T::eq)
    }
}

#[cfg(feature = "approx")]
mod approximate {
    use approx::{AbsDiffEq, RelativeEq, UlpsEq};

    use super::{Array, Element, all_pairs};

    impl<T: Element + AbsDiffEq<Epsilon: Clone>> AbsDiffEq for Array<T> {
        type Epsilon = T::Epsilon;

        fn default_epsilon() -> T::Epsilon {
            T::default_epsilon()
        }

        fn abs_diff_eq(&self, other: &Self, epsilon: T::Epsilon) -> bool {
            all_pairs(self, other, |a, b| a.abs_diff_eq(b, epsilon.clone()))
        }
    }

    impl<T: Element + RelativeEq<Epsilon: Clone>> RelativeEq for Array<T> {
        fn default_relative_epsilon() -> T::Epsilon {
            T::default_relative_epsilon()
        }

        fn default_max_relative() -> T::Epsilon {
            T::default_max_relative()
        }

        fn relative_eq(&self, other: &Self, epsilon: T::Epsilon, max_relative: T::Epsilon) -> bool {
            all_pairs(self, other, |a, b| a.relative_eq(b, epsilon.clone(), max_relative.clone()))
        }
    }

    impl<T: Element + UlpsEq<Epsilon: Clone>> UlpsEq for Array<T> {
        fn default_max_ulps() -> u32 {
            T::default_max_ulps()
        }

        fn ulps_eq(&self, other: &Self, epsilon: T::Epsilon, max_ulps: u32) -> bool {
            all_pairs(self, other, |a, b| a.ulps_eq(b, epsilon.clone(), max_ulps))
        }
    }
}
