//! Calls, methods, operators and generics.

use std::ops::{Add, AddAssign, Mul, MulAssign, Neg, Not, Shl, Sub};

use crate::launching::for_each;
use crate::support::*;

twins! {
    #[derive(Clone, Copy)]
    pub struct Vec3 { x: f32, y: f32, z: f32 }

    impl Vec3 {
        const UP: Self = Self { x: 0.0, y: 1.0, z: 0.0 };

        fn new(x: i32, y: i32, z: i32) -> Self { Self { x: x as f32, y: y as f32, z: z as f32 } }
        fn dot(&self, other: &Self) -> f32 { self.x * other.x + self.y * other.y + self.z * other.z }
        fn raise(&mut self, by: f32) -> &mut Self { self.y += by; self }
        fn flattened(mut self) -> Self { self.y = 0.0; self }
        fn height(&self) -> &f32 { &self.y }
        fn code(self) -> i32 { Self::dot(&self, &Self::new(1, 100, 10_000)) as i32 }
        // The name of a built-in method.
        fn abs(self) -> f32 { self.x.abs() + self.y.abs() }
    }

    impl Add for Vec3 {
        type Output = Self;
        fn add(self, other: Self) -> Self { Self { x: self.x + other.x, y: self.y + other.y, z: self.z + other.z } }
    }

    impl Sub<&Vec3> for &Vec3 {
        type Output = Vec3;
        fn sub(self, other: &Vec3) -> Vec3 { Vec3 { x: self.x - other.x, y: self.y - other.y, z: self.z - other.z } }
    }

    impl Mul<f32> for Vec3 {
        type Output = Self;
        fn mul(self, by: f32) -> Self::Output { Self { x: self.x * by, y: self.y * by, z: self.z * by } }
    }

    impl Mul<Vec3> for f32 {
        type Output = Vec3;
        fn mul(self, vector: Vec3) -> Vec3 { vector * self }
    }

    impl Neg for Vec3 {
        type Output = Self;
        fn neg(self) -> Self { -1.0 * self }
    }

    impl Not for Vec3 {
        type Output = bool;
        fn not(self) -> bool { self.x == 0.0 }
    }

    impl Shl<u32> for Vec3 {
        type Output = Self;
        fn shl(mut self, turns: u32) -> Self {
            for _ in 0..turns { (self.x, self.y, self.z) = (self.y, self.z, self.x) }
            self
        }
    }

    impl AddAssign for Vec3 {
        fn add_assign(&mut self, other: Self) { *self = *self + other }
    }

    impl MulAssign<&f32> for Vec3 {
        fn mul_assign(&mut self, by: &f32) { *self = *self * *by }
    }

    // Not what comparing all fields gives.
    impl PartialEq for Vec3 {
        fn eq(&self, other: &Self) -> bool { self.x == other.x }
    }

    #[derive(Clone, Copy)]
    struct Stack<T, const N: usize> { items: [T; N], len: usize }

    impl<T: Number, const N: usize> Stack<T, N> {
        const CAPACITY: usize = N;

        fn new() -> Self { Self { items: [T::ZERO; N], len: 0 } }
        fn push(&mut self, item: T) {
            if self.len == Self::CAPACITY { return }
            self.items[self.len] = item;
            self.len += 1;
        }
        fn pop(&mut self) -> Option<T> {
            self.len = self.len.checked_sub(1)?;
            Some(self.items[self.len])
        }
        fn get<const I: usize>(&self) -> T { self.items[I] }
    }

    fn element<T, const N: usize>(items: &mut [T; N], index: i32) -> &mut T {
        &mut items[index.rem_euclid(N as i32) as usize]
    }

    fn halves((left, right): &mut (i32, [i32; 2])) -> (&mut i32, &mut i32) { (left, &mut right[1]) }

    fn scale(values: &mut [i32], by: &i32) {
        for value in values.iter_mut() { *value *= by }
    }

    fn spoiled(mut values: [i32; 24], at: usize) -> [i32; 24] {
        values[at] = -1;
        values
    }

    fn square_plus<T, S: Copy>(value: T, by: S) -> T where T: Copy + Add<Output = T> + Mul<S, Output = T> {
        value * by * by + value
    }

    fn repeated<const N: usize, const NEGATE: bool>(value: i32) -> [i32; N] {
        [if NEGATE { -value } else { value + N as i32 }; N]
    }

    pub fn methods(a: i32, b: i32) -> [i32; 7] {
        let mut v = Vec3::new(a, b, 1);
        let flat = v.flattened();
        v.raise(1.0).raise(a as f32).z += 2.0;
        v.raise(v.x);
        let mut all = [v, flat, Vec3::UP];
        element(&mut all, b).raise(3.0);
        Vec3::raise(&mut all[0], 1.0);
        let through = &&all[1];
        [
            v.code(), flat.code(), all[0].code(), through.code(), *all[2].height() as i32,
            Vec3::new(b, a, 0).raise(1.0).code(), (v.abs() + through.dot(through)) as i32,
        ]
    }

    pub fn operators(a: i32, b: i32) -> [i32; 8] {
        let (u, mut v) = (Vec3::new(a, 2, b), Vec3::new(b, a, 1));
        v += u;
        v += v;
        let mut pair = [u, v];
        pair[(a & 1) as usize] *= &2.0;
        let (r, s) = (&a, &b);
        [
            (2.0 * u + v * 3.0).code(), (-u).code(), (&u - &v).code(), (u << (b & 3) as u32).code(),
            (pair[0] + pair[1]).code(), (u == v) as i32 + 2 * (u != Vec3::UP) as i32 + 4 * !v as i32,
            r * s + r - (1 - s) + -r + (r & s) + (r < s) as i32 + (r == s) as i32,
            (r << 2) + (64 >> (s & 3)) + (1 << &3) + !s,
        ]
    }

    pub fn references(a: i32, b: i32) -> [i32; 10] {
        let mut xs = [1, 2, 3, 4, 5];
        let mut i = a;
        let chosen = element(&mut xs, i);
        i += 1;
        *chosen += 10 * i;
        *element(&mut xs, b) -= xs[0];
        scale(&mut xs, &b);
        let mut t = (a, [b, 7]);
        let (left, right) = halves(&mut t);
        std::mem::swap(left, right);
        let old = std::mem::replace(&mut t.1[0], std::cmp::max(a, 2) - std::cmp::min(b, 1));
        let mut outer = &mut i;
        let inner = &mut outer;
        **inner += 1;
        let original = [a; 24];
        let copy = spoiled(spoiled(original, 3), b.unsigned_abs() as usize);
        [xs[0], xs[1] + xs[2], xs[3] - xs[4], t.0, t.1[0] + 20 * t.1[1], old, i, original[3], copy[3], copy[4]]
    }

    pub fn generics(a: i32, b: i32) -> [i32; 6] {
        let (mut bytes, mut floats) = (Stack::<u8, 20>::new(), Stack::<_, 3>::new());
        for i in a..b {
            bytes.push(i as u8);
            floats.push(i as f32);
        }
        let mut sum = 0;
        while let Some(byte) = bytes.pop() { sum = sum % 1000 * 3 + byte as i32 }
        let three: [i32; 3] = repeated::<_, true>(a);
        [
            sum, floats.get::<2>() as i32, square_plus(a, b), square_plus::<Vec3, f32>(Vec3::new(a, b, 1), 2.0).code(),
            three[2], repeated::<{ 4 * 5 }, false>(b)[19],
        ]
    }
}

