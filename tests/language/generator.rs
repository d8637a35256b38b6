//! Random well-typed functions that end, never fault, and give the same bits on every device.
//!
//! Each batch is written twice from one seed: for kernels, and as plain Rust with wrapping calls.
//! No bit of a NaN, and no choice between two zeros, reaches a result.

use std::fmt::Write;

use fastrand::Rng;

const BATCHES: usize = 4;
const CASES: usize = 4;
const HELPERS: usize = 3;

type Type = &'static str;

const INTEGERS: [Type; 10] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "isize", "usize"];

fn is_float(ty: Type) -> bool {
    ty.starts_with('f')
}

#[derive(Clone)]
struct Variable {
    /// An expression that names it.
    name: String,
    ty: Type,
    /// The lengths of the arrays around its scalars.
    lens: Vec<usize>,
    mutable: bool,
}

/// A function of a `&mut` and two values.
#[derive(Clone, Copy)]
struct Helper {
    parameters: [Type; 3],
    result: Type,
}

struct Generator {
    rng: Rng,
    plain: bool,
    demanding: bool,
    /// Whether indices are computed. Only without that does Intel's runtime vectorise the kernel.
    computes_indices: bool,

    helpers: Vec<Helper>,
    variables: Vec<Variable>,
    /// The labels of the loops around the present statement.
    loops: Vec<String>,
    names: usize,
    /// The type of the function, if it may return early.
    result: Option<Type>,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.u32(..choices.len() as u32) as usize].clone()
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn integer_type(&mut self) -> Type {
        self.pick(&INTEGERS)
    }

    fn number_type(&mut self) -> Type {
        match self.rng.u32(..8) {
            0 if self.demanding => "f64",
            0 | 1 => "f32",
            _ => self.integer_type(),
        }
    }

    fn literal(&mut self, ty: Type) -> String {
        let value = match self.rng.u32(..8) {
            0 => return format!("{ty}::{}", self.pick(&["MIN", "MAX"])),
            _ if is_float(ty) => {
                self.pick(&["0.0", "0.1", "0.5", "1.0", "3.0", "255.5", "1e9", "1e-40"]).to_owned()
            }
            1..4 => self.rng.u32(..128).to_string(),
            _ => self.rng.u32(..9).to_string(),
        };
        if !ty.starts_with('u') && self.rng.u32(..4) == 0 {
            format!("(-{value}{ty})")
        } else {
            format!("{value}{ty}")
        }
    }

    /// An index below `len`. Some forms need no check, if the bounds on their parts are right.
    fn index(&mut self, len: usize, depth: u32) -> String {
        let ty = self.integer_type();
        let value = self.number(ty, depth);
        match self.rng.u32(..if self.computes_indices { 5 } else { 1 }) {
            0 => self.rng.u32(..len as u32).to_string(),
            1 => format!("({value} & {}) as usize", (1 << len.ilog2()) - 1),
            2 => format!("({value} as usize).min({})", len - 1),
            3 => format!("{value}.rem_euclid({len}) as usize"),
            _ => format!("{value} as usize % {len}"),
        }
    }

    /// A scalar of one of the variables that `fits`, and its type.
    fn place(&mut self, depth: u32, fits: impl Fn(&Variable) -> bool) -> Option<(String, Type)> {
        let fitting: Vec<_> = self.variables.iter().filter(|variable| fits(variable)).cloned().collect();
        let Variable { name, ty, lens, .. } = (!fitting.is_empty()).then(|| self.pick(&fitting))?;
        // In a kernel, an index cannot change the array that it is for.
        let outer = self.variables.clone();
        self.variables.iter_mut().for_each(|known| known.mutable &= known.name != name);
        let indices: String = lens.into_iter().map(|len| format!("[{}]", self.index(len, depth))).collect();
        self.variables = outer;
        Some((name + &indices, ty))
    }

    /// The method by which plain Rust does what an operator does in a kernel.
    fn wrapping(&self, ty: Type, operator: &str) -> Option<String> {
        let names = [
            ("+", "add"),
            ("-", "sub"),
            ("*", "mul"),
            ("/", "div"),
            ("%", "rem"),
            ("<<", "shl"),
            (">>", "shr"),
        ];
        let (_, name) = names.into_iter().find(|(known, _)| *known == operator)?;
        (self.plain && !is_float(ty)).then(|| format!("wrapping_{name}"))
    }

    /// An operator and its right side.
    fn operation(&mut self, ty: Type, depth: u32) -> (&'static str, String) {
        let operator = match (is_float(ty), self.demanding) {
            (true, true) => self.pick(&["+", "-", "*", "/"]),
            (true, false) => self.pick(&["+", "-", "*"]),
            _ => self.pick(&["+", "+", "-", "-", "*", "/", "%", "&", "|", "^", "^", "<<", ">>"]),
        };
        let right = match operator {
            "<<" | ">>" => {
                let count = self.integer_type();
                self.number(count, depth) + if self.plain { " as u32" } else { "" }
            }
            "/" | "%" if !is_float(ty) => self.divisor(ty, depth),
            _ => self.number(ty, depth),
        };
        (operator, right)
    }

    fn divisor(&mut self, ty: Type, depth: u32) -> String {
        let value = self.number(ty, depth);
        match self.rng.u32(..3) {
            0 => format!("{}{ty}", self.rng.u32(1..20)),
            1 => format!("({value} | 1)"),
            _ => format!("(match {value} {{ 0 => !0{ty}, other => other }})"),
        }
    }

    fn method(&mut self, ty: Type, depth: u32) -> String {
        let x = self.number(ty, depth);
        // `Y` is another value, `D` a divisor, `N` a `u32` and `T` the type.
        let mut forms = match ty.as_bytes()[0] {
            b'f' => vec![
                "abs()",
                "floor()",
                "ceil()",
                "round()",
                "round_ties_even()",
                "trunc()",
                "fract()",
                "signum()",
                "mul_add(Y, Y)",
                "min(Y) + 0.0",
                "max(Y) + 0.0",
                "clamp(-2.0, 1e6)",
                "next_up()",
            ],
            b'i' => vec!["wrapping_abs()", "signum()", "unsigned_abs() as T", "checked_rem(Y).unwrap_or(Y)"],
            _ => vec!["div_ceil(D)", "rem_euclid(D)", "isqrt()", "is_power_of_two() as T"],
        };
        if !is_float(ty) {
            forms.extend([
                "min(Y)",
                "max(Y)",
                "clamp(2, 90)",
                "midpoint(Y)",
                "abs_diff(Y) as T",
                "rotate_left(N)",
                "swap_bytes()",
                "count_ones() as T",
                "leading_zeros() as T",
                "trailing_zeros() as T",
                "wrapping_neg()",
                "saturating_add(Y)",
                "saturating_sub(Y)",
                "saturating_mul(Y)",
                "checked_add(Y).unwrap_or(Y)",
                "checked_mul(Y).unwrap_or(Y)",
                "checked_div(Y).unwrap_or(Y)",
                "wrapping_pow(N & 7)",
            ]);
        } else if self.demanding {
            forms.extend(["sqrt()", "recip()"]);
        }
        let call = self.pick(&forms).chars().map(|letter| match letter {
            'Y' => self.number(ty, depth),
            'D' => self.divisor(ty, depth),
            'N' => self.number("u32", depth),
            'T' => ty.to_owned(),
            _ => letter.to_string(),
        });
        format!("({x}.{})", call.collect::<String>())
    }

    /// An expression that needs no parentheses around it.
    fn number(&mut self, ty: Type, depth: u32) -> String {
        let Some(below) = depth.checked_sub(1) else {
            let wanted = self.rng.u32(..5);
            return match self
                .place(0, |known| known.lens.is_empty() && wanted > 0 && (wanted < 3 || known.ty == ty))
            {
                Some((place, known)) if known == ty => place,
                Some((place, _)) => format!("({place} as {ty})"),
                None if self.rng.bool() => self.literal(ty),
                None => format!("({} as {ty})", self.pick(&["a", "b"])),
            };
        };
        match self.rng.u32(..20) {
            0..7 => {
                let (left, (operator, right)) = (self.number(ty, below), self.operation(ty, below));
                match self.wrapping(ty, operator) {
                    Some(method) => format!("{left}.{method}({right})"),
                    None => format!("({left} {operator} {right})"),
                }
            }
            7..10 => self.method(ty, below),
            10 | 11 => {
                let from = self.number_type();
                format!("({} as {ty})", self.number(from, below))
            }
            12 | 13 if let Some((place, _)) = self.place(below, |known| !known.lens.is_empty()) => {
                format!("({place} as {ty})")
            }
            14 => format!(
                "(if {} {{ {} }} else {{ {} }})",
                self.condition(below),
                self.number(ty, below),
                self.number(ty, below)
            ),
            15 => format!("({}{})", if is_float(ty) { "-" } else { "!" }, self.number(ty, below)),
            16 => format!("({} as u8 as {ty})", self.condition(below)),
            // A change in the middle of an expression shows the order of evaluation.
            17 => format!("({{ {} {} }})", self.assignment(below), self.number(ty, below)),
            18 if !self.helpers.is_empty() => format!("({} as {ty})", self.call(below)),
            _ => self.number(ty, 0),
        }
    }

    fn call(&mut self, depth: u32) -> String {
        let which = self.rng.u32(..self.helpers.len() as u32) as usize;
        let [target, first, second] = self.helpers[which].parameters;
        let (first, second) = (self.number(first, depth), self.number(second, depth));
        let place = self.place(0, |known| known.mutable && known.ty == target);
        let place = place.map_or_else(|| format!("{{ {} }}", self.number(target, 0)), |(place, _)| place);
        format!("helper_{which}({first}, {second}, &mut {place})")
    }

    fn condition(&mut self, depth: u32) -> String {
        match (self.rng.u32(..8), depth.checked_sub(1)) {
            (0..3, Some(below)) => {
                let operator = self.pick(&["&&", "||", "&&", "||", "^", "&", "=="]);
                format!("({} {operator} {})", self.condition(below), self.condition(below))
            }
            (3, Some(below)) => format!("(!{})", self.condition(below)),
            (4, _) => format!("({} & 1 == 0)", self.number("u32", depth)),
            _ => {
                let (ty, operator) =
                    (self.number_type(), self.pick(&["<", "<=", ">", ">=", "<", ">", "==", "!="]));
                format!("({} {operator} {})", self.number(ty, depth), self.number(ty, depth))
            }
        }
    }

    fn assignment(&mut self, depth: u32) -> String {
        let Some((place, ty)) = self.place(depth.min(1), |known| known.mutable) else { return String::new() };
        if self.rng.u32(..4) == 0 {
            return format!("{place} = {};", self.number(ty, depth));
        }
        let (operator, right) = self.operation(ty, depth);
        match self.wrapping(ty, operator) {
            Some(method) => {
                format!("{{ let right = {right}; let left = &mut {place}; *left = left.{method}(right); }}")
            }
            None => format!("{place} {operator}= {right};"),
        }
    }

    fn declaration(&mut self) -> String {
        let (name, ty, mutable) = (self.name(), self.number_type(), self.rng.u32(..4) > 0);
        // Arrays of these lengths are each stored and copied in their own way.
        let lens = self.pick(&[&[][..], &[], &[], &[], &[3], &[6], &[20], &[2, 5]]).to_vec();
        let value = match lens[..] {
            [] => self.number(ty, 3),
            [20] => format!("[{}; 20]", self.number(ty, 1)),
            [.., len] => {
                let constant = self.rng.u32(..3) == 0;
                let values: Vec<_> =
                    (0..len).map(|_| if constant { self.literal(ty) } else { self.number(ty, 0) }).collect();
                let row = format!("[{}]", values.join(", "));
                if lens.len() == 2 { format!("[{row}; 2]") } else { row }
            }
        };
        let text = format!("let {}{name} = {value};", if mutable { "mut " } else { "" });
        self.variables.push(Variable { name, ty, lens, mutable });
        text
    }

    /// A loop of a few turns.
    fn repetition(&mut self, depth: u32) -> String {
        let (name, ty) = (self.name(), self.integer_type());
        let (start, end) = (self.number(ty, 1), self.number(ty, 1));
        let range = format!("({start} & 3)..{}({end} & 7)", self.pick(&["", "="]));
        let head = match self.rng.u32(..6) {
            0 => format!(
                "let mut {name} = 0{ty}; '{name}: while {name} < 4 && {} {{ {name} += 1;",
                self.condition(1)
            ),
            1 => format!(
                "let mut {name} = 0{ty}; '{name}: loop {{ {name} += 1; if {name} > ({end} & 3) {{ break; }}"
            ),
            2 => format!("'{name}: for {name} in ({range}).rev().step_by({}) {{", self.rng.u32(1..4)),
            _ => format!("'{name}: for {name} in {range} {{"),
        };
        self.loops.push(name.clone());
        self.variables.push(Variable { name, ty, lens: Vec::new(), mutable: false });
        let body = self.block(depth);
        self.variables.pop();
        self.loops.pop();
        format!("{head}\n{body} }}")
    }

    fn statement(&mut self, depth: u32) -> String {
        match (self.rng.u32(..14), depth.checked_sub(1)) {
            (0 | 1, _) => self.declaration(),
            (2 | 3, Some(below)) => {
                format!("if {} {} else {}", self.condition(2), self.block(below), self.block(below))
            }
            (4..7, Some(below)) => self.repetition(below),
            (7, Some(below)) => {
                let (ty, guard) = (self.integer_type(), self.condition(1));
                let (value, [a, b, c]) = (self.number(ty, 1), [(); 3].map(|()| self.block(below)));
                format!("match {value} & 7 {{ 0 | 5 => {a} 1..=3 if {guard} => {b} 7 => {{}} _ => {c} }}")
            }
            (8 | 9, _) if !self.loops.is_empty() => {
                let (jump, label) = (self.pick(&["break", "continue"]), self.pick(&self.loops.clone()));
                format!("if {} {{ {jump} '{label}; }}", self.condition(1))
            }
            (10, _) if let Some(ty) = self.result => {
                format!("if {} {{ return {}; }}", self.condition(1), self.number(ty, 1))
            }
            _ => self.assignment(2),
        }
    }

    fn statements(&mut self, count: u32, depth: u32) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    /// Statements that mix the variables from `first` on into the digest, so that none is dead.
    fn digest(&self, first: usize) -> String {
        let mix = |Variable { name, ty, lens, .. }: &Variable| {
            let bits = if is_float(ty) { "(if x.is_nan() { 1 } else { x.to_bits() })" } else { "x" };
            let loops = "for x in x {".repeat(lens.len());
            let mix = format!(
                "digest = (digest.rotate_left(23) ^ {bits} as u64).wrapping_mul(0x9e3779b97f4a7c15);"
            );
            format!("{{ let x = {name}; {loops} {mix} {} }}\n", "}".repeat(lens.len()))
        };
        self.variables[first..].iter().map(mix).collect()
    }

    fn block(&mut self, depth: u32) -> String {
        let (outer, count) = (self.variables.len(), self.rng.u32(1..4));
        let text = format!("{{\n{}{}}}", self.statements(count, depth), self.digest(outer));
        self.variables.truncate(outer);
        text
    }

    fn helper(&mut self) -> String {
        let helper = Helper { parameters: [(); 3].map(|()| self.number_type()), result: self.number_type() };
        let Helper { parameters: [target, first, second], result } = helper;
        let variable =
            |(name, ty): (&str, Type)| Variable { name: name.into(), ty, lens: Vec::new(), mutable: true };
        self.variables = [("(*target)", target), ("a", first), ("b", second)].map(variable).into();
        self.result = Some(result);
        let (body, value) = (self.statements(2, 1), self.number(result, 2));
        let parameters = format!("mut a: {first}, mut b: {second}, target: &mut {target}");
        let name = format!("helper_{}", self.helpers.len());
        self.helpers.push(helper);
        format!("fn {name}({parameters}) -> {result} {{\nlet mut digest = 0u64;\n{body}{value}\n}}")
    }

    fn case(&mut self, position: usize) -> String {
        (self.variables, self.result) = (Vec::new(), None);
        let declarations: String = (0..4).map(|_| self.declaration() + "\n").collect();
        let (body, digest) = (self.statements(4, 2), self.digest(0));
        format!(
            "pub fn case_{position}(a: u64, b: u64) -> u64 {{\nlet mut digest = 0u64;\n{declarations}{body}{digest}digest\n}}"
        )
    }
}

