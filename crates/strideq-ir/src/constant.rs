//! One value of any dtype.

use crate::{DType, DTypeKind};

/// A value with its dtype. Equality compares bits, so it tells the zeros apart and a NaN equals itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    dtype: DType,
    bits: u64,
}

/// A Rust type that has a [`DType`].
pub trait Primitive: Copy + PartialOrd + Send + Sync + 'static {
    /// The dtype of this type.
    const DTYPE: DType;

    /// The value's bits, zero-extended.
    #[doc(hidden)]
    fn to_word(self) -> u64;

    /// The value in the low bits of `word`.
    #[doc(hidden)]
    fn from_word(word: u64) -> Self;
}

macro_rules! primitives {
    ($($rust:ty: $dtype:ident, $to:expr, $from:expr;)*) => {$(
        impl Primitive for $rust {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn to_word(self) -> u64 {
                u64::from($to(self))
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $from(word as _)
            }
        }
    )*};
}

primitives! {
    bool: Bool, u8::from, |byte: u8| byte != 0;
    i8: I8, i8::cast_unsigned, u8::cast_signed;
    i16: I16, i16::cast_unsigned, u16::cast_signed;
    i32: I32, i32::cast_unsigned, u32::cast_signed;
    i64: I64, i64::cast_unsigned, u64::cast_signed;
    u8: U8, u8::from, std::convert::identity::<u8>;
    u16: U16, u16::from, std::convert::identity::<u16>;
    u32: U32, u32::from, std::convert::identity::<u32>;
    u64: U64, u64::from, std::convert::identity::<u64>;
    f32: F32, f32::to_bits, f32::from_bits;
    f64: F64, f64::to_bits, f64::from_bits;
}

impl<T: Primitive> From<T> for Constant {
    fn from(value: T) -> Self {
        Self { dtype: T::DTYPE, bits: value.to_word() }
    }
}

impl Constant {
    /// `value` converted as by `as`: integers wrap, floats round, and any non-zero is true.
    pub fn from_int(dtype: DType, value: i128) -> Self {
        match dtype {
            DType::Bool => (value != 0).into(),
            DType::F32 => (value as f32).into(),
            DType::F64 => (value as f64).into(),
            _ => Self { dtype, bits: value as u64 & (u64::MAX >> (64 - 8 * dtype.size())) },
        }
    }

    /// `value` converted as by `as`: integers saturate, with 0 for NaN, and any non-zero is true.
    pub fn from_float(dtype: DType, value: f64) -> Self {
        match dtype {
            DType::Bool => (value != 0.0).into(),
            DType::F32 => (value as f32).into(),
            DType::F64 => value.into(),
            _ => {
                let bits = 8 * dtype.size();
                let least = if dtype.kind() == DTypeKind::Signed { -(1 << (bits - 1)) } else { 0 };
                Self::from_int(dtype, (value as i128).clamp(least, least + (1 << bits) - 1))
            }
        }
    }

    /// The value in the low bits of `bits`.
    pub fn from_bits(dtype: DType, bits: u64) -> Self {
        if dtype == DType::Bool {
            (bits != 0).into()
        } else {
            Self { dtype, bits: bits & (u64::MAX >> (64 - 8 * dtype.size())) }
        }
    }

    /// The value that no other of `dtype` is below.
    pub fn least(dtype: DType) -> Self {
        Self::from_float(dtype, if dtype == DType::Bool { 0.0 } else { f64::NEG_INFINITY })
    }

    /// The value that no other of `dtype` is above.
    pub fn greatest(dtype: DType) -> Self {
        Self::from_float(dtype, f64::INFINITY)
    }

    /// The value's dtype.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// The value's bits, zero-extended.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value, if it is an integer or a bool.
    pub fn to_int(self) -> Option<i128> {
        let unused = 64 - 8 * self.dtype.size();
        match self.dtype.kind() {
            DTypeKind::Bool | DTypeKind::Unsigned => Some(self.bits.into()),
            DTypeKind::Signed => Some(((self.bits << unused).cast_signed() >> unused).into()),
            DTypeKind::Float => None,
        }
    }

    /// The nearest `f64`.
    pub fn to_float(self) -> f64 {
        match self.to_int() {
            Some(value) => value as f64,
            None if self.dtype == DType::F32 => f32::from_word(self.bits).into(),
            None => f64::from_word(self.bits),
        }
    }

    /// The value converted as a kernel would convert it.
    pub fn cast(self, dtype: DType) -> Self {
        self.to_int().map_or_else(|| Self::from_float(dtype, self.to_float()), |v| Self::from_int(dtype, v))
    }

    /// The value as memory holds it, in the first `dtype().size()` bytes.
    pub fn to_ne_bytes(self) -> [u8; 8] {
        let unused = if cfg!(target_endian = "big") { 64 - 8 * self.dtype.size() } else { 0 };
        (self.bits << unused).to_ne_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_match_rust() {
        assert_eq!(Constant::from(300i32).cast(DType::U8), 44u8.into());
        assert_eq!(Constant::from(-1i8).cast(DType::U64), u64::MAX.into());
        assert_eq!(Constant::from(-3e38f32).cast(DType::I16), i16::MIN.into());
        assert_eq!(Constant::from(f64::NAN).cast(DType::I64), 0i64.into());
        assert_eq!(Constant::from(f64::NAN).cast(DType::Bool), true.into());
        assert_eq!(Constant::greatest(DType::U64), u64::MAX.into());
        assert_eq!(Constant::least(DType::I64).to_int(), Some(i64::MIN.into()));
    }
}
