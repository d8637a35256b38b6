//! A whole kernel: its parameters, each item's position and own values, and its reductions.

use std::rc::Rc;

use strideq_ir::{Buffer, Builder, Constant, DType, Id, ValidKernel, Value, Variable};
use strideq_kernels::Reduction;
use strideq_runtime::internal::{Type, ill_formed};
use strideq_syntax::{Pattern, Statement};

use super::collectives::Team;
use super::memory::{Bins, Position, Reducer, Window, row_major};
use super::object::{Len, Object};
use super::scalars::{signed_size, size_dtype};
use super::{Claim, Facts, Flow, Lowering, Stop};
use crate::Result;
use crate::kernel::describe::{Known, Role};
use crate::kernel::launch::{Signature, Usage};
use crate::kernel::native::{LOCAL_BYTES, product};

/// The points whose values an item adds in a row before it starts a new subtotal.
const RUN: usize = 64;

/// How the points of the range are given to the device's items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// An item for each point, with an axis of the launch for each of the range.
    Grid,
    /// Points in row-major order, several to an item, in groups of this size.
    Linear(usize),
    /// The user's work-groups.
    Groups(GroupShape),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupShape {
    pub sides: [usize; 3],
    /// Whether the groups are numbered along axis 0 alone, the only one that CUDA lets pass 65,535.
    pub folded: bool,
    /// Whether the items of a group are, which makes sub-groups consecutive items.
    pub flat: bool,
}

/// Everything that a kernel's source depends on besides its body.
///
/// The kernel takes a buffer for each array, and then *words*: the range, for [`Form::Linear`] the
/// points to an item, each array's [`geometry`](Usage::geometry), and the scalars.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub form: Form,
    pub rank: usize,
    pub arrays: Vec<ArrayFacts>,
    /// The checks that the host has made.
    pub proven: Vec<Claim>,
    pub sub_group_size: usize,
    pub native_sub_groups: bool,
    /// Whether the words are too many for the argument list, and come as `u64`s in a last buffer.
    pub has_table: bool,
}

/// What a kernel's source takes for granted about one array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ArrayFacts {
    /// Its last stride is 1.
    pub dense: bool,
    /// For a `ReduceInto`, the scalars that a group's own bins have room for, or 0.
    pub local_bins: usize,
}

/// An array's buffer and where its elements are in that.
struct Geometry {
    buffer: Buffer,
    offset: Value,
    /// Those of the axes that the range does not give.
    sizes: Vec<Value>,
    strides: Vec<Value>,
}

/// A `Reduce`: the variables that the body combines into, and the buffer for each group's total.
struct Total {
    reduction: Reduction,
    dtype: DType,
    running: Vec<Variable>,
    partials: Buffer,
}

/// A parameter, as far as it is the same for all items.
enum Bound {
    Whole(Object),
    Own { element: Object, geometry: Geometry, writable: bool },
}

struct Arguments {
    range: Vec<Value>,
    share: Option<Value>,

    parameters: Vec<Bound>,
    totals: Vec<Total>,
    reducers: Vec<Rc<Reducer>>,
}

/// A kernel, and what lowering it found out.
pub struct Lowered {
    pub kernel: ValidKernel,
    pub facts: Facts,
    /// The checks that the host could make in its place.
    pub claims: Vec<Claim>,
}

pub fn lower_kernel(signature: &Signature, variant: &Variant) -> Result<Lowered> {
    let first = lower_with(signature, variant, Facts::default())?;
    // A group's barriers depend on whether anything in it can fault, earlier or later.
    let is_final = !(first.facts.may_fault && matches!(variant.form, Form::Groups(_)));
    if is_final { Ok(first) } else { lower_with(signature, variant, first.facts) }
}

fn lower_with(signature: &Signature, variant: &Variant, earlier: Facts) -> Result<Lowered> {
    let k = Builder::new(&signature.name);
    let mut lowering = Lowering::new(&k, &signature.context(), signature.describe());
    lowering.proofs.proven.clone_from(&variant.proven);
    let fences_global =
        signature.arrays.iter().any(|array| matches!(array.usage, Usage::View { writable: true, .. }));
    let outcome = lowering.arguments(signature, variant).and_then(|arguments| match variant.form {
        Form::Grid => lowering.grid(variant, &arguments),
        Form::Linear(size) => lowering.linear(variant, &arguments, size),
        Form::Groups(shape) => lowering.groups(variant, &arguments, shape, earlier, fences_global),
    });
    if let Err(Stop::Refused(error)) = outcome {
        return Err(error);
    }
    let (facts, claims) = (lowering.facts, lowering.proofs.wanted);
    let kernel = k.finish().map_err(ill_formed)?;
    Ok(Lowered { facts: Facts { private_bytes: kernel.private_bytes(), ..facts }, kernel, claims })
}

