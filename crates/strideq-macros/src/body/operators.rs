//! Operators and assignments. On the CPU each operator becomes a call, which wraps on overflow.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use strideq_syntax::{self as tree, Operator};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, Result, Token, UnOp};

use super::expr::bare;
use super::places::indexes_itself;
use super::{Translator, line, private, unsupported};
use crate::names::is_capitalised;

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
pub(super) fn argument(expr: &Expr) -> &Expr {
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
    ) -> (TokenStream, tree::Site, Ident) {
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
        let (span, right, mut stores) = (assign.eq_token.span(), &assign.right, Vec::new());
        if !is_pattern(&assign.left) {
            return None;
        }
        let pattern = self.assignee(&assign.left, span, &mut stores);
        Some(syn::parse_quote_spanned!(span=> { let #pattern = #right; #(#stores)* }))
    }

    /// The left side of an assignment as a pattern. Each place becomes a binding, which one of `stores` puts there.
    fn assignee(&mut self, left: &Expr, span: Span, stores: &mut Vec<TokenStream>) -> TokenStream {
        let mut each = |parts: &Punctuated<Expr, Token![,]>| -> Vec<TokenStream> {
            parts.iter().map(|part| self.assignee(part, span, stores)).collect()
        };
        match bare(left) {
            left @ (Expr::Infer(_) | Expr::Range(syn::ExprRange { start: None, end: None, .. })) => {
                quote!(#left)
            }
            Expr::Tuple(tuple) => {
                let parts = each(&tuple.elems);
                quote_spanned!(span=> (#(#parts,)*))
            }
            Expr::Array(array) => {
                let parts = each(&array.elems);
                quote_spanned!(span=> [#(#parts),*])
            }
            Expr::Call(syn::ExprCall { func, args, .. }) => {
                let parts = each(args);
                quote_spanned!(span=> #func(#(#parts),*))
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let members = fields.iter().map(|field| &field.member);
                let parts = each(&fields.iter().map(|field| field.expr.clone()).collect());
                quote_spanned!(span=> #path { #(#members: #parts,)* #dot2_token })
            }
            place => {
                let part = self.temporary(span);
                stores.push(quote_spanned!(span=> #place = #part;));
                quote!(#part)
            }
        }
    }

    /// Code that evaluates `value`, then the indices of `place`, and then what `store` makes of both.
    ///
    /// Rust's own arrays allow `a[a[0]] += a[1]`, which a call that borrows the place first would not.
    fn value_first(
        &mut self,
        place: &mut Expr,
        place_tree: &tree::Expr,
        value: &Expr,
        store: impl FnOnce(&Expr, &Ident) -> TokenStream,
    ) -> TokenStream {
        self.ahead.mutated = true;
        let indices = self.indices_first(place, place_tree);
        let (name, value) = (self.temporary(value.span()), argument(value));
        let store = store(place, &name);
        quote!({ let #name = #value; #indices #store })
    }
}

/// Whether the left side of an assignment takes a value apart.
fn is_pattern(left: &Expr) -> bool {
    match bare(left) {
        Expr::Infer(_) | Expr::Tuple(_) | Expr::Array(_) | Expr::Struct(_) => true,
        Expr::Call(call) => matches!(bare(&call.func), Expr::Path(callee)
            if callee.path.segments.last().is_some_and(|last| is_capitalised(&last.ident))),
        _ => false,
    }
}
