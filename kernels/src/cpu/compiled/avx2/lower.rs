//! The instructions for each step. They must give the bits of that step's loop.

use iced_x86::Code::{self, *};
use strideq_ir::{Constant, DType, DTypeKind};

use super::VECTOR_BYTES;
use super::vectors::{Halves, Id, Operation, Pace, Vectors};
use crate::cpu::compiled::{Chain, Reading};
use crate::{Op, Step};

/// An instruction's forms for integers of 1, 2, 4 and 8 bytes. `INVALID` stands for one that AVX2 lacks.
type BySize = [Code; 4];

const ADD: BySize = [
    VEX_Vpaddb_ymm_ymm_ymmm256,
    VEX_Vpaddw_ymm_ymm_ymmm256,
    VEX_Vpaddd_ymm_ymm_ymmm256,
    VEX_Vpaddq_ymm_ymm_ymmm256,
];
const SUBTRACT: BySize = [
    VEX_Vpsubb_ymm_ymm_ymmm256,
    VEX_Vpsubw_ymm_ymm_ymmm256,
    VEX_Vpsubd_ymm_ymm_ymmm256,
    VEX_Vpsubq_ymm_ymm_ymmm256,
];
const EQUAL: BySize = [
    VEX_Vpcmpeqb_ymm_ymm_ymmm256,
    VEX_Vpcmpeqw_ymm_ymm_ymmm256,
    VEX_Vpcmpeqd_ymm_ymm_ymmm256,
    VEX_Vpcmpeqq_ymm_ymm_ymmm256,
];
const GREATER: BySize = [
    VEX_Vpcmpgtb_ymm_ymm_ymmm256,
    VEX_Vpcmpgtw_ymm_ymm_ymmm256,
    VEX_Vpcmpgtd_ymm_ymm_ymmm256,
    VEX_Vpcmpgtq_ymm_ymm_ymmm256,
];
/// For unsigned integers, and for signed ones.
const MAXIMUM: [BySize; 2] = [
    [VEX_Vpmaxub_ymm_ymm_ymmm256, VEX_Vpmaxuw_ymm_ymm_ymmm256, VEX_Vpmaxud_ymm_ymm_ymmm256, INVALID],
    [VEX_Vpmaxsb_ymm_ymm_ymmm256, VEX_Vpmaxsw_ymm_ymm_ymmm256, VEX_Vpmaxsd_ymm_ymm_ymmm256, INVALID],
];
const MINIMUM: [BySize; 2] = [
    [VEX_Vpminub_ymm_ymm_ymmm256, VEX_Vpminuw_ymm_ymm_ymmm256, VEX_Vpminud_ymm_ymm_ymmm256, INVALID],
    [VEX_Vpminsb_ymm_ymm_ymmm256, VEX_Vpminsw_ymm_ymm_ymmm256, VEX_Vpminsd_ymm_ymm_ymmm256, INVALID],
];

const AND: Code = VEX_Vandps_ymm_ymm_ymmm256;
/// The second argument without the bits of the first.
const AND_NOT: Code = VEX_Vandnps_ymm_ymm_ymmm256;
const OR: Code = VEX_Vorps_ymm_ymm_ymmm256;
const XOR: Code = VEX_Vxorps_ymm_ymm_ymmm256;

/// The immediates that say how floats compare.
mod predicate {
    pub const EQUAL: u8 = 0x00;
    pub const UNORDERED: u8 = 0x03;
    pub const NOT_EQUAL: u8 = 0x04;
    pub const ORDERED: u8 = 0x07;
    pub const LESS: u8 = 0x11;
    pub const LESS_EQUAL: u8 = 0x12;
    pub const GREATER_EQUAL: u8 = 0x1d;
    pub const GREATER: u8 = 0x1e;
}

/// The immediates that say how floats round.
mod rounding {
    pub const NEAREST: u8 = 8;
    pub const DOWN: u8 = 9;
    pub const UP: u8 = 10;
    pub const TOWARD_ZERO: u8 = 11;
}

/// A step's value. A `bool` is a mask, whose lanes are as wide as whatever was compared.
#[derive(Clone, Copy)]
struct Value {
    id: Id,
    size: usize,
}

