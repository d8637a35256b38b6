//! Which values are the same in all items of a group, judged from the tree alone.

use std::collections::BTreeSet;

use strideq_syntax::{Block, Collective, Expr, Node, Pattern, Sink, Statement, Variable};

use crate::body::Binding;
use crate::names::{is_shape_query, is_uniform_query, only_reads, touches_shared_memory};

/// The variable that a place is part of.
pub fn root(place: &Expr) -> Option<Variable> {
    match place {
        Expr::Variable(variable) => Some(*variable),
        Expr::Field(base, _) | Expr::Index(base, ..) | Expr::Deref(base) => root(base),
        _ => None,
    }
}

fn collect<'a>(node: Node<'a>, mut pick: impl FnMut(Node<'a>) -> Option<Variable>) -> BTreeSet<Variable> {
    let mut found = BTreeSet::new();
    node.walk(&mut |node| {
        found.extend(pick(node));
        true
    });
    found
}

pub fn mentioned(node: Node) -> BTreeSet<Variable> {
    collect(node, |node| if let Node::Expr(Expr::Variable(variable)) = node { Some(*variable) } else { None })
}

pub fn declared(node: Node) -> BTreeSet<Variable> {
    collect(node, |node| {
        if let Node::Pattern(Pattern::Bind { variable, .. }) = node { Some(*variable) } else { None }
    })
}

pub fn has_collective(statement: &Statement) -> bool {
    Node::Statement(statement)
        .any(|node| matches!(node, Node::Statement(Statement::Collective { .. } | Statement::Local { .. })))
}

/// Whether a `return`, `break` or `continue` can leave the statement.
fn escapes(statement: &Statement) -> bool {
    let mut inner = BTreeSet::new();
    Node::Statement(statement).any(|node| match node {
        Node::Expr(Expr::Loop(label, ..) | Expr::For(label, ..) | Expr::Block(Some(label), _)) => {
            inner.insert(*label);
            false
        }
        Node::Expr(Expr::Break(label, _) | Expr::Continue(label)) => !inner.contains(label),
        Node::Expr(Expr::Return(_)) => true,
        _ => false,
    })
}

/// Who runs a statement.
#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    /// The group, once.
    Group,
    /// Each item.
    Item,
    /// The group follows its control flow, and each of its blocks is judged in turn.
    Both,
}

/// What is made of a call of a user's function.
#[derive(Clone, Copy, PartialEq)]
pub enum Calls {
    /// It runs in every item, as written.
    PerItem,
    /// It is taken to leave memory alone, because a barrier depends on it. The lowering checks that it does.
    Trusted,
}

/// The nodes that decide a statement's control flow, and the blocks that they choose among.
pub fn structure(statement: &Statement) -> Option<(Vec<Node<'_>>, Vec<&Block>)> {
    let (Statement::Expr(expr) | Statement::Tail(expr)) = statement else { return None };
    Some(match expr {
        Expr::Block(_, body) => (vec![], vec![body]),
        Expr::If(condition, then, otherwise) => (vec![Node::Expr(condition)], vec![then, otherwise]),
        Expr::Loop(_, condition, body) => {
            (condition.iter().map(|condition| Node::Expr(condition)).collect(), vec![body])
        }
        Expr::For(_, pattern, sequence, body) => {
            (vec![Node::Pattern(pattern), Node::Sequence(sequence)], vec![body])
        }
        Expr::Match(value, arms) => {
            let tests = arms
                .iter()
                .flat_map(|arm| arm.guard.iter().map(Node::Expr).chain([Node::Pattern(&arm.pattern)]));
            (tests.chain([Node::Expr(value)]).collect(), arms.iter().map(|arm| &arm.body).collect())
        }
        _ => return None,
    })
}

pub struct Uniformity<'a> {
    pub bindings: &'a [Binding],
    pub item: Variable,
    /// The variables that may differ between items.
    pub varying: BTreeSet<Variable>,
    /// `ViewMut` parameters and local memory, which are the same for all items, unlike their contents.
    pub shared: BTreeSet<Variable>,
    /// The variables that decide the way to a barrier, and so must be computed once for the group.
    pub steering: BTreeSet<Variable>,
}

