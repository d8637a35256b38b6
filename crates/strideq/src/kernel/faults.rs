//! What faults say, in the same words on every backend.

use std::fmt::Display;

use strideq_ir::Constant;

pub(super) const UNWRAP_OF_NONE: &str = "called `unwrap` on `None`";
pub(super) const STEP_OF_ZERO: &str = "`step_by` was given 0";

pub(super) fn located(text: impl Display, file: &str, line: u32) -> String {
    format!("{text}, at {file}:{line}")
}

/// The first half of `words` is the index, and the second the sizes.
pub(super) fn out_of_bounds(words: &[u64]) -> String {
    match words.split_at(words.len() / 2) {
        ([index], [size]) => format!("index {index} is out of bounds for size {size}"),
        (index, sizes) => format!("index {index:?} is out of bounds for sizes {sizes:?}"),
    }
}

/// An operation whose arguments, which follow the name, are not in its domain.
#[derive(Clone, Copy)]
pub(super) enum Domain {
    /// The dividend.
    Division,
    /// The least and the greatest bound.
    Clamp,
    /// The argument.
    Logarithm,
    /// The argument.
    SquareRoot,
}

impl Domain {
    pub fn text(self, values: &[Constant]) -> String {
        let shown = |position: usize| {
            let value = values[position];
            match (value.to_int(), value.dtype().size()) {
                (Some(int), _) => int.to_string(),
                (None, 4) => format!("{:?}", value.to_float() as f32),
                (None, _) => format!("{:?}", value.to_float()),
            }
        };
        match self {
            Self::Division => format!("{} is divided by zero", shown(0)),
            Self::Clamp => {
                format!("`clamp` was given the bounds {} and {}, which are not in order", shown(0), shown(1))
            }
            Self::Logarithm => format!("{} has no integer logarithm", shown(0)),
            Self::SquareRoot => format!("{} has no integer square root", shown(0)),
        }
    }
}
