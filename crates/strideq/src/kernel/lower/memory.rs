//! The methods of items, views, local memory and reducers.

use std::rc::Rc;

use strideq_ir::{AtomicOp, Buffer, Builder, Constant, DType, Value, Variable};
use strideq_kernels::Reduction;
use strideq_syntax::Operator;

use super::object::Object;
use super::scalars::{size_dtype, unsigned};
use super::{Flow, Lowering};

/// The memory behind a view or a `Local`.
pub(super) struct Window {
    /// The element, which an offset has yet to be applied to.
    pub element: Object,
    pub is_local: bool,
}

/// Where an item is. Each list has a `usize` for each axis.
#[derive(Clone)]
pub(super) struct Position {
    pub id: Vec<Value>,
    pub local: Vec<Value>,
    pub group: Vec<Value>,
    pub range: Vec<Value>,
    pub sides: Vec<usize>,
    pub local_linear: Value,
    pub in_range: Value,
    pub sub_group_size: usize,
}

pub(super) enum Reducer {
    /// The item's running total, scalar by scalar.
    Total(Reduction, Vec<Variable>),
    Bins(Bins),
}

pub(super) struct Bins {
    pub reduction: Reduction,
    pub dtype: DType,
    /// The scalars in a bin.
    pub width: usize,
    pub len: Value,
    /// The array's buffer, offset and stride.
    pub global: (Buffer, Value, Value),
    /// The group's own bins, if they fit.
    pub local: Option<Buffer>,
    /// Whether a group is one item, which needs no atomics for them.
    pub alone: bool,
}

impl Bins {
    /// Combines a value into scalar `part` of a bin of the array itself.
    pub fn combine_global(&self, k: &Builder, bin: Value, part: Value, value: Value) {
        let (buffer, offset, stride) = self.global;
        let first = k.mul(k.add(offset, k.mul(bin, stride)), k.constant(self.width as i64));
        self.combine_atomically(k, buffer, k.add(first, part), value);
    }

    fn combine_atomically(&self, k: &Builder, buffer: Buffer, index: Value, value: Value) {
        let native = match self.reduction {
            Reduction::Sum => Some(AtomicOp::Add),
            Reduction::Min if self.dtype.is_integer() => Some(AtomicOp::Min),
            Reduction::Max if self.dtype.is_integer() => Some(AtomicOp::Max),
            _ => None,
        };
        if let Some(op) = native {
            k.atomic(op, buffer, index, value);
            return;
        }
        let bits = |value| if self.dtype.is_float() { k.bitcast(value, unsigned(self.dtype)) } else { value };
        let (seen, retries) =
            (k.variable(k.constant(self.reduction.identity(self.dtype))), k.variable(k.constant(true)));
        k.repeat_while(
            || k.read(retries),
            || {
                let expected = k.read(seen);
                let old =
                    k.compare_exchange(buffer, index, expected, self.reduction.combine(k, expected, value));
                k.assign(retries, k.ne(bits(old), bits(expected)));
                k.assign(seen, old);
            },
        );
    }
}

/// The number of the point at `index`, among those of a range with these `sizes`.
pub(super) fn row_major(k: &Builder, index: &[Value], sizes: &[Value]) -> Value {
    index
        .iter()
        .zip(sizes)
        .skip(1)
        .fold(index[0], |number, (index, size)| k.add(k.mul(number, *size), *index))
}

