//! Twins for the methods that strideq itself gives kernels.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{FnArg, ImplItem, ItemImpl};

use crate::names::twins;

/// Adds the twins of each public method. A body may read the constant `CHECKED`.
pub fn expand(mut block: ItemImpl) -> TokenStream {
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else { continue };
        if !matches!(function.vis, syn::Visibility::Public(_)) {
            continue;
        }
        let syn::ImplItemFn { attrs, sig, block, .. } = &*function;
        let syn::Signature { generics, inputs, .. } = sig;
        let output =
            if let syn::ReturnType::Type(_, output) = &sig.output { quote!(#output) } else { quote!(()) };
        let (where_clause, inputs) = (&generics.where_clause, inputs.iter().collect::<Vec<&FnArg>>());
        let checks = |checked: bool| quote!(#[allow(dead_code)] const CHECKED: bool = #checked;);
        let twins = twins(&sig.ident).into_iter().map(|(twin, checked)| {
            let checks = checks(checked);
            quote! {
                #[doc(hidden)]
                #[inline(always)]
                #[track_caller]
                pub fn #twin #generics(#(#inputs),*) -> crate::__private::Builtin<#output> #where_clause {
                    #checks
                    crate::__private::Called::builtin(#block)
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
