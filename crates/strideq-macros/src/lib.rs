//! The macros of strideq, which documents them. This crate is internal: use `strideq`.

mod body;
mod builtin;
mod device;
mod generics;
mod group;
mod hygiene;
mod kernel;
mod names;
mod options;
mod record;

use options::Options;
use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{DeriveInput, Error, Item, ItemFn, ItemImpl, parse_macro_input};

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = parse_macro_input!(item as ItemFn);
    hygiene::Ungroup.visit_item_fn_mut(&mut function);
    let expanded =
        Options::parse(arguments.into(), true).and_then(|options| kernel::expand(&options, &function));
    expanded
        .unwrap_or_else(|error| {
            [error.into_compile_error(), kernel::stand_in(&function)].into_iter().collect()
        })
        .into()
}

#[allow(missing_docs)]
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    hygiene::Ungroup.visit_item_mut(&mut item);
    let expand = |item: Item, options: &Options| match item {
        Item::Fn(function) => device::function(options, &function),
        Item::Impl(block) => device::implementation(options, block),
        Item::Struct(_) | Item::Enum(_) | Item::Union(_) => {
            record::device(&syn::parse2(item.into_token_stream())?)
        }
        _ => Err(Error::new_spanned(item, "`#[device]` goes on a function, an `impl` block or a struct")),
    };
    let expanded = Options::parse(arguments.into(), false).and_then(|options| expand(item.clone(), &options));
    expanded
        .unwrap_or_else(|error| {
            // The same items without their bodies keep the error from being repeated at each use.
            let stand_in = expand(device::without_bodies(item.clone()), &Options::default());
            let (error, stand_in) = (error.into_compile_error(), stand_in.unwrap_or_else(|_| quote!(#item)));
            quote!(#error #stand_in)
        })
        .into()
}

#[allow(missing_docs)]
#[proc_macro_derive(Element)]
pub fn element(item: TokenStream) -> TokenStream {
    record::element(&parse_macro_input!(item as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

/// Makes the twins that kernels call of an `impl` block's methods, or of a trait's for the listed types.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn builtin(types: TokenStream, item: TokenStream) -> TokenStream {
    let types = parse_macro_input!(types with syn::punctuated::Punctuated::parse_terminated);
    if !types.is_empty() {
        return builtin::expand_trait(parse_macro_input!(item), &types).into();
    }
    builtin::expand(parse_macro_input!(item as ItemImpl)).into()
}
