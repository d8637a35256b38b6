//! Generic parameters, as the hidden items need them.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{GenericParam, Generics, Ident, Token, TypeParamBound};

use crate::body::operator_of_trait;

/// The names of the type and const parameters.
pub fn names(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(parameter) => Some(&parameter.ident),
        GenericParam::Const(parameter) => Some(&parameter.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}

/// A struct without data that stands for one instance of a generic function.
pub struct Hidden {
    pub declaration: TokenStream,
    /// Its parameters without their bounds, as an `impl` declares them.
    pub parameters: TokenStream,
    pub ty: TokenStream,
}

impl Hidden {
    pub fn new(name: &Ident, generics: &Generics) -> Self {
        let parameters = generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(syn::TypeParam { ident, .. }) => Some(quote!(#ident)),
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => Some(quote!(const #ident: #ty)),
            GenericParam::Lifetime(_) => None,
        });
        let (parameters, names) = (quote!(<#(#parameters),*>), names(generics));
        let types = generics.type_params().map(|parameter| &parameter.ident);
        Self {
            declaration: quote!(struct #name #parameters { instance: ::core::marker::PhantomData<fn() -> (#(#types,)*)> }),
            ty: quote!(#name<#(#names),*>),
            parameters,
        }
    }
}

/// `generics` in which each operator bound, such as `Add<Output = T>`, also asks for the kernels' version.
pub fn bound_operators(generics: &Generics) -> Generics {
    struct Bounds;
    impl Bounds {
        fn extend(bounds: &mut Punctuated<TypeParamBound, Token![+]>) {
            for bound in bounds.clone() {
                if let TypeParamBound::Trait(bound) = bound
                    && let (Some(name), Some(last)) =
                        (operator_of_trait(&bound.path), bound.path.segments.last())
                {
                    let arguments = &last.arguments;
                    bounds.push(syn::parse_quote!(::strideq::__private::ops::#name #arguments));
                }
            }
        }
    }
    impl VisitMut for Bounds {
        fn visit_type_param_mut(&mut self, parameter: &mut syn::TypeParam) {
            Self::extend(&mut parameter.bounds);
        }

        fn visit_predicate_type_mut(&mut self, predicate: &mut syn::PredicateType) {
            Self::extend(&mut predicate.bounds);
        }
    }
    let mut generics = generics.clone();
    Bounds.visit_generics_mut(&mut generics);
    generics
}

/// Gives every lifetime in `ty` the name `lifetime`, or only those that have none. Says whether it met any.
pub fn name_lifetimes(ty: &mut syn::Type, lifetime: &syn::Lifetime, all: bool) -> bool {
    struct Namer<'a>(&'a syn::Lifetime, bool, bool);
    impl VisitMut for Namer<'_> {
        fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
            reference.lifetime.get_or_insert_with(|| syn::parse_quote!('_));
            syn::visit_mut::visit_type_reference_mut(self, reference);
        }

        fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
            if self.1 || lifetime.ident == "_" {
                (*lifetime, self.2) = (self.0.clone(), true);
            }
        }
    }
    let mut namer = Namer(lifetime, all, false);
    namer.visit_type_mut(ty);
    namer.2
}
