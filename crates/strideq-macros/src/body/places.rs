//! Places whose array is read while it is being borrowed, as in `&mut a[a[0]]` and `a[0].add(a[1])`.
//!
//! Rust allows that of its own indexing, but a kernel's goes through `IndexMut`, which borrows the
//! array first. So the reads are moved ahead of the borrow.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use strideq_syntax::{self as tree, Node};
use syn::spanned::Spanned;
use syn::{Expr, parse_quote};

use super::Translator;
use super::operators::argument;
use crate::group::root;

fn mentions(expr: &tree::Expr, wanted: tree::Variable) -> usize {
    let mut count = 0;
    Node::Expr(expr).walk(&mut |node| {
        count +=
            usize::from(matches!(node, Node::Expr(tree::Expr::Variable(variable)) if *variable == wanted));
        true
    });
    count
}

/// Whether an index in a place mentions the variable that the place is part of.
pub(super) fn indexes_itself(place: &tree::Expr) -> bool {
    root(place).is_some_and(|root| mentions(place, root) > 1)
}

fn may_write(expr: &tree::Expr) -> bool {
    use tree::Expr::{Assign, Borrow, Call, Method, Update};
    Node::Expr(expr).any(|node| {
        matches!(
            node,
            Node::Expr(
                Assign { .. } | Update { .. } | Call { .. } | Method { .. } | Borrow { mutable: true, .. }
            )
        )
    })
}

impl Translator {
    /// Leaves a name in place of `expr`, and returns the `let` that gives it its value.
    fn evaluated(&mut self, expr: &mut Expr) -> TokenStream {
        let (name, span) = (self.temporary(expr.span()), expr.span());
        let value = std::mem::replace(expr, parse_quote!(#name));
        let value = argument(&value);
        quote_spanned!(span=> let #name = #value;)
    }

    fn indices(&mut self, place: &mut Expr) -> TokenStream {
        match place {
            Expr::Index(index) => {
                [self.indices(&mut index.expr), self.evaluated(&mut index.index)].into_iter().collect()
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => self.indices(inner),
            _ => TokenStream::new(),
        }
    }

    /// The statements that must run before `place` is borrowed.
    pub(super) fn indices_first(&mut self, place: &mut Expr, node: &tree::Expr) -> TokenStream {
        if indexes_itself(node) { self.indices(place) } else { TokenStream::new() }
    }

    /// The statements that must run before a method borrows its receiver.
    pub(super) fn operands_first(
        &mut self,
        call: &mut syn::ExprMethodCall,
        receiver: &tree::Expr,
        arguments: &[tree::Expr],
    ) -> TokenStream {
        let is_element = Node::Expr(receiver).any(|node| matches!(node, Node::Expr(tree::Expr::Index(..))));
        // The method may take a copy, which has to be made before any argument changes the array.
        let Some(root) = root(receiver).filter(|_| is_element && !arguments.iter().any(may_write)) else {
            return self.indices_first(&mut call.receiver, receiver);
        };
        // A lone variable may be a `&mut`, which a `let` would move.
        let reads = |node| !matches!(node, &tree::Expr::Variable(_)) && mentions(node, root) > 0;
        if !arguments.iter().any(reads) {
            return self.indices_first(&mut call.receiver, receiver);
        }
        let mut statements = self.indices(&mut call.receiver);
        for (value, _) in call.args.iter_mut().zip(arguments).filter(|(_, node)| reads(node)) {
            statements.extend(self.evaluated(value));
        }
        statements
    }
}

/// `value`, once any `statements` have run.
pub(super) fn after(statements: TokenStream, value: TokenStream) -> TokenStream {
    if statements.is_empty() { value } else { quote!(({ #statements #value })) }
}
