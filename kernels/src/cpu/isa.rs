//! One copy of each loop for every instruction set, and the choice among them.
//!
//! A program resolves its loops to plain function pointers once, and a test can name any level
//! that the CPU has. Crates that dispatch inside each call offer neither.

use std::sync::LazyLock;

/// A loop that the compiler vectorises once it is inlined into a function with the right features.
pub trait Loop {
    /// What one call works on.
    type Args;

    /// Implementations are `#[inline(always)]`. `FMA` says whether `mul_add` is one instruction.
    ///
    /// # Safety
    ///
    /// The pointers in `args` must be valid as their type describes.
    unsafe fn run<const FMA: bool>(args: Self::Args);
}

const BASELINE_FMA: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    /// What the build's target guarantees: SSE2 on x86-64, NEON with FMA on AArch64.
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

macro_rules! x86_levels {
    ($($level:ident $shim:ident: $($feature:tt),*;)*) => {
        $(
            #[cfg(target_arch = "x86_64")]
            $(#[target_feature(enable = $feature)])*
            unsafe fn $shim<L: Loop>(args: L::Args) {
                // SAFETY: the caller's promise is the loop's.
                unsafe { L::run::<true>(args) }
            }
        )*

        impl Isa {
            /// Every level that this CPU has, the best last.
            pub fn available() -> impl DoubleEndedIterator<Item = Self> {
                let levels = [
                    Some(Level::Baseline),
                    $(
                        #[cfg(target_arch = "x86_64")]
                        ($(is_x86_feature_detected!($feature))&&*).then_some(Level::$level),
                    )*
                ];
                levels.into_iter().flatten().map(Self)
            }

            /// The copy of a loop for this level, which `available` has found the CPU to have.
            pub fn select<L: Loop>(self) -> unsafe fn(L::Args) {
                match self.0 {
                    Level::Baseline => L::run::<BASELINE_FMA>,
                    $(
                        #[cfg(target_arch = "x86_64")]
                        Level::$level => $shim::<L>,
                    )*
                }
            }
        }
    };
}

x86_levels! {
    Avx2 avx2: "avx2", "fma", "bmi1", "bmi2";
    Avx512 avx512: "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx2", "fma", "bmi1", "bmi2";
}

impl Isa {
    /// The widest level that this CPU has.
    pub fn best() -> Self {
        static BEST: LazyLock<Isa> =
            LazyLock::new(|| Isa::available().next_back().unwrap_or(Isa(Level::Baseline)));
        *BEST
    }

    /// Whether loops at this level may use the instructions that convert `f16`s.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn has_f16c(self) -> bool {
        self.0 != Level::Baseline && is_x86_feature_detected!("f16c")
    }

    /// Whether code that is made at run time may use the instructions that it needs.
    pub fn runs_chains(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.has_f16c();
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// As `select`, but with no copy for AVX-512, since each copy lengthens every user's first build.
    ///
    /// It is for loops that wait for memory, or that a compiled chain replaces when they run often.
    pub(crate) fn select_narrow<L: Loop>(self) -> unsafe fn(L::Args) {
        match self.0 {
            Level::Baseline => L::run::<BASELINE_FMA>,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 | Level::Avx512 => avx2::<L>,
        }
    }

    /// A copy of `Dense` if the data is, and else of `General`.
    ///
    /// Each copy is compiled in the user's crate, so the two that would gain least are left out.
    pub fn select_either<Dense: Loop, General: Loop<Args = Dense::Args>>(
        self,
        dense: bool,
    ) -> unsafe fn(Dense::Args) {
        match (self.0, dense) {
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, true) => avx512::<Dense>,
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, true) => avx2::<Dense>,
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2 | Level::Avx512, false) => avx2::<General>,
            #[cfg(not(target_arch = "x86_64"))]
            (Level::Baseline, true) => Dense::run::<BASELINE_FMA>,
            (Level::Baseline, _) => General::run::<BASELINE_FMA>,
        }
    }
}