/// Whether a chain can hold `step`, whose last argument is of `from` and whose result is of `to`.
pub fn supports(step: Step, from: DType, to: DType) -> bool {
    let mut vectors = Vectors { instructions: Vec::new(), lanes: 1 };
    let argument = Value { id: vectors.bits(1, 0), size: from.size() };
    !from.is_complex() && vectors.step(step, &[argument; 3], from, to).is_some()
}

pub(super) fn lower(Chain { program, readings, results, .. }: &Chain) -> Option<Vectors> {
    // Floats are converted by way of 32-bit integers.
    let width = |(step, dtype): &(Step, DType)| match step {
        Step::Cast(_) if dtype.is_float() => dtype.size().max(4),
        _ => dtype.size(),
    };
    let lanes = VECTOR_BYTES / program.steps.iter().map(width).max()?;
    let mut vectors = Vectors { instructions: Vec::new(), lanes };
    let mut values: Vec<Value> = Vec::with_capacity(program.steps.len());
    for &(step, dtype) in &program.steps {
        let value = match step {
            Step::Input(operand) => vectors.input(operand.into(), readings[usize::from(operand)], dtype),
            _ => {
                let arguments: Vec<Value> =
                    step.arguments().iter().map(|x| values[usize::from(*x)]).collect();
                vectors.step(step, &arguments, program.dtype(*step.arguments().last()?), dtype)?
            }
        };
        values.push(value);
    }
    // The stores come last, so the output may lie where an input does.
    for (operand, &slot) in (readings.len()..).zip(results) {
        let (value, dtype) = (values[usize::from(slot)], program.dtype(slot));
        let id = if dtype == DType::Bool { vectors.one_where(value, DType::U8) } else { value.id };
        vectors.push(Operation::Store { operand, size: dtype.size() }, &[id], Pace::Point);
    }
    Some(vectors)
}

fn is_signed(dtype: DType) -> bool {
    dtype.kind() == DTypeKind::Signed
}

impl Vectors {
    fn input(&mut self, operand: usize, reading: Reading, dtype: DType) -> Value {
        let size = dtype.size();
        let id = match reading {
            Reading::Once => self.push(Operation::Broadcast { operand, size }, &[], Pace::Call),
            Reading::EachRow => self.push(Operation::Broadcast { operand, size }, &[], Pace::Row),
            Reading::Strided(stride) => {
                self.push(Operation::Load { operand, size, stride: stride.into() }, &[], Pace::Point)
            }
        };
        Value { id: if dtype == DType::Bool { self.is_not_zero(id, size) } else { id }, size }
    }

    fn step(&mut self, step: Step, arguments: &[Value], from: DType, to: DType) -> Option<Value> {
        let (x, y) = (arguments[0], arguments[arguments.len() - 1]);
        let size = if to == DType::Bool { x.size } else { to.size() };
        let id = match step {
            Step::Cast(_) => self.cast(x, from, to)?,
            Step::Select(_) if to != DType::Bool => {
                let mask = self.resize(x, size, true);
                self.select(mask, arguments[1].id, y.id)
            }
            Step::Apply(op, _) if from == DType::Bool => {
                let y = self.resize(y, size, true);
                self.bitwise(op, x.id, y)?
            }
            Step::Apply(op, _) if from.is_integer() => self.integer(op, from, x.id, y.id)?,
            Step::Apply(op, _) if matches!(from, DType::F32 | DType::F64) => {
                self.float(op, from, x.id, y.id)?
            }
            _ => return None,
        };
        Some(Value { id, size })
    }

    fn sized(&mut self, codes: BySize, size: usize, arguments: &[Id]) -> Option<Id> {
        Some(codes[size.ilog2() as usize])
            .filter(|code| *code != INVALID)
            .map(|code| self.op(code, arguments))
    }

    fn not(&mut self, x: Id) -> Id {
        let ones = self.bits(1, 0xff);
        self.op(XOR, &[x, ones])
    }

    fn select(&mut self, mask: Id, if_true: Id, if_false: Id) -> Id {
        self.op(VEX_Vpblendvb_ymm_ymm_ymmm256_ymm, &[if_false, if_true, mask])
    }

