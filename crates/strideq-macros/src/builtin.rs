//! Twins for the methods that strideq itself gives kernels.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{ImplItem, ItemImpl, ItemTrait, Token, TraitItem, Type, parse_quote};

use crate::names::{twin, twins};

/// Adds the twins of each public method. A body may read the constant `CHECKED`.
pub fn expand(mut block: ItemImpl) -> TokenStream {
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else { continue };
        if !matches!(function.vis, syn::Visibility::Public(_)) {
            continue;
        }
        let syn::ImplItemFn { attrs, sig, block, .. } = &*function;
        let syn::Signature { generics, inputs, .. } = sig;
        let (output, where_clause) = (output(sig), &generics.where_clause);
        let checks = |checked: bool| quote!(#[allow(dead_code)] const CHECKED: bool = #checked;);
        let twins = twins(&sig.ident).into_iter().map(|(twin, checked)| {
            let checks = checks(checked);
            quote! {
                           #[doc(hidden)]
                           #[inline(always)]
                           #[track_caller]
                           pub fn #twin #generics(#inputs) -> #output #where_clause {
                               #checks
                               let result = #block;
            crate::__private::Called::builtin(result)
                           }
                       }
        });
        let (checks, statements) = (checks(true), &block.stmts);
        *item = ImplItem::Verbatim(
            quote!(#(#attrs)* #[inline(always)] #[track_caller] pub #sig { #checks #(#statements)* } #(#twins)*),
        );
    }
    quote!(#block)
}

/// A trait of twins, and its `impl` for each of `types` from the bodies that its methods are given.
pub fn expand_trait(mut declaration: ItemTrait, types: &Punctuated<Type, Token![,]>) -> TokenStream {
    let mut methods = TokenStream::new();
    for item in &mut declaration.items {
        let TraitItem::Fn(syn::TraitItemFn { sig, default, semi_token, .. }) = item else { continue };
        let (output, body) = (output(sig), default.take());
        (sig.ident, sig.output) = (twin(&sig.ident, true), parse_quote!(-> #output));
        *semi_token = Some(Default::default());
        methods.extend(quote!(#[inline(always)] #[track_caller] #sig { let result = #body; crate::__private::Called::builtin(result) }));
    }
    let (name, types) = (&declaration.ident, types.iter());
    quote!(#[allow(missing_docs, clippy::wrong_self_convention)] #declaration #(impl #name for #types { #methods })*)
}

fn output(signature: &syn::Signature) -> TokenStream {
    match &signature.output {
        syn::ReturnType::Type(_, output) => quote!(crate::__private::Builtin<#output>),
        syn::ReturnType::Default => quote!(crate::__private::Builtin<()>),
    }
}
