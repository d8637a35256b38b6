//! Operators and assignments. On the CPU each operator becomes a call, which wraps on overflow.

use proc_macro2::Span;
use quote::{format_ident, quote_spanned};
use strideq_syntax::{self as tree, Node, Operator};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, Result, UnOp};

use super::expr::bare;
use super::{Translator, line, private, unsupported};

/// The hidden trait that stands for a trait of std, if that is an operator's.
pub fn operator_of_trait(path: &syn::Path) -> Option<Ident> {
    const BINARY: [&str; 10] = ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"];
    let ident = &path.segments.last()?.ident;
    let name = ident.to_string();
    let is_operator = BINARY.contains(&name.strip_suffix("Assign").unwrap_or(&name))
        || ["Neg", "Not", "PartialEq"].contains(&name.as_str());
    is_operator.then(|| ident.clone())
}

/// The operator, and whether it assigns.
fn classify(op: &BinOp) -> Option<(Operator, bool)> {
    macro_rules! table {
        ($($name:ident $assign:ident),*; $($comparison:ident),*) => {
            match op {
                $(BinOp::$name(_) => (Operator::$name, false), BinOp::$assign(_) => (Operator::$name, true),)*
                $(BinOp::$comparison(_) => (Operator::$comparison, false),)*
                _ => return None,
            }
        };
    }
    Some(table! {
        Add AddAssign, Sub SubAssign, Mul MulAssign, Div DivAssign, Rem RemAssign, BitAnd BitAndAssign,
        BitOr BitOrAssign, BitXor BitXorAssign, Shl ShlAssign, Shr ShrAssign; Eq, Ne, Lt, Le, Gt, Ge
    })
}

/// An argument of a call, where the user's parentheses would draw a warning.
fn argument(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => &inner.expr,
        _ => expr,
    }
}