impl Lowering<'_> {
    /// A view whose geometry is its offset, its sizes and its strides.
    pub(super) fn view(window: Rc<Window>, offset: Value, sizes: &[Value], strides: &[Value]) -> Object {
        Object::View(window, [&[offset], sizes, strides].concat().into_iter().map(Object::from).collect())
    }

    fn geometry(&self, geometry: &[Object]) -> Flow<(Value, Vec<Value>, Vec<Value>)> {
        let mut sizes = geometry[1..].iter().map(|part| self.scalar(part)).collect::<Flow<Vec<_>>>()?;
        let strides = sizes.split_off(sizes.len() / 2);
        Ok((self.scalar(&geometry[0])?, sizes, strides))
    }

    pub(super) fn advanced(&self, offset: Value, index: &[Value], strides: &[Value]) -> Value {
        index
            .iter()
            .zip(strides)
            .fold(offset, |offset, (index, stride)| self.k.add(offset, self.scaled(*index, *stride)))
    }

    /// The place of an element of a view, of local memory or of an array.
    pub(super) fn index(&mut self, base: &Object, index: &[Value], checked: bool) -> Flow<Object> {
        let Object::View(window, geometry) = base.referent() else {
            let len = self.len(base)?;
            if checked {
                self.check_index(index, &[len])?;
            }
            return self.element(base, index[0]);
        };
        let (offset, sizes, strides) = self.geometry(geometry)?;
        if checked {
            self.check_index(index, &sizes)?;
        }
        Ok(self.step(&window.element, 0, Some(self.advanced(offset, index, &strides))))
    }

    pub(super) fn view_method(&mut self, view: &Object, name: &str, arguments: &[Object]) -> Flow<Object> {
        let Object::View(window, geometry) = view else { return self.unknown(name) };
        let (k, checked, (offset, sizes, strides)) =
            (self.k, self.frame.function.checked, self.geometry(geometry)?);
        let index = arguments.first().map(|index| self.scalars(index)).transpose()?.unwrap_or_default();
        match name {
            "sizes" => return Ok(Object::list(sizes)),
            "strides" => return Ok(Object::list(strides)),
            "size" => return self.index(&Object::list(sizes), &index, true),
            "stride" => return self.index(&Object::list(strides), &index, true),
            "at" => {
                if checked {
                    self.check_index(&index, &sizes[..1])?;
                }
                return Ok(Self::view(
                    window.clone(),
                    self.advanced(offset, &index, &strides),
                    &sizes[1..],
                    &strides[1..],
                ));
            }
            "get" | "get_or" => {
                let (inside, place) = (
                    self.is_inside(&index, &sizes).unwrap_or_else(|| self.constant(true)),
                    self.index(view, &index, false)?,
                );
                let result = match arguments.get(1) {
                    Some(otherwise) => self.store_anew(otherwise, false)?,
                    None => self.zeroed(&place)?,
                };
                self.when(inside, |this| this.assign(&result, &place))?;
                let value = self.read(&result)?;
                return Ok(if name == "get" { Object::option(inside, value) } else { value });
            }
            _ => {}
        }

        if self.team.as_ref().is_some_and(|team| team.is_together()) {
            return self.refuse("a barrier or group operation depends on this call, which touches a `ViewMut` and so can differ between items");
        }
        if self.is_replaying {
            return self.refuse("a `let` ahead of a barrier gets here through an operator, or a method named like a built-in one, which must not touch a `ViewMut`: use another name");
        }
        let place = self.index(view, &index, checked)?;
        let op = match (name, &arguments[1..]) {
            ("load", _) => return self.read(&place),
            ("store", [value]) => return self.assign(&place, value).map(|()| Object::UNIT),
            ("compare_exchange", [expected, new]) => {
                let (buffer, index) = self.address(&place)?;
                return Ok(k
                    .compare_exchange(buffer, index, self.scalar(expected)?, self.scalar(new)?)
                    .into());
            }
            ("fetch_add" | "fetch_sub", _) => AtomicOp::Add,
            ("fetch_min", _) => AtomicOp::Min,
            ("fetch_max", _) => AtomicOp::Max,
            ("fetch_and", _) => AtomicOp::And,
            ("fetch_or", _) => AtomicOp::Or,
            ("fetch_xor", _) => AtomicOp::Xor,
            ("swap", _) => AtomicOp::Exchange,
            _ => return self.unknown(name),
        };
        let ((buffer, index), value) = (self.address(&place)?, self.scalar(&arguments[1])?);
        Ok(k.atomic(op, buffer, index, if name == "fetch_sub" { k.neg(value) } else { value }).into())
    }

    /// New storage of the shape of `like`, full of zeros.
    pub(super) fn zeroed(&mut self, like: &Object) -> Flow<Object> {
        let place = self.allocate(like, &[], false)?;
        self.clear(&place)?;
        Ok(place)
    }

    pub(super) fn clear(&mut self, place: &Object) -> Flow<()> {
        match place {
            Object::Record(fields) => fields.iter().try_for_each(|(_, field)| self.clear(field)),
            Object::Array(element, super::object::Len::Fixed(len)) if *len > super::storage::UNROLLED => {
                self.for_each_index(*len, |this, index| this.clear(&this.step(element, 0, Some(index))))
            }
            Object::Array(..) | Object::List(_) => {
                self.elements(place)?.iter().try_for_each(|element| self.clear(element))
            }
            // The load that names the dtype is never used, and so never printed.
            _ => self.assign(
                place,
                &self.k.constant(Constant::from_int(self.k.dtype(self.scalar(place)?), 0)).into(),
            ),
        }
    }

    pub(super) fn reducer_method(
        &mut self,
        reducer: &Reducer,
        name: &str,
        arguments: &[Object],
    ) -> Flow<Object> {
        let k = self.k;
        match (reducer, name, arguments) {
            (Reducer::Total(reduction, totals), "combine", [value]) => {
                for (total, value) in totals.iter().zip(self.scalars(value)?) {
                    k.assign(*total, reduction.combine(k, k.read(*total), value));
                }
            }
            (Reducer::Bins(bins), "len", _) => return Ok(bins.len.into()),
            (Reducer::Bins(bins), "combine", [index, value]) => {
                let (index, values) = (self.scalars(index)?, self.scalars(value)?);
                let in_range =
                    self.position.as_ref().map_or_else(|| k.constant(true), |position| position.in_range);
                self.when(in_range, |this| {
                    if this.frame.function.checked {
                        this.check_index(&index, &[bins.len])?;
                    }
                    let bin = k.cast(index[0], DType::I64);
                    for (part, value) in (0i64..).zip(values) {
                        let (part, at) = (
                            k.constant(part),
                            k.add(k.mul(bin, k.constant(bins.width as i64)), k.constant(part)),
                        );
                        match bins.local {
                            Some(local) if bins.alone => {
                                k.store(local, at, bins.reduction.combine(k, k.load(local, at), value))
                            }
                            Some(local) => bins.combine_atomically(k, local, at, value),
                            None => bins.combine_global(k, bin, part, value),
                        }
                    }
                    Ok(())
                })?;
            }
            _ => return self.unknown(name),
        }
        Ok(Object::UNIT)
    }

    pub(super) fn item_method(&mut self, name: &str) -> Flow<Object> {
        let (k, Some(position)) = (self.k, self.position.clone()) else { return self.unknown(name) };
        let sides: Vec<Value> = position.sides.iter().map(|side| self.size(*side)).collect();
        let one = k.constant(Constant::from_int(size_dtype(), 1));
        let counts = || {
            position
                .range
                .iter()
                .zip(&sides)
                .map(|(range, side)| k.add(k.div(k.sub(*range, one), *side), one))
                .collect::<Vec<_>>()
        };
        let linear = |index: &[Value], sizes: &[Value]| row_major(k, index, sizes);
        let sub_group = self.size(position.sub_group_size);
        Ok(match name {
            "id" => Object::list(position.id.clone()),
            "linear_id" => linear(&position.id, &position.range).into(),
            "range" => Object::list(position.range.clone()),
            "in_range" => position.in_range.into(),
            "local_id" => Object::list(position.local.clone()),
            "local_linear_id" => position.local_linear.into(),
            "group_id" => Object::list(position.group.clone()),
            "group_linear_id" => linear(&position.group, &counts()).into(),
            "group_size" => Object::list(sides.clone()),
            "group_count" => Object::list(counts()),
            "sub_group_size" => sub_group.into(),
            "sub_group_id" => self.binary(Operator::Div, position.local_linear, sub_group)?.into(),
            "lane" => self.binary(Operator::Rem, position.local_linear, sub_group)?.into(),
            _ => return self.unknown(name),
        })
    }
}