agree!(calls: methods, operators, references, generics);

mod library {
    use strideq::prelude::*;

    #[device]
    pub fn smooth<T: Float>(x: T) -> T {
        let x = x.clamp(T::ZERO, T::ONE);
        x * x * (3.cast::<T>() - 2.0.cast::<T>() * x)
    }

    pub mod bits {
        use strideq::prelude::*;

        #[device]
        pub fn mix<T: Integer>(x: T) -> T {
            (x ^ (x >> 3)).rotate_left(1) * super::twice(T::MAX / (T::ONE << 2)) + !x
        }
    }

    #[device]
    pub(super) fn twice<T: Number>(x: T) -> T {
        x + x
    }
}

#[test]
fn generic_functions_of_other_modules() -> Result<()> {
    use library::bits::mix as scramble;
    use library::{self as renamed, smooth};

    #[kernel]
    fn apply<F: Float, I: Integer, const TURNS: usize>(x: &mut F, n: &mut I) {
        use library::twice as double;
        *x = double(smooth::<F>(*x));
        for _ in 0..TURNS {
            *n = self::library::twice(renamed::bits::mix(scramble(*n)));
        }
    }

    let mix = |x: i16| (x ^ (x >> 3)).rotate_left(1).wrapping_mul(i16::MAX / 4 * 2).wrapping_add(!x);
    let turn = |n| mix(mix(n)).wrapping_mul(2);
    let (queue, integers) = (queue(), [i16::MIN, -77, 0, 12345]);
    let (x, n) = (array(&queue, &[-1.0f32, 0.25, 0.5, 2.0]), array(&queue, &integers));
    for_each(&queue, apply::<_, _, 2>(&x, &n))?;
    assert_eq!(x.to_vec()?, [0.0, 0.3125, 1.0, 2.0]);
    assert_eq!(n.to_vec()?, integers.map(|n| turn(turn(n))));
    assert_eq!((smooth(0.25f64), scramble(-77i16)), (0.15625, mix(-77)));
    Ok(())
}

#[test]
fn only_fast_math_may_fuse() -> Result<()> {
    #[device(fast_math)]
    fn fast(x: f32, y: f32) -> [f32; 4] {
        let mut sum = -y;
        sum += x * x;
        [sum, x * x - y, y - x * x, x * x + -y]
    }

    #[kernel]
    fn both(x: &f32, y: &f32, exact: &mut f32, loose: &mut [f32; 4]) {
        (*exact, *loose) = (x * x - y, fast(*x, *y));
    }

    // The square has a bit that an `f32` cannot hold.
    let (queue, x) = (queue(), 1.0 + 2f32.powi(-12));
    let (y, lost) = (x * x - 1.0 / 1024.0, 2f32.powi(-24));
    let (exact, loose) = (array(&queue, &[0.0]), array(&queue, &[[0.0; 4]]));
    for_each(&queue, both(&array(&queue, &[x]), &array(&queue, &[y]), &exact, &loose))?;
    assert_eq!(exact.to_vec()?, [1.0 / 1024.0]);
    for (value, sign) in loose.to_vec()?[0].into_iter().zip([1.0, 1.0, -1.0, 1.0]) {
        assert!([1.0 / 1024.0, 1.0 / 1024.0 + lost].contains(&(value * sign)), "{value}");
    }
    Ok(())
}