impl Lowering<'_> {
    fn arguments(&mut self, signature: &Signature, variant: &Variant) -> Flow<Arguments> {
        let k = self.k;
        let buffers: Vec<Buffer> = signature
            .arrays
            .iter()
            .map(|array| k.buffer_param(array.first_dtype(), array.usage.writes()))
            .collect();
        let table = variant.has_table.then(|| k.buffer_param(DType::U64, false));
        let mut count = 0i64..;
        let mut word = |dtype: DType| {
            let Some(table) = table else { return k.scalar_param(dtype) };
            k.decode(k.load(table, k.constant(count.next().unwrap_or_default())), dtype)
        };
        let range: Vec<Value> = (0..variant.rank).map(|_| word(size_dtype())).collect();
        let share = matches!(variant.form, Form::Linear(_)).then(|| word(DType::I64));
        let mut geometries = Vec::new();
        for ((array, buffer), facts) in signature.arrays.iter().zip(buffers).zip(&variant.arrays) {
            let (sizes, strides) = array.usage.geometry(variant.rank);
            let offset = word(DType::I64);
            let sizes: Vec<Value> = (0..sizes).map(|_| word(size_dtype())).collect();
            self.proofs
                .sizes
                .extend(sizes.iter().rev().enumerate().map(|(axis, size)| (*size, (geometries.len(), axis))));
            let mut strides: Vec<Value> = (0..strides).map(|_| word(signed_size())).collect();
            strides
                .last_mut()
                .filter(|_| facts.dense)
                .into_iter()
                .for_each(|last| *last = self.constant(Constant::from_int(signed_size(), 1)));
            geometries.push(Geometry { buffer, offset, sizes, strides });
        }

        let mut arrays =
            signature.arrays.iter().zip(geometries).zip(&variant.arrays).map(|((array, geometry), facts)| {
                let element = Object::in_structs(&array.element, &|dtype| k.retyped(geometry.buffer, dtype));
                (array, element, geometry, facts.local_bins)
            });
        let mut next_array =
            || arrays.next().unwrap_or_else(|| unreachable!("the signature lists every array"));
        let mut arguments =
            Arguments { range, share, parameters: Vec::new(), totals: Vec::new(), reducers: Vec::new() };
        for site in &self.frame.description.clone().sites {
            let Known::Parameter(_, role, ty) = &site.0 else { break };
            arguments.parameters.push(match *role {
                Role::Item(_) => Bound::Whole(Object::Item),
                Role::Value => Bound::Whole(self.settle(Object::of_type(ty, &mut |leaf| match leaf {
                    Type::Scalar(dtype) => word(*dtype).into(),
                    _ => {
                        let (_, element, Geometry { offset, sizes, strides, .. }, _) = next_array();
                        Self::view(Rc::new(Window { element, is_local: false }), offset, &sizes, &strides)
                    }
                }))?),
                Role::Own { writable, .. } => {
                    let (_, element, geometry, _) = next_array();
                    Bound::Own { element, geometry, writable }
                }
                Role::Reduce(reduction) => {
                    let (array, _, geometry, _) = next_array();
                    let dtype = array.first_dtype();
                    let running: Vec<Variable> = (0..array.width())
                        .map(|_| k.variable(k.constant(reduction.identity(dtype))))
                        .collect();
                    arguments.totals.push(Total {
                        reduction,
                        dtype,
                        running: running.clone(),
                        partials: geometry.buffer,
                    });
                    Bound::Whole(Object::Reducer(Rc::new(Reducer::Total(reduction, running))))
                }
                Role::ReduceInto(reduction) => {
                    let (array, _, Geometry { buffer, offset, sizes, strides }, room) = next_array();
                    let dtype = array.first_dtype();
                    let bins = Rc::new(Reducer::Bins(Bins {
                        reduction,
                        dtype,
                        width: array.width(),
                        len: sizes[0],
                        global: (buffer, offset, k.cast(strides[0], DType::I64)),
                        local: (room > 0).then(|| k.local_array(dtype, room)),
                        alone: variant.form == Form::Linear(1),
                    }));
                    arguments.reducers.push(bins.clone());
                    Bound::Whole(Object::Reducer(bins))
                }
            });
        }
        Ok(arguments)
    }

    /// The position of an item that is a group of its own.
    fn alone_at(&mut self, variant: &Variant, arguments: &Arguments, id: Vec<Value>) -> Position {
        let zero = self.size(0);
        Position {
            group: id.clone(),
            id,
            local: vec![zero; variant.rank],
            range: arguments.range.clone(),
            sides: vec![1; variant.rank],
            local_linear: zero,
            in_range: self.constant(true),
            sub_group_size: variant.sub_group_size,
        }
    }

    /// The coordinates of the point that is number `index` in row-major order. The first is unbounded.
    fn unravel(&self, mut index: Value, extents: &[Value]) -> Vec<Value> {
        let k = self.k;
        let mut coordinates = vec![index; extents.len()];
        for (axis, extent) in extents.iter().enumerate().skip(1).rev() {
            let outer = k.div(index, *extent);
            (coordinates[axis], index) = (k.sub(index, k.mul(outer, *extent)), outer);
        }
        coordinates[0] = index;
        coordinates
    }

    /// Coordinates of the launch, slowest first as the range has them.
    fn ids(&self, id: Id, rank: usize) -> Vec<Value> {
        (0..rank as u8).rev().map(|axis| self.k.cast(self.k.id(id, axis), size_dtype())).collect()
    }

    fn grid(&mut self, variant: &Variant, arguments: &Arguments) -> Flow<()> {
        let id = self.ids(Id::Global, variant.rank);
        let inside = self.is_inside(&id, &arguments.range).unwrap_or_else(|| self.k.constant(true));
        let position = self.alone_at(variant, arguments, id);
        self.when(inside, |this| this.item(arguments, position))
    }

    fn linear(&mut self, variant: &Variant, arguments: &Arguments, size: usize) -> Flow<()> {
        let (k, share) = (self.k, arguments.share.unwrap_or_else(|| self.k.constant(1i64)));
        k.require_group_size([size, 1, 1]);
        let mut team = Team::plain(size, if size == 1 { k.constant(0i64) } else { k.id(Id::Local, 0) });
        if self.clear_bins(&team, arguments) {
            k.barrier();
        }
        let total = arguments
            .range
            .iter()
            .fold(k.constant(1i64), |total, extent| k.mul(total, k.cast(*extent, DType::I64)));
        let (zero, one, size) = (k.constant(0i64), k.constant(1i64), k.constant(size as i64));
        let first = k.mul(k.mul(k.id(Id::Group, 0), share), size);
        // Every item takes as many turns, so that the loops are uniform.
        let left = k.div(k.add(k.sub(total, first), k.sub(size, one)), size);
        let turns = k.select(k.lt(left, share), left, share);
        let identities = |total: &Total| -> Vec<Variable> {
            total
                .running
                .iter()
                .map(|_| k.variable(k.constant(total.reduction.identity(total.dtype))))
                .collect()
        };
        let sums: Vec<Vec<Variable>> = arguments.totals.iter().map(identities).collect();

        let (run, mut outcome) = (if sums.is_empty() { share } else { k.constant(RUN as i64) }, Ok(()));
        k.for_range(zero, turns, run, |start| {
            let end = k.add(start, run);
            k.for_range(start, k.select(k.lt(turns, end), turns, end), one, |turn| {
                let point = k.add(k.add(first, k.mul(turn, size)), team.index);
                let exists = if team.size == 1 { self.constant(true) } else { k.lt(point, total) };
                let id = self.unravel(k.cast(point, size_dtype()), &arguments.range);
                let position = self.alone_at(variant, arguments, id);
                outcome = self.when(exists, |this| this.item(arguments, position));
            });
            for (Total { reduction, dtype, running, .. }, sums) in arguments.totals.iter().zip(&sums) {
                for (running, sum) in running.iter().zip(sums) {
                    k.assign(*sum, reduction.combine(k, k.read(*sum), k.read(*running)));
                    k.assign(*running, k.constant(reduction.identity(*dtype)));
                }
            }
        });
        let sums = sums.iter().map(|sums| sums.iter().map(|sum| k.read(*sum)).collect());
        self.publish(&mut team, arguments, k.id(Id::Group, 0), sums.collect());
        outcome
    }

    fn groups(
        &mut self,
        variant: &Variant,
        arguments: &Arguments,
        shape: GroupShape,
        earlier: Facts,
        fences_global: bool,
    ) -> Flow<()> {
        let GroupShape { sides: all_sides, folded, flat } = shape;
        let (k, rank, size) = (self.k, variant.rank, product(all_sides));
        k.require_group_size(if flat { [size, 1, 1] } else { [all_sides[2], all_sides[1], all_sides[0]] });
        let extents = all_sides[3 - rank..].to_vec();
        let sides: Vec<Value> = extents.iter().map(|side| self.size(*side)).collect();
        let counts: Vec<Value> = arguments
            .range
            .iter()
            .zip(&sides)
            .map(|(range, side)| k.div(k.add(*range, k.sub(*side, k.number(*side, 1.0))), *side))
            .collect();
        let group =
            if folded { self.unravel(self.ids(Id::Group, 1)[0], &counts) } else { self.ids(Id::Group, rank) };
        let local =
            if flat { self.unravel(self.ids(Id::Local, 1)[0], &sides) } else { self.ids(Id::Local, rank) };
        let local: Vec<Value> = local
            .into_iter()
            .zip(&extents)
            .map(|(local, side)| self.at_most(local, Some(*side as u64 - 1)))
            .collect();
        let id = match folded || flat {
            true => group
                .iter()
                .zip(&sides)
                .zip(&local)
                .map(|((group, side), local)| k.add(k.mul(*group, *side), *local))
                .collect(),
            false => self.ids(Id::Global, rank),
        };
        let local_linear = if flat { self.ids(Id::Local, 1)[0] } else { row_major(k, &local, &sides) };
        let local_linear = self.at_most(local_linear, Some(size as u64 - 1));
        let in_range = self.is_inside(&id, &arguments.range).unwrap_or_else(|| k.constant(true));
        let group_linear = k.cast(row_major(k, &group, &counts), DType::I64);

        let shuffles = variant.native_sub_groups && size.is_multiple_of(variant.sub_group_size);
        let team =
            Team::of_group(k, size, k.cast(local_linear, DType::I64), earlier, shuffles, fences_global);
        if self.clear_bins(&team, arguments) | self.local_memory(&team)? | team.has_alarm() {
            k.barrier();
        }
        self.team = Some(team);
        let range = arguments.range.clone();
        self.item(
            arguments,
            Position {
                id,
                local,
                group,
                range,
                sides: extents,
                local_linear,
                in_range,
                sub_group_size: variant.sub_group_size,
            },
        )?;

        let counted = |Total { reduction, dtype, running, .. }: &Total| {
            running
                .iter()
                .map(|running| k.select(in_range, k.read(*running), k.constant(reduction.identity(*dtype))))
                .collect()
        };
        let Some(mut team) = self.team.take() else { unreachable!("it was just set") };
        self.publish(&mut team, arguments, group_linear, arguments.totals.iter().map(counted).collect());
        Ok(())
    }

    /// Makes and zeroes each `Local` of the body. Returns whether a barrier must follow.
    fn local_memory(&mut self, team: &Team) -> Flow<bool> {
        let (k, mut columns) = (self.k, Vec::new());
        for statement in &self.frame.function.clone().body {
            let Statement::Local { variable, site, line } = statement else { continue };
            self.line = *line;
            let (ty, extents) = self.site(*site, |known| {
                if let Known::Local(ty, sizes) = known { Some((ty.clone(), sizes.clone())) } else { None }
            })?;
            let len = extents.iter().fold(1usize, |len, extent| len.saturating_mul(*extent));
            self.facts.local_bytes = self.facts.local_bytes.saturating_add(len.saturating_mul(ty.size()));
            if self.facts.local_bytes > LOCAL_BYTES {
                let (bytes, limit) = (self.facts.local_bytes, LOCAL_BYTES);
                return self.refuse(format_args!(
                    "{bytes} bytes of local memory are more than the limit of {limit}"
                ));
            }
            let element = Object::in_columns(&ty, &[len], &mut |dtype, len| {
                columns.push((k.local_array(dtype, len), dtype, len));
                columns[columns.len() - 1].0
            });
            let sizes: Vec<Value> = extents.iter().map(|extent| self.size(*extent)).collect();
            let strides: Vec<Value> =
                (1..=extents.len()).map(|next| self.size(extents[next..].iter().product())).collect();
            self.frame.variables[*variable] = Some(Self::view(
                Rc::new(Window { element, is_local: true }),
                k.constant(0i64),
                &sizes,
                &strides,
            ));
        }
        for &(buffer, dtype, len) in &columns {
            let clear = |index| k.store(buffer, index, k.constant(Constant::from_int(dtype, 0)));
            if len == team.size { clear(team.index) } else { team.share(k, k.constant(len as i64), clear) }
        }
        Ok(!columns.is_empty())
    }

    fn local_bins<'b>(&self, arguments: &'b Arguments) -> Vec<(&'b Bins, Buffer, Value)> {
        let k = self.k;
        let bins = arguments.reducers.iter().filter_map(|reducer| {
            if let Reducer::Bins(bins) = &**reducer { Some((bins, bins.local?)) } else { None }
        });
        bins.map(|(bins, local)| {
            (bins, local, k.mul(k.cast(bins.len, DType::I64), k.constant(bins.width as i64)))
        })
        .collect()
    }

    /// Returns whether a barrier must follow.
    fn clear_bins(&self, team: &Team, arguments: &Arguments) -> bool {
        let (k, all) = (self.k, self.local_bins(arguments));
        for (bins, local, scalars) in &all {
            team.share(k, *scalars, |index| {
                k.store(*local, index, k.constant(bins.reduction.identity(bins.dtype)))
            });
        }
        !all.is_empty() && team.size > 1
    }

    /// Stores the group's total of each `Reduce`, from the items' `values`, and empties its bins into the arrays.
    fn publish(&self, team: &mut Team, arguments: &Arguments, group: Value, values: Vec<Vec<Value>>) {
        let k = self.k;
        for (total, values) in arguments.totals.iter().zip(values) {
            let first = k.mul(group, k.constant(values.len() as i64));
            for (part, value) in (0i64..).zip(values) {
                let value = team.total(k, total.reduction, team.size, value);
                k.when(team.is_first(k), || k.store(total.partials, k.add(first, k.constant(part)), value));
            }
        }
        let all = self.local_bins(arguments);
        if !all.is_empty() && team.size > 1 {
            k.barrier();
        }
        for (bins, local, scalars) in all {
            team.share(k, scalars, |index| {
                let (value, width) = (k.load(local, index), k.constant(bins.width as i64));
                k.when(k.ne(value, k.constant(bins.reduction.identity(bins.dtype))), || {
                    bins.combine_global(k, k.div(index, width), k.rem(index, width), value);
                });
            });
        }
    }

    /// The body for one point. An own element is held in variables, as on the CPU.
    fn item(&mut self, arguments: &Arguments, position: Position) -> Flow<()> {
        let (k, in_range, function) = (self.k, position.in_range, self.frame.function.clone());
        let (is_certain, mut written) = (self.truth(in_range) == Some(true), Vec::new());
        for (pattern, parameter) in function.params.iter().zip(&arguments.parameters) {
            let object = match parameter {
                Bound::Whole(object) => object.clone(),
                Bound::Own { element, geometry, writable } => {
                    let offset = self.advanced(geometry.offset, &position.id, &geometry.strides);
                    match (geometry.sizes.first(), self.step(element, 0, Some(offset))) {
                        (Some(&len), _) => {
                            let len =
                                if is_certain { len } else { k.select(in_range, len, k.number(len, 0.0)) };
                            let stride = geometry.strides[geometry.strides.len() - 1];
                            Object::Array(Rc::new(self.shifted(element, offset)), Len::Row(len, stride))
                        }
                        (None, place) if is_certain && !writable => place,
                        (None, place) => {
                            let held = if is_certain {
                                self.allocate(&place, &[], false)?
                            } else {
                                self.zeroed(&place)?
                            };
                            self.when(in_range, |this| this.assign(&held, &place))?;
                            written.extend(writable.then(|| (place, held.clone())));
                            held
                        }
                    }
                    .borrowed()
                }
            };
            if let Pattern::Bind { variable, .. } = pattern {
                self.frame.variables[*variable] = Some(object);
            }
        }
        self.proofs.note_position(&position.id, &position.group);
        self.position = Some(position);
        self.assigned.clear();
        let (code, _) = self.scope(|this| {
            this.returning(&function.body)?;
            this.when(in_range, |this| {
                written.iter().try_for_each(|(place, held)| this.write_back(place, held))
            })
        })?;
        k.labeled(self.abandon, code);
        Ok(())
    }
}
