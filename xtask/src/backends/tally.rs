//! Counts passes and failures in the output of `cargo test`.

use std::fmt;

/// The result of one run.
#[derive(Debug, Default)]
pub struct Tally {
    pub passed: usize,
    /// Failed tests, plus one for each of `problems`.
    pub failed: usize,
    /// What went wrong outside any one test.
    problems: Vec<String>,
}

impl Tally {
    /// Adds up the summaries in `output`, the standard output of a `cargo test` that `succeeded` or not.
    pub fn parse(output: &str, succeeded: bool) -> Self {
        let mut tally = Self::default();
        let (mut started, mut finished) = (0, 0);
        for line in output.lines() {
            if is_start(line) {
                started += 1;
            } else if let Some((passed, failed)) = summary(line) {
                finished += 1;
                tally.passed += passed;
                tally.failed += failed;
            }
        }
        // A binary that calls `exit(0)` satisfies cargo, with its remaining tests unrun.
        if finished < started {
            tally.fail("a test binary crashed or exited early");
        } else if !succeeded && tally.failed == 0 {
            tally.fail(if started == 0 { "the tests did not build or start" } else { "cargo test failed" });
        } else if tally.passed + tally.failed == 0 {
            tally.fail("no test ran");
        }
        tally
    }

    /// Counts a failure that belongs to no one test.
    pub fn fail(&mut self, problem: impl Into<String>) {
        self.failed += 1;
        self.problems.push(problem.into());
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed", self.passed, self.failed)?;
        if !self.problems.is_empty() {
            write!(f, " ({})", self.problems.join("; "))?;
        }
        Ok(())
    }
}

/// Recognises `running 3 tests`.
fn is_start(line: &str) -> bool {
    let words: Vec<_> = line.split(' ').collect();
    matches!(words[..], ["running", count, "test" | "tests"] if count.parse::<usize>().is_ok())
}

/// Reads `test result: ok. 3 passed; 0 failed; ...`.
fn summary(line: &str) -> Option<(usize, usize)> {
    let words: Vec<_> = line.strip_prefix("test result: ")?.split(' ').collect();
    let [_, passed, "passed;", failed, "failed;", ..] = words[..] else { return None };
    Some((passed.parse().ok()?, failed.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASS: &str = "running 3 tests\n\ntest result: ok. 3 passed; 0 failed; 0 ignored\n";
    const FAIL: &str = "running 3 tests\n\ntest result: FAILED. 1 passed; 2 failed; 0 ignored\n";
    const EMPTY: &str = "running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored\n";
    const CRASH: &str = "running 1 test\n";

    #[track_caller]
    fn check(binaries: &[&str], succeeded: bool, expected: &str) {
        assert_eq!(Tally::parse(&binaries.concat(), succeeded).to_string(), expected);
    }

    #[test]
    fn adds_up_binaries() {
        check(&[PASS, EMPTY, PASS], true, "6 passed, 0 failed");
        check(&[PASS, FAIL], false, "4 passed, 2 failed");
    }

    #[test]
    fn a_binary_without_a_summary_fails() {
        check(&[CRASH, FAIL], false, "1 passed, 3 failed (a test binary crashed or exited early)");
        check(&[PASS, CRASH], true, "3 passed, 1 failed (a test binary crashed or exited early)");
    }

    #[test]
    fn a_failure_of_cargo_is_never_lost() {
        check(&[], false, "0 passed, 1 failed (the tests did not build or start)");
        check(&[PASS], false, "3 passed, 1 failed (cargo test failed)");
    }

    #[test]
    fn running_nothing_fails() {
        check(&[EMPTY], true, "0 passed, 1 failed (no test ran)");
    }
}