    fn is_not_zero(&mut self, x: Id, size: usize) -> Id {
        let zero = self.bits(1, 0);
        let is_zero = self.op(EQUAL[size.ilog2() as usize], &[x, zero]);
        self.not(is_zero)
    }

    fn one_where(&mut self, mask: Value, dtype: DType) -> Id {
        let (mask, one) =
            (self.resize(mask, dtype.size(), true), self.constant(Constant::from_int(dtype, 1)));
        self.op(AND, &[mask, one])
    }

    fn bitwise(&mut self, op: Op, x: Id, y: Id) -> Option<Id> {
        Some(match op {
            // Integers have their own extremes, so these are of bools.
            Op::BitwiseAnd | Op::LogicalAnd | Op::Minimum => self.op(AND, &[x, y]),
            Op::BitwiseOr | Op::LogicalOr | Op::Maximum => self.op(OR, &[x, y]),
            Op::BitwiseXor | Op::LogicalXor => self.op(XOR, &[x, y]),
            Op::BitwiseInvert | Op::LogicalNot => self.not(x),
            _ => return None,
        })
    }

    fn integer(&mut self, op: Op, dtype: DType, x: Id, y: Id) -> Option<Id> {
        let (size, signed, zero) = (dtype.size(), is_signed(dtype), self.bits(1, 0));
        let negated = |vectors: &mut Self, op| vectors.integer(op, dtype, x, y).map(|mask| vectors.not(mask));
        match op {
            Op::Add => self.sized(ADD, size, &[x, y]),
            Op::Subtract => self.sized(SUBTRACT, size, &[x, y]),
            Op::Negative => self.sized(SUBTRACT, size, &[zero, x]),
            Op::Multiply | Op::Square => self.multiply(size, x, y),
            Op::Abs if signed => {
                let opposite = self.integer(Op::Negative, dtype, x, x)?;
                self.integer(Op::Maximum, dtype, x, opposite)
            }
            Op::Abs | Op::Positive => Some(x),
            Op::Equal => self.sized(EQUAL, size, &[x, y]),
            Op::Greater if signed => self.sized(GREATER, size, &[x, y]),
            Op::Greater => {
                let sign = self.bits(size, 1 << (8 * size - 1));
                let shifted = [x, y].map(|unsigned| self.op(XOR, &[unsigned, sign]));
                self.sized(GREATER, size, &shifted)
            }
            Op::Less => self.integer(Op::Greater, dtype, y, x),
            Op::NotEqual => negated(self, Op::Equal),
            Op::LessEqual => negated(self, Op::Greater),
            Op::GreaterEqual => negated(self, Op::Less),
            Op::Maximum | Op::Minimum => {
                let (codes, wins) =
                    if op == Op::Maximum { (MAXIMUM, Op::Greater) } else { (MINIMUM, Op::Less) };
                self.sized(codes[usize::from(signed)], size, &[x, y])
                    .or_else(|| self.integer(wins, dtype, x, y).map(|mask| self.select(mask, x, y)))
            }
            Op::BitwiseRightShift if signed && size == 4 => {
                Some(self.op(VEX_Vpsravd_ymm_ymm_ymmm256, &[x, y]))
            }
            Op::BitwiseRightShift if signed => {
                let sign = self.integer(Op::Less, dtype, x, zero)?;
                let magnitude = self.op(XOR, &[x, sign]);
                let shifted = self.shift(op, size, magnitude, y);
                Some(self.op(XOR, &[shifted, sign]))
            }
            Op::BitwiseLeftShift | Op::BitwiseRightShift => Some(self.shift(op, size, x, y)),
            _ => self.bitwise(op, x, y),
        }
    }

