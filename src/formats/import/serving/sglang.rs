//! The lines that SGLang's `bench_serving` appends to its file.

use super::Layout;
use super::draft::{Draft, Found, first};
use super::requests::{ALL_TOKENS, OUTPUT_TOKENS, REQUESTS, Workload, mean_lengths};
use crate::formats::json::Json;

pub(super) const LAYOUT: Layout = Layout {
    format: "SGLang",
    marks: &[
        "sharegpt_output_len",
        "random_range_ratio",
        "server_info",
        "total_output_tokens_retokenized",
        "mean_e2e_latency_ms",
        "median_e2e_latency_ms",
    ],
    read,
};

fn read(root: &Json, found: &mut Found) -> Draft {
    // The server's settings may hold its API key, so only these two are taken from them.
    let server = |key: &str| {
        first(root, &[&format!("server_info.{key}"), &format!("server_info.decode.0.{key}")])
    };
    found.version("sglang", server("version").text());
    let dataset = root["dataset_name"].as_str();
    // The lengths of random prompts are written for every dataset.
    let is_random = dataset.is_none_or(|name| name.starts_with("random"));
    let of_random = |key: &str| root[key].number().filter(|_| is_random);
    let workload = Workload {
        model: server("model_path").as_str(),
        lengths: [of_random("random_input_len"), of_random("random_output_len")],
        mean_lengths: mean_lengths(root),
        concurrency: root["max_concurrency"].number(),
        rate: root["request_rate"].number(),
        requests: root["completed"].number(),
    };
    let mut draft = workload.draft(found);
    draft.text_parameter("dataset", dataset.filter(|_| !is_random));
    // Below 1, the lengths are only the greatest that a request may have.
    draft.parameter("range_ratio", of_random("random_range_ratio").filter(|ratio| *ratio != 1.0));
    draft.check_requests(root);
    let tokens = draft.required(root, &["output_throughput"]);
    draft.rate(OUTPUT_TOKENS, "tok/s", tokens);
    let older_total = || Some(root["input_throughput"].number()? + tokens?);
    draft.rate(ALL_TOKENS, "tok/s", root["total_throughput"].number().or_else(older_total));
    let requests = draft.required(root, &["request_throughput"]);
    draft.rate(REQUESTS, "req/s", requests);
    draft.flat_latencies(root, "e2e_latency");
    draft
}
