//! The C printer. It writes one dialect; the two preludes make that OpenCL C or CUDA C.

use std::fmt::{self, Write};

use crate::{
    BinaryOp, Buffer, CompareOp, Constant, DType, DTypeKind, Expr, Id, Kernel, Param, Statement, UnaryOp,
    ValidKernel, Value,
};

/// A language that a driver compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// OpenCL C 1.2.
    OpenCl,
    /// CUDA C, for NVRTC with `--fmad=false`.
    Cuda,
}

impl ValidKernel {
    /// The complete source of this kernel.
    pub fn source(&self, dialect: Dialect) -> String {
        let prelude = match dialect {
            Dialect::OpenCl => include_str!("prelude.cl"),
            Dialect::Cuda => include_str!("prelude.cu"),
        };
        format!("#define USES_F64 {}\n{prelude}\n{self}", u8::from(self.uses_f64()))
    }
}

/// Writes the kernel without a prelude.
impl fmt::Display for ValidKernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "KERNEL void {}(", self.symbol())?;
        for (position, param) in self.0.params.iter().enumerate() {
            out.write_str(if position == 0 { "\n    " } else { ",\n    " })?;
            match *param {
                Param::Scalar(dtype) => write!(out, "{} p{position}", stored_type(dtype))?,
                Param::Buffer { dtype, writable } => {
                    let constness = if writable { "" } else { "const " };
                    write!(out, "GLOBAL {constness}{} *p{position}", stored_type(dtype))?;
                }
            }
        }
        out.write_str(")\n{\n")?;
        for (position, array) in self.0.local_arrays.iter().enumerate() {
            writeln!(out, "    LOCAL {} shared{position}[{}];", stored_type(array.dtype), array.len)?;
        }
        write_block(out, &self.0, &self.0.body, 1)?;
        out.write_str("}\n")
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "v{}", self.0)
    }
}

impl fmt::Display for Buffer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global(position) => write!(out, "p{position}"),
            Self::Local(position) => write!(out, "shared{position}"),
        }
    }
}

fn write_block(out: &mut impl Write, kernel: &Kernel, block: &[Statement], depth: usize) -> fmt::Result {
    let indent = "    ".repeat(depth);
    for statement in block {
        out.write_str(&indent)?;
        match statement {
            Statement::Let(value, expr) => {
                let dtype = kernel.value_types[value.0];
                writeln!(out, "const {} {value} = {};", type_name(dtype), expression(kernel, expr, dtype))?;
            }
            Statement::Declare(variable, value) => {
                writeln!(out, "{} m{} = {value};", type_name(kernel.variable_types[variable.0]), variable.0)?;
            }
            Statement::Assign(variable, value) => writeln!(out, "m{} = {value};", variable.0)?,
            Statement::Store(buffer, index, value) => writeln!(out, "{buffer}[{index}] = {value};")?,
            Statement::If(_, body) | Statement::Loop(body) => {
                match statement {
                    Statement::If(condition, _) => writeln!(out, "if ({condition}) {{")?,
                    _ => writeln!(out, "for (;;) {{")?,
                }
                write_block(out, kernel, body, depth + 1)?;
                writeln!(out, "{indent}}}")?;
            }
            Statement::Break => writeln!(out, "break;")?,
            Statement::Barrier => writeln!(out, "BARRIER();")?,
        }
    }
    Ok(())
}