    /// Shifts in zeros. A count past the width leaves nothing else, as in NumPy.
    fn shift(&mut self, op: Op, size: usize, x: Id, count: Id) -> Id {
        let [words, doubles] = match op {
            Op::BitwiseLeftShift => [VEX_Vpsllvd_ymm_ymm_ymmm256, VEX_Vpsllvq_ymm_ymm_ymmm256],
            _ => [VEX_Vpsrlvd_ymm_ymm_ymmm256, VEX_Vpsrlvq_ymm_ymm_ymmm256],
        };
        if size >= 4 {
            return self.op(if size == 4 { words } else { doubles }, &[x, count]);
        }
        // Each narrow lane of a word is shifted by itself.
        let (ones, mut result) = ((1 << (8 * size)) - 1, None);
        for position in (0..32).step_by(8 * size) {
            let (lane, lowest) = (self.bits(4, ones << position), self.bits(4, ones));
            let count = self.op_with(VEX_Vpsrld_ymm_ymm_imm8, &[count], position);
            let arguments = [self.op(AND, &[x, lane]), self.op(AND, &[count, lowest])];
            let shifted = self.op(words, &arguments);
            let shifted = self.op(AND, &[shifted, lane]);
            result = Some(result.map_or(shifted, |others| self.op(OR, &[others, shifted])));
        }
        result.unwrap_or(x)
    }

    fn multiply(&mut self, size: usize, x: Id, y: Id) -> Option<Id> {
        const WORDS: Code = VEX_Vpmullw_ymm_ymm_ymmm256;
        const HALVES: Code = VEX_Vpmuludq_ymm_ymm_ymmm256;
        match size {
            1 => {
                let (low, x_odd) = (self.bits(2, 0xff), self.op_with(VEX_Vpsrlw_ymm_ymm_imm8, &[x], 8));
                let (y_odd, even) = (self.op(AND_NOT, &[low, y]), self.op(WORDS, &[x, y]));
                let (odd, even) = (self.op(WORDS, &[x_odd, y_odd]), self.op(AND, &[even, low]));
                Some(self.op(OR, &[odd, even]))
            }
            2 => Some(self.op(WORDS, &[x, y])),
            4 => Some(self.op(VEX_Vpmulld_ymm_ymm_ymmm256, &[x, y])),
            _ => {
                let crossed = [[x, y], [y, x]].map(|[high, low]| {
                    let high = self.op_with(VEX_Vpsrlq_ymm_ymm_imm8, &[high], 32);
                    self.op(HALVES, &[high, low])
                });
                let high = self.sized(ADD, size, &crossed)?;
                let parts = [self.op_with(VEX_Vpsllq_ymm_ymm_imm8, &[high], 32), self.op(HALVES, &[x, y])];
                self.sized(ADD, size, &parts)
            }
        }
    }

    fn compare(&mut self, dtype: DType, x: Id, y: Id, predicate: u8) -> Id {
        let codes = [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, VEX_Vcmppd_ymm_ymm_ymmm256_imm8];
        self.op_with(codes[usize::from(dtype == DType::F64)], &[x, y], predicate)
    }

    fn number(&mut self, dtype: DType, value: f64) -> Id {
        self.constant(Constant::from_float(dtype, value))
    }

