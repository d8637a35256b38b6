//! The loops of a reduction: lane by lane between two tiles, and along the rows of one.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use strideq_ir::{DType, DTypeKind, Half, Primitive, bf16, f16};

use super::fold::{Operator, fold_each, fold_row};
use super::isa::{Isa, Loop};
use super::lanes::{greater_of, is_nan, lesser_of, load};
use crate::ops::return_for;
use crate::{Body, Reduction};

/// Dense values, each with a position if the reduction finds one.
#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    pub values: *mut u8,
    pub positions: *mut i64,
}

impl Lanes {
    /// Values without positions.
    pub fn of(values: *mut u8) -> Self {
        Self { values, positions: std::ptr::null_mut() }
    }

    pub fn skip(self, count: usize, dtype: DType) -> Self {
        Self {
            values: self.values.wrapping_add(count * dtype.size()),
            positions: self.positions.wrapping_add(count),
        }
    }
}

/// `len` valid lanes at `into`, and apart from them `len * width` at `from`.
#[derive(Clone, Copy)]
pub(crate) struct CombineArgs {
    pub into: Lanes,
    pub from: Lanes,
    pub len: usize,
    /// How many neighbours at `from` go into each lane.
    pub width: usize,
    /// If positions are wanted and `from` has none: that of each lane's first value, and the step to the next.
    pub counted: [i64; 2],
}

impl CombineArgs {
    pub fn new(into: Lanes, from: Lanes, len: usize, width: usize) -> Self {
        Self { into, from, len, width, counted: [0; 2] }
    }
}

type CombineLoop = unsafe fn(CombineArgs);

/// The rows that are halved, many at a time, if their length is even. Longer ones fill vectors by themselves.
const HALVED: std::ops::Range<usize> = 6..48;

/// The loops of one operator for one dtype.
#[derive(Clone, Copy)]
pub(crate) struct Combiner {
    rows: CombineLoop,
    /// What writes the combination of each pair of neighbours, and the size of a value. Inlined into `rows`,
    /// it would not be vectorised.
    halve: Option<(CombineLoop, usize)>,
}

impl Combiner {
    fn of_values<O: Operator>(isa: Isa) -> Self {
        Self {
            rows: isa.select_narrow::<CombineValues<O>>(),
            halve: Some((isa.select_narrow::<Halve<O>>(), size_of::<O::Value>())),
        }
    }

    fn of_positions<O: Operator>(isa: Isa) -> Self {
        Self { rows: isa.select_narrow::<CombinePositions<O>>(), halve: None }
    }

    /// # Safety
    ///
    /// The pointers in `args` must be valid as their type describes.
    #[inline]
    pub unsafe fn run(&self, args: CombineArgs) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.halve {
                Some((halve, size)) if HALVED.contains(&args.width) && args.width.is_multiple_of(2) => {
                    self.run_by_halves(args, halve, size);
                }
                _ => (self.rows)(args),
            }
        }
    }

    unsafe fn run_by_halves(
        &self,
        CombineArgs { into, from, len, width, .. }: CombineArgs,
        halve: CombineLoop,
        size: usize,
    ) {
        type Buffer = [u128; 128];
        let mut buffers = [MaybeUninit::<Buffer>::uninit(); 2];
        let [mut free, mut other] = buffers.each_mut().map(|buffer| Lanes::of(buffer.as_mut_ptr().cast()));
        let batch = 2 * size_of::<Buffer>() / (width * size);
        for first in (0..len).step_by(batch) {
            let (rows, mut width) = (batch.min(len - first), width);
            let mut from = Lanes::of(from.values.wrapping_add(first * width * size));
            // SAFETY: a batch lies within the rows, and half of it fits a buffer.
            unsafe {
                while width > 2 && width.is_multiple_of(2) {
                    width /= 2;
                    halve(CombineArgs::new(free, from, rows * width, 2));
                    (from, free, other) = (free, other, free);
                }
                (self.rows)(CombineArgs::new(Lanes::of(into.values.add(first * size)), from, rows, width));
            }
        }
    }
}

struct Halve<O>(PhantomData<O>);

