//! Branches, loops, jumps and the order of evaluation.

const STEPS: [i32; 6] = [3, -1, 4, -1, 5, 9];

twins! {
    // Appends to a trace, so that the result depends on the order and the number of calls.
    fn note(trace: &mut i32, value: i32) -> i32 {
        *trace = trace.wrapping_mul(31).wrapping_add(value).wrapping_add(1);
        value
    }

    pub fn branches(a: i32, b: i32) -> [i32; 6] {
        let sign = if a < 0 { -1 } else if a == 0 { 0 } else { 1 };
        let (x, y) = if a < b { (a, [b, 1]) } else { (b, [a, 2]) };
        let mut z = 0;
        if a > 2 {
            if b > 2 { z = 1 } else if b < -2 { z = 2 }
        }
        let nested = if if a > 0 { b > 0 } else { b < 0 } { 5 } else { 6 };
        [sign, x, y[0], y[1], z, nested + if STEPS.len() > 3 { a } else { b }]
    }

    pub fn early_returns(a: i32, b: i32) -> [i32; 2] {
        if a == b {
            return [0, 0];
        }
        let c = if a > 3 { return [1, a] } else { a + 1 };
        for i in 0..c {
            let mut j = 0;
            while j < b {
                if i * j == 2 {
                    return [i, j];
                }
                j += 1;
            }
        }
        [c, match b { 0 => return [7, 7], _ => b }]
    }

    pub fn open_loops(a: i32, b: i32) -> [i32; 6] {
        let (mut n, mut turns) = (a.abs() + 1, 0);
        while n != 1 {
            turns += 1;
            if n % 2 == 0 {
                n /= 2;
                continue;
            }
            n = 3 * n + 1;
            if n > 40 + b {
                break;
            }
        }
        let mut i = a;
        let (root, parts) = loop {
            i += 1;
            if i * i > 20 + b {
                break (i, [i; 20]);
            } else if i == b {
                break (-100, [b; 20]);
            }
        };
        let mut trace = 0;
        while note(&mut trace, i) < 8 && note(&mut trace, b) != 0 {
            i += 3;
        }
        [n, turns, root, parts[b.unsigned_abs() as usize], trace, i]
    }

    pub fn labels(a: i32, b: i32) -> [i32; 3] {
        let mut trace = 0;
        'rows: for i in 0..5 {
            'columns: for j in 0..5 {
                for k in 0..3 {
                    if j + k == a { continue 'rows }
                    if i + k == b { continue 'columns }
                    if i * j == a + b + 9 { break 'rows }
                    if k == b { break }
                    note(&mut trace, i + j + k);
                }
            }
            note(&mut trace, -i);
        }
        let found = 'search: {
            if a < -3 { break 'search -1 }
            for step in STEPS {
                if step == a { break 'search step * b }
            }
            -2
        };
        let mut n = 0;
        let outer = 'outer: loop {
            let inner = loop {
                n += 1;
                if n > a + 6 { break 'outer n }
                if n % 3 == 0 { break n }
            };
            if inner > b { break -inner }
        };
        [trace, found, outer]
    }

    #[allow(clippy::mut_range_bound)]
    pub fn ranges(a: i32, b: i32) -> [i32; 9] {
        let mut t = [0; 9];
        for i in a..b { note(&mut t[0], i); }
        for i in a..=b { note(&mut t[1], i); }
        for i in (a..b).rev() { note(&mut t[2], i); }
        for i in (a..=b).rev() { note(&mut t[3], i); }
        let step = (a + b).unsigned_abs() as usize % 4 + 1;
        for i in (a..b).step_by(step) { note(&mut t[4], i); }
        for i in (a as i16..=b as i16).step_by(step).rev() { note(&mut t[5], i as i32); }
        for i in (a..b).rev().step_by(step) { note(&mut t[6], i); }
        for i in (a..b + 20).step_by(2).rev().step_by(step).rev() { note(&mut t[7], i); }
        // The ends are evaluated once, and the variable is a copy.
        let mut end = b;
        for mut i in a..end {
            end -= 1;
            i *= 2;
            note(&mut t[8], i + end);
        }
        t
    }

    pub fn ranges_at_the_limits(a: i32, b: i32) -> [i32; 9] {
        let (mut t, n) = ([0; 9], a.unsigned_abs());
        for i in 250 - n as u8..=u8::MAX { note(&mut t[0], i as i32); }
        for i in (i8::MIN..=i8::MAX).step_by(37 + n as usize) { note(&mut t[1], i as i32); }
        for i in (i8::MIN..i8::MAX).rev().step_by(100) { note(&mut t[2], i as i32); }
        for i in i32::MAX - n as i32..=i32::MAX { note(&mut t[3], i); }
        for i in (i64::MIN..=i64::MIN + b as i64 * b as i64 % 5).rev() { note(&mut t[4], (i >> 1) as i32); }
        for i in (0..=u64::MAX).step_by(usize::MAX / 3) { note(&mut t[5], (i >> 40) as i32); }
        for i in (i64::MIN..=i64::MAX).rev() {
            if note(&mut t[6], i as i32) < -3 { break }
        }
        for i in (0..n as usize).rev() { note(&mut t[7], i as i32); }
        for i in (3u8..200).step_by(256 + n as usize) { note(&mut t[8], i as i32); }
        t
    }

    pub fn sequences(a: i32, b: i32) -> [i32; 10] {
        let (mut t, mut xs) = ([0; 10], [a, b, a * b, 7, a - b]);
        for x in xs {
            xs[4] += 1;
            note(&mut t[0], x);
        }
        for x in &xs { note(&mut t[1], *x); }
        for x in &mut xs { *x += b }
        for (i, x) in xs.iter_mut().enumerate() { *x *= i as i32 - 2 }
        for &x in xs.iter().rev() { note(&mut t[2], x); }
        for (i, x) in xs.into_iter().enumerate().rev() { note(&mut t[3], x * i as i32); }
        for (i, x) in xs.iter().rev().enumerate().step_by(2) { note(&mut t[4], x + i as i32); }
        for (x, step) in xs.iter().zip(&STEPS).rev() { note(&mut t[5], x * step); }
        for ((x, i), j) in xs.iter_mut().zip(a..b).zip((0..9).rev()) { *x += i * j }
        for (x, y) in xs.into_iter().zip([a, b]) { note(&mut t[6], x - y); }
        for [x, y] in [[a, 1], [b, 2], [xs[2], 3]] { note(&mut t[7], x * y); }
        for (x, flag) in &[(a, true), (b, false)] {
            if *flag { note(&mut t[8], *x); }
        }
        for x in [a; 0] { note(&mut t[9], x); }
        t
    }

    pub fn order_of_operands(a: i32, b: i32) -> [i32; 8] {
        let mut x = a;
        let sum = x + { x = b; x };
        let less = x < { x += 1; x };
        x += { x *= 2; 1 };
        let pair = (x, { x += 5; x }, x);
        let list = [x, { x -= a; x }];
        let least = x.min({ x = -20; x + 25 });
        let mut big = [a; 20];
        let (before, after) = (big, { big[3] = b; big });
        [sum, less as i32, pair.0, pair.1 + pair.2, list[0] - list[1], least, before[3], after[3]]
    }

    pub fn order_of_effects(a: i32, b: i32) -> [i32; 4] {
        let (mut t, mut grid) = (0, [[1; 3]; 2]);
        grid[note(&mut t, a & 1) as usize][note(&mut t, 2) as usize] = note(&mut t, b);
        grid[note(&mut t, 1) as usize][note(&mut t, b & 1) as usize] += note(&mut t, a);
        let both = note(&mut t, a) > 0 && note(&mut t, b) > 0 || note(&mut t, 9) == a;
        let eager = (note(&mut t, a) > 0) & (note(&mut t, b) > 0);
        let repeated = [note(&mut t, 4); 30];
        for _ in note(&mut t, 1)..note(&mut t, 3) { note(&mut t, 0); }
        let _ = note(&mut t, 5);
        _ = note(&mut t, 6);
        [t, grid[0][2] + 10 * grid[1][0] + 100 * grid[1][1], both as i32 + 2 * eager as i32, repeated[29]]
    }
}

agree!(branches_and_jumps: branches, early_returns, open_loops, labels, order_of_operands, order_of_effects);
agree!(for_loops: ranges, ranges_at_the_limits, sequences);
