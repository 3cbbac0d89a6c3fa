//! `perfscribe validate`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::console::{counted, printable};
use crate::cli::{NEGATIVE_VERDICT, UNUSABLE, console};
use crate::ingest::validate::{Validation, validate};
use crate::support::{Finding, Result, Severity};

/// Check RABBIT files, journals and the input of `record`
///
/// Each file is checked against its schema and across its fields, and the files of a directory
/// against each other. Errors exit 1. Under GitHub Actions, findings become annotations.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe validate perf-results
  perfscribe validate --strict base_perf.csv")]
pub(crate) struct Arguments {
    /// Files, or directories that hold them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Arguments { paths, strict, json }: &Arguments) -> Result<u8> {
    let (mut all, mut is_complete) = (Validation::default(), true);
    for path in paths {
        match validate(path) {
            Ok(Validation { files, findings }) => {
                all.files.extend(files);
                all.findings.extend(findings);
            }
            Err(error) => {
                console::error(&error.to_string());
                is_complete = false;
            }
        }
    }
    let (errors, warnings) = (all.count(Severity::Error), all.count(Severity::Warning));
    let is_valid = errors == 0 && (warnings == 0 || !strict);
    let annotates = std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    let annotations: String = all.findings.iter().filter(|_| annotates).map(annotation).collect();
    if *json {
        // The runner reads both streams, and standard output must stay JSON.
        console::tell(&annotations);
        let valid = is_valid && is_complete;
        let report = json!({"valid": valid, "errors": errors, "warnings": warnings, "files": all.files, "findings": all.findings});
        console::print(&format!("{report:#}\n"))?;
    } else if !all.files.is_empty() {
        let line = |finding: &Finding| escape_commands(&printable(&finding.to_string())) + "\n";
        let lines: String = all.findings.iter().map(line).collect();
        let counts = [
            (all.files.len() as u64, "file"),
            (all.files.iter().map(|file| file.rows).sum(), "row"),
            (errors as u64, "error"),
            (warnings as u64, "warning"),
        ];
        let verdict = if is_valid { "Valid" } else { "Not valid" };
        let counts = counts.map(|(count, noun)| counted(count, noun)).join(", ");
        console::print(&format!("{lines}{annotations}{verdict}: {counts}\n"))?;
    }
    Ok(match (is_complete, is_valid) {
        (false, _) => UNUSABLE,
        (_, false) => NEGATIVE_VERDICT,
        _ => 0,
    })
}

fn annotation(finding: &Finding) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let file = finding.file.strip_prefix(".").unwrap_or(&finding.file);
    let file = data(&file.to_string_lossy()).replace(':', "%3A").replace(',', "%2C");
    let line = finding.line.map_or(String::new(), |line| format!(",line={line}"));
    let (severity, message) = (finding.severity, data(&finding.message()));
    format!("::{severity} file={file}{line},title=perfscribe::{message}\n")
}

/// Escapes `##[` anywhere and `::` at the start, which GitHub's runner would take for a command.
fn escape_commands(line: &str) -> String {
    let start = if line.trim_start().starts_with("::") { "./" } else { "" };
    format!("{start}{}", line.replace("##[", "##\\["))
}