impl<O: Operator> Loop for Halve<O> {
    type Args = CombineArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>(CombineArgs { into, from, len, .. }: CombineArgs) {
        for pair in 0..len {
            // SAFETY: `pair` is below `len`, and has two values at `from`.
            unsafe {
                let total = O::combine(load(from.values, 2 * pair), load(from.values, 2 * pair + 1));
                into.values.cast::<O::Value>().add(pair).write(total);
            }
        }
    }
}

struct CombineValues<O>(PhantomData<O>);

impl<O: Operator> Loop for CombineValues<O> {
    type Args = CombineArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>(CombineArgs { into, from, len, width, .. }: CombineArgs) {
        let (into, from) = (into.values, from.values);
        // SAFETY: each arm passes the true width.
        unsafe {
            match width {
                1 => fold_each::<O>(into, from, len, 1),
                2 => fold_each::<O>(into, from, len, 2),
                3 => fold_each::<O>(into, from, len, 3),
                4 => fold_each::<O>(into, from, len, 4),
                _ => fold_each::<O>(into, from, len, width),
            }
        }
    }
}

/// `O` picks one of its two arguments, and the lowest position goes with it.
struct CombinePositions<O>(PhantomData<O>);

#[inline(always)]
fn same<T: Primitive>(a: T, b: T) -> bool {
    (a == b) | (is_nan(a) & is_nan(b))
}

impl<O: Operator> CombinePositions<O> {
    #[inline(always)]
    unsafe fn offer(into: Lanes, lane: usize, value: O::Value, position: i64) {
        // SAFETY: the caller gives a valid lane.
        unsafe {
            let (held, held_position) = (load(into.values, lane), into.positions.add(lane).read());
            let best = O::combine(held, value);
            let old = if same(best, held) { held_position } else { i64::MAX };
            let new = if same(best, value) { position } else { i64::MAX };
            into.values.cast::<O::Value>().add(lane).write(best);
            into.positions.add(lane).write(old.min(new));
        }
    }
}

/// The index of the first or the last of `width` values that is the same as `wanted`, their extreme.
#[inline(always)]
unsafe fn find<T: Primitive>(row: *const u8, width: usize, wanted: T, from_end: bool) -> usize {
    const CHUNK: usize = 64;
    let (mut start, mut end) = (0, width);
    // SAFETY: every index is below `width`.
    unsafe {
        while end - start > CHUNK {
            let (first, mut has_it) = (if from_end { end - CHUNK } else { start }, false);
            for index in 0..CHUNK {
                let value: T = load(row, first + index);
                // Only a row that has no NaN wants a number.
                has_it |= (value == wanted) | is_nan(value);
            }
            (start, end) = match (has_it, from_end) {
                (true, _) => (first, first + CHUNK),
                (false, true) => (start, first),
                (false, false) => (first + CHUNK, end),
            };
        }
        // Without a branch, since none could be predicted.
        let (mut first, mut last) = (u32::MAX, 0);
        for index in 0..(end - start) as u32 {
            let mask = u32::from(same(wanted, load(row, start + index as usize))).wrapping_neg();
            (first, last) = (first.min(index | !mask), last.max(index & mask));
        }
        start + if from_end { last } else { first } as usize
    }
}

impl<O: Operator> Loop for CombinePositions<O> {
    type Args = CombineArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>(
        CombineArgs { into, from, len, width, counted: [start, step] }: CombineArgs,
    ) {
        let is_counted = from.positions.is_null();
        // SAFETY: `lane` is below `len`, and has `width` values at `from`, and positions unless they are counted.
        unsafe {
            if width == 1 && is_counted {
                for lane in 0..len {
                    Self::offer(into, lane, load(from.values, lane), start);
                }
                return;
            }
            if width == 1 {
                for lane in 0..len {
                    Self::offer(into, lane, load(from.values, lane), from.positions.add(lane).read());
                }
                return;
            }
            for lane in 0..len {
                let row = from.skip(lane * width, O::Value::DTYPE);
                let best = fold_row::<O>(row.values, width);
                // Most rows do not hold a new best, and need no search.
                if !same(best, O::combine(load(into.values, lane), best)) {
                    continue;
                }
                let mut first = i64::MAX;
                if is_counted {
                    first = start + step * find(row.values, width, best, step < 0) as i64;
                } else {
                    for index in 0..width {
                        let position = row.positions.add(index).read();
                        first =
                            first.min(if same(best, load(row.values, index)) { position } else { i64::MAX });
                    }
                }
                Self::offer(into, lane, best, first);
            }
        }
    }
}