impl Uniformity<'_> {
    /// Finds every varying variable of the statements that lead up to the last collective one.
    pub fn settle(&mut self, block: &[Statement]) {
        self.until_stable(block, Self::steer);
        self.until_stable(block, Self::spread);
    }

    fn until_stable(&mut self, block: &[Statement], visit: fn(&mut Self, &Statement)) {
        loop {
            let known = (self.steering.len(), self.varying.len());
            block.iter().for_each(|statement| visit(self, statement));
            if (self.steering.len(), self.varying.len()) == known {
                return;
            }
        }
    }

    fn steer(&mut self, statement: &Statement) {
        match (statement, structure(statement)) {
            (Statement::Collective { kind: Collective::Broadcast, arguments, .. }, _) => {
                self.steering.insert(arguments[1]);
            }
            (_, Some((head, blocks))) if has_collective(statement) || escapes(statement) => {
                self.steering.extend(head.into_iter().flat_map(mentioned));
                blocks.into_iter().flatten().for_each(|statement| self.steer(statement));
            }
            _ if self.calls_in(statement) == Calls::Trusted => {
                self.steering.extend(mentioned(Node::Statement(statement)));
            }
            _ => {}
        }
    }

    fn calls_in(&self, statement: &Statement) -> Calls {
        let node = Node::Statement(statement);
        // Where a jump is in a block, the statements around it are judged one by one.
        let steers = match escapes(statement) {
            true => structure(statement).is_none(),
            false => !(&declared(node) | &self.mutated(node)).is_disjoint(&self.steering),
        };
        if steers { Calls::Trusted } else { Calls::PerItem }
    }

    fn spread(&mut self, statement: &Statement) {
        match (statement, self.runner(statement)) {
            (Statement::Local { variable, .. }, _) => _ = self.shared.insert(*variable),
            (Statement::Collective { kind, result, arguments, .. }, _) => {
                self.varying.extend(arguments.iter().take(if *kind == Collective::Broadcast {
                    1
                } else {
                    2
                }));
                self.varying.extend((!kind.is_uniform()).then_some(*result));
            }
            (_, Runner::Group) => {}
            (_, Runner::Item) => {
                let node = Node::Statement(statement);
                let changed = self.mutated(node);
                self.varying.extend(
                    declared(node).union(&changed).filter(|variable| !self.shared.contains(variable)),
                );
            }
            (_, Runner::Both) => {
                let blocks = structure(statement).into_iter().flat_map(|(_, blocks)| blocks);
                blocks.flatten().for_each(|statement| self.spread(statement));
            }
        }
    }

    pub fn runner(&self, statement: &Statement) -> Runner {
        match statement {
            Statement::Local { .. } | Statement::Collective { .. } => Runner::Group,
            _ if has_collective(statement) => Runner::Both,
            _ if self.is_uniform(Node::Statement(statement), self.calls_in(statement)) => Runner::Group,
            _ if escapes(statement) => Runner::Both,
            _ => Runner::Item,
        }
    }

    /// The variables that a node may change.
    pub fn mutated(&self, node: Node) -> BTreeSet<Variable> {
        collect(node, |node| match node {
            Node::Expr(
                Expr::Assign { place, .. }
                | Expr::Update { place, .. }
                | Expr::Borrow { place, mutable: true },
            ) => root(place),
            Node::Expr(Expr::Method { name, receiver, .. }) if !only_reads(name) => {
                root(receiver).filter(|variable| self.bindings[*variable].mutable)
            }
            _ => None,
        })
    }

    /// The mutable variables that a node calls methods on. A user's may change one under any name.
    pub fn receivers(&self, node: Node) -> BTreeSet<Variable> {
        collect(node, |node| match node {
            Node::Expr(Expr::Method { receiver, .. }) => {
                root(receiver).filter(|variable| self.bindings[*variable].mutable)
            }
            _ => None,
        })
    }

    /// Whether a method only asks something that the whole group would get one answer to.
    pub fn is_group_query(&self, name: &str, receiver: &Expr) -> bool {
        matches!(receiver, Expr::Variable(variable)
            if (*variable == self.item && is_uniform_query(name)) || (self.shared.contains(variable) && is_shape_query(name)))
    }

    /// Whether running the node once is the same as running it in every item.
    pub fn is_uniform(&self, node: Node, calls: Calls) -> bool {
        let mut uniform = true;
        node.walk(&mut |node| {
            uniform &= match node {
                Node::Expr(Expr::Method { name, receiver, arguments, .. })
                    if self.is_group_query(name, receiver) =>
                {
                    uniform &= arguments.iter().all(|argument| self.is_uniform(Node::Expr(argument), calls));
                    return false;
                }
                Node::Expr(Expr::Variable(variable)) | Node::Pattern(Pattern::Bind { variable, .. }) => {
                    *variable != self.item
                        && !self.varying.contains(variable)
                        && !self.shared.contains(variable)
                }
                Node::Expr(Expr::Method { name, .. } | Expr::Call { name, .. }) => {
                    let is_builtin = matches!(node, Node::Expr(Expr::Method { .. })) && only_reads(name);
                    !touches_shared_memory(name) && (is_builtin || calls == Calls::Trusted)
                }
                // Items could change the group's one copy through a stored reference.
                Node::Expr(Expr::Borrow { mutable, .. }) => !mutable,
                Node::Expr(Expr::Report { sink, .. }) => *sink == Sink::Fault,
                _ => true,
            };
            uniform
        });
        uniform
    }
}
