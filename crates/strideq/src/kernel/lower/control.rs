//! Statements and control flow. A jump leaves a labelled block, and values meet in storage.

use strideq_ir::{Body, Builder, Label};
use strideq_syntax::{self as tree, Arm, Expr, Node, Pattern, Statement};

use super::expr::is_place;
use super::object::Object;
use super::{Flow, Lowering, Stop};

/// The end of a block that several paths lead to, each with a value.
pub(super) struct Exit {
    pub label: Label,
    /// Made by the first path that gets there.
    result: Option<Object>,
}

impl Exit {
    pub fn new(k: &Builder) -> Self {
        Self { label: k.label(), result: None }
    }
}

/// A loop or a labelled block that is being lowered.
pub(super) struct Target {
    name: tree::Label,
    exit: Exit,
    /// The end of the loop's body.
    next: Label,
}

fn has_test(condition: &Expr) -> bool {
    match condition {
        Expr::And(left, right) => has_test(left) || has_test(right),
        _ => matches!(condition, Expr::Test(..)),
    }
}

impl Lowering<'_> {
    pub(super) fn block(&mut self, statements: &[Statement]) -> Flow<Object> {
        for statement in statements {
            match statement {
                Statement::Let { pattern, value: None, .. } => Node::Pattern(pattern).walk(&mut |node| {
                    if let Node::Pattern(Pattern::Bind { variable, .. }) = node {
                        self.frame.variables[*variable] = None;
                    }
                    true
                }),
                Statement::Let { pattern, value: Some(value), otherwise, typed } => {
                    let object = self.place(value)?;
                    if let Some(otherwise) = otherwise
                        && let Some(matches) = self.matches(pattern, &object)?
                    {
                        self.when(self.k.not(matches), |this| this.value(otherwise).map(drop))?;
                    }
                    self.bind(pattern, &if *typed { object.coerced() } else { object }, is_place(value))?;
                }
                Statement::Expr(expr) => drop(self.place(expr)?),
                Statement::Tail(expr) => return self.value(expr),
                // The kernel made it ahead of the body.
                Statement::Local { .. } => {}
                Statement::Collective { kind, result, arguments, operator, line } => {
                    self.line = *line;
                    self.frame.variables[*result] = Some(self.collective(*kind, arguments, *operator)?);
                }
                Statement::Region { replayed, statements, kept } => {
                    self.region(replayed, statements, kept)?
                }
            }
        }
        Ok(Object::UNIT)
    }

    /// Stores the value with which one path reaches `result`'s block's end.
    fn arrive(&mut self, result: &mut Option<Object>, value: &Object) -> Flow<()> {
        match result {
            Some(place) => self.assign(&place.clone(), value),
            None => self.store_anew(value, true).map(|place| *result = Some(place)),
        }
    }

    /// The value that the paths left, if any arrived.
    fn joined(&mut self, result: Option<Object>) -> Flow<Object> {
        self.read(&result.ok_or(Stop::Diverged)?)
    }

    /// Lowers a function's body, which its `return`s leave.
    pub(super) fn returning(&mut self, body: &[Statement]) -> Flow<Object> {
        if !body.iter().any(|statement| {
            Node::Statement(statement).any(|node| matches!(node, Node::Expr(Expr::Return(_))))
        }) {
            return self.block(body);
        }
        let (code, _) = self.scope(|this| this.block(body).and_then(|value| this.leave(None, &value)))?;
        self.k.labeled(self.frame.returns.label, code);
        let result = self.frame.returns.result.take();
        self.joined(result)
    }

    /// Leaves a target, or with none the function.
    fn leave(&mut self, target: Option<tree::Label>, value: &Object) -> Flow<()> {
        fn exit(frame: &mut super::Frame, target: Option<tree::Label>) -> &mut Exit {
            let found = frame.targets.iter_mut().find(|known| Some(known.name) == target);
            found.map_or(&mut frame.returns, |found| &mut found.exit)
        }
        let mut result = exit(&mut self.frame, target).result.take();
        self.arrive(&mut result, value)?;
        let exit = exit(&mut self.frame, target);
        exit.result = result;
        self.k.leave(exit.label);
        Err(Stop::Diverged)
    }

    /// Lowers what `inside` emits as the target `name`, which it must leave by a jump.
    pub(super) fn target(
        &mut self,
        name: tree::Label,
        inside: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<Object> {
        self.frame.targets.push(Target { name, exit: Exit::new(self.k), next: self.k.label() });
        let (code, _) = self.scope(inside)?;
        let Some(Target { exit, .. }) = self.frame.targets.pop() else { unreachable!("it was just pushed") };
        self.k.labeled(exit.label, code);
        self.joined(exit.result)
    }

    /// Emits a loop. `head` may leave it by the label that it is given, and `step` follows each turn.
    pub(super) fn repeat<T>(
        &mut self,
        name: tree::Label,
        ends: bool,
        body: &[Statement],
        head: impl FnOnce(&mut Self, Label) -> Flow<T>,
        step: impl FnOnce(&mut Self, T),
    ) -> Flow<Object> {
        self.facts.has_loops = true;
        self.target(name, |this| {
            let (k, innermost) = (this.k, this.frame.targets.len() - 1);
            let (end, next) = (this.frame.targets[innermost].exit.label, this.frame.targets[innermost].next);
            if ends {
                this.frame.targets[innermost].exit.result = Some(Object::UNIT);
            }
            let (turn, _) = this.scope(|this| {
                this.leave_if_doomed();
                let state = head(this, end)?;
                k.labeled(next, this.scope(|this| this.block(body))?.0);
                step(this, state);
                Ok(())
            })?;
            k.repeat(turn);
            Ok(())
        })
    }

    /// Goes on if the condition holds, with its bindings made, and else leaves `otherwise`.
    fn require(&mut self, condition: &Expr, otherwise: Label) -> Flow<()> {
        match condition {
            Expr::And(left, right) if has_test(condition) => {
                self.require(left, otherwise)?;
                self.require(right, otherwise)
            }
            Expr::Test(pattern, value) => {
                let place = self.place(value)?;
                self.require_match(pattern, &place, otherwise)
            }
            _ => {
                let (k, holds) = (self.k, self.condition(condition)?);
                k.when(k.not(holds), || k.leave(otherwise));
                Ok(())
            }
        }
    }

    fn require_match(&mut self, pattern: &Pattern, place: &Object, otherwise: Label) -> Flow<()> {
        let k = self.k;
        self.matches(pattern, place)?
            .into_iter()
            .for_each(|matches| k.when(k.not(matches), || k.leave(otherwise)));
        self.bind(pattern, place, true)
    }

    /// One path to `result`, and then to the label if there is one.
    fn path(
        &mut self,
        result: &mut Option<Object>,
        end: Option<Label>,
        build: impl FnOnce(&mut Self) -> Flow<Object>,
    ) -> Flow<Body> {
        let (code, _) = self.scope(|this| {
            let value = build(this)?;
            this.arrive(result, &value)?;
            end.into_iter().for_each(|end| this.k.leave(end));
            Ok(())
        })?;
        Ok(code)
    }

    fn branch(&mut self, condition: &Expr, then: &[Statement], otherwise: &[Statement]) -> Flow<Object> {
        let (k, mut result) = (self.k, None);
        if has_test(condition) {
            let (failed, end) = (k.label(), k.label());
            let then = self.path(&mut result, Some(end), |this| {
                this.require(condition, failed).and_then(|()| this.block(then))
            })?;
            let both = self.path(&mut result, None, |this| {
                k.labeled(failed, then);
                this.block(otherwise)
            })?;
            k.labeled(end, both);
            return self.joined(result);
        }
        let condition = self.condition(condition)?;
        if let Some(known) = self.truth(condition) {
            return self.block(if known { then } else { otherwise });
        }
        let then = self.path(&mut result, None, |this| this.block(then))?;
        let otherwise = self.path(&mut result, None, |this| this.block(otherwise))?;
        k.branch(condition, then, otherwise);
        self.joined(result)
    }

    fn choose(&mut self, value: &Expr, arms: &[Arm]) -> Flow<Object> {
        let (k, place, mut result) = (self.k, self.place(value)?, None);
        let end = k.label();
        let (code, _) = self.scope(|this| {
            for (position, Arm { pattern, guard, body }) in arms.iter().enumerate() {
                let next = k.label();
                let arm = this.path(&mut result, Some(end), |this| {
                    // rustc has checked that some arm matches.
                    if position + 1 == arms.len() {
                        this.bind(pattern, &place, true)?
                    } else {
                        this.require_match(pattern, &place, next)?
                    }
                    guard.iter().try_for_each(|guard| this.require(guard, next))?;
                    this.block(body)
                })?;
                k.labeled(next, arm);
            }
            Ok(())
        })?;
        k.labeled(end, code);
        self.joined(result)
    }

    pub(super) fn control(&mut self, expr: &Expr) -> Flow<Object> {
        let value_or_unit = |this: &mut Self, value: &Option<Box<Expr>>| {
            value.as_ref().map_or(Ok(Object::UNIT), |value| this.value(value))
        };
        match expr {
            Expr::Block(None, body) => self.block(body),
            Expr::Block(Some(name), body) => {
                self.target(*name, |this| this.block(body).and_then(|value| this.leave(Some(*name), &value)))
            }
            Expr::If(condition, then, otherwise) => self.branch(condition, then, otherwise),
            Expr::Match(value, arms) => self.choose(value, arms),
            Expr::Loop(name, condition, body) => {
                self.note_open_loop();
                let head = |this: &mut Self, end| {
                    condition.iter().try_for_each(|condition| this.require(condition, end))
                };
                self.repeat(*name, condition.is_some(), body, head, |_, ()| ())
            }
            Expr::For(name, pattern, sequence, body) => self.for_each(*name, pattern, sequence, body),
            Expr::Break(name, value) => {
                let value = value_or_unit(self, value)?;
                self.leave(Some(*name), &value).map(|()| value)
            }
            Expr::Return(value) => {
                let value = value_or_unit(self, value)?;
                self.leave(None, &value).map(|()| value)
            }
            Expr::Continue(name) => {
                self.frame
                    .targets
                    .iter()
                    .filter(|target| target.name == *name)
                    .for_each(|target| self.k.leave(target.next));
                Err(Stop::Diverged)
            }
            _ => self.mismatch("an expression"),
        }
    }
}
