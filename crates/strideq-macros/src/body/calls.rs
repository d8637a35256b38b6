//! Calls of functions, methods and constructors.
//!
//! A method is called by the name of its twin, which exists only where a kernel may call it and
//! whose result also names the callee. A free function is called through its hidden struct.

use proc_macro2::Span;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use strideq_syntax as tree;
use syn::ext::IdentExt;
use syn::{Error, Expr, Ident, Result};

use super::expr::{bare, numbered};
use super::{Context, Translator, line, private, unsupported};
use crate::names::{is_capitalised, is_primitive, twin};

/// The name under which a body imports the function at `index` of those that it calls.
pub(super) fn alias(index: usize, span: Span) -> Ident {
    format_ident!("Function{index}__", span = span)
}

/// The functions of std that strideq has a `#[device]` version of.
fn is_from_std(path: &syn::Path) -> bool {
    let names: Vec<String> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    matches!(names[..], ["std" | "core", "mem", "swap" | "replace"] | ["std" | "core", "cmp", "min" | "max"])
}

impl Translator {
    pub(super) fn call(&mut self, expr: &mut Expr) -> Result<tree::Expr> {
        let (node, rewritten) = match expr {
            Expr::MethodCall(call) => match self.collective(call)? {
                Some(result) => result,
                None => self.method(call)?,
            },
            Expr::Call(call) => match bare(&call.func) {
                Expr::Path(path) => self.function(path.clone(), call)?,
                callee => {
                    return unsupported(callee, "calling a value: call a `#[device]` function by its name");
                }
            },
            _ => return unsupported(expr, "this expression"),
        };
        *expr = Expr::Verbatim(rewritten);
        Ok(node)
    }

    fn method(&mut self, call: &mut syn::ExprMethodCall) -> Result<(tree::Expr, proc_macro2::TokenStream)> {
        let (name, span) = (call.method.unraw().to_string(), call.method.span());
        if crate::names::starts_iterator(&call.method) {
            return unsupported(
                &call.method,
                "iterators, except in the head of a `for` with `rev`, `step_by`, `enumerate` and `zip`: write a loop",
            );
        }
        let (receiver, arguments) = (self.boxed(&mut call.receiver)?, self.each(&mut call.args)?);
        self.ahead.mutated |= !crate::names::only_reads(&name)
            && crate::group::root(&receiver).is_some_and(|variable| Some(variable) != self.item);
        call.method = twin(&call.method, self.checked);
        let (site, probe) = self.probe(span);
        let first = self.operands_first(call, &receiver, &arguments);
        let rewritten = super::places::after(first, quote_spanned!(span=> #call.result(#probe)));
        Ok((tree::Expr::Method { name, receiver, arguments, site, line: line(span) }, rewritten))
    }

    fn function(
        &mut self,
        mut callee: syn::ExprPath,
        call: &mut syn::ExprCall,
    ) -> Result<(tree::Expr, proc_macro2::TokenStream)> {
        let mut segments = callee.path.segments.iter().rev().map(|segment| segment.ident.clone());
        let (Some(last), owner) = (segments.next(), segments.next()) else {
            return unsupported(call, "this call");
        };
        let (name, span) = (last.unraw().to_string(), last.span());
        if owner.as_ref().is_some_and(|owner| owner == "Local") {
            let advice = "declare local memory as `let mut name = Local::<T, N>::new([..]);`, directly in the body of a kernel with `group = [..]`";
            return Err(Error::new_spanned(call, advice));
        }
        if callee.path.get_ident().is_some_and(|ident| self.lookup(ident).is_some()) {
            return unsupported(&callee, "calling a value: call a `#[device]` function by its name");
        }
        if callee.path.is_ident(&self.name) && self.context == Context::Function {
            return unsupported(&callee, "recursion: write a loop");
        }
        let mut arguments = self.each(&mut call.args)?;
        let (values, private) = (&call.args, private(span));
        if name == "Some" && arguments.len() == 1 {
            return Ok((
                tree::Expr::Some(Box::new(arguments.remove(0))),
                quote!(::core::option::Option::Some(#values)),
            ));
        }
        if is_capitalised(&last) {
            // Only a struct takes braces, so no function is mistaken for a constructor.
            let (members, values) = ((0..values.len()).map(syn::Index::from), values.iter());
            let rewritten = quote_spanned!(span=> #private::value(#callee { #(#members: #values),* }));
            return Ok((tree::Expr::Record(numbered(arguments), None), rewritten));
        }

        let is_associated = callee.qself.is_some()
            || owner.is_some_and(|owner| is_capitalised(&owner) || is_primitive(&owner));
        let last_segment = callee.path.segments.len() - 1;
        let last_segment = &mut callee.path.segments[last_segment];
        let function = if is_associated {
            last_segment.ident = twin(&last, self.checked);
            callee.to_token_stream()
        } else {
            let generics = std::mem::take(&mut last_segment.arguments);
            let path = if is_from_std(&callee.path) {
                syn::parse_quote!(#private::library::#last)
            } else {
                callee.path
            };
            let alias = alias(self.import(path), span);
            quote_spanned!(span=> #alias #generics::new().call)
        };
        let (site, probe) = self.probe(span);
        let mut invocation = function;
        call.paren_token.surround(&mut invocation, |inside| call.args.to_tokens(inside));
        Ok((
            tree::Expr::Call { name, arguments, site, line: line(span) },
            quote_spanned!(span=> #invocation.result(#probe)),
        ))
    }

    fn import(&mut self, path: syn::Path) -> usize {
        let text = path.to_token_stream().to_string();
        self.imports.iter().position(|known| known.to_token_stream().to_string() == text).unwrap_or_else(
            || {
                self.imports.push(path);
                self.imports.len() - 1
            },
        )
    }
}
