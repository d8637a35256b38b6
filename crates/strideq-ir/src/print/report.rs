//! The kernel's side of faults and prints, in the layout that [`ReportFormat`] reads.

use std::fmt::{self, Write};

use super::to_bits;
use crate::report::{CLAIMED, Channel, DROPPED_HIGH, DROPPED_LOW, FAULT_AT, KEPT, LOG_AT};
use crate::{Kernel, ReportFormat, Value};

pub(super) const PARAMS: [&str; 2] = ["GLOBAL u32 *counters", "GLOBAL u64 *record"];

pub(super) fn write_support(out: &mut impl Write, format: &ReportFormat) -> fmt::Result {
    if !format.prints() {
        return Ok(());
    }
    let (capacity, width) = (format.log_capacity(), format.entry_words());
    // The count of kept prints is put back once the log is full, so that it cannot wrap around.
    writeln!(
        out,
        "FUNCTION u32 claim_entry(GLOBAL u32 *counters)
{{
    const u32 entry = ATOMIC_ADD_U32(counters + {KEPT}, 1u);
    if (entry < {capacity}u) return {LOG_AT}u + entry * {width}u;
    ATOMIC_EXCHANGE_U32(counters + {KEPT}, {capacity}u);
    if (ATOMIC_ADD_U32(counters + {DROPPED_LOW}, 1u) == 0xffffffffu) ATOMIC_ADD_U32(counters + {DROPPED_HIGH}, 1u);
    return 0;
}}
"
    )
}

/// Only the item that claims an entry writes to it, so plain stores do.
pub(super) fn write_site(
    out: &mut impl Write,
    kernel: &Kernel,
    site: usize,
    values: &[Value],
) -> fmt::Result {
    let values = values.iter().map(|value| to_bits(value, kernel.value_types[value.0]));
    let mut words = std::iter::once((site + 1).to_string()).chain(values).enumerate();
    if kernel.sites[site].channel == Channel::Fault {
        write!(out, "if (!ATOMIC_EXCHANGE_U32(counters + {CLAIMED}, 1u)) {{")?;
        words.try_for_each(|(at, word)| write!(out, " record[{}] = {word};", FAULT_AT + at))?;
        out.write_str(" }")
    } else {
        out.write_str("{ const u32 entry = claim_entry(counters); if (entry) {")?;
        words.try_for_each(|(at, word)| write!(out, " record[entry + {at}] = {word};"))?;
        out.write_str(" } }")
    }
}