    fn float(&mut self, op: Op, dtype: DType, x: Id, y: Id) -> Option<Id> {
        let pick = |single, double| if dtype == DType::F32 { single } else { double };
        let round = pick(VEX_Vroundps_ymm_ymmm256_imm8, VEX_Vroundpd_ymm_ymmm256_imm8);
        let sign = self.number(dtype, -0.0);
        Some(match op {
            Op::Add => self.op(pick(VEX_Vaddps_ymm_ymm_ymmm256, VEX_Vaddpd_ymm_ymm_ymmm256), &[x, y]),
            Op::Subtract => self.op(pick(VEX_Vsubps_ymm_ymm_ymmm256, VEX_Vsubpd_ymm_ymm_ymmm256), &[x, y]),
            Op::Multiply | Op::Square => {
                self.op(pick(VEX_Vmulps_ymm_ymm_ymmm256, VEX_Vmulpd_ymm_ymm_ymmm256), &[x, y])
            }
            Op::Divide => self.op(pick(VEX_Vdivps_ymm_ymm_ymmm256, VEX_Vdivpd_ymm_ymm_ymmm256), &[x, y]),
            Op::Reciprocal => {
                let one = self.number(dtype, 1.0);
                self.float(Op::Divide, dtype, one, x)?
            }
            Op::Sqrt => self.op(pick(VEX_Vsqrtps_ymm_ymmm256, VEX_Vsqrtpd_ymm_ymmm256), &[x]),
            Op::Positive => x,
            Op::Negative => self.op(XOR, &[x, sign]),
            Op::Abs => self.op(AND_NOT, &[sign, x]),
            Op::Copysign => {
                let parts = [self.op(AND_NOT, &[sign, x]), self.op(AND, &[sign, y])];
                self.op(OR, &parts)
            }
            Op::Round => self.op_with(round, &[x], rounding::NEAREST),
            Op::Floor => self.op_with(round, &[x], rounding::DOWN),
            Op::Ceil => self.op_with(round, &[x], rounding::UP),
            Op::Trunc => self.op_with(round, &[x], rounding::TOWARD_ZERO),
            Op::Maximum | Op::Minimum => {
                let (extreme, is_nan) = (self.extreme(op, dtype, x, y), self.float(Op::IsNan, dtype, x, x)?);
                self.select(is_nan, x, extreme)
            }
            Op::Equal => self.compare(dtype, x, y, predicate::EQUAL),
            Op::NotEqual => self.compare(dtype, x, y, predicate::NOT_EQUAL),
            Op::Less => self.compare(dtype, x, y, predicate::LESS),
            Op::LessEqual => self.compare(dtype, x, y, predicate::LESS_EQUAL),
            Op::Greater => self.compare(dtype, x, y, predicate::GREATER),
            Op::GreaterEqual => self.compare(dtype, x, y, predicate::GREATER_EQUAL),
            Op::IsNan => self.compare(dtype, x, x, predicate::UNORDERED),
            Op::IsFinite | Op::IsInf => {
                let (magnitude, infinity) = (self.op(AND_NOT, &[sign, x]), self.number(dtype, f64::INFINITY));
                self.float(if op == Op::IsInf { Op::Equal } else { Op::Less }, dtype, magnitude, infinity)?
            }
            _ => return None,
        })
    }

    /// The maximum or the minimum, which is `y` if either is NaN.
    fn extreme(&mut self, op: Op, dtype: DType, x: Id, y: Id) -> Id {
        let code = match (op, dtype) {
            (Op::Maximum, DType::F32) => VEX_Vmaxps_ymm_ymm_ymmm256,
            (Op::Maximum, _) => VEX_Vmaxpd_ymm_ymm_ymmm256,
            (_, DType::F32) => VEX_Vminps_ymm_ymm_ymmm256,
            _ => VEX_Vminpd_ymm_ymm_ymmm256,
        };
        self.op(code, &[x, y])
    }

    fn cast(&mut self, x: Value, from: DType, to: DType) -> Option<Id> {
        use DType::{Bool, F16, F32, F64, I32, U32};
        let fits_i32 = |dtype: DType| dtype == I32 || (dtype.is_integer() && dtype.size() < 4);
        Some(match (from, to) {
            (F16, F32) => self.compute(VEX_Vcvtph2ps_ymm_xmmm128, Halves::Argument, &[x.id], None),
            (F32, F16) => self.compute(VEX_Vcvtps2ph_xmmm128_ymm_imm8, Halves::Result, &[x.id], Some(0)),
            _ if from.is_half() || to.is_half() || to.is_complex() => return None,
            _ if from == to => x.id,
            (Bool, _) => self.one_where(x, to),
            (F32 | F64, Bool) => {
                let zero = self.bits(1, 0);
                self.compare(from, x.id, zero, predicate::NOT_EQUAL)
            }
            (_, Bool) => self.is_not_zero(x.id, x.size),
            (F32, F64) => self.compute(VEX_Vcvtps2pd_ymm_xmmm128, Halves::Argument, &[x.id], None),
            (F64, F32) => self.compute(VEX_Vcvtpd2ps_xmm_ymmm256, Halves::Result, &[x.id], None),
            (F32 | F64, _) if fits_i32(to) => self.saturate(x.id, from, to),
            (_, F32) if fits_i32(from) => {
                let words = self.resize(x, 4, is_signed(from));
                self.op(VEX_Vcvtdq2ps_ymm_ymmm256, &[words])
            }
            (_, F64) if fits_i32(from) => {
                let words = self.resize(x, 4, is_signed(from));
                self.compute(VEX_Vcvtdq2pd_ymm_xmmm128, Halves::Argument, &[words], None)
            }
            // Each half converts exactly, so only their sum rounds.
            (U32, F32 | F64) => {
                let (low_bits, weight) = (self.bits(4, 0xffff), self.number(to, 65536.0));
                let halves =
                    [self.op_with(VEX_Vpsrld_ymm_ymm_imm8, &[x.id], 16), self.op(AND, &[x.id, low_bits])];
                let [high, low] = halves.map(|id| self.cast(Value { id, size: 4 }, I32, to));
                let high = self.float(Op::Multiply, to, high?, weight)?;
                self.float(Op::Add, to, high, low?)?
            }
            _ if from.is_integer() && to.is_integer() => self.resize(x, to.size(), is_signed(from)),
            _ => return None,
        })
    }

