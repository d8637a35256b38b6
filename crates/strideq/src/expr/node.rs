//! The expression graph. Each node is checked when it is made, and never changes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use strideq_ir::Constant;
use strideq_kernels::{Fold, Op, UserFn, copy_of};
use strideq_runtime::internal::{Shape, Strides, Tuple, checked_size, raw as memory};
use strideq_runtime::{ensure, error};

use super::axes::AxisSet;
use crate::array::RawArray;
use crate::{Allocation, Complex, DType, DTypeKind, Queue, Result, UsmKind};

/// A graph, or the first mistake that was made in building it.
pub(crate) type Term = Result<Arc<Node>>;

/// The whole powers that are computed by products. Those of real floats stay within 4 ULP that way, and the
/// complex ones are NumPy's.
fn product_powers(dtype: DType) -> RangeInclusive<f64> {
    match dtype.kind() {
        DTypeKind::Complex => -99.0..=99.0,
        DTypeKind::Float => -2.0..=4.0,
        _ => 1.0..=99.0,
    }
}

type Arguments = SmallVec<[Arc<Node>; 2]>;

/// Where a result is computed and stored.
#[derive(Clone)]
pub struct Home {
    pub(crate) queue: Queue,
    pub(crate) kind: UsmKind,
}

pub(crate) enum Kind {
    /// An array, and the version of its contents when the node was made.
    Leaf(RawArray, u64),
    /// One value everywhere.
    Scalar(Constant),
    /// The dot product of each index with these strides.
    Position(Strides),
    Cast,
    Select,
    Apply(Op),
    Call(&'static UserFn),
    Reduce(Fold, AxisSet),
}

/// The arguments of an elementwise node broadcast to its shape. If it has elements, so do they.
pub(crate) struct Node {
    pub kind: Kind,
    pub arguments: Arguments,
    pub dtype: DType,
    pub shape: Shape,
    /// Plain numbers have none.
    pub home: Option<Home>,
    /// The nodes on the longest path below it.
    height: usize,
}

impl Node {
    /// The parts are made straight into the new memory, since moving them would take as long again.
    #[inline(always)]
    fn new(dtype: DType, parts: impl FnOnce() -> (Kind, Arguments, Shape, Option<Home>)) -> Arc<Self> {
        let node = Arc::<Self>::new_uninit();
        let (kind, arguments, shape, home) = parts();
        let height = arguments.iter().map(|argument| argument.height + 1).max().unwrap_or(0);
        // SAFETY: there is no other handle, and the write initialises all of it.
        unsafe {
            Arc::as_ptr(&node).cast::<Self>().cast_mut().write(Self {
                kind,
                arguments,
                dtype,
                shape,
                home,
                height,
            });
            node.assume_init()
        }
    }

    pub fn leaf(array: RawArray, dtype: DType) -> Arc<Self> {
        Self::leaf_from(|| array, dtype)
    }

    /// A leaf with its own handle to `array`.
    pub fn view(array: &RawArray, dtype: DType) -> Arc<Self> {
        Self::leaf_from(|| array.with_layout(array.layout.clone()), dtype)
    }

    #[inline(always)]
    fn leaf_from(array: impl FnOnce() -> RawArray, dtype: DType) -> Arc<Self> {
        Self::new(dtype, || {
            let array = array();
            let (home, shape, version) =
                (array.home(), copy_of(&array.layout.shape), memory::version(&array.allocation));
            (Kind::Leaf(array, version), Arguments::new(), shape, Some(home))
        })
    }

    pub fn scalar(value: Constant) -> Arc<Self> {
        Self::uniform(value, Shape::new(), None)
    }

    #[inline]
    fn uniform(value: Constant, shape: Shape, home: Option<Home>) -> Arc<Self> {
        Self::new(value.dtype(), || (Kind::Scalar(value), Arguments::new(), shape, home))
    }

    pub fn position(home: Home, shape: &[usize], strides: &[isize]) -> Term {
        checked_size(shape)?;
        Ok(Self::new(DType::I64, || {
            (Kind::Position(strides.into()), Arguments::new(), shape.into(), Some(home))
        }))
    }

    pub fn cast(self: Arc<Self>, dtype: DType) -> Arc<Self> {
        if self.dtype == dtype {
            return self;
        }
        let (shape, home) = (copy_of(&self.shape), self.home.clone());
        match self.kind {
            Kind::Scalar(value) => Self::uniform(value.cast(dtype), shape, home),
            _ => Self::new(dtype, || (Kind::Cast, smallvec![self], shape, home)),
        }
    }

