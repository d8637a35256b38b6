//! Variables, arrays, tuples, options and structs, and the assignments to them.

const PRIMES: [i32; 10] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29];
const GRID: [[i8; 3]; 2] = [[1, -2, 3], [-4, 5, i8::MIN]];
const MIXED: [(bool, Option<u16>, [f32; 2]); 5] = [
    (true, None, [0.5, 1.5]),
    (false, Some(7), [2.5, -3.5]),
    (true, Some(u16::MAX), [4.5, 5.5]),
    (false, None, [6.5, 7.5]),
    (true, Some(0), [8.5, 9.5]),
];
static SQUARES: [u8; 20] = {
    let (mut squares, mut i) = ([0; 20], 0);
    while i < 16 {
        squares[i] = (i * i) as u8;
        i += 1;
    }
    squares
};

twins! {
    #[derive(Clone, Copy)]
    struct Point { y: i32, x: i32, weight: u8 }

    #[derive(Clone, Copy)]
    struct Pair<T>(T, T);

    #[derive(Clone, Copy)]
    struct Nothing;

    #[derive(Clone, Copy)]
    struct Shape<const N: usize> { corners: [Point; N], span: Pair<i64>, tag: Option<Pair<bool>>, nothing: Nothing }

    impl Point {
        const ORIGIN: Self = Self { x: 0, y: -1, weight: 200 };

        fn bump(&mut self, by: i32) {
            self.x += by;
        }
    }

    fn below(value: i32, len: usize) -> usize {
        value.rem_euclid(len as i32) as usize
    }

    fn digest(values: &[i32]) -> i32 {
        let mut digest = values.len() as i32;
        for value in values {
            digest = digest.wrapping_mul(31).wrapping_add(*value);
        }
        digest
    }

    #[allow(clippy::needless_late_init)]
    pub fn bindings(a: i32, b: i32) -> [i32; 7] {
        let (late, pair);
        if a > b {
            (late, pair) = (a, (1, [b; 18]));
        } else {
            pair = (2, [a; 18]);
            late = b * 2;
        }
        let a = a as i64 * 3;
        let inner = { let a = a > 0; let a = !a; a as i32 + 1 };
        let mut sum: i32;
        sum = 0;
        for i in 0..3 {
            let fresh;
            let mut zeroed = [0; 5];
            if i == b { fresh = 10 } else { fresh = i }
            zeroed[i as usize] += fresh;
            sum += digest(&zeroed);
        }
        let (x, [y, _]): (u8, [i16; 2]) = (200, [-300, 1]);
        [late, pair.0 + pair.1[17], a as i32, inner, sum, x as i32, y as i32]
    }

    pub fn assignments(a: i32, b: i32) -> [i32; 12] {
        let mut x = a;
        x += 40; x -= b; x *= 7; x /= 2; x %= 97; x <<= 3u8; x >>= 1i64; x |= 5; x &= !8; x ^= b;
        let mut flag = a > 0;
        flag &= b > 0; flag |= a == b; flag ^= a == 1;
        let (mut p, mut q, mut r) = (a, b, [0, 0]);
        (p, q) = (q, p + q);
        [r[1], r[0]] = [p, q];
        ((p, _), [q, _]) = ((q, 0), r);
        let (s, t, u, v, w);
        (s, .., t) = (a, 1, 2, b);
        [.., u] = [a, b, a * b];
        Pair(v, _) = Pair(b, a);
        Point { x: w, y: r[0], .. } = Point { x: a - b, y: r[0] + 1, weight: 0 };
        [x, flag as i32, p, q, r[0], r[1], s, t, u, v, w, -a % 3]
    }

    pub fn arrays_that_index_themselves(a: i32, b: i32) -> [i32; 3] {
        let mut next = [below(a, 4), below(b, 4), 3, 0];
        next[next[0]] = next[next[1]];
        next[next[next[2]]] ^= next[1];
        (next[0], next[next[0]]) = (next[3], 2);
        let slot = &mut next[next[1]];
        *slot ^= 1;
        let mut points = [Point::ORIGIN; 3];
        points[points.len() - 1].x = a;
        let last = &mut points[points.len() - 1];
        last.y = b;
        points[below(points[2].x, 3)].bump(1);
        points[below(a, 3)].bump(points[next[0]  % 3].x + points[2].y);
        [(next[0] + 4 * next[1] + 16 * next[2] + 64 * next[3]) as i32, points[2].x + 9 * points[0].x, points[2].y]
    }

    pub fn arrays(a: i32, b: i32) -> [i32; 9] {
        let (short, long) = ([a, b, 3], [a, 1, b, 2, a * b, 3, a - b]);
        let mut large = [b; 40];
        for i in 0..40 { large[(i * 7 + below(a, 5)) % 40] += i as i32 }
        let mut copy = large;
        copy[below(b, 40)] = -1;
        let kept = copy;
        copy = large;
        large[0] = 99;
        let mut nested = [[[a; 2]; 18]; 3];
        nested[below(a, 3)][below(b, 18)] = [1, 2];
        nested[below(b, 3)] = nested[below(a, 3)];
        nested[1][17][below(a, 2)] += 5;
        let mut sum = 0;
        for plane in nested {
            for row in &plane { sum = digest(row) ^ (sum % 1000 * 3) }
        }
        let mut flags = [false; 20];
        flags[below(a, 20)] = true;
        let same = (kept == copy) as i32 + 2 * (short != [a, a, 3]) as i32 + 4 * flags[below(b, 20)] as i32;
        let pairs = [[a, 1], [2, b]];
        [
            short[below(b, 3)], long[below(a, 7)], digest(&large), digest(&copy), digest(&kept), sum, same,
            pairs[below(a, 2)][below(b, 2)], [a, b, 5, 6, 7][below(a + b, 5)],
        ]
    }

    pub fn tables(a: i32, b: i32) -> [i32; 7] {
        const LOCAL: [i64; 2] = [i64::MIN, -1];
        let (flag, option, floats) = MIXED[below(a, MIXED.len())];
        let mut primes = PRIMES;
        primes[below(a, 10)] = 0;
        [
            PRIMES[below(a, 10)] + primes[below(b, 10)], GRID[below(a, 2)][below(b, 3)] as i32,
            flag as i32 + option.unwrap_or(3) as i32, (floats[below(b, 2)] * 2.0) as i32,
            SQUARES[below(a * b, 20)] as i32, (LOCAL[below(b, 2)] >> 60) as i32, digest(&PRIMES),
        ]
    }

    pub fn tuples(a: i32, b: i32) -> [i32; 5] {
        let mut t = (a, (b as i8, [a, b]), ());
        let old = t;
        t.1.1[below(a, 2)] = 50;
        t.1.0 -= 1;
        let wide = (0, 1, 2, 3, 4, 5, 6, 7, 8, a, b, 11);
        let (.., tenth, _) = wide;
        let equal = ((a, b) == (b, a)) as i32 + 2 * ((a,) == (1,)) as i32 + 4 * ((a, 1, 2, 3, b) != (b, 1, 2, 3, 0)) as i32;
        [digest(&t.1.1), digest(&old.1.1), (t.1.0 + old.1.0) as i32, wide.9 * 20 + tenth, equal]
    }

    fn halved(value: i32) -> Option<i32> {
        if value % 2 == 0 { Some(value / 2) } else { None }
    }

    fn quartered_sum(a: i32, b: i32) -> Option<(i32, bool)> {
        let mut sum = halved(halved(a)?)?;
        for i in 0..2 { sum += halved(b + 2 * i)?.abs() }
        Some((sum, sum > 2))
    }

    pub fn options(a: i32, b: i32) -> [i32; 8] {
        let (x, y) = (halved(a), (b > 0).then_some(b));
        let mut best = None;
        for i in a..b {
            if best.is_none() || i * i < best.unwrap() { best = Some(i * i) }
        }
        let mut slots = [None; 6];
        slots[below(a, 6)] = Some(x);
        let nested = match slots[below(b, 6)] { None => -1, Some(None) => -2, Some(Some(half)) => half };
        // The value that a `None` hides must not count.
        let equal = (x == y) as i32 + 2 * (y == (a > 0).then_some(a)) as i32 + 4 * (x != Some(1)) as i32;
        let (sum, large) = quartered_sum(a, b).unwrap_or((-9, false));
        [x.unwrap_or(77), x.or(y).unwrap_or(-77), y.is_some() as i32, best.unwrap_or(-1), nested, equal, sum, large as i32]
    }

    pub fn structs(a: i32, b: i32) -> [i32; 9] {
        let (mut n, x) = (a, b);
        let p = Point { weight: { n += 1; n as u8 }, x, y: { n *= 2; n } };
        let q = Point { y: 5, ..p };
        let mut shape = Shape {
            nothing: Nothing,
            tag: None,
            span: Pair(a as i64, 1 << 40),
            corners: [p, q, Point { x: a, ..Point::ORIGIN }, Point::ORIGIN, q],
        };
        let old = shape;
        shape.corners[below(a, 5)].weight ^= 0x55;
        shape.corners[below(b, 5)] = shape.corners[below(a + 1, 5)];
        shape.span.1 += shape.span.0;
        if a > b { shape.tag = Some(Pair::<bool>(a > 0, b > 0)) }
        let Nothing = shape.nothing;
        let (new, tag) = (shape.corners[below(a * b, 5)], shape.tag.unwrap_or(Pair(true, false)));
        [
            p.y, q.x + q.y + q.weight as i32, new.x, new.y, new.weight as i32, old.corners[below(b, 5)].weight as i32,
            (shape.span.1 >> 9) as i32, tag.0 as i32 + 2 * tag.1 as i32, old.tag.is_none() as i32,
        ]
    }
}

agree!(variables_and_arrays: bindings, assignments, arrays_that_index_themselves, arrays, tables);
agree!(tuples_options_and_structs: tuples, options, structs);
