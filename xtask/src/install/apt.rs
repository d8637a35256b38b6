//! System packages on Debian and Ubuntu.

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::process;

/// Whether `package` is unpacked and configured.
pub fn is_installed(package: &str) -> bool {
    let query = Command::new("dpkg-query").args(["-W", "-f", "${db:Status-Status}\n", package]).output();
    query.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).lines().any(|line| line == "installed"))
}

/// Installs `packages`, through sudo unless we are root.
pub fn install(packages: &[&str]) -> Result<()> {
    ensure!(
        process::succeeds(Command::new("apt-get").arg("--version")),
        "this system has no apt-get; install its equivalents of {}",
        packages.join(" "),
    );
    // One unreachable source fails the update, though the others may well have our packages.
    if let Err(error) = process::run(apt_get()?.arg("update")) {
        eprintln!("warning: {error:#}");
    }
    process::run(apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(packages))
}

fn apt_get() -> Result<Command> {
    let is_root = process::read(Command::new("id").arg("-u"))?.trim() == "0";
    // Both programs take variables as arguments; sudo would drop one from the environment.
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-q", "-o", "DPkg::Lock::Timeout=300"]);
    command.stdin(Stdio::null());
    Ok(command)
}
