//! Collects Oclgrind's reports of races and bad accesses, which do not change a program's exit status.

use std::fs::File;
use std::process::Command;
use std::{io, thread};

use anyhow::Result;
use tempfile::TempDir;

use crate::process;

/// Has `run` run `command` with race detection on, copies Oclgrind's reports to standard error as they
/// come, and counts them.
pub fn watch<T>(command: &mut Command, run: impl FnOnce(&mut Command) -> Result<T>) -> Result<(T, usize)> {
    // The log is a named pipe. Each new OpenCL context would truncate a plain file, and standard error
    // would miss the reports of a child process whose output a test captures.
    let folder = TempDir::with_prefix("strideq-oclgrind-")?;
    let pipe = folder.path().join("log");
    process::run(Command::new("mkfifo").arg(&pipe))?;
    // While this end is open, opening does not block and the reader sees no end between two contexts.
    let keep_open = File::options().read(true).write(true).open(&pipe)?;
    let reader = File::open(&pipe)?;
    let log = thread::spawn(|| process::tee(reader, io::stderr()));

    let result = run(command.env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_LOG", &pipe));
    drop(keep_open);
    let log = log.join().expect("copying does not panic")?;
    Ok((result?, count_reports(&log)))
}

/// Oclgrind logs nothing but faults, so every kind counts, known to us or not. Each report opens with an
/// unindented line after an empty one.
fn count_reports(log: &str) -> usize {
    log.split("\n\n")
        .filter(|block| block.trim_start_matches('\n').starts_with(|c: char| !c.is_whitespace()))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BAD_WRITE: &str = "
Invalid write of size 4 at global memory address 0x1000000000010
\tKernel: k
\tEntity: Global(4,0,0) Local(0,0,0) Group(4,0,0)
\tAt line 1 (column 48) of input.cl:
\t
";

    const RACE: &str = "
Write-write data race at global memory address 0x1000000000000
\tKernel: k
\t
\tFirst entity:  Global(1,0,0) Local(0,0,0) Group(1,0,0)
\t
\tSecond entity: Group(0,0,0)
\t
";

    #[test]
    fn counts_each_report_once() {
        assert_eq!(count_reports(""), 0);
        assert_eq!(count_reports(BAD_WRITE), 1);
        assert_eq!(count_reports(RACE), 1);
        assert_eq!(count_reports(&[RACE, BAD_WRITE, RACE].concat()), 3);
        assert_eq!(count_reports("\nOCLGRIND FATAL ERROR (WorkItem.cpp:1)\nUnsupported instruction\n"), 1);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_report_survives_the_reopening_of_the_log() {
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo '(a mock report)' > "$OCLGRIND_LOG"; : > "$OCLGRIND_LOG""#]);
        assert_eq!(watch(&mut command, process::run).unwrap().1, 1);
    }
}
