//! All that a small graph's plan depends on, as words that key a cache.
//!
//! That leaves out which memory the arrays have, where they start in it, and the values of numbers. It does
//! say which of those are equal, since a plan merges them.

use smallvec::SmallVec;
use strideq_kernels::Fold;

use super::node::{Kind, Node};

/// The most nodes in a graph that has a signature. Finding the repeated ones takes quadratic time.
const MAX_NODES: usize = 128;

pub(super) struct Signature<'a> {
    pub words: SmallVec<[u64; 32]>,
    /// Each after its arguments.
    pub nodes: SmallVec<[&'a Node; 16]>,
}

impl<'a> Signature<'a> {
    #[inline]
    pub fn new() -> Self {
        Self { words: SmallVec::new(), nodes: SmallVec::new() }
    }

    /// Adds a graph, unless it is too large.
    pub fn add(&mut self, root: &'a Node) -> bool {
        self.visit(root, 0).is_some()
    }

    #[inline]
    pub fn add_axes(&mut self, shape: &[usize], strides: &[isize]) {
        self.words.push(shape.len() as u64);
        for (axis, extent) in shape.iter().enumerate() {
            self.words.push(*extent as u64);
            self.words.push(strides.get(axis).map_or(0, |stride| *stride as u64));
        }
    }

    /// Where `node` is among the nodes, or an input or a number that is equal to it.
    #[inline]
    pub fn find(&self, node: &Node) -> Option<usize> {
        if node.arguments.is_empty() {
            self.nodes.iter().position(|known| known.does_the_same_as(node))
        } else {
            self.nodes.iter().position(|known| std::ptr::eq(*known, node))
        }
    }

    fn visit(&mut self, node: &'a Node, depth: usize) -> Option<usize> {
        if let Some(known) = self.find(node) {
            return Some(known);
        }
        if depth.max(self.nodes.len()) >= MAX_NODES {
            return None;
        }
        // A byte for each argument, of which there are at most eight. No node has the position 255.
        let mut arguments = 0;
        for argument in &node.arguments {
            arguments = arguments << 8 | (self.visit(argument, depth + 1)? as u64 + 1);
        }
        // The first word says how many follow.
        let head = |kind: u64, detail: u64| kind | (node.dtype as u64) << 8 | detail << 16;
        let address = |item: *const ()| item.addr() as u64;
        match &node.kind {
            Kind::Leaf(array, _) => {
                self.words.push(head(0, 0));
                self.add_axes(&array.layout.shape, &array.layout.strides);
            }
            Kind::Scalar(_) => {
                self.words.push(head(1, 0));
                self.add_axes(&node.shape, &[]);
            }
            Kind::Position(strides) => {
                self.words.push(head(2, 0));
                self.add_axes(&node.shape, strides);
            }
            Kind::Cast => self.words.push(head(3, arguments)),
            Kind::Select => self.words.push(head(4, arguments)),
            Kind::Apply(op) => self.words.push(head(5, arguments << 16 | *op as u64)),
            Kind::Call(function) => {
                self.words.extend([head(6, 0), arguments, address(std::ptr::from_ref(*function).cast())]);
            }
            Kind::Reduce(fold, axes) => {
                let detail = arguments << 1 | u64::from(axes.keep);
                self.words.extend(match fold {
                    Fold::BuiltIn(reduction) => [head(7, detail), axes.bits(), *reduction as u64],
                    Fold::User(operator, _) => {
                        [head(8, detail), axes.bits(), address(std::ptr::from_ref(*operator).cast())]
                    }
                });
                if let Fold::User(_, identity) = fold {
                    self.words.extend(identity.parts().map(|part| part.bits()));
                }
            }
        }
        self.nodes.push(node);
        Some(self.nodes.len() - 1)
    }
}
