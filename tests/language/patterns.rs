//! `match`, `if let` and the other places where patterns stand.

const LIMIT: i32 = 4;
const CORNER: (i32, i32) = (1, -1);
const MISSING: Option<i32> = None;

twins! {
    #[derive(Clone, Copy)]
    struct Cell { value: i32, next: Option<usize>, pair: (u8, bool) }

    #[derive(Clone, Copy)]
    struct Wrapper(i32, i32, i32);

    fn positive(value: i32) -> Option<i32> {
        (value > 0).then_some(value)
    }

    pub fn numbers(a: i32, b: i32) -> [i32; 6] {
        let kind = match a {
            i32::MIN..-5 => 0,
            -5..=-3 | 7 => 1,
            -2 => 2,
            LIMIT => 3,
            n @ (0 | 1) if n == b => 4,
            n @ 0..LIMIT => 10 + n,
            8.. => 5,
            other => other * 100,
        };
        let byte = match (a * 14) as u8 { b'*' => 1, b'a'..=b'z' => 2, ..=20 => 3, 200..=u8::MAX => 4, _ => 5 };
        let float = match a as f32 / 4.0 * b as f32 { 0.0 => 1, -0.25 => 2, 0.1..1.0 => 3, -2.0..=-1.0 => 4, _ => 5 };
        let wide = match (a as u64).wrapping_sub(1) { 0xFFFF_FFFF_FFFF_FFFF => 1, 0x8000_0000_0000_0000.. => 2, _ => 3 };
        let flags = match (a > 0, b > 0) { (true, true) => 1, (false, flag) if flag => 2, (_, false) => 3, _ => 4 };
        let constant = match ((a, b), positive(a + b)) { (CORNER, _) => 1, (_, MISSING) => 2, _ => 3 };
        [kind, byte, float, wide, flags, constant]
    }

    pub fn shapes(a: i32, b: i32) -> [i32; 5] {
        let cell = Cell { value: a, next: (b > 0).then_some(b as usize), pair: (b as u8, a > b) };
        let record = match cell {
            Cell { value: 0, .. } => -1,
            Cell { next: Some(n @ 1..=3), value, .. } => value * n as i32,
            Cell { next: None, pair: (byte, true), .. } => byte as i32,
            whole @ Cell { pair: (_, flag), .. } => whole.value + flag as i32,
        };
        let list = match [a, b, a + b, 1] {
            [0, ..] | [.., 0, _] => 0,
            [first, .., 1] if first > 3 => first,
            [_, x, y, _] => x * y,
        };
        let wrapper = match Wrapper(a, 2, b) { Wrapper(1, two, ..) => two, Wrapper(.., z) => z };
        let mut big = [a; 30];
        big[29] = b;
        let [mut head, .., tail] = big;
        head += 1;
        [record, list, wrapper, head * tail, big[0]]
    }

    pub fn references(a: i32, b: i32) -> [i32; 7] {
        let mut cell = Cell { value: a, next: (b > 0).then_some(1), pair: (3, false) };
        if let Cell { value, next: Some(next), pair: (byte, _) } = &mut cell {
            *value += 10;
            *next += 1;
            *byte *= 2;
        }
        let Cell { ref value, pair: (copy, _), .. } = cell;
        let seen = match &cell.next { Some(2) => *value, Some(_) => -1, &None => -2 };
        let &(x, &y) = &(a, &b);
        let mut pair = [a, b];
        let [left, right] = &mut pair;
        (*left, *right) = (*right + 1, *left);
        // A binding is a copy, whatever then happens to its source.
        let mut source = positive(a);
        let old = match source {
            Some(mut n) if n > 2 => { n += 1; n }
            Some(n) => { source = None; n }
            None => 0,
        };
        [seen, copy as i32, x - y, pair[0], pair[1], old, source.unwrap_or(-1)]
    }

    pub fn conditions(a: i32, b: i32) -> [i32; 6] {
        let single = if let Some(x) = positive(a) { x } else if let (0, y) = (a, b) { y } else { -50 };
        let mut calls = 0;
        let chained = if let Some(x) = positive(a) && { calls += 1; x > 2 } && let Some(a) = positive(b - x) {
            a * x
        } else {
            a
        };
        let (mut n, mut sum) = (a, 0);
        while let Some(x) = positive(n) && x != b {
            n -= 2;
            if x == 3 { continue }
            sum += x;
        }
        for i in -2..3 {
            let Some(x @ ..5) = positive(b + i) else {
                if i > 1 { break }
                continue;
            };
            sum += 10 * x;
        }
        let guarded = match a {
            1 | 2 if { calls += 10; b > 0 } => 1,
            _ if let Some(x) = positive(a - b) && x < 3 => x + 1,
            _ => 0,
        };
        let (1..) = b else { return [single, chained, calls, sum, guarded, -1] };
        [single, chained, calls, sum, guarded, matches!(positive(a), Some(x) if x > b) as i32]
    }
}

agree!(patterns: numbers, shapes, references, conditions);
