//! Operands that lie against pages which nothing may touch.

use strideq_ir::{Constant, DType};
use strideq_kernels::cpu::{Isa, Job, Operands, Setting};
use strideq_kernels::{Pass, Source};

/// A multiple of any system's page.
const GUARD: usize = 1 << 16;

const FILLER: u8 = 0xa5;

pub struct Buffer {
    mapping: memmap2::MmapMut,
    range: std::ops::Range<usize>,
    dtype: DType,
}

impl Buffer {
    /// Its last element touches a guard if `at_end`, and otherwise its first.
    pub fn new(dtype: DType, len: usize, at_end: bool) -> Self {
        let (bytes, room) = (len * dtype.size(), (len * dtype.size()).next_multiple_of(GUARD));
        let mut mapping = memmap2::MmapMut::map_anon(room + 2 * GUARD).unwrap();
        #[cfg(unix)]
        for guard in [0, GUARD + room] {
            // SAFETY: the pages are within the mapping, and no slice of them is read.
            let status =
                unsafe { libc::mprotect(mapping[guard..].as_mut_ptr().cast(), GUARD, libc::PROT_NONE) };
            assert_eq!(status, 0);
        }
        let start = GUARD + if at_end { room - bytes } else { 0 };
        mapping[start..start + bytes].fill(FILLER);
        Self { mapping, range: start..start + bytes, dtype }
    }

    pub fn of(dtype: DType, values: impl ExactSizeIterator<Item = Constant>, at_end: bool) -> Self {
        let mut buffer = Self::new(dtype, values.len(), at_end);
        for (element, value) in buffer.mapping[buffer.range.clone()].chunks_mut(dtype.size()).zip(values) {
            element.copy_from_slice(&value.to_ne_bytes()[..dtype.size()]);
        }
        buffer
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapping[self.range.clone()]
    }

    /// The bits of each real element, with every NaN the same.
    pub fn bits(&self) -> Vec<u64> {
        let real = self.dtype.real();
        let bits = self
            .bytes()
            .chunks(real.size())
            .map(|bytes| bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte)));
        bits.map(|bits| {
            if real.is_float() && Constant::from_bits(real, bits).to_float().is_nan() { !0 } else { bits }
        })
        .collect()
    }
}

/// Runs a pass whose space lies within these buffers, one for each input that is in memory.
pub fn run(pass: &Pass, inputs: &[Buffer], output: &mut Buffer, isa: Isa, compiles: bool) -> Job {
    let mut inputs = inputs.iter().map(|input| input.bytes().as_ptr().expose_provenance());
    let addresses = pass
        .program
        .inputs
        .iter()
        .map(|source| if *source == Source::Position { 0 } else { inputs.next().unwrap() });
    let output = output.mapping[output.range.clone()].as_mut_ptr().expose_provenance();
    let addresses = addresses.chain([output]).map(|address| address as isize).collect();
    let job = Job::new(pass, Setting { isa, in_place: false, compiles });
    // SAFETY: a test's pass stays within its buffers, and writes each element of the output once.
    unsafe { job.run(&Operands { addresses, scalars: pass.scalars.clone() }) };
    job
}
