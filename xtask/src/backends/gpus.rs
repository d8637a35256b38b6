//! The GPUs that the machine's own drivers offer.

use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::process;

/// The API through which a GPU is reached.
#[derive(Debug, PartialEq, Eq)]
pub enum Backend {
    Cuda,
    OpenCl,
}

/// One GPU through one backend; a card that has both drivers appears twice.
#[derive(Debug)]
pub struct Gpu {
    pub selector: String,
    pub name: String,
    pub backend: Backend,
}

/// Runs `devices`, a `strideq devices --json` command, and keeps the GPUs.
pub fn list(devices: &mut Command) -> Result<Vec<Gpu>> {
    parse(&process::read(devices)?).context("cannot read the output of `strideq devices --json`")
}

fn parse(json: &str) -> Result<Vec<Gpu>> {
    let mut gpus = Vec::new();
    for device in serde_json::from_str::<Vec<Value>>(json)? {
        let field = |key| device[key].as_str().with_context(|| format!("no string `{key}` in {device}"));
        if field("type")? == "gpu" {
            let backend = match field("backend")? {
                "cuda" => Backend::Cuda,
                "opencl" => Backend::OpenCl,
                other => bail!("a GPU has the unknown backend `{other}`"),
            };
            gpus.push(Gpu { selector: field("selector")?.into(), name: field("name")?.into(), backend });
        }
    }
    Ok(gpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_gpus() {
        let json = r#"[
            {"selector": "opencl:0", "backend": "opencl", "name": "pthread", "type": "cpu"},
            {"selector": "opencl:1", "backend": "opencl", "name": "Arc", "type": "gpu"},
            {"selector": "cuda:0", "backend": "cuda", "name": "H100", "type": "gpu", "memory": 80}
        ]"#;
        let gpus = parse(json).unwrap();
        let found: Vec<_> = gpus.iter().map(|gpu| (gpu.selector.as_str(), &gpu.backend)).collect();
        assert_eq!(found, [("opencl:1", &Backend::OpenCl), ("cuda:0", &Backend::Cuda)]);
    }

    #[test]
    fn a_changed_format_is_not_taken_for_no_gpu() {
        assert!(parse(r#"[{"selector": "cuda:0", "kind": "gpu"}]"#).is_err());
        assert!(parse("").is_err());
    }
}