impl Translator {
    pub(super) fn operation(&mut self, expr: &mut Expr) -> Result<tree::Expr> {
        let (node, rewritten) = match expr {
            Expr::Assign(assign) => {
                return self.assignment(assign).map(|(node, rewritten)| {
                    *expr = rewritten;
                    node
                });
            }
            Expr::Binary(binary) if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) => {
                let left = self.boxed(&mut binary.left)?;
                let right = self.conditionally(|this| this.boxed(&mut binary.right))?;
                let is_and = matches!(binary.op, BinOp::And(_));
                return Ok(if is_and { tree::Expr::And(left, right) } else { tree::Expr::Or(left, right) });
            }
            Expr::Binary(binary) => {
                let Some((operator, assigns)) = classify(&binary.op) else {
                    return unsupported(&binary.op, "this operator");
                };
                let span = binary.op.span();
                let (function, site, probe) = self.operator_call(operator, assigns, span);
                if assigns {
                    let (value, place) = (self.boxed(&mut binary.right)?, self.boxed(&mut binary.left)?);
                    let rewritten = self.value_first(
                        &mut binary.left,
                        &place,
                        &binary.right,
                        |place, value| quote_spanned!(span=> #function(#probe, &mut #place, #value)),
                    );
                    (tree::Expr::Update { operator, place, value, site, line: line(span) }, rewritten)
                } else {
                    let operands = self.each([&mut *binary.left, &mut *binary.right])?;
                    let (left, right) = (argument(&binary.left), argument(&binary.right));
                    let rewritten = quote_spanned!(span=> #function(#probe, #left, #right));
                    (tree::Expr::Operator { operator, operands, site, line: line(span) }, rewritten)
                }
            }
            Expr::Unary(unary) => {
                let operator = if matches!(unary.op, UnOp::Neg(_)) { Operator::Neg } else { Operator::Not };
                let (operands, span) = (self.each([&mut *unary.expr])?, unary.op.span());
                let (function, site, probe) = self.operator_call(operator, false, span);
                let operand = argument(&unary.expr);
                (
                    tree::Expr::Operator { operator, operands, site, line: line(span) },
                    quote_spanned!(span=> #function(#probe, #operand)),
                )
            }
            _ => return unsupported(expr, "this expression"),
        };
        *expr = Expr::Verbatim(rewritten);
        Ok(node)
    }

    fn operator_call(
        &mut self,
        operator: Operator,
        assigns: bool,
        span: Span,
    ) -> (proc_macro2::TokenStream, tree::Site, Ident) {
        let unchecked = !self.checked && matches!(operator, Operator::Div | Operator::Rem);
        let name = format!("{operator:?}").to_lowercase();
        let suffixes =
            [if assigns { "_assign" } else { "" }, if unchecked { "_unchecked" } else { "" }].concat();
        let (function, private) = (format_ident!("{name}{suffixes}", span = span), private(span));
        let (site, probe) = self.probe(span);
        (quote_spanned!(span=> #private::ops::#function), site, probe)
    }

    fn assignment(&mut self, assign: &mut syn::ExprAssign) -> Result<(tree::Expr, Expr)> {
        let span = assign.eq_token.span();
        if let Some(mut expanded) = self.destructured(assign) {
            return Ok((self.expr(&mut expanded)?, expanded));
        }
        let (value, place) = (self.boxed(&mut assign.right)?, self.boxed(&mut assign.left)?);
        let rewritten = if indexes_itself(&place) {
            let right = &assign.right;
            Expr::Verbatim(self.value_first(
                &mut assign.left,
                &place,
                right,
                |place, value| quote_spanned!(span=> #place = #value),
            ))
        } else {
            self.ahead.mutated = true;
            Expr::Assign(assign.clone())
        };
        Ok((tree::Expr::Assign { place, value, line: line(span) }, rewritten))
    }

    /// `(a, b) = value` as a `let` and plain assignments.
    fn destructured(&mut self, assign: &syn::ExprAssign) -> Option<Expr> {
        let (span, right) = (assign.eq_token.span(), &assign.right);
        let places = match bare(&assign.left) {
            Expr::Infer(_) => return Some(syn::parse_quote_spanned!(span=> { let _ = #right; })),
            Expr::Tuple(tuple) => &tuple.elems,
            Expr::Array(array) => &array.elems,
            _ => return None,
        };
        let (parts, places): (Vec<Ident>, Vec<_>) =
            places.iter().map(|place| (self.temporary(span), place)).unzip();
        let pattern = match bare(&assign.left) {
            Expr::Tuple(_) => quote_spanned!(span=> (#(#parts,)*)),
            _ => quote_spanned!(span=> [#(#parts),*]),
        };
        Some(syn::parse_quote_spanned!(span=> { let #pattern = #right; #(#places = #parts;)* }))
    }

    /// Code that evaluates `value`, then the indices of `place`, and then what `store` makes of both.
    ///
    /// Rust's own arrays allow `a[a[0]] += a[1]`, which a call that borrows the place first would not.
    fn value_first(
        &mut self,
        place: &mut Expr,
        place_tree: &tree::Expr,
        value: &Expr,
        store: impl FnOnce(&Expr, &Ident) -> proc_macro2::TokenStream,
    ) -> proc_macro2::TokenStream {
        self.ahead.mutated = true;
        let (span, mut indices) = (value.span(), Vec::new());
        let mut part = &mut *place;
        while indexes_itself(place_tree) {
            part = match part {
                Expr::Index(index) => {
                    let name = self.temporary(span);
                    let inner = std::mem::replace(&mut *index.index, syn::parse_quote!(#name));
                    indices.insert(0, quote_spanned!(span=> let #name = #inner;));
                    &mut index.expr
                }
                Expr::Field(field) => &mut field.base,
                Expr::Paren(inner) => &mut inner.expr,
                _ => break,
            };
        }
        let (name, value) = (self.temporary(span), argument(value));
        let store = store(place, &name);
        quote::quote!({ let #name = #value; #(#indices)* #store })
    }
}

/// Whether an index in a place mentions the variable that the place is part of.
fn indexes_itself(place: &tree::Expr) -> bool {
    let Some(root) = crate::group::root(place) else { return false };
    let mut mentions = 0;
    Node::Expr(place).walk(&mut |node| {
        mentions +=
            usize::from(matches!(node, Node::Expr(tree::Expr::Variable(variable)) if *variable == root));
        true
    });
    mentions > 1
}
