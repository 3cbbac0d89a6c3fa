//! The JSON summaries of genai-perf and of aiperf, its successor.

use super::Layout;
use super::draft::{Draft, Found, at, first};
use super::requests::{
    ALL_TOKENS, FIRST_TOKEN, INTER_TOKEN, OUTPUT_TOKEN, OUTPUT_TOKENS, PER_USER, REQUESTS,
    WHOLE_REQUEST, Workload,
};
use crate::formats::json::Json;
use crate::model::Metric;

pub(super) const LAYOUT: Layout = Layout {
    format: "genai-perf or aiperf",
    marks: &[
        "aiperf_version",
        "input_config",
        "request_latency",
        "time_to_first_token",
        "output_token_throughput",
    ],
    read,
};

const MODEL: [&str; 4] =
    ["model.0", "model_names.0", "endpoint.model_names.0", "models.items.0.name"];
const INPUT_LENGTH: [&str; 5] = [
    "synthetic_input_tokens_mean",
    "input.synthetic_tokens.mean",
    "input.prompt.input_tokens.mean",
    "datasets.0.prompts.isl.mean",
    "datasets.0.prompts.isl.value",
];
const OUTPUT_LENGTH: [&str; 5] = [
    "output_tokens_mean",
    "input.output_tokens.mean",
    "input.prompt.output_tokens.mean",
    "datasets.0.prompts.osl.mean",
    "datasets.0.prompts.osl.value",
];
/// How many texts each request has, as for embeddings.
const BATCH_SIZE: [&str; 5] = [
    "batch_size",
    "batch_size_text",
    "input.batch_size",
    "input.prompt.batch_size",
    "datasets.0.prompts.batch_size",
];

fn workload(root: &Json) -> Workload<'_> {
    let config = &root["input_config"];
    let phases = config["phases"].items();
    let measured_phase = phases.iter().rfind(|phase| phase["name"] != "warmup");
    let load =
        measured_phase.unwrap_or_else(|| first(config, &["loadgen", "perf_analyzer.stimulus"]));
    let load = if load.is_null() { config } else { load };
    // With prompts from a file, the length of synthetic ones is still written.
    let is_synthetic =
        first(config, &["input_dataset", "input_file", "input.file"]).text().is_none();
    let input = first(config, &INPUT_LENGTH).number().filter(|_| is_synthetic);
    Workload {
        model: first(config, &MODEL).as_str(),
        lengths: [input, first(config, &OUTPUT_LENGTH).number()],
        mean_lengths: ["input_sequence_length", "output_sequence_length"]
            .map(|key| root[key]["avg"].number()),
        concurrency: load["concurrency"].number(),
        rate: first(load, &["request_rate", "rate"]).number(),
        requests: None,
    }
}

fn read(root: &Json, found: &mut Found) -> Draft {
    let mean = |key: &str| root[key]["avg"].number();
    found.version("aiperf", root["aiperf_version"].text());
    let mut draft = workload(root).draft(found);
    let batch_size = first(&root["input_config"], &BATCH_SIZE).number();
    draft.parameter("batch_size", batch_size.filter(|size| *size > 1.0));
    let errors = root["error_summary"].items().iter().filter_map(|error| error["count"].number());
    let failed = mean("error_request_count").unwrap_or(0.0).max(errors.sum());
    if failed > 0.0 || mean("request_count").is_some() {
        draft.count_failures(failed, mean("request_count").unwrap_or(0.0));
    }
    if root["was_cancelled"] == Json::Bool(true) || root["is_complete"] == Json::Bool(false) {
        draft.fail("the benchmark ended before its last request".to_owned());
    }
    // A benchmark of embeddings has no output tokens.
    let mut tokens = mean("output_token_throughput");
    if root.get("output_sequence_length").is_some() {
        tokens = draft.required(root, &["output_token_throughput.avg"]);
    }
    draft.rate(OUTPUT_TOKENS, "tok/s", tokens);
    draft.rate(ALL_TOKENS, "tok/s", mean("total_token_throughput"));
    let requests = draft.required(root, &["request_throughput.avg"]);
    draft.rate(REQUESTS, "req/s", requests);
    draft.rate(PER_USER, "tok/s", mean("output_token_throughput_per_request"));
    draft.required(root, &["request_latency.avg"]);
    // Their inter-token latency is each request's mean, which the engines call the time per output token.
    for (name, key) in [
        (FIRST_TOKEN, "time_to_first_token"),
        (OUTPUT_TOKEN, "inter_token_latency"),
        (INTER_TOKEN, "inter_chunk_latency"),
        (WHOLE_REQUEST, "request_latency"),
    ] {
        let figures = at(root, key);
        if figures.is_null() {
            continue;
        }
        let unit = figures["unit"].as_str();
        match unit.and_then(|unit| Metric::default().unit(unit).units_per_second()) {
            Some(per_second) => {
                let figure = |key: &str| Some(figures[key].number()? * (1e3 / per_second));
                draft.latency(name, ["avg", "p50", "p99"].map(figure));
            }
            None => draft.invalidate(format!("{key}.unit is missing, or is no unit of time")),
        }
    }
    draft
}
