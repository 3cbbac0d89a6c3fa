//! The results of serving and collective benchmarks.

mod draft;
mod genai_perf;
mod llama_bench;
mod nccl;
mod note;
mod osu;
mod requests;
mod sglang;
#[cfg(test)]
mod tests;
mod trtllm;
mod vllm;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use self::draft::{Draft, Found};
use super::Imported;
use super::cargo_bench::{pattern, plain};
use crate::formats::json::{Json, lenient};
use crate::formats::text_input::TextFile;
use crate::support::{Error, Result};

/// One kind of JSON object, each of which is one test.
struct Layout {
    format: &'static str,
    /// Keys that are typical of it.
    marks: &'static [&'static str],
    read: fn(&Json, &mut Found) -> Draft,
}

const LAYOUTS: [Layout; 7] = [
    vllm::SERVE,
    vllm::THROUGHPUT,
    vllm::LATENCY,
    sglang::LAYOUT,
    trtllm::LAYOUT,
    genai_perf::LAYOUT,
    llama_bench::LAYOUT,
];
/// One key may be chance. With two, a file that lacks others is invalid, and not passed over.
const FEWEST_MARKS: usize = 2;

/// Whether a text that begins so is worth reading whole.
pub(crate) fn may_begin(head: &[u8]) -> bool {
    static SIGN: LazyLock<Regex> = LazyLock::new(|| {
        let marks: Vec<&str> = LAYOUTS.iter().flat_map(|layout| layout.marks).copied().collect();
        let sign =
            format!(r#"(?-u)"({})"\s*:|# OSU |# nThread | NCCL INFO | t/s \|"#, marks.join("|"));
        Regex::new(&sign).expect("the pattern is valid")
    });
    // Most output has none of these, and building the pattern takes longer than a short command.
    let hints: [&[u8]; 5] = [b"\"", b"# OSU ", b"# nThread ", b" NCCL INFO ", b" t/s |"];
    hints.iter().any(|hint| memchr::memmem::find(head, hint).is_some()) && SIGN.is_match(head)
}

/// `None` if it is no file of these tools.
pub(super) fn read(file: &TextFile, warnings: &mut Vec<String>) -> Result<Option<Imported>> {
    let mut problems = Vec::new();
    let text = lenient::read_before_hole(file, &mut problems)?;
    let origin = file.path.file_name().unwrap_or_default().to_string_lossy();
    let found = search(&text, &origin).map_err(|cause| Error::unusable(&file.path, cause))?;
    if found.format.is_empty() {
        return Ok(None);
    }
    file.result_limit()?.check(found.drafts.len(), &file.path)?;
    warnings.append(&mut problems);
    Ok(Some(found.into_imported(&file.path, warnings)))
}

/// The results in what a command has printed, if it is one of these tools.
#[cfg(feature = "cli")]
pub(crate) fn from_output(
    output: &[u8],
    command: &str,
    warnings: &mut Vec<String>,
) -> Option<Imported> {
    if !may_begin(output) {
        return None;
    }
    let path = std::path::Path::new("the command's output");
    let found = search(&String::from_utf8_lossy(output), command).ok()?;
    if found.drafts.is_empty() {
        return None;
    }
    let earlier = warnings.len();
    let imported = found.into_imported(path, warnings).cut_off_by(&warnings[earlier..]);
    Some(imported.completed(path, warnings))
}

/// `origin` is the file's name or the command, which may name what the text does not.
fn search(text: &str, origin: &str) -> Result<Found, String> {
    let text = plain(text);
    let mut found = Found::default();
    let (mut objects, is_damaged) = lenient::objects(&text)?;
    objects.extend(llama_bench::table_rows(&text));
    let mut of_llama_bench = Vec::new();
    for object in &objects {
        let Some(layout) = layout_of(object) else { continue };
        found.format = layout.format;
        found.is_cut_off |= is_damaged;
        if object.is_whole() {
            let draft = (layout.read)(object, &mut found);
            if layout.format == llama_bench::LAYOUT.format {
                of_llama_bench.push((object, draft));
            } else {
                found.drafts.push(draft);
            }
        }
    }
    found.drafts.extend(llama_bench::told_apart(of_llama_bench));
    let text = without_ranks(&text);
    nccl::read(&text, origin, &mut found);
    osu::read(&text, &mut found);
    Ok(found)
}

/// `srun --label` and `mpirun --tag-output` begin each line with its rank.
fn without_ranks(text: &str) -> Cow<'_, str> {
    static RANK: LazyLock<regex::Regex> =
        LazyLock::new(|| pattern(r"(?m)^(?: *[0-9]+: |\[[0-9]+,[0-9]+\]<std(?:out|err)>: ?)"));
    RANK.replace_all(text, "")
}

fn layout_of(object: &Json) -> Option<&'static Layout> {
    let marks =
        |layout: &&Layout| layout.marks.iter().filter(|key| object.get(key).is_some()).count();
    LAYOUTS.iter().max_by_key(marks).filter(|layout| marks(layout) >= FEWEST_MARKS)
}
