//! The nodes of the tree. Those without a comment are the Rust that they are named after.

#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

/// The position of a constant, a type or a callee in the list that a function describes itself with.
pub type Site = usize;

/// One binding. Every binding of a function has its own number.
pub type Variable = usize;

/// One loop or labelled block.
pub type Label = usize;

/// A line of the function's file.
pub type Line = u32;

macro_rules! nodes {
    ($($item:item)*) => { $(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)* };
}

nodes! {
    pub struct Function {
        pub name: String,
        pub line: Line,
        pub receiver: Option<Receiver>,
        /// The receiver comes first.
        pub params: Vec<Pattern>,
        pub body: Block,
        pub variables: usize,
        /// Whether indices and divisors are checked.
        pub checked: bool,
        pub fast_math: bool,
    }

    #[derive(Copy)]
    pub enum Receiver {
        Value,
        Reference { mutable: bool },
    }

    // Most statements are a `Let`, so boxing it would save nothing.
    #[allow(clippy::large_enum_variant)]
    pub enum Statement {
        Let {
            pattern: Pattern,
            value: Option<Expr>,
            otherwise: Option<Expr>,
            /// Whether it states a type, to which references are coerced.
            typed: bool,
        },
        Expr(Expr),
        /// The last statement, which gives the block's value.
        Tail(Expr),
        /// `let variable = Local::new(..)`.
        Local { variable: Variable, site: Site, line: Line },
        /// `let result = item.name(..)`, which all items of a group reach together.
        Collective { kind: Collective, result: Variable, arguments: Vec<Variable>, operator: Option<Site>, line: Line },
        /// What each item does between two points that its group reaches together. In a kernel with
        /// groups, whatever is outside of these has the same values in all items.
        Region {
            /// The `let`s of earlier regions that are run again, ahead of its own statements.
            replayed: Block,
            statements: Block,
            /// The variables declared here that later statements use.
            kept: Vec<Variable>,
        },
    }

    #[derive(Copy)]
    pub enum Collective {
        Barrier,
        Any,
        All,
        Broadcast,
        Reduce(Scope),
        Scan { scope: Scope, inclusive: bool },
        Shuffle(Shuffle),
    }

    #[derive(Copy)]
    pub enum Scope {
        Group,
        SubGroup,
    }

    /// How the second argument of a shuffle names the lane to read.
    #[derive(Copy)]
    pub enum Shuffle {
        Lane,
        Xor,
        Up,
        Down,
    }

    pub enum Expr {
        /// A literal, or a path that is no variable.
        Constant(Site),
        Variable(Variable),
        /// A struct or a tuple, with the source of the fields that are left out.
        Record(Vec<(String, Expr)>, Option<Box<Expr>>),
        Some(Box<Expr>),
        Array(Vec<Expr>),
        /// The site is the length.
        Repeat(Box<Expr>, Site),
        Field(Box<Expr>, String),
        Index(Box<Expr>, Box<Expr>, Line),
        Deref(Box<Expr>),
        Borrow { place: Box<Expr>, mutable: bool },
        Cast(Box<Expr>, Site),
        And(Box<Expr>, Box<Expr>),
        Or(Box<Expr>, Box<Expr>),
        Assign { place: Box<Expr>, value: Box<Expr>, line: Line },
        Operator { operator: Operator, operands: Vec<Expr>, site: Site, line: Line },
        /// `+=` and its kin.
        Update { operator: Operator, place: Box<Expr>, value: Box<Expr>, site: Site, line: Line },
        /// A call by path. The name is its last segment.
        Call { name: String, arguments: Vec<Expr>, site: Site, line: Line },
        Method { name: String, receiver: Box<Expr>, arguments: Vec<Expr>, site: Site, line: Line },
        Block(Option<Label>, Block),
        If(Box<Expr>, Block, Block),
        /// `let pattern = value` in a condition.
        Test(Pattern, Box<Expr>),
        Match(Box<Expr>, Vec<Arm>),
        /// `loop`, or with a condition `while`.
        Loop(Label, Option<Box<Expr>>, Block),
        For(Label, Pattern, Box<Sequence>, Block),
        Break(Label, Option<Box<Expr>>),
        Continue(Label),
        Return(Option<Box<Expr>>),
        /// A panic or a print. The site turns the arguments into text.
        Report { sink: Sink, arguments: Vec<Expr>, site: Site, line: Line },
    }

    #[derive(Copy)]
    pub enum Operator {
        Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr, Neg, Not, Eq, Ne, Lt, Le, Gt, Ge,
    }

    #[derive(Copy)]
    pub enum Sink {
        Fault,
        Stdout,
        Stderr,
    }

    pub struct Arm {
        pub pattern: Pattern,
        pub guard: Option<Expr>,
        pub body: Block,
    }

    /// What a `for` runs over.
    pub enum Sequence {
        Range { start: Expr, end: Expr, inclusive: bool },
        /// An array by value, or through a reference its elements by reference.
        Elements(Expr),
        Reverse(Box<Sequence>),
        Step(Box<Sequence>, Expr, Line),
        Enumerate(Box<Sequence>),
        Zip(Box<Sequence>, Box<Sequence>),
    }

    pub enum Pattern {
        Any,
        Bind { variable: Variable, mutable: bool, by_reference: bool, within: Option<Box<Pattern>> },
        Equal(Literal),
        Range { start: Option<Literal>, end: Option<Literal>, inclusive: bool },
        /// A struct, by the names of some fields.
        Fields(Vec<(String, Pattern)>),
        /// A tuple or an array: the first parts, and if there is a `..`, the last.
        Parts(Vec<Pattern>, Option<Vec<Pattern>>),
        Some(Box<Pattern>),
        None,
        Reference(Box<Pattern>),
        Either(Vec<Pattern>),
    }

    /// A value in a pattern, which takes the type of what it is compared with.
    pub enum Literal {
        Integer(i128),
        /// Decimal digits, so that they are rounded once.
        Float(String),
        Constant(Site),
    }
}

pub type Block = Vec<Statement>;

impl Collective {
    /// Whether every item of the group gets the same result.
    pub fn is_uniform(self) -> bool {
        matches!(self, Self::Barrier | Self::Any | Self::All | Self::Broadcast | Self::Reduce(Scope::Group))
    }

    pub fn is_within_sub_group(self) -> bool {
        matches!(
            self,
            Self::Shuffle(_) | Self::Reduce(Scope::SubGroup) | Self::Scan { scope: Scope::SubGroup, .. }
        )
    }
}
