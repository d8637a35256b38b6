//! The syntax tree. Runs of operators are lists, so only nesting makes it deep.

use strideq::Literal;

use super::Span;

pub struct Expr<'a> {
    pub form: Form<'a>,
    pub span: Span,
}

/// An operator as it is written, and the Array API function that it stands for.
#[derive(Clone)]
pub struct Operator<'a> {
    pub symbol: &'a str,
    pub function: &'static str,
    pub span: Span,
}

pub enum Form<'a> {
    Number(Literal),
    Text(&'a str),
    Name(&'a str),
    Ellipsis,
    Tuple(Vec<Expr<'a>>),
    List(Vec<Expr<'a>>),
    /// `start:stop:step`
    Slice(Box<[Option<Expr<'a>>; 3]>),
    Unary(Operator<'a>, Box<Expr<'a>>),
    /// Applied from left to right.
    Binary(Box<Expr<'a>>, Vec<(Operator<'a>, Expr<'a>)>),
    Call {
        name: &'a str,
        arguments: Vec<(Option<&'a str>, Expr<'a>)>,
    },
    Index(Box<Expr<'a>>, Box<Expr<'a>>),
    Attribute(Box<Expr<'a>>, &'a str),
}

pub enum Statement<'a> {
    /// `target = value`, or with an operator `target += value`.
    Assign {
        target: Expr<'a>,
        operator: Option<Operator<'a>>,
        value: Expr<'a>,
    },
    Evaluate(Expr<'a>),
}