    /// A [`cast`](Self::cast) that a user has asked for, which must not drop imaginary parts.
    pub fn convert(self: Arc<Self>, dtype: DType) -> Term {
        ensure!(
            !self.dtype.is_complex() || dtype.is_complex() || dtype == DType::Bool,
            DType,
            "{} cannot become {dtype}, which has no imaginary part: take `real` or `abs` of it first",
            self.dtype
        );
        Ok(self.cast(dtype))
    }

    /// The arguments must have one dtype, in the function's domain.
    #[inline]
    pub fn apply(op: Op, arguments: impl IntoIterator<Item = Arc<Self>>) -> Term {
        let mut list = Arguments::new();
        arguments.into_iter().for_each(|argument| list.push(argument));
        Self::apply_to(op, list)
    }

    fn apply_to(op: Op, mut arguments: Arguments) -> Term {
        let dtype = arguments[0].dtype;
        // The kernels read their operands as this dtype, so a slip here would be unsound.
        assert!(
            arguments.len() == op.arity()
                && op.domain().contains(dtype)
                && arguments.iter().all(|x| x.dtype == dtype)
        );
        if op == Op::Pow
            && let Some(Complex { re: exponent, im: 0.0 }) =
                arguments[1].as_number().map(Constant::to_complex)
            && let is_root = (exponent.abs() == 0.5 && dtype.is_float())
            && (is_root
                || (exponent.fract() == 0.0 && exponent != 0.0 && product_powers(dtype).contains(&exponent)))
        {
            let base = arguments.swap_remove(0);
            // Halves are rounded only once.
            let base = if dtype.is_half() { base.cast(DType::F32) } else { base };
            let power =
                if is_root { base.root(exponent < 0.0) } else { base.power_by_squaring(exponent as i32) };
            return Ok(power?.cast(dtype));
        }
        Self::elementwise(Kind::Apply(op), arguments, op.result(dtype))
    }

    /// The power of one half, or its inverse. Unlike a square root, it is positive at -0 and at minus infinity.
    fn root(self: Arc<Self>, is_inverse: bool) -> Term {
        let least = Self::scalar(Constant::least(self.dtype));
        let is_least = Self::apply(Op::Equal, [self.clone(), least.clone()])?;
        let root = Self::apply(Op::Abs, [Self::select(is_least, least, Self::apply(Op::Sqrt, [self])?)?])?;
        if is_inverse { Self::apply(Op::Reciprocal, [root]) } else { Ok(root) }
    }

    /// The exponent must not be zero.
    fn power_by_squaring(self: Arc<Self>, exponent: i32) -> Term {
        // Inverting first, nothing overflows unless the result does.
        let base = if exponent < 0 { Self::apply(Op::Reciprocal, [self])? } else { self };
        (0..exponent.unsigned_abs().ilog2()).rev().try_fold(base.clone(), |power, bit| {
            let square = Self::apply(Op::Square, [power])?;
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                Self::apply(Op::Multiply, [square, base.clone()])
            } else {
                Ok(square)
            }
        })
    }

    /// The arguments must have the dtypes of the function's parameters.
    pub fn call(function: &'static UserFn, arguments: Arguments) -> Term {
        // As in `apply`, a slip here would be unsound.
        assert!(arguments.iter().map(|x| &x.dtype).eq(function.parameters()));
        Self::elementwise(Kind::Call(function), arguments, function.result())
    }

    /// The two values must have one dtype.
    pub fn select(condition: Arc<Self>, if_true: Arc<Self>, if_false: Arc<Self>) -> Term {
        let dtype = if_true.dtype;
        assert_eq!(dtype, if_false.dtype);
        Self::elementwise(Kind::Select, smallvec![condition.cast(DType::Bool), if_true, if_false], dtype)
    }

    #[inline(always)]
    fn elementwise(kind: Kind, arguments: Arguments, dtype: DType) -> Term {
        let (mut shape, mut home) = (copy_of(&arguments[0].shape), arguments[0].home.clone());
        for argument in &arguments[1..] {
            if shape.is_empty() {
                shape = copy_of(&argument.shape);
            } else if !argument.shape.is_empty() && !argument.shape.iter().eq(&shape) {
                shape = broadcast_shapes(&shape, &argument.shape)?;
            }
            match (&mut home, &argument.home) {
                (Some(home), Some(other)) => {
                    same_queue(&home.queue, &other.queue)?;
                    home.kind = home.kind.min(other.kind);
                }
                (None, other) => home.clone_from(other),
                (_, None) => {}
            }
        }
        Ok(Self::new(dtype, || (kind, arguments, shape, home)))
    }

