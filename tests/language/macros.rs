//! Bodies that `macro_rules!` has put together, which keep their hygiene and their grouping.

macro_rules! cases {
    ($a:ident, $b:ident, $outer:ident, $label:lifetime: $either:expr, $sum:expr, $len:expr, $int:ty, $small:pat, $step:expr, $jump:expr) => {
        twins! {
            pub fn grouping($a: $int, $b: $int) -> [i32; 7] {
                let zeros = [0; $len * 2];
                assert!(!($either && false));
                let kind = match $a { $small => $a, _ => -1 };
                [
                    ($either && $b > 0) as i32, $sum * 2, -$sum, $sum as u8 as i32, $sum.abs(),
                    zeros.len() as i32, kind,
                ]
            }

            pub fn hygiene($a: $int, $b: $int) -> [i32; 4] {
                let mut $outer = $a;
                // Spelled as the caller's names are.
                let (a, mut total) = (100, 1000);
                $step;
                total += a;
                let mut turns = 0;
                $label: for _ in 0..3 {
                    'turns: for _ in 0..3 {
                        turns += 1;
                        if $b == turns { break 'turns }
                        $jump;
                    }
                }
                [$outer, total, $sum, turns]
            }
        }
    };
}

cases!(a, b, total, 'turns: a > 0 || b < -2, a + b, 1 + 2, i32, 1 | 2, total += a * b, if a > 0 { continue 'turns });

agree!(bodies_from_macros: grouping, hygiene);
