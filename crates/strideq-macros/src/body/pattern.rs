//! Patterns. A capitalised name is a constant and any other a binding, which rustc is made to confirm.

use quote::{ToTokens, quote_spanned};
use strideq_syntax::{Literal, Node, Pattern};
use syn::spanned::Spanned;
use syn::{Expr, Lit, Pat, Result, UnOp};

use super::expr::{bare, is_member, member_name};
use super::{Translator, unsupported};
use crate::names::is_capitalised;

fn ends_with(path: &syn::Path, name: &str) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == name)
}

impl Translator {
    /// The pattern of a parameter, a `let` or a `for`, where a name binds whatever its case.
    pub fn irrefutable(&mut self, pattern: &mut Pat) -> Result<Pattern> {
        let outer = std::mem::replace(&mut self.names_bind, true);
        let node = self.pattern(pattern);
        self.names_bind = outer;
        node
    }

    fn binding(&mut self, binding: &mut syn::PatIdent) -> Result<Pattern> {
        let (by_reference, mutable) = (binding.by_ref.is_some(), binding.mutability.is_some());
        if by_reference && mutable {
            return unsupported(binding, "`ref mut`: match on `&mut value`");
        }
        let within =
            binding.subpat.as_mut().map(|(_, inner)| self.pattern(inner).map(Box::new)).transpose()?;
        Ok(Pattern::Bind {
            variable: self.declare(&mut binding.ident, mutable),
            mutable,
            by_reference,
            within,
        })
    }

    pub(super) fn pattern(&mut self, pattern: &mut Pat) -> Result<Pattern> {
        Ok(match pattern {
            Pat::Wild(_) => Pattern::Any,
            Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. }) => {
                self.pattern(pat)?
            }
            Pat::Ident(name) if name.ident == "None" => Pattern::None,
            Pat::Path(path) if ends_with(&path.path, "None") => Pattern::None,
            Pat::Ident(binding) if self.names_bind => self.binding(binding)?,
            Pat::Ident(name)
                if is_capitalised(&name.ident) && name.mutability.is_none() && name.subpat.is_none() =>
            {
                Pattern::Equal(self.named_constant(&name.ident))
            }
            Pat::Ident(binding) => {
                let node = self.binding(binding)?;
                // With `@`, a constant of this name is an error and not a comparison.
                let span = binding.ident.span().resolved_at(proc_macro2::Span::call_site());
                binding.subpat.get_or_insert_with(|| {
                    (syn::Token![@](span), Box::new(syn::parse_quote_spanned!(span=> _)))
                });
                node
            }
            Pat::Path(path) => Pattern::Equal(self.named_constant(path)),
            Pat::Lit(literal) => Pattern::Equal(number(&literal.lit, false)?),
            Pat::Range(range) => Pattern::Range {
                start: range.start.as_deref().map(|start| self.bound(start)).transpose()?,
                end: range.end.as_deref().map(|end| self.bound(end)).transpose()?,
                inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)),
            },
            Pat::Reference(reference) => Pattern::Reference(Box::new(self.pattern(&mut reference.pat)?)),
            Pat::TupleStruct(some) if ends_with(&some.path, "Some") && some.elems.len() == 1 => {
                match &mut some.elems[0] {
                    Pat::Rest(_) => Pattern::Some(Box::new(Pattern::Any)),
                    inner => Pattern::Some(Box::new(self.pattern(inner)?)),
                }
            }
            Pat::TupleStruct(syn::PatTupleStruct { elems, .. })
            | Pat::Tuple(syn::PatTuple { elems, .. })
            | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let (mut first, mut last) = (Vec::new(), None);
                for part in elems {
                    match part {
                        Pat::Rest(_) => last = Some(Vec::new()),
                        part => last.as_mut().unwrap_or(&mut first).push(self.pattern(part)?),
                    }
                }
                Pattern::Parts(first, last)
            }
            Pat::Struct(record) => {
                let mut fields = Vec::new();
                for field in &mut record.fields {
                    let inner = if field.colon_token.is_none() {
                        self.irrefutable(&mut field.pat)
                    } else {
                        self.pattern(&mut field.pat)
                    };
                    fields.push((member_name(&field.member), inner?));
                    if !matches!(&*field.pat, Pat::Ident(name) if is_member(Some(&name.ident), &field.member))
                    {
                        field.colon_token.get_or_insert_default();
                    }
                }
                Pattern::Fields(fields)
            }
            Pat::Or(either) => {
                let cases =
                    either.cases.iter_mut().map(|case| self.pattern(case)).collect::<Result<Vec<_>>>()?;
                let binds = |case| {
                    Node::Pattern(case).any(|node| matches!(node, Node::Pattern(Pattern::Bind { .. })))
                };
                if cases.iter().any(binds) {
                    return unsupported(either, "bindings inside `a | b`: write an arm for each");
                }
                Pattern::Either(cases)
            }
            Pat::Rest(rest) => return unsupported(rest, "binding the rest of an array"),
            _ => return unsupported(pattern, "this pattern"),
        })
    }

    fn named_constant(&mut self, path: &impl ToTokens) -> Literal {
        Literal::Constant(self.site(quote_spanned!(path.span()=> constant(#path)), path.span()))
    }

    fn bound(&mut self, bound: &Expr) -> Result<Literal> {
        match bare(bound) {
            Expr::Lit(literal) => number(&literal.lit, false),
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. })
                if let Expr::Lit(literal) = bare(expr) =>
            {
                number(&literal.lit, true)
            }
            path => Ok(self.named_constant(path)),
        }
    }
}

fn number(literal: &Lit, negated: bool) -> Result<Literal> {
    let sign = if negated { "-" } else { "" };
    Ok(match literal {
        Lit::Bool(flag) => Literal::Integer(flag.value.into()),
        Lit::Byte(byte) => Literal::Integer(byte.value().into()),
        Lit::Int(int) => Literal::Integer(int.base10_parse::<i128>()? * if negated { -1 } else { 1 }),
        Lit::Float(float) => Literal::Float(format!("{sign}{}", float.base10_digits())),
        _ => return unsupported(literal, "text in a pattern"),
    })
}