struct User<B>(PhantomData<B>);

impl<T: Primitive, B: Body<Args = (T, T), Output = T>> Operator for User<B> {
    type Value = T;

    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        B::call((a, b))
    }
}

pub(crate) fn user_combiner<T: Primitive, B: Body<Args = (T, T), Output = T>>(isa: Isa) -> Combiner {
    Combiner::of_values::<User<B>>(isa)
}

/// Expressions reduce halves as `f32`s, so this serves only the few totals of a user's kernel.
fn half_combine_loop<H: Half>(reduction: Reduction) -> CombineLoop {
    unsafe fn run<H: Half>(
        CombineArgs { into, from, len, width, .. }: CombineArgs,
        combine: fn(f32, f32) -> f32,
    ) {
        for lane in 0..len {
            // SAFETY: `lane` is below `len`, and has `width` values at `from`.
            unsafe {
                let row =
                    (lane * width..(lane + 1) * width).map(|index| load::<H>(from.values, index).widen());
                let total = row.fold(load::<H>(into.values, lane).widen(), combine);
                into.values.cast::<H>().add(lane).write(H::narrow(total));
            }
        }
    }
    // SAFETY: each closure is called as the loop is.
    unsafe {
        match reduction {
            Reduction::Sum => |args| run::<H>(args, |a, b| a + b),
            Reduction::Product => |args| run::<H>(args, |a, b| a * b),
            Reduction::Min => |args| run::<H>(args, lesser_of),
            Reduction::Max => |args| run::<H>(args, greater_of),
            _ => unreachable!("{reduction:?} has no loop for {}", H::DTYPE),
        }
    }
}

pub(super) fn combiner(reduction: Reduction, dtype: DType, isa: Isa) -> Combiner {
    macro_rules! operator {
        ($domain:ident, $run:ident, $function:expr) => {
            return_for!($domain, dtype, {
                struct BuiltIn;
                impl Operator for BuiltIn {
                    type Value = T;

                    #[inline(always)]
                    fn combine(a: T, b: T) -> T {
                        $function(a, b)
                    }
                }
                Combiner::$run::<BuiltIn>(isa)
            })
        };
    }
    // A NaN sets every bit. With a choice between the total and the term, the compiler would store only
    // the totals that change, by an instruction that takes AMD's CPUs some twenty cycles.
    macro_rules! extreme {
        ($run:ident, $wins:tt) => {{
            operator!(Bitwise, $run, |a: T, b: T| if a $wins b { a } else { b });
            operator!(Float, $run, |a: T, b: T| {
                let bits = (if a $wins b { a } else { b }).to_bits();
                T::from_bits(bits | if a.is_nan() { !0 } else { 0 })
            });
        }};
    }
    match reduction {
        _ if dtype == DType::F16 => {
            return Combiner { rows: half_combine_loop::<f16>(reduction), halve: None };
        }
        _ if dtype == DType::BF16 => {
            return Combiner { rows: half_combine_loop::<bf16>(reduction), halve: None };
        }
        // Wrapping sums and products have the same bits for either sign.
        Reduction::Sum | Reduction::Product if dtype.kind() == DTypeKind::Signed => {
            let unsigned = [DType::U8, DType::U16, DType::U32, DType::U64][dtype.size().ilog2() as usize];
            return combiner(reduction, unsigned, isa);
        }
        Reduction::Sum => {
            operator!(Complex, of_values, |a: T, b: T| T::new(a.re + b.re, a.im + b.im));
            operator!(Unsigned, of_values, T::wrapping_add);
            operator!(Float, of_values, std::ops::Add::add);
        }
        Reduction::Product => {
            operator!(Complex, of_values, crate::complex::multiply);
            operator!(Unsigned, of_values, T::wrapping_mul);
            operator!(Float, of_values, std::ops::Mul::mul);
        }
        Reduction::Min => extreme!(of_values, <),
        Reduction::Max => extreme!(of_values, >),
        Reduction::ArgMin => extreme!(of_positions, <),
        Reduction::ArgMax => extreme!(of_positions, >),
    }
    unreachable!("{reduction:?} has no loop for {dtype}")
}