fn functions(seed: u64, demanding: bool, computes_indices: bool, plain: bool) -> String {
    let (rng, helpers, variables, loops) = (Rng::with_seed(seed), Vec::new(), Vec::new(), Vec::new());
    let mut generator = Generator {
        rng,
        plain,
        demanding,
        computes_indices,
        helpers,
        variables,
        loops,
        names: 0,
        result: None,
    };
    let attribute = if plain { "" } else { "#[strideq::device]\n" };
    let mut function = |position: usize| match position.checked_sub(HELPERS) {
        Some(position) => generator.case(position),
        None => generator.helper(),
    };
    (0..HELPERS + CASES).map(|position| format!("{attribute}{}\n", function(position))).collect()
}

/// Rust that defines `SEED` and `BATCHES`.
pub fn source(seed: u64) -> String {
    let (mut rng, mut text, mut batches) = (Rng::with_seed(seed), String::new(), String::new());
    for number in 0..BATCHES {
        let (seed, demanding) = (rng.u64(..), number % 2 == 1);
        let [marked, plain] = [false, true].map(|plain| functions(seed, demanding, number % 4 < 2, plain));
        let each = |form: &dyn Fn(usize) -> String| (0..CASES).map(form).collect::<String>();
        let calls = each(&|case| format!("digests[{case}] = marked_{number}::case_{case}(*a, *b);\n"));
        let twins = each(&|case| format!("plain_{number}::case_{case}, "));
        writeln!(text, "mod marked_{number} {{\n{marked}}}\nmod plain_{number} {{\n{plain}}}").unwrap();
        writeln!(
            text,
            "#[strideq::kernel]\nfn batch_{number}(a: &u64, b: &u64, digests: &mut [u64]) {{\n{calls}}}"
        )
        .unwrap();
        let kernel = format!("|a, b, digests| batch_{number}(a, b, digests)");
        writeln!(batches, "super::Batch {{ demanding: {demanding}, plain: &[{twins}], kernel: {kernel} }},")
            .unwrap();
    }
    format!(
        "{text}pub const SEED: u64 = {seed};\npub(super) const BATCHES: &[super::Batch] = &[\n{batches}];\n"
    )
}
