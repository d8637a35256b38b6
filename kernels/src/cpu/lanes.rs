//! The elementwise loops, each over one dense tile.

use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops::{BitAnd, BitXor, Neg};

use strideq_ir::{DType, Primitive};

use super::halves::half_cast_loop;
use super::isa::{Isa, Loop};
use crate::math::Function;
use crate::ops::return_for;

/// `len` elements to write at `out`, and as many to read at each of the inputs that the loop uses.
#[derive(Clone, Copy)]
pub(crate) struct MapArgs {
    pub len: usize,
    /// Apart from every input.
    pub out: *mut u8,
    pub inputs: [*const u8; 3],
}

pub(crate) type MapLoop = unsafe fn(MapArgs);

/// Reads element `index`. Any byte is a valid `bool` this way.
///
/// # Safety
///
/// That element must be readable and aligned.
#[inline(always)]
pub(crate) unsafe fn load<T: Primitive>(base: *const u8, index: usize) -> T {
    // SAFETY: the caller vouches for the address, and every bit pattern of the other types is valid.
    unsafe {
        if T::DTYPE == DType::Bool {
            T::from_word(base.add(index).read().into())
        } else {
            base.cast::<T>().add(index).read()
        }
    }
}

/// A function of `N` elements of one type.
pub(crate) trait Lanewise<const N: usize> {
    type In: Primitive;
    type Out: Primitive;

    fn apply(args: [Self::In; N]) -> Self::Out;
}

impl MapArgs {
    /// # Safety
    ///
    /// `index` must be below `len`, and the first `N` inputs must hold `T`s.
    #[inline(always)]
    unsafe fn lane<T: Primitive, const N: usize>(&self, index: usize) -> [T; N] {
        // A closure would not inherit the caller's target features unless it were inlined.
        // SAFETY: each input has `len` elements.
        unsafe {
            let mut lane = [load(self.inputs[0], index); N];
            if N > 1 {
                lane[N - 1] = load(self.inputs[1], index);
            }
            lane
        }
    }
}

pub(crate) struct Map<F, const N: usize>(PhantomData<F>);

impl<F: Lanewise<N>, const N: usize> Loop for Map<F, N> {
    type Args = MapArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>(args: MapArgs) {
        for index in 0..args.len {
            // SAFETY: `index` is below `len`.
            unsafe { args.out.cast::<F::Out>().add(index).write(F::apply(args.lane(index))) }
        }
    }
}

/// Applies a math function's vector form, and then mends the rare lanes that it cannot do.
pub(crate) struct MathMap<F, T, const N: usize>(PhantomData<(F, T)>);

impl<F: Function<T, N>, T: Primitive, const N: usize> Loop for MathMap<F, T, N> {
    type Args = MapArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>(args: MapArgs) {
        const BATCH: usize = 256;
        let mut start = 0;
        while start < args.len {
            let len = BATCH.min(args.len - start);
            let (mut unfinished, mut any) = ([!FMA; BATCH], !FMA);
            // SAFETY: every index is below `args.len`, and writing `out` leaves the inputs as they were.
            unsafe {
                let out = args.out.cast::<T>().add(start);
                if FMA {
                    for (index, unfinished) in unfinished[..len].iter_mut().enumerate() {
                        let lane = args.lane(start + index);
                        out.add(index).write(F::vector(lane));
                        *unfinished = F::needs_scalar(lane);
                        any |= *unfinished;
                    }
                }
                if any {
                    for index in (0..len).filter(|index| unfinished[*index]) {
                        out.add(index).write(F::scalar(args.lane(start + index)));
                    }
                }
            }
            start += len;
        }
    }
}

/// `T` is the unsigned integer as wide as the elements, which may be complex and so less aligned.
struct Select<T>(PhantomData<T>);

impl<T> Loop for Select<T>
where
    T: Copy + From<bool> + BitAnd<Output = T> + BitXor<Output = T>,
    Wrapping<T>: Neg<Output = Wrapping<T>>,
{
    type Args = MapArgs;

    #[inline(always)]
    unsafe fn run<const FMA: bool>(MapArgs { len, out, inputs: [condition, a, b] }: MapArgs) {
        for index in 0..len {
            // SAFETY: `index` is below `len`.
            unsafe {
                let (a, b) =
                    (a.cast::<T>().add(index).read_unaligned(), b.cast::<T>().add(index).read_unaligned());
                // With `if`, the compiler picks between the two addresses and stops vectorising.
                let Wrapping(mask) = -Wrapping(T::from(load::<bool>(condition, index)));
                out.cast::<T>().add(index).write_unaligned(b ^ ((a ^ b) & mask));
            }
        }
    }
}

