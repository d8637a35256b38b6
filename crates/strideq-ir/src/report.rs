//! Faults and prints: what a kernel leaves for the host, and how the host reads it.
//!
//! A kernel with reports takes two hidden pointers after its own parameters:
//!
//! - four `u32` *counters*, which it changes only with atomics, so they can be in device memory;
//! - a *record* of `u64` words, which it changes only with plain stores, so that can be in host memory.
//!
//! The record holds room for a copy of the counters, then an entry for the fault, then one for each
//! print. An entry is its site's position plus one, and then the site's values.

use std::fmt;
use std::sync::Arc;

/// The most values that one fault or print takes.
pub const MAX_REPORT_VALUES: usize = 30;

/// The size of the hidden parameters of a kernel with reports.
pub const REPORT_PARAM_BYTES: usize = 16;

// Positions among the counters.
pub(crate) const CLAIMED: usize = 0;
pub(crate) const KEPT: usize = 1;
pub(crate) const DROPPED_LOW: usize = 2;
pub(crate) const DROPPED_HIGH: usize = 3;

// Positions in the record.
pub(crate) const FAULT_AT: usize = ReportFormat::COUNTER_BYTES / 8;
pub(crate) const LOG_AT: usize = FAULT_AT + 1 + MAX_REPORT_VALUES;

/// The size of the record of a kernel that prints.
const LOG_WORDS: usize = (1 << 20) / 8;

/// Makes a report's text on the host, from each value's bits as [`Constant::bits`](crate::Constant::bits) has them.
#[derive(Clone)]
#[allow(clippy::type_complexity)]
pub struct Message(pub Arc<dyn Fn(&[u64]) -> String + Send + Sync>);

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Message").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Fault,
    Stdout,
    Stderr,
}

/// One place in a kernel that reports.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub channel: Channel,
    pub message: Message,
    pub values: usize,
}

/// A run of text for one of the process's streams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printed {
    /// Whether it is for standard error.
    pub to_stderr: bool,
    /// What to write, verbatim.
    pub text: String,
}

/// How to read the record of one kernel.
#[derive(Clone, Debug)]
pub struct ReportFormat {
    sites: Vec<Site>,
    /// The most values that one of its prints has, if it has any prints.
    widest_print: Option<usize>,
}

impl ReportFormat {
    /// The size of the counters, which must start as zero.
    pub const COUNTER_BYTES: usize = 16;

    /// The words at the head of a record. They must start as zero, and stay so unless something is reported.
    pub const HEAD_WORDS: usize = FAULT_AT + 1;

    pub(crate) fn new(sites: Vec<Site>, widest_print: Option<usize>) -> Self {
        Self { sites, widest_print }
    }

    /// Whether the kernel prints. If so, the counters must be copied to the record's head before it is read.
    pub fn prints(&self) -> bool {
        self.widest_print.is_some()
    }

    /// The size of the record, which depends only on whether the kernel [`prints`](Self::prints).
    pub fn record_words(&self) -> usize {
        if self.prints() { LOG_WORDS } else { LOG_AT }
    }

    /// The text of the launch's first fault.
    pub fn fault(&self, record: &[u64]) -> Option<String> {
        self.entry(&record[FAULT_AT..]).map(|(_, text)| text)
    }

    /// What the launch printed, in order, and last a note if the log was too small.
    pub fn printed(&self, record: &[u64]) -> Vec<Printed> {
        let mut runs: Vec<Printed> = Vec::new();
        let mut add = |to_stderr, text: String| match runs.last_mut() {
            Some(run) if run.to_stderr == to_stderr => run.text.push_str(&text),
            _ => runs.push(Printed { to_stderr, text }),
        };
        let kept = counter(record, KEPT);
        let entries = record[LOG_AT..].chunks_exact(self.entry_words()).take(kept as usize);
        entries
            .filter_map(|entry| self.entry(entry))
            .for_each(|(channel, text)| add(channel == Channel::Stderr, text));
        let dropped = counter(record, DROPPED_HIGH) << 32 | counter(record, DROPPED_LOW);
        if dropped > 0 {
            add(
                true,
                format!(
                    "strideq: a launch's log is full after {kept} prints, so {dropped} more were dropped\n"
                ),
            );
        }
        runs
    }

    pub(crate) fn entry_words(&self) -> usize {
        1 + self.widest_print.unwrap_or(0)
    }

    pub(crate) fn log_capacity(&self) -> usize {
        (LOG_WORDS - LOG_AT) / self.entry_words()
    }

    fn entry(&self, words: &[u64]) -> Option<(Channel, String)> {
        let site = self.sites.get((words[0] as usize).checked_sub(1)?)?;
        Some((site.channel, site.message.0(words[1..].get(..site.values)?)))
    }
}

fn counter(record: &[u64], position: usize) -> u64 {
    u32::from_ne_bytes(record[position / 2].to_ne_bytes().as_chunks().0[position % 2]).into()
}
