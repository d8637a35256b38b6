//! The syntax tree that `#[kernel]` and `#[device]` store with a function, and from which strideq
//! makes kernel IR at run time.
//!
//! This crate is internal: use `strideq`. A macro knows names but no types, so the tree has its
//! names resolved, and leaves all that depends on a type to [`Site`]s, which rustc fills in.

mod tree;
mod walk;

pub use tree::*;
pub use walk::Node;

impl Function {
    /// The tree as bytes. One literal costs rustc far less than the expression that would build it.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).unwrap_or_else(|error| unreachable!("a tree is plain data: {error}"))
    }

    /// The tree that [`encode`](Self::encode) was given, unless the bytes are something else.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}
