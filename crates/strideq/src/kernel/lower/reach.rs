//! Bounds checks that the host can make once for a whole launch.
//!
//! An index such as `i + 1` or `2 * j` is greatest in the last item. If that is in bounds for the
//! arrays of a launch, the launch gets a version of the kernel without the check.

use rustc_hash::{FxHashMap, FxHashSet};
use strideq_ir::{DTypeKind, Value};
use strideq_syntax::Operator;

use super::Lowering;

/// An item's coordinates: its id along up to three axes, and then its group's.
pub const COORDINATES: usize = 6;

/// A bound that only its type sets is not worth a version of the kernel.
const USEFUL: u64 = 1 << 31;

/// A bound on an unsigned integer: a multiple of each coordinate, plus a constant. Wrapping only
/// makes the integer smaller, and the bound saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach {
    factors: [u64; COORDINATES],
    constant: u64,
}

impl Reach {
    pub fn depends_on_position(&self) -> bool {
        self.factors != [0; COORDINATES]
    }

    pub fn at(&self, coordinates: [usize; COORDINATES]) -> u64 {
        let terms = self
            .factors
            .iter()
            .zip(coordinates)
            .map(|(factor, coordinate)| factor.saturating_mul(coordinate as u64));
        terms.fold(self.constant, u64::saturating_add)
    }

    fn plus(self, other: Self) -> Self {
        let factors = std::array::from_fn(|at| self.factors[at].saturating_add(other.factors[at]));
        Self { factors, constant: self.constant.saturating_add(other.constant) }
    }

    fn times(self, factor: u64) -> Self {
        Self {
            factors: self.factors.map(|own| own.saturating_mul(factor)),
            constant: self.constant.saturating_mul(factor),
        }
    }
}

/// That an index is below the size of one axis of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub array: usize,
    /// Counted from the last.
    pub axis: usize,
    pub reach: Reach,
}

#[derive(Default)]
pub(super) struct Proofs {
    reaches: FxHashMap<Value, Reach>,
    /// The array and the axis of each size that is an argument.
    pub sizes: FxHashMap<Value, (usize, usize)>,
    /// Pairs of an index and a size that a loop has compared.
    pub compared: FxHashSet<(Value, Value)>,
    /// What the host has found to hold.
    pub proven: Vec<Claim>,
    /// What would have saved a check.
    pub wanted: Vec<Claim>,
}

impl Proofs {
    pub fn note_position(&mut self, id: &[Value], group: &[Value]) {
        // Without groups the two are the same values, and the id's entry must be the one that stays.
        for (coordinate, value) in (3..).zip(group).chain((0..).zip(id)) {
            let factors = std::array::from_fn(|at| (at == coordinate).into());
            self.reaches.insert(*value, Reach { factors, constant: 0 });
        }
    }
}

impl Lowering<'_> {
    fn reach(&self, value: Value) -> Option<Reach> {
        let constant = || {
            Some(Reach {
                constant: self.greatest(value).filter(|greatest| *greatest < USEFUL)?,
                ..Reach::default()
            })
        };
        let is_unsigned = self.k.dtype(value).kind() == DTypeKind::Unsigned;
        self.proofs.reaches.get(&value).copied().or_else(constant).filter(|_| is_unsigned)
    }

    /// Notes the bound of an operator's result, if that depends on the item's position.
    pub(super) fn note_reach(&mut self, result: Value, operator: Operator, a: Value, b: Value) {
        let reach = self.reach(a).zip(self.reach(b)).and_then(|(a, b)| match operator {
            Operator::Add => Some(a.plus(b)),
            Operator::Mul if !b.depends_on_position() => Some(a.times(b.constant)),
            Operator::Mul if !a.depends_on_position() => Some(b.times(a.constant)),
            _ => None,
        });
        self.proofs.reaches.extend(reach.filter(Reach::depends_on_position).map(|reach| (result, reach)));
    }

    /// Whether `index` is below `size` wherever this version of the kernel is launched.
    pub(super) fn is_proven(&mut self, index: Value, size: Value) -> bool {
        let claim = self
            .proofs
            .sizes
            .get(&size)
            .zip(self.reach(index))
            .map(|(&(array, axis), reach)| Claim { array, axis, reach });
        let proofs = &mut self.proofs;
        proofs.wanted.extend(claim.filter(|claim| !proofs.wanted.contains(claim)));
        proofs.compared.contains(&(index, size)) || claim.is_some_and(|claim| proofs.proven.contains(&claim))
    }
}
