//! Checks of types and scopes, which a kernel must pass before it can be printed.

use crate::{BinaryOp, Buffer, DType, DTypeKind, Expr, Kernel, Param, Statement, UnaryOp, Value, Variable};

/// Why a kernel is ill-formed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("kernel {kernel:?} is ill-formed: {reason}")]
pub struct InvalidKernel {
    kernel: String,
    reason: String,
}

/// A kernel whose types and scopes are right.
#[derive(Clone, Debug)]
pub struct ValidKernel(pub(crate) Kernel);

impl ValidKernel {
    pub(crate) fn new(kernel: Kernel) -> Result<Self, InvalidKernel> {
        let mut scope = Scope {
            kernel: &kernel,
            values: vec![false; kernel.value_types.len()],
            variables: vec![false; kernel.variable_types.len()],
        };
        match scope.block(&kernel.body, false) {
            Ok(()) => Ok(Self(kernel)),
            Err(reason) => Err(InvalidKernel { kernel: kernel.name, reason }),
        }
    }

    /// The name of the entry point in the printed source. Any kernel name gives a C identifier.
    pub fn symbol(&self) -> String {
        let name = self.0.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        "strideq_".chars().chain(name).collect()
    }

    /// Whether the kernel needs a device with double precision.
    pub fn uses_f64(&self) -> bool {
        let points_to_f64 = |param: &Param| matches!(param, Param::Buffer { dtype: DType::F64, .. });
        self.0.value_types.contains(&DType::F64) || self.0.params.iter().any(points_to_f64)
    }
}

/// Which values and variables are visible at the statement being checked.
struct Scope<'a> {
    kernel: &'a Kernel,
    values: Vec<bool>,
    variables: Vec<bool>,
}

impl Scope<'_> {
    fn block(&mut self, block: &[Statement], in_loop: bool) -> Result<(), String> {
        for statement in block {
            let well_formed = match statement {
                Statement::Let(value, expr) => {
                    let dtype = self.expr(expr);
                    self.values[value.0] = true;
                    dtype.is_some() && dtype == self.value(*value)
                }
                Statement::Declare(variable, initial) => {
                    self.variables[variable.0] = true;
                    self.value(*initial) == self.variable(*variable)
                }
                Statement::Assign(variable, value) => {
                    self.variable(*variable).is_some_and(|dtype| self.value(*value) == Some(dtype))
                }
                Statement::Store(buffer, index, value) => {
                    self.is_writable(*buffer)
                        && self
                            .element(*buffer, *index)
                            .is_some_and(|dtype| self.value(*value) == Some(dtype))
                }
                Statement::If(condition, body) => {
                    self.block(body, in_loop)?;
                    self.value(*condition) == Some(DType::Bool)
                }
                Statement::Loop(body) => {
                    self.block(body, true)?;
                    true
                }
                Statement::Break => in_loop,
                Statement::Barrier => true,
            };
            if !well_formed {
                return Err(format!("{statement:?} has a wrong type or names something out of scope"));
            }
        }
        for statement in block {
            match statement {
                Statement::Let(value, _) => self.values[value.0] = false,
                Statement::Declare(variable, _) => self.variables[variable.0] = false,
                _ => {}
            }
        }
        Ok(())
    }

    /// The type of a well-formed expression.
    fn expr(&self, expr: &Expr) -> Option<DType> {
        let common = |a: Value, b: Value| self.value(a).filter(|dtype| self.value(b) == Some(*dtype));
        match *expr {
            Expr::Constant(value) => Some(value.dtype()),
            Expr::Param(position) => match self.kernel.params.get(position)? {
                Param::Scalar(dtype) => Some(*dtype),
                Param::Buffer { .. } => None,
            },
            Expr::Id(_, axis) => (axis < 3).then_some(DType::I64),
            Expr::Read(variable) => self.variable(variable),
            Expr::Load(buffer, index) => self.element(buffer, index),
            Expr::Unary(UnaryOp::Neg, a) => self.value(a).filter(|dtype| *dtype != DType::Bool),
            Expr::Unary(UnaryOp::Not, a) => self.value(a).filter(|dtype| !dtype.is_float()),
            Expr::Binary(op, a, b) => common(a, b).filter(|dtype| match op {
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div => *dtype != DType::Bool,
                BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr => dtype.is_integer(),
                BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => !dtype.is_float(),
            }),
            Expr::Compare(_, a, b) => common(a, b).and(Some(DType::Bool)),
            Expr::Select(condition, a, b) => {
                common(a, b).filter(|_| self.value(condition) == Some(DType::Bool))
            }
            Expr::Cast(to, a) => self.value(a).and(Some(to)),
            Expr::Bitcast(to, a) => {
                let from = self.value(a)?;
                let kinds = (from.kind().min(to.kind()), from.kind().max(to.kind()));
                (from.size() == to.size() && kinds == (DTypeKind::Unsigned, DTypeKind::Float)).then_some(to)
            }
            Expr::Call(function, ref args) => {
                let dtype = self.value(*args.first()?).filter(|dtype| dtype.is_float())?;
                let agree = args.iter().all(|arg| self.value(*arg) == Some(dtype));
                (agree && args.len() == function.arity()).then_some(dtype)
            }
        }
    }

    fn value(&self, value: Value) -> Option<DType> {
        self.values.get(value.0)?.then(|| self.kernel.value_types[value.0])
    }

    fn variable(&self, variable: Variable) -> Option<DType> {
        self.variables.get(variable.0)?.then(|| self.kernel.variable_types[variable.0])
    }

    fn element(&self, buffer: Buffer, index: Value) -> Option<DType> {
        self.kernel.element_type(buffer).filter(|_| self.value(index) == Some(DType::I64))
    }

    fn is_writable(&self, buffer: Buffer) -> bool {
        match buffer {
            Buffer::Local(_) => true,
            Buffer::Global(at) => {
                matches!(self.kernel.params.get(at), Some(Param::Buffer { writable: true, .. }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Builder, DType};

    fn is_refused(build: impl FnOnce(&Builder)) -> bool {
        let k = Builder::new("test");
        build(&k);
        k.finish().is_err()
    }

    #[test]
    fn mistakes_are_refused() {
        assert!(!is_refused(|k| _ = k.add(k.constant(1i32), k.constant(1i32))));
        assert!(is_refused(|k| _ = k.add(k.constant(1i32), k.constant(1.0f32))));
        assert!(is_refused(|k| _ = k.xor(k.constant(1.0f32), k.constant(1.0f32))));
        assert!(is_refused(|k| k.store(k.buffer_param(DType::U8, false), k.constant(0i64), k.constant(0u8))));
        assert!(is_refused(|k| {
            let mut escaped = None;
            k.when(k.constant(true), || escaped = Some(k.constant(1i32)));
            k.neg(escaped.unwrap());
        }));
    }

    #[test]
    fn any_name_gives_an_identifier() {
        assert_eq!(Builder::new("größe*/").finish().unwrap().symbol(), "strideq_gr__e__");
    }
}
