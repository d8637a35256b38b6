//! The table that ends a run.

use std::fmt;

use anyhow::Result;

use super::tally::Tally;
use crate::tools::NotInstalled;

/// How a row ended.
pub enum Outcome {
    Ran(Tally),
    Skipped(String),
}

impl Outcome {
    /// Every error is a failure, except that a missing tool is excused unless we tried to `install` it.
    pub fn new(result: Result<Tally>, install: bool) -> Self {
        let problem = match result {
            Ok(tally) => return Self::Ran(tally),
            Err(error) => match error.downcast_ref() {
                Some(NotInstalled(name)) if install => format!("{name} could not be installed"),
                Some(missing) => return Self::Skipped(missing.to_string()),
                None => format!("{error:#}"),
            },
        };
        let mut tally = Tally::default();
        tally.fail(problem);
        Self::Ran(tally)
    }
}

/// Named rows, displayed one to a line and followed by their totals.
#[derive(Default)]
pub struct Report {
    rows: Vec<(String, Outcome)>,
}

impl Report {
    /// Appends a row.
    pub fn add(&mut self, name: &str, outcome: Outcome) {
        self.rows.push((name.into(), outcome));
    }

    /// The failures of all rows.
    pub fn failed(&self) -> usize {
        self.tallies().map(|tally| tally.failed).sum()
    }

    fn tallies(&self) -> impl Iterator<Item = &Tally> {
        self.rows.iter().filter_map(|(_, outcome)| match outcome {
            Outcome::Ran(tally) => Some(tally),
            Outcome::Skipped(_) => None,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, outcome) in &self.rows {
            match outcome {
                Outcome::Ran(tally) => writeln!(f, "{name:width$}  {tally}")?,
                Outcome::Skipped(reason) => writeln!(f, "{name:width$}  skipped: {reason}")?,
            }
        }
        let passed: usize = self.tallies().map(|tally| tally.passed).sum();
        write!(f, "{passed} passed, {} failed", self.failed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(error: anyhow::Error, install: bool) -> String {
        let mut report = Report::default();
        report.add("cpu", Outcome::Ran(Tally::parse("test result: ok. 2 passed; 0 failed;", true)));
        report.add("opencl", Outcome::new(Err(error), install));
        report.to_string()
    }

    #[test]
    fn a_missing_driver_is_skipped_without_install() {
        let table = table(NotInstalled("PoCL").into(), false);
        assert!(table.contains("opencl  skipped: PoCL is not installed"), "{table}");
        assert!(table.ends_with("\n2 passed, 0 failed"), "{table}");
    }

    #[test]
    fn a_missing_driver_fails_with_install() {
        let expected = "cpu     2 passed, 0 failed\n\
                        opencl  0 passed, 1 failed (PoCL could not be installed)\n\
                        2 passed, 1 failed";
        assert_eq!(table(NotInstalled("PoCL").into(), true), expected);
    }

    #[test]
    fn a_broken_driver_always_fails() {
        assert!(table(anyhow::anyhow!("does not load"), false).ends_with("\n2 passed, 1 failed"));
    }
}