    /// Converts a float to an integer whose range is within that of `i32`.
    fn saturate(&mut self, x: Id, from: DType, to: DType) -> Id {
        let is_number = self.compare(from, x, x, predicate::ORDERED);
        let x = self.op(AND, &[x, is_number]);
        let [least, greatest] =
            [Constant::least(to), Constant::greatest(to)].map(|end| self.constant(end.cast(from)));
        if (from, to) == (DType::F32, DType::I32) {
            // Whatever is out of range converts to the least value, whose complement is the greatest.
            let too_great = self.compare(from, x, greatest, predicate::GREATER_EQUAL);
            let words = self.op(VEX_Vcvttps2dq_ymm_ymmm256, &[x]);
            return self.op(XOR, &[words, too_great]);
        }
        let x = self.extreme(Op::Maximum, from, x, least);
        let x = self.extreme(Op::Minimum, from, x, greatest);
        let id = match from {
            DType::F32 => self.op(VEX_Vcvttps2dq_ymm_ymmm256, &[x]),
            _ => self.compute(VEX_Vcvttpd2dq_xmm_ymmm256, Halves::Result, &[x], None),
        };
        self.resize(Value { id, size: 4 }, to.size(), true)
    }

    /// Extends or truncates integers or masks.
    fn resize(&mut self, x: Value, size: usize, signed: bool) -> Id {
        let codes = match (x.size, size) {
            (from, to) if from == to => return x.id,
            (1, 2) => [VEX_Vpmovzxbw_ymm_xmmm128, VEX_Vpmovsxbw_ymm_xmmm128],
            (1, 4) => [VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovsxbd_ymm_xmmm64],
            (1, 8) => [VEX_Vpmovzxbq_ymm_xmmm32, VEX_Vpmovsxbq_ymm_xmmm32],
            (2, 4) => [VEX_Vpmovzxwd_ymm_xmmm128, VEX_Vpmovsxwd_ymm_xmmm128],
            (2, 8) => [VEX_Vpmovzxwq_ymm_xmmm64, VEX_Vpmovsxwq_ymm_xmmm64],
            (4, 8) => [VEX_Vpmovzxdq_ymm_xmmm128, VEX_Vpmovsxdq_ymm_xmmm128],
            _ => return self.truncate(x, size),
        };
        self.compute(codes[usize::from(signed)], Halves::Argument, &[x.id], None)
    }

    /// Each half of the register moves its bytes to where they belong, and then the two are laid together.
    fn truncate(&mut self, x: Value, size: usize) -> Id {
        const HALF: usize = VECTOR_BYTES / 2;
        let shuffle = self.bytes(std::array::from_fn(|at| {
            let source = at % HALF / size * x.size + at % size;
            if source / HALF == at / HALF { (source % HALF) as u8 } else { super::emit::NO_BYTE }
        }));
        let moved = self.op(VEX_Vpshufb_ymm_ymm_ymmm256, &[x.id, shuffle]);
        if self.lanes * x.size <= HALF {
            return moved;
        }
        let high = self.compute(VEX_Vextracti128_xmmm128_ymm_imm8, Halves::Result, &[moved], Some(1));
        self.op(OR, &[moved, high])
    }
}
