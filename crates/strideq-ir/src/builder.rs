//! Writing a kernel from Rust.

use std::cell::RefCell;

use crate::{
    BinaryOp, Buffer, CompareOp, Constant, DType, Expr, Id, InvalidKernel, Kernel, LocalArray, MathFn, Param,
    Statement, UnaryOp, ValidKernel, Value, Variable,
};

/// Appends statements to a kernel. Methods take `&self` so that calls nest: `k.add(k.mul(a, b), c)`.
///
/// Mistakes in types and scopes are reported by [`finish`](Self::finish).
pub struct Builder(RefCell<Kernel>);

macro_rules! operators {
    ($expr:ident($op:ident) => $dtype:expr; $($method:ident $variant:ident),*) => {$(
        #[doc = concat!("See [`", stringify!($op), "::", stringify!($variant), "`].")]
        pub fn $method(&self, a: Value, b: Value) -> Value {
            self.bind($dtype(self.dtype(a)), Expr::$expr($op::$variant, a, b))
        }
    )*};
}

impl Builder {
    /// Starts a kernel with no parameters and an empty body.
    pub fn new(name: &str) -> Self {
        Self(RefCell::new(Kernel {
            name: name.to_owned(),
            params: Vec::new(),
            local_arrays: Vec::new(),
            value_types: Vec::new(),
            variable_types: Vec::new(),
            body: Vec::new(),
        }))
    }

    /// Validates what was built.
    pub fn finish(self) -> Result<ValidKernel, InvalidKernel> {
        ValidKernel::new(self.0.into_inner())
    }

    /// The type of a value.
    pub fn dtype(&self, value: Value) -> DType {
        self.0.borrow().value_types[value.0]
    }

    /// Adds a pointer parameter.
    pub fn buffer_param(&self, dtype: DType, writable: bool) -> Buffer {
        Buffer::Global(append(&mut self.0.borrow_mut().params, Param::Buffer { dtype, writable }))
    }

    /// Adds a parameter that is passed by value.
    pub fn scalar_param(&self, dtype: DType) -> Value {
        let position = append(&mut self.0.borrow_mut().params, Param::Scalar(dtype));
        self.bind(dtype, Expr::Param(position))
    }

    /// Adds an array in the group's local memory.
    pub fn local_array(&self, dtype: DType, len: usize) -> Buffer {
        Buffer::Local(append(&mut self.0.borrow_mut().local_arrays, LocalArray { dtype, len }))
    }

    /// A value fixed in the source.
    pub fn constant(&self, value: impl Into<Constant>) -> Value {
        let value = value.into();
        self.bind(value.dtype(), Expr::Constant(value))
    }

    /// The number `value` in the type of `like`.
    pub fn number(&self, like: Value, value: f64) -> Value {
        self.constant(Constant::from_float(self.dtype(like), value))
    }

    /// A coordinate of the launch.
    pub fn id(&self, id: Id, axis: u8) -> Value {
        self.bind(DType::I64, Expr::Id(id, axis))
    }

    operators!(Binary(BinaryOp) => std::convert::identity;
        add Add, sub Sub, mul Mul, div Div, rem Rem, and And, or Or, xor Xor, shl Shl, shr Shr);
    operators!(Compare(CompareOp) => |_| DType::Bool; eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

    /// See [`UnaryOp::Neg`].
    pub fn neg(&self, value: Value) -> Value {
        self.bind(self.dtype(value), Expr::Unary(UnaryOp::Neg, value))
    }

    /// See [`UnaryOp::Not`].
    pub fn not(&self, value: Value) -> Value {
        self.bind(self.dtype(value), Expr::Unary(UnaryOp::Not, value))
    }

    /// See [`Expr::Select`].
    pub fn select(&self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.bind(self.dtype(if_true), Expr::Select(condition, if_true, if_false))
    }

    /// See [`Expr::Cast`].
    pub fn cast(&self, value: Value, dtype: DType) -> Value {
        if self.dtype(value) == dtype { value } else { self.bind(dtype, Expr::Cast(dtype, value)) }
    }

    /// See [`Expr::Bitcast`].
    pub fn bitcast(&self, value: Value, dtype: DType) -> Value {
        self.bind(dtype, Expr::Bitcast(dtype, value))
    }

    /// Calls a math function.
    pub fn call<const N: usize>(&self, function: MathFn, args: [Value; N]) -> Value {
        self.bind(self.dtype(args[0]), Expr::Call(function, args.to_vec()))
    }

    /// Loads the element at `index`.
    pub fn load(&self, buffer: Buffer, index: Value) -> Value {
        // The validator reports a buffer that does not exist.
        let dtype = self.0.borrow().element_type(buffer).unwrap_or(DType::Bool);
        self.bind(dtype, Expr::Load(buffer, index))
    }

    /// Stores `value` at `index`.
    pub fn store(&self, buffer: Buffer, index: Value, value: Value) {
        self.push(Statement::Store(buffer, index, value));
    }

    /// Declares a variable.
    pub fn variable(&self, initial: Value) -> Variable {
        let dtype = self.dtype(initial);
        let variable = Variable(append(&mut self.0.borrow_mut().variable_types, dtype));
        self.push(Statement::Declare(variable, initial));
        variable
    }

    /// A variable's present value.
    pub fn read(&self, variable: Variable) -> Value {
        let dtype = self.0.borrow().variable_types[variable.0];
        self.bind(dtype, Expr::Read(variable))
    }

    /// Changes a variable.
    pub fn assign(&self, variable: Variable, value: Value) {
        self.push(Statement::Assign(variable, value));
    }

    /// Runs what `body` builds if `condition` is true.
    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        let block = self.block(body);
        self.push(Statement::If(condition, block));
    }

    /// Repeats what `body` builds for as long as what `condition` builds is true.
    pub fn repeat_while(&self, condition: impl FnOnce() -> Value, body: impl FnOnce()) {
        let block = self.block(|| {
            self.when(self.not(condition()), || self.push(Statement::Break));
            body();
        });
        self.push(Statement::Loop(block));
    }

    /// Repeats what `body` builds for `start`, `start + step` and so on, while below `end`.
    pub fn for_range(&self, start: Value, end: Value, step: Value, body: impl FnOnce(Value)) {
        let counter = self.variable(start);
        self.repeat_while(
            || self.lt(self.read(counter), end),
            || {
                let position = self.read(counter);
                body(position);
                self.assign(counter, self.add(position, step));
            },
        );
    }

    /// See [`Statement::Barrier`].
    pub fn barrier(&self) {
        self.push(Statement::Barrier);
    }

    fn bind(&self, dtype: DType, expr: Expr) -> Value {
        let value = Value(append(&mut self.0.borrow_mut().value_types, dtype));
        self.push(Statement::Let(value, expr));
        value
    }

    fn push(&self, statement: Statement) {
        self.0.borrow_mut().body.push(statement);
    }

    fn block(&self, build: impl FnOnce()) -> Vec<Statement> {
        let start = self.0.borrow().body.len();
        build();
        self.0.borrow_mut().body.split_off(start)
    }
}

fn append<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}