/// Evaluates `$body` with `$t` as the unsigned integer of `$size` bytes.
///
/// A complex number is aligned only as its parts are, so it must be moved by unaligned accesses.
macro_rules! with_word {
    ($size:expr, $t:ident => $body:expr) => {
        with_word!(@arms $size, $t, $body, 1 u8, 2 u16, 4 u32, 8 u64, _ u128)
    };
    (@arms $size:expr, $t:ident, $body:expr, $($bytes:tt $rust:ty),*) => {
        match $size {$(
            $bytes => {
                type $t = $rust;
                $body
            }
        )*}
    };
}
pub(super) use with_word;

pub(super) fn select_loop(dtype: DType, isa: Isa) -> MapLoop {
    with_word!(dtype.size(), T => isa.select_narrow::<Select<T>>())
}

struct Cast<From, To>(PhantomData<(From, To)>);

macro_rules! casts {
    (@each $($from:ty),* => $targets:tt $body:tt) => { $(casts!(@from $from => $targets $body);)* };
    (@from $from:ty => [$($to:ty),*] ($x:ident => $body:expr)) => {$(
        impl Lanewise<1> for Cast<$from, $to> {
            type In = $from;
            type Out = $to;

            #[inline(always)]
            #[allow(clippy::unnecessary_cast, unused_comparisons)]
            fn apply([$x]: [$from; 1]) -> $to {
                $body
            }
        }
    )*};
}

casts!(@each i8, u8, i16, u16, i32, u32, i64, u64 => [i8, u8, i16, u16, i32, u32, i64, u64, f32, f64] (x => x as _));
casts!(@each f32, f64 => [f32, f64] (x => x as _));
casts!(@each bool => [i8, u8, i16, u16, i32, u32, i64, u64, f32, f64] (x => u8::from(x) as _));
casts!(@each bool, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64 => [bool] (x => x != Self::In::default()));
// `as` means the same, but the compiler expands it lane by lane.
casts!(@each f32, f64 => [i8, u8, i16, u16, i32, u32, i64, u64] (x => {
    let (least, greatest) = (Self::Out::MIN as Self::In, Self::Out::MAX as Self::In);
    let inside = if x > least && x < greatest { x } else { 0.0 };
    // SAFETY: `inside` is finite and within the integer's range, even where `greatest` was rounded up.
    let whole = unsafe { inside.to_int_unchecked() };
    if x <= least { Self::Out::MIN } else if x >= greatest { Self::Out::MAX } else { whole }
}));

pub(super) fn cast_loop(from: DType, to: DType, isa: Isa) -> MapLoop {
    if from.is_half() || to.is_half() {
        return half_cast_loop(from, to, isa);
    }
    macro_rules! from_each {
        ($($from:ty),*) => {$(
            if from == <$from>::DTYPE {
                return_for!(Ordered, to, isa.select::<Map<Cast<$from, T>, 1>>());
            }
        )*};
    }
    from_each!(bool, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);
    unreachable!("{from} becomes {to} part by part")
}

#[inline(always)]
#[allow(clippy::eq_op)]
pub(super) fn is_nan<T: PartialEq>(x: T) -> bool {
    x != x
}

#[inline(always)]
pub(crate) fn greater_of<T: Copy + PartialOrd>(x: T, y: T) -> T {
    if (x > y) | is_nan(x) { x } else { y }
}

#[inline(always)]
pub(crate) fn lesser_of<T: Copy + PartialOrd>(x: T, y: T) -> T {
    if (x < y) | is_nan(x) { x } else { y }
}

/// The low 64 bits of `base` to the power of `exponent`, truncated toward zero.
#[inline(always)]
pub(crate) fn wrapping_power(base: i128, exponent: i128) -> u64 {
    // Only 1 and -1 have an integer inverse, and for them the exponent's last bit decides.
    let mut bits = match exponent {
        0.. => exponent as u64,
        _ if base.abs() == 1 => exponent as u64 & 1,
        _ => return 0,
    };
    let (mut power, mut square) = (1u64, base as u64);
    while bits != 0 {
        power = power.wrapping_mul(if bits & 1 == 1 { square } else { 1 });
        square = square.wrapping_mul(square);
        bits >>= 1;
    }
    power
}
