//! Visiting the nodes of a tree.

use crate::{Block, Expr, Pattern, Sequence, Statement};

/// A node of any kind.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Node<'a> {
    Statement(&'a Statement),
    Expr(&'a Expr),
    Sequence(&'a Sequence),
    Pattern(&'a Pattern),
}

impl<'a> Node<'a> {
    /// Calls `visit` with this node, and if that returns true, walks each node just below it.
    pub fn walk(self, visit: &mut impl FnMut(Self) -> bool) {
        if visit(self) {
            self.children().into_iter().for_each(|child| child.walk(visit));
        }
    }

    /// Whether `test` holds for this node or one below it.
    pub fn any(self, mut test: impl FnMut(Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |node| {
            found = found || test(node);
            !found
        });
        found
    }

    fn children(self) -> Vec<Self> {
        let block = |block: &'a Block| block.iter().map(Self::Statement);
        let (expr, pattern) = (Self::Expr, Self::Pattern);
        match self {
            Self::Statement(statement) => match statement {
                Statement::Let { pattern: bound, value, otherwise, .. } => {
                    value.iter().chain(otherwise).map(expr).chain([pattern(bound)]).collect()
                }
                Statement::Expr(value) | Statement::Tail(value) => vec![expr(value)],
                Statement::Local { .. } | Statement::Collective { .. } => vec![],
                Statement::Region { replayed, statements, .. } => {
                    block(replayed).chain(block(statements)).collect()
                }
            },
            Self::Expr(node) => match node {
                Expr::Constant(_) | Expr::Variable(_) | Expr::Continue(_) => vec![],
                Expr::Record(fields, rest) => {
                    fields.iter().map(|(_, value)| value).chain(rest.as_deref()).map(expr).collect()
                }
                Expr::Some(a)
                | Expr::Repeat(a, _)
                | Expr::Field(a, _)
                | Expr::Deref(a)
                | Expr::Borrow { place: a, .. }
                | Expr::Cast(a, _) => vec![expr(a)],
                Expr::Index(a, b, _)
                | Expr::And(a, b)
                | Expr::Or(a, b)
                | Expr::Assign { value: a, place: b, .. }
                | Expr::Update { value: a, place: b, .. } => vec![expr(a), expr(b)],
                Expr::Array(all)
                | Expr::Operator { operands: all, .. }
                | Expr::Call { arguments: all, .. }
                | Expr::Report { arguments: all, .. } => all.iter().map(expr).collect(),
                Expr::Method { receiver, arguments, .. } => {
                    [&**receiver].into_iter().chain(arguments).map(expr).collect()
                }
                Expr::Block(_, body) => block(body).collect(),
                Expr::If(condition, then, otherwise) => {
                    [expr(condition)].into_iter().chain(block(then)).chain(block(otherwise)).collect()
                }
                Expr::Test(test, value) => vec![expr(value), pattern(test)],
                Expr::Match(value, arms) => {
                    let arms = arms.iter().flat_map(|arm| {
                        [pattern(&arm.pattern)]
                            .into_iter()
                            .chain(arm.guard.iter().map(expr))
                            .chain(block(&arm.body))
                    });
                    [expr(value)].into_iter().chain(arms).collect()
                }
                Expr::Loop(_, condition, body) => {
                    condition.as_deref().map(expr).into_iter().chain(block(body)).collect()
                }
                Expr::For(_, bound, sequence, body) => {
                    [Self::Sequence(sequence), pattern(bound)].into_iter().chain(block(body)).collect()
                }
                Expr::Break(_, value) | Expr::Return(value) => {
                    value.as_deref().map(expr).into_iter().collect()
                }
            },
            Self::Sequence(sequence) => match sequence {
                Sequence::Range { start, end, .. } => vec![expr(start), expr(end)],
                Sequence::Elements(array) => vec![expr(array)],
                Sequence::Reverse(inner) | Sequence::Enumerate(inner) => vec![Self::Sequence(inner)],
                Sequence::Step(inner, step, _) => vec![Self::Sequence(inner), expr(step)],
                Sequence::Zip(a, b) => vec![Self::Sequence(a), Self::Sequence(b)],
            },
            Self::Pattern(node) => match node {
                Pattern::Any | Pattern::None | Pattern::Equal(_) | Pattern::Range { .. } => vec![],
                Pattern::Bind { within, .. } => within.as_deref().map(pattern).into_iter().collect(),
                Pattern::Fields(fields) => fields.iter().map(|(_, field)| pattern(field)).collect(),
                Pattern::Parts(first, last) => {
                    first.iter().chain(last.iter().flatten()).map(pattern).collect()
                }
                Pattern::Some(inner) | Pattern::Reference(inner) => vec![pattern(inner)],
                Pattern::Either(cases) => cases.iter().map(pattern).collect(),
            },
        }
    }
}
