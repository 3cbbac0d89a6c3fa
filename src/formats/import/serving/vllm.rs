//! The JSON of `vllm bench serve`, `throughput` and `latency`, and of the scripts before them.

use super::Layout;
use super::draft::{Draft, Found, first};
use super::note::Note;
use super::requests::{ALL_TOKENS, OUTPUT_TOKENS, REQUESTS, WHOLE_REQUEST, Workload, mean_lengths};
use crate::formats::import::numbers;
use crate::formats::json::Json;

pub(super) const SERVE: Layout = Layout {
    format: "vllm bench serve",
    marks: &["model_id", "tokenizer_id", "num_prompts", "burstiness", "total_token_throughput"],
    read: serve,
};
pub(super) const THROUGHPUT: Layout = Layout {
    format: "vllm bench throughput",
    marks: &["elapsed_time", "total_num_tokens", "tokens_per_second"],
    read: throughput,
};
pub(super) const LATENCY: Layout = Layout {
    format: "vllm bench latency",
    marks: &["avg_latency", "latencies", "percentiles"],
    read: latency,
};

fn serve(root: &Json, found: &mut Found) -> Draft {
    // The lengths and the version are there only if `--metadata` gave them.
    let input = first(root, &["input_len", "random_input_len"]).number();
    let output = first(root, &["output_len", "random_output_len"]).number();
    found.version("vllm", root["vllm_version"].text());
    let workload = Workload {
        model: root["model_id"].as_str(),
        lengths: [input, output],
        mean_lengths: mean_lengths(root),
        concurrency: root["max_concurrency"].number(),
        rate: root["request_rate"].number(),
        requests: root["num_prompts"].number(),
    };
    let mut draft = workload.draft(found);
    draft.parameter("burstiness", root["burstiness"].number().filter(|it| *it != 1.0));
    draft.parameter("ramp_from", root["ramp_up_start_rps"].number());
    draft.parameter("ramp_to", root["ramp_up_end_rps"].number());
    draft.check_requests(root);
    // A benchmark of embeddings has no output tokens.
    let is_generating = root.get("total_output_tokens").or(root.get("mean_ttft_ms")).is_some();
    let mut tokens = root["output_throughput"].number();
    if is_generating {
        tokens = draft.required(root, &["output_throughput"]);
    }
    draft.rate(OUTPUT_TOKENS, "tok/s", tokens);
    let older_total = || Some(root["input_throughput"].number()? + tokens?);
    draft.rate(ALL_TOKENS, "tok/s", root["total_token_throughput"].number().or_else(older_total));
    let requests = draft.required(root, &["request_throughput"]);
    draft.rate(REQUESTS, "req/s", requests);
    draft.rate("USER_THROUGHPUT", "tok/s", root["user_throughput"].number());
    draft.flat_latencies(root, "e2el");
    draft
}

fn throughput(root: &Json, found: &mut Found) -> Draft {
    found.note(Note::Unstated { what: "model, and only the sum of its lengths" });
    let mut draft = Draft::new("throughput");
    let count = draft.required(root, &["num_requests"]);
    let tokens = draft.required(root, &["total_num_tokens"]);
    draft.parameter("total_len", tokens.zip(count).map(|(tokens, count)| (tokens / count).round()));
    draft.parameter("requests", count);
    let tokens = draft.required(root, &["tokens_per_second"]);
    draft.rate(ALL_TOKENS, "tok/s", tokens);
    let requests = draft.required(root, &["requests_per_second"]);
    draft.rate(REQUESTS, "req/s", requests);
    draft
}

fn latency(root: &Json, found: &mut Found) -> Draft {
    found.note(Note::Unstated { what: "model, lengths and batch size" });
    let mut draft = Draft::new("latency");
    let mean = draft.required(root, &["avg_latency"]);
    let median = draft.required(&root["percentiles"], &["50"]);
    let seconds = [mean, median, root["percentiles"]["99"].number()];
    draft.latency(WHOLE_REQUEST, seconds.map(|time| Some(time? * 1e3)));
    let times = numbers(&root["latencies"]).iter().map(|time| time * 1e3).collect();
    draft.request_times(WHOLE_REQUEST, times);
    draft
}
