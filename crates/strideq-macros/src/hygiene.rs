//! What `macro_rules!` leaves in its output that cannot be seen: groups, and the scopes of names.

use syn::visit_mut::VisitMut;
use syn::{Expr, Ident};

/// Removes the invisible groups around expressions.
///
/// rustc ignores those that a procedural macro hands back, so `$a * 2` could come to mean `x + y * 2`.
/// Without them, syn prints parentheses where they are needed.
pub struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(group) = expr {
            *expr = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        }
        syn::visit_mut::visit_expr_mut(self, expr);
    }
}

/// Of the `candidates` that are spelled as `name`, innermost first, the one that rustc takes it for.
pub fn resolve<'a, T>(name: &Ident, candidates: impl Iterator<Item = (&'a Ident, T)>) -> Option<T> {
    // Spans can only be compared as text. If that tells nothing, the innermost is right for all but macros.
    let same_scope = |other: &Ident| {
        format!("{:?}", name.span().resolved_at(other.span())) == format!("{:?}", name.span())
    };
    candidates.min_by_key(|(other, _)| !same_scope(other)).map(|(_, found)| found)
}
