//! `for` loops. Each sequence is a count and a rule for the element at a position.

use strideq_ir::{Constant, DType, Value};
use strideq_syntax::{Expr, Label, Pattern, Sequence, Statement};

use super::object::Object;
use super::scalars::{size_dtype, unsigned};
use super::{Flow, Lowering};
use crate::kernel::faults::STEP_OF_ZERO;

/// A loop with a bound below this ends soon, whatever garbage a fault has left.
const SHORT: u64 = 1 << 20;

struct Walk {
    is_empty: Value,
    /// The last position, as a `u64`. A count could overflow.
    last: Value,
    rule: Rule,
}

enum Rule {
    /// The first of consecutive integers, and a bound on them.
    Integers(Value, Option<u64>),
    Elements(Object),
    Reverse(Box<Walk>),
    Step(Box<Walk>, Value),
    Enumerate(Box<Walk>),
    Zip(Box<Walk>, Box<Walk>),
}

impl Lowering<'_> {
    /// The ends of a range, and a bound on its values if none is negative.
    fn range(&mut self, start: &Expr, end: &Expr, inclusive: bool) -> Flow<(Value, Value, Option<u64>)> {
        let (start, end) = (self.condition(start)?, self.condition(end)?);
        let greatest =
            self.greatest(start).and(self.greatest(end)).map(|end| end.saturating_sub((!inclusive).into()));
        if greatest.is_none_or(|greatest| greatest >= SHORT)
            && self.known(start).and(self.known(end)).is_none()
        {
            self.note_open_loop();
        }
        Ok((start, end, greatest))
    }

    fn walk(&mut self, sequence: &Sequence) -> Flow<Walk> {
        let (k, one) = (self.k, self.constant(1u64));
        Ok(match sequence {
            Sequence::Range { start, end, inclusive } => {
                let (start, end, greatest) = self.range(start, end, *inclusive)?;
                let span = k.cast(k.cast(k.sub(end, start), unsigned(k.dtype(end))), DType::U64);
                let (is_empty, last) =
                    if *inclusive { (k.gt(start, end), span) } else { (k.ge(start, end), k.sub(span, one)) };
                Walk { is_empty, last, rule: Rule::Integers(start, greatest) }
            }
            Sequence::Elements(array) => {
                let array = self.value(array)?;
                let array = self.settle(array)?;
                let len = k.cast(self.len(&array)?, DType::U64);
                Walk { is_empty: k.lt(len, one), last: k.sub(len, one), rule: Rule::Elements(array) }
            }
            Sequence::Reverse(inner) | Sequence::Enumerate(inner) => {
                let inner = Box::new(self.walk(inner)?);
                let rule =
                    if matches!(sequence, Sequence::Reverse(_)) { Rule::Reverse } else { Rule::Enumerate };
                Walk { is_empty: inner.is_empty, last: inner.last, rule: rule(inner) }
            }
            Sequence::Step(inner, step, line) => {
                let (inner, step) = (Box::new(self.walk(inner)?), self.condition(step)?);
                let step = self.cast(step, DType::U64);
                self.line = *line;
                if self.known(step).is_none_or(|step| step.bits() == 0) {
                    self.when(k.lt(step, one), |this| this.fault(&[], |_| STEP_OF_ZERO.to_owned()))?;
                }
                Walk {
                    is_empty: inner.is_empty,
                    last: k.div(inner.last, step),
                    rule: Rule::Step(inner, step),
                }
            }
            Sequence::Zip(a, b) => {
                let (a, b) = (Box::new(self.walk(a)?), Box::new(self.walk(b)?));
                Walk {
                    is_empty: k.or(a.is_empty, b.is_empty),
                    last: k.select(k.lt(a.last, b.last), a.last, b.last),
                    rule: Rule::Zip(a, b),
                }
            }
        })
    }

    fn at(&mut self, walk: &Walk, position: Value) -> Flow<Object> {
        let k = self.k;
        Ok(match &walk.rule {
            Rule::Integers(start, greatest) => {
                self.at_most(k.add(*start, k.cast(position, k.dtype(*start))), *greatest).into()
            }
            Rule::Elements(array) => {
                let element = self.element(array, k.cast(position, size_dtype()))?;
                if matches!(array, Object::Reference(_)) { element.borrowed() } else { self.read(&element)? }
            }
            Rule::Reverse(inner) => self.at(inner, k.sub(inner.last, position))?,
            Rule::Step(inner, step) => self.at(inner, k.mul(position, *step))?,
            Rule::Enumerate(inner) => {
                Object::tuple([k.cast(position, size_dtype()).into(), self.at(inner, position)?])
            }
            Rule::Zip(a, b) => Object::tuple([self.at(a, position)?, self.at(b, position)?]),
        })
    }

    pub(super) fn for_each(
        &mut self,
        name: Label,
        pattern: &Pattern,
        sequence: &Sequence,
        body: &[Statement],
    ) -> Flow<Object> {
        let k = self.k;
        let (start, end, greatest, walk) = match sequence {
            Sequence::Range { start, end, inclusive: false } => {
                let (start, end, greatest) = self.range(start, end, false)?;
                (start, end, greatest, None)
            }
            _ => {
                let (walk, zero) = (self.walk(sequence)?, k.constant(0u64));
                // Nobody waits for the one turn that this leaves out of 2^64.
                let count = k.add(walk.last, k.cast(k.ne(walk.last, k.constant(u64::MAX)), DType::U64));
                (zero, k.select(walk.is_empty, zero, count), None, Some(walk))
            }
        };
        let counter = k.variable(start);
        let head = |this: &mut Self, exit| {
            let position = k.read(counter);
            k.when(k.ge(position, end), || k.leave(exit));
            this.proofs.compared.insert((position, end));
            if walk.is_some() || this.is_steady(start) {
                this.ranges.steady.insert(position);
            }
            let element = match &walk {
                Some(walk) => this.at(walk, position)?,
                None => this.at_most(position, greatest).into(),
            };
            this.bind(pattern, &element, false)?;
            Ok(position)
        };
        self.repeat(name, true, body, head, |_, position| {
            k.assign(counter, k.add(position, k.constant(Constant::from_int(k.dtype(position), 1))))
        })
    }
}
