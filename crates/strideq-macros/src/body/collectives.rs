//! Barriers, group operations and local memory. Each becomes a statement of its own, ahead of the
//! one that it was written in, so that a kernel can be cut there.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use strideq_syntax::{self as tree, Collective, Scope, Shuffle, Statement};
use syn::spanned::Spanned;
use syn::{Error, Expr, Pat, Result, Stmt, parse_quote};

use super::expr::bare;
use super::{Context, Translator, line};
use crate::group::slots_of;

const OWN_LET: &str = "needs a `let` of its own, ahead of this statement";

/// What goes ahead of the statement that is being translated.
#[derive(Default)]
pub(super) struct Ahead {
    pub statements: Vec<(Stmt, Statement)>,
    /// Whether the present expression may not be evaluated at all.
    conditional: bool,
    /// Whether what the statement has evaluated so far may have changed a variable.
    pub mutated: bool,
    /// Whether it has read one.
    pub read: bool,
}

/// The operation that a method of `Item` is, its number of values, and whether an operator follows them.
fn classify(name: &str) -> Option<(Collective, usize, bool)> {
    let scope = if name.starts_with("sub_") { Scope::SubGroup } else { Scope::Group };
    Some(match name {
        "barrier" => (Collective::Barrier, 0, false),
        "group_any" => (Collective::Any, 1, false),
        "group_all" => (Collective::All, 1, false),
        "group_broadcast" => (Collective::Broadcast, 2, false),
        "group_reduce" | "sub_group_reduce" => (Collective::Reduce(scope), 1, true),
        "group_inclusive_scan" | "sub_group_inclusive_scan" => {
            (Collective::Scan { scope, inclusive: true }, 1, true)
        }
        "group_exclusive_scan" | "sub_group_exclusive_scan" => {
            (Collective::Scan { scope, inclusive: false }, 1, true)
        }
        "sub_group_shuffle" => (Collective::Shuffle(Shuffle::Lane), 2, false),
        "sub_group_shuffle_xor" => (Collective::Shuffle(Shuffle::Xor), 2, false),
        "sub_group_shuffle_up" => (Collective::Shuffle(Shuffle::Up), 2, false),
        "sub_group_shuffle_down" => (Collective::Shuffle(Shuffle::Down), 2, false),
        _ => return None,
    })
}