/// C that initialises a constant of `dtype`, and so is converted to it.
fn expression(kernel: &Kernel, expr: &Expr, dtype: DType) -> String {
    let loaded = if dtype == DType::Bool { " != 0" } else { "" };
    match expr {
        Expr::Constant(value) => literal(*value),
        Expr::Param(position) => format!("p{position}{loaded}"),
        Expr::Id(Id::Local, axis) => format!("LOCAL_ID({axis})"),
        Expr::Id(Id::Group, axis) => format!("GROUP_ID({axis})"),
        Expr::Id(Id::GroupSize, axis) => format!("GROUP_SIZE({axis})"),
        Expr::Read(variable) => format!("m{}", variable.0),
        Expr::Load(buffer, index) => format!("{buffer}[{index}]{loaded}"),
        Expr::Unary(UnaryOp::Neg, a) if dtype.is_float() => format!("-{a}"),
        Expr::Unary(UnaryOp::Neg, a) => format!("0u - ({}){a}", wrapping_type(dtype)),
        Expr::Unary(UnaryOp::Not, a) if dtype == DType::Bool => format!("!{a}"),
        Expr::Unary(UnaryOp::Not, a) => format!("~{a}"),
        Expr::Binary(op, a, b) => binary(*op, *a, *b, dtype),
        Expr::Compare(op, a, b) => {
            let symbol = match op {
                CompareOp::Eq => "==",
                CompareOp::Ne => "!=",
                CompareOp::Lt => "<",
                CompareOp::Le => "<=",
                CompareOp::Gt => ">",
                CompareOp::Ge => ">=",
            };
            format!("{a} {symbol} {b}")
        }
        Expr::Select(condition, a, b) => format!("{condition} ? {a} : {b}"),
        Expr::Cast(_, a) => cast(*a, kernel.value_types[a.0], dtype),
        Expr::Bitcast(_, a) => format!("BITS_TO_{}({a})", type_name(dtype).to_uppercase()),
        Expr::Call(function, args) => {
            let args: Vec<String> = args.iter().map(Value::to_string).collect();
            format!("{}({})", function.name(), args.join(", "))
        }
    }
}

fn binary(op: BinaryOp, a: Value, b: Value, dtype: DType) -> String {
    let symbol = match op {
        BinaryOp::Add => "+",
        BinaryOp::Sub => "-",
        BinaryOp::Mul => "*",
        BinaryOp::Div => "/",
        BinaryOp::Rem => "%",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::Shl => "<<",
        BinaryOp::Shr => ">>",
    };
    let (unsigned, mask) = (wrapping_type(dtype), 8 * dtype.size() - 1);
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul if dtype.is_integer() => {
            format!("({unsigned}){a} {symbol} ({unsigned}){b}")
        }
        BinaryOp::Shl => format!("({unsigned}){a} {symbol} ({b} & {mask})"),
        BinaryOp::Shr => format!("{a} {symbol} ({b} & {mask})"),
        _ => format!("{a} {symbol} {b}"),
    }
}

fn cast(a: Value, from: DType, to: DType) -> String {
    let name = type_name(to);
    if to == DType::Bool {
        format!("{a} != 0")
    } else if from.is_float() && to.is_integer() {
        // C leaves NaN and values out of range undefined. The upper limit may round up to a power of
        // two as a float, which is still the first value that must saturate.
        let (least, greatest) = (Constant::least(to), Constant::greatest(to));
        let [low, high, least, greatest] =
            [least.cast(from), greatest.cast(from), least, greatest].map(literal);
        format!("{a} != {a} ? ({name})0 : {a} <= {low} ? {least} : {a} >= {high} ? {greatest} : ({name}){a}")
    } else {
        format!("({name}){a}")
    }
}

/// Floats are written as bits, which no compiler or locale can misread.
fn literal(value: Constant) -> String {
    let (name, bits) = (type_name(value.dtype()), value.bits());
    match (value.dtype(), value.to_int()) {
        (DType::Bool, _) => (bits != 0).to_string(),
        (DType::F32, _) => format!("BITS_TO_F32({bits:#x}u) /* {:?} */", value.to_float() as f32),
        (DType::F64, _) => format!("BITS_TO_F64(U64({bits:#x})) /* {:?} */", value.to_float()),
        (_, Some(small)) if small.abs() <= i32::MAX.into() => format!("({name}){small}"),
        _ => format!("({name})U64({bits:#x})"),
    }
}

fn type_name(dtype: DType) -> String {
    let bits = 8 * dtype.size();
    match dtype.kind() {
        DTypeKind::Bool => "bool".to_owned(),
        DTypeKind::Signed => format!("i{bits}"),
        DTypeKind::Unsigned => format!("u{bits}"),
        DTypeKind::Float => format!("f{bits}"),
    }
}

/// C does not fix the size of `bool`.
fn stored_type(dtype: DType) -> String {
    type_name(if dtype == DType::Bool { DType::U8 } else { dtype })
}

/// A type in which arithmetic wraps: C promotes narrower ones to `int`, where overflow is undefined.
fn wrapping_type(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "u64" } else { "u32" }
}