    /// A sum or a product must be of numbers, any other built-in reduction of a dtype that has an order,
    /// and a user's operator of this dtype. An empty axis gives the identity. Halves are combined as `f32`s.
    pub fn reduce(self: Arc<Self>, fold: impl Into<Fold>, axes: AxisSet) -> Arc<Self> {
        let fold = fold.into();
        if let Fold::User(operator, identity) = fold {
            assert!(operator.result() == self.dtype && identity.dtype() == self.dtype);
        }
        let (shape, home) = (axes.result_shape(&self.shape), self.home.clone());
        let dtype = if fold.finds_position() { DType::I64 } else { self.dtype };
        if axes.count(&self.shape) == 0 {
            return Self::uniform(fold.identity(dtype), shape, home);
        }
        if self.dtype.is_half() && matches!(fold, Fold::BuiltIn(_)) {
            return self.cast(DType::F32).reduce(fold, axes).cast(dtype);
        }
        Self::new(dtype, || (Kind::Reduce(fold, axes), smallvec![self], shape, home))
    }

    /// Whether the two have the same values, given equal arguments.
    #[inline]
    pub fn does_the_same_as(&self, other: &Self) -> bool {
        let same_operation = match (&self.kind, &other.kind) {
            (Kind::Leaf(a, a_version), Kind::Leaf(b, b_version)) => {
                (&a.allocation, a.layout.offset, a_version) == (&b.allocation, b.layout.offset, b_version)
                    && a.layout.strides.iter().eq(&b.layout.strides)
            }
            (Kind::Scalar(a), Kind::Scalar(b)) => a == b,
            (Kind::Position(a), Kind::Position(b)) => a == b,
            (Kind::Cast, Kind::Cast) | (Kind::Select, Kind::Select) => true,
            (Kind::Apply(a), Kind::Apply(b)) => a == b,
            (Kind::Call(a), Kind::Call(b)) => a == b,
            (Kind::Reduce(a, a_axes), Kind::Reduce(b, b_axes)) => a == b && a_axes == b_axes,
            _ => false,
        };
        same_operation && self.dtype == other.dtype && self.shape.iter().eq(&other.shape)
    }

    /// See [`Op::costly_calls`].
    pub fn costly_calls(&self) -> usize {
        if let Kind::Apply(op) = self.kind { op.costly_calls(self.arguments[0].dtype) } else { 0 }
    }

    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The value of a plain number.
    pub fn as_number(&self) -> Option<Constant> {
        match self.kind {
            Kind::Scalar(value) if self.home.is_none() => Some(value),
            _ => None,
        }
    }

    pub fn reads(&self, allocation: &Allocation) -> bool {
        let (mut seen, mut stack) = (FxHashSet::default(), vec![self]);
        while let Some(node) = stack.pop() {
            if matches!(&node.kind, Kind::Leaf(array, _) if array.allocation == *allocation) {
                return true;
            }
            stack.extend(
                node.arguments.iter().filter(|argument| seen.insert(Arc::as_ptr(argument))).map(Arc::as_ref),
            );
        }
        false
    }
}

/// Drops a chain of any length with little recursion.
impl Drop for Node {
    #[inline]
    fn drop(&mut self) {
        const MAX_RECURSION: usize = 16;
        if self.height <= MAX_RECURSION {
            return;
        }
        let mut orphans = std::mem::take(&mut self.arguments);
        while let Some(argument) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(argument) {
                orphans.append(&mut node.arguments);
            }
        }
    }
}

#[inline]
pub(super) fn same_queue(a: &Queue, b: &Queue) -> Result<()> {
    ensure!(a == b, Placement, "the operands are on {a} and on {b}: move one with `to_queue`");
    Ok(())
}

pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (mut shape, shorter): (Shape, _) = if a.len() >= b.len() { (a.into(), b) } else { (b.into(), a) };
    for (extent, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        match (*extent, other) {
            (1, _) => *extent = other,
            (own, _) if other == own || other == 1 => {}
            _ => return Err(error!(Shape, "shapes {} and {} do not broadcast together", Tuple(a), Tuple(b))),
        }
    }
    checked_size(&shape)?;
    Ok(shape)
}