impl Translator {
    pub(super) fn conditionally<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.ahead.conditional, true);
        let result = inside(self);
        self.ahead.conditional = outer;
        result
    }

    pub(super) fn mentions_collective(&self, expr: &Expr) -> bool {
        fn search(tokens: TokenStream) -> bool {
            tokens.into_iter().any(|token| match token {
                TokenTree::Ident(name) => classify(&name.to_string()).is_some(),
                TokenTree::Group(group) => search(group.stream()),
                _ => false,
            })
        }
        self.context == Context::GroupKernel && search(expr.to_token_stream())
    }

    /// The result of a call, if it is a barrier or a group operation.
    pub(super) fn collective(
        &mut self,
        call: &mut syn::ExprMethodCall,
    ) -> Result<Option<(tree::Expr, TokenStream)>> {
        let (method, span) = (&call.method, call.method.span());
        let Some((kind, count, has_operator)) = classify(&method.to_string()) else { return Ok(None) };
        let receiver = match bare(&call.receiver) {
            Expr::Path(path) => path.path.get_ident().and_then(|name| self.lookup(name)),
            _ => None,
        };
        let problem = match self.context {
            Context::Function | Context::Method => {
                "can stand only in a kernel's own body, not in a `#[device]` function".to_owned()
            }
            Context::Kernel => "needs work-groups: write `#[kernel(group = [..])]`".to_owned(),
            _ if receiver.is_none() || receiver != self.item => {
                "must be called on the kernel's `Item` parameter itself".to_owned()
            }
            _ if call.args.len() != count + usize::from(has_operator) => {
                format!("takes {} arguments", count + usize::from(has_operator))
            }
            _ if self.ahead.conditional || self.ahead.mutated => OWN_LET.to_owned(),
            _ => String::new(),
        };
        if !problem.is_empty() {
            return Err(Error::new(span, format!("`{method}` {problem}")));
        }

        let (mut arguments, follows_a_read) = (Vec::new(), self.ahead.read);
        for (position, value) in call.args.iter().take(count).enumerate() {
            // With its type stated here, a wrong argument is not reported in terms of slots.
            let ty = match (kind, position) {
                (Collective::Any | Collective::All, _) => quote!(: bool),
                (_, 1) => quote!(: usize),
                _ => quote!(),
            };
            let name = self.temporary(value.span());
            let mut statement = parse_quote!(let #name #ty = #value;);
            let node = self.statement(&mut statement, false)?;
            self.ahead.statements.push((statement, node));
            arguments.push(self.bindings.len() - 1);
        }
        // The arguments now come before whatever the statement had read.
        if self.ahead.mutated && follows_a_read {
            return Err(Error::new(span, format!("`{method}` {OWN_LET}")));
        }
        let operator = call.args.last().filter(|_| has_operator);
        let operator =
            operator.map(|operator| self.hoist(operator.to_token_stream(), "reduction", operator.span()));
        let mut name = self.temporary(span);
        let result = self.declare(&mut name, false);

        // Only the source of a broadcast is one value for the whole group.
        let inputs = arguments.iter().enumerate().map(|(position, variable)| {
            let (ident, slots) = (&self.bindings[*variable].ident, slots_of(*variable));
            if kind == Collective::Broadcast && position == 1 {
                quote!(#ident)
            } else {
                // The call gives an unmet bound a place on the user's line to point at.
                quote_spanned!(ident.span()=> ::core::convert::identity(&#slots))
            }
        });
        let inputs = inputs.chain(operator.iter().map(|(_, local)| quote!(#local)));
        let group = quote!(__group);
        let statement = if kind.is_uniform() {
            let call = quote_spanned!(span=> #group.#method(#(#inputs),*));
            quote!(let #name = unsafe { #call };)
        } else {
            let slots = slots_of(result);
            let call = quote_spanned!(span=> #group.#method(&mut #slots, #(#inputs),*));
            quote!(unsafe { #call };)
        };
        let node = Statement::Collective {
            kind,
            result,
            arguments,
            operator: operator.map(|(site, _)| site),
            line: line(span),
        };
        self.ahead.statements.push((Stmt::Expr(Expr::Verbatim(statement), None), node));
        (self.ahead.mutated, self.ahead.read) = (false, follows_a_read);
        Ok(Some(match kind {
            Collective::Barrier => (tree::Expr::Record(Vec::new(), None), quote!({})),
            _ => (tree::Expr::Variable(result), quote!(#name)),
        }))
    }

    /// The declaration of local memory, if the statement is one.
    pub(super) fn local_memory(
        &mut self,
        statement: &mut Stmt,
        outermost: bool,
    ) -> Result<Option<Statement>> {
        if outermost
            && self.context == Context::GroupKernel
            && let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = statement
            && let Expr::Call(call) = &*init.expr
            && let Expr::Path(callee) = &*call.func
            && let [.., owner, new] = &callee.path.segments.iter().collect::<Vec<_>>()[..]
            && (owner.ident == "Local" && new.ident == "new" && call.args.len() == 1)
        {
            let (span, sizes) = (owner.ident.span(), &call.args[0]);
            let mut shape = callee.clone();
            shape.path.segments.pop();
            shape.path.segments.push(syn::Ident::new("shape_in_kernel", span).into());
            let (site, shape) =
                self.hoist(quote_spanned!(span=> #shape(const { #sizes })), "local_memory", span);
            let (Pat::Ident(_) | Pat::Type(_), tree::Pattern::Bind { variable, .. }) =
                (pat.clone(), self.irrefutable(pat)?)
            else {
                return Err(Error::new_spanned(pat, "local memory needs a plain name"));
            };
            let storage = slots_of(variable);
            *statement = Stmt::Expr(
                Expr::Verbatim(quote! {
                    let mut #storage = ::strideq::__private::LocalStorage::uninit();
                    let #pat = unsafe { #shape.zeroed(&mut #storage) };
                }),
                None,
            );
            return Ok(Some(Statement::Local { variable, site, line: line(span) }));
        }
        Ok(None)
    }
}
