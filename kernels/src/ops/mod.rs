//! [`Op`], generated from the table of elementwise functions.

pub(crate) mod lowering;
mod table;

use lowering::*;
use strideq_ir::{Builder, DType, MathFn, Value};

use crate::cpu::Isa;
use crate::cpu::lanes::{Lanewise, Map, MapLoop, MathMap, greater_of, lesser_of, wrapping_power};
use crate::{elementwise_functions, math};

/// The dtypes that a function takes. Each has a trait of the same name in the typed API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Every dtype.
    Scalar,
    /// Integers and floats.
    Number,
    /// Signed and unsigned integers.
    Integer,
    /// Floats.
    Float,
    /// Integers and `bool`.
    Bitwise,
    /// `bool`.
    Logical,
}

impl Domain {
    /// Whether `dtype` is one of these.
    pub fn contains(self, dtype: DType) -> bool {
        match self {
            Self::Scalar => true,
            Self::Number => dtype != DType::Bool,
            Self::Integer => dtype.is_integer(),
            Self::Float => dtype.is_float(),
            Self::Bitwise => !dtype.is_float(),
            Self::Logical => dtype == DType::Bool,
        }
    }
}

/// Returns `$body` from the enclosing function, with `T` as the type of `$dtype`, if the domain has it.
macro_rules! return_for {
    (Signed, $($rest:tt)*) => { return_for!([i8, i16, i32, i64], $($rest)*) };
    (Unsigned, $($rest:tt)*) => { return_for!([u8, u16, u32, u64], $($rest)*) };
    (Float, $($rest:tt)*) => { return_for!([f32, f64], $($rest)*) };
    (Logical, $($rest:tt)*) => { return_for!([bool], $($rest)*) };
    (Integer, $($rest:tt)*) => {{ return_for!(Signed, $($rest)*); return_for!(Unsigned, $($rest)*) }};
    (Number, $($rest:tt)*) => {{ return_for!(Integer, $($rest)*); return_for!(Float, $($rest)*) }};
    (Bitwise, $($rest:tt)*) => {{ return_for!(Integer, $($rest)*); return_for!(Logical, $($rest)*) }};
    (Scalar, $($rest:tt)*) => {{ return_for!(Number, $($rest)*); return_for!(Logical, $($rest)*) }};
    ([$($rust:ty),*], $dtype:expr, $body:expr) => {{$(
        if $dtype == <$rust as strideq_ir::Primitive>::DTYPE {
            type T = $rust;
            return $body;
        }
    )*}};
}
pub(crate) use return_for;

macro_rules! arity {
    ([$x:ident]) => {
        1
    };
    ([$x:ident, $y:ident]) => {
        2
    };
}

macro_rules! result {
    (type Same) => {
        T
    };
    (type Bool) => {
        bool
    };
    (is_bool Same) => {
        false
    };
    (is_bool Bool) => {
        true
    };
}

macro_rules! cpu_loop {
    ($isa:ident, $args:tt, $result:ident, [$function:ident]) => {
        $isa.select::<MathMap<math::$function, T, { arity!($args) }>>()
    };
    ($isa:ident, $args:tt, $result:ident, ($body:expr)) => {{
        struct Body;
        impl Lanewise<{ arity!($args) }> for Body {
            type In = T;
            type Out = result!(type $result);

            #[inline(always)]
            fn apply($args: [T; arity!($args)]) -> Self::Out {
                $body
            }
        }
        $isa.select::<Map<Body, { arity!($args) }>>()
    }};
}

macro_rules! is_math {
    ([$function:ident]) => {
        true
    };
    (($body:expr)) => {
        false
    };
}

macro_rules! define_ops {
    ($k:ident; $(
        $(#[$doc:meta])* $variant:ident $name:ident $args:tt: $domain:ident -> $result:ident {
            cpu { $($case:ident => $cpu:tt),* }
            gpu ($gpu:expr)
        }
    )*) => {
        /// An elementwise function, whose arguments all have one dtype.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($(#[$doc])* $variant,)*
        }

        impl Op {
            /// Every function, by name.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The Array API's name.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($name),)* }
            }

            /// The number of arguments.
            pub fn arity(self) -> usize {
                match self { $(Self::$variant => arity!($args),)* }
            }

            /// The dtypes that the arguments may have.
            pub fn domain(self) -> Domain {
                match self { $(Self::$variant => Domain::$domain,)* }
            }

            /// Whether the result is a `bool` whatever the arguments' dtype.
            pub fn is_predicate(self) -> bool {
                match self { $(Self::$variant => result!(is_bool $result),)* }
            }

            /// Whether an element takes many instructions, so that computing it twice is a waste.
            pub fn is_costly(self) -> bool {
                match self { $(Self::$variant => [$(is_math!($cpu)),*].contains(&true),)* }
            }

            pub(crate) fn cpu_loop(self, dtype: DType, isa: Isa) -> MapLoop {
                match self {$(
                    Self::$variant => { $(return_for!($case, dtype, cpu_loop!(isa, $args, $result, $cpu));)* }
                )*}
                unreachable!("{} has no loop for {dtype}", self.name())
            }

            pub(crate) fn lower(self, $k: &Builder, arguments: &[Value]) -> Value {
                match (self, arguments) {
                    $((Self::$variant, &$args) => $gpu,)*
                    _ => unreachable!("{} was given {} arguments", self.name(), arguments.len()),
                }
            }
        }
    };
}

elementwise_functions!(define_ops);
