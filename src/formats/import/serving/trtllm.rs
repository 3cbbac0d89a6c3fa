//! The file of `trtllm-bench --report_json`.

use super::Layout;
use super::draft::{Draft, Found, at};
use super::note::Note;
use super::requests::{
    ALL_TOKENS, FIRST_TOKEN, OUTPUT_TOKEN, OUTPUT_TOKENS, PER_USER, REQUESTS, WHOLE_REQUEST,
    Workload,
};
use crate::formats::json::Json;

pub(super) const LAYOUT: Layout = Layout {
    format: "trtllm-bench",
    marks: &["world_info", "request_info", "streaming_metrics", "performance"],
    read,
};

fn read(root: &Json, found: &mut Found) -> Draft {
    let number = |path: &str| at(root, path).number();
    found.version("tensorrt_llm", at(root, "engine.version").text());
    // The mean concurrency that it gives differs from run to run, so it cannot name a test.
    found.note(Note::Unstated { what: "limit of concurrency" });
    let workload = Workload {
        model: at(root, "engine.model").as_str(),
        mean_lengths: ["request_info.avg_input_length", "request_info.avg_output_length"]
            .map(number),
        requests: number("request_info.num_requests"),
        ..Workload::default()
    };
    let mut draft = workload.draft(found);
    if let Some(completed) = draft.required(root, &["request_info.num_requests"]) {
        let asked = number("dataset.num_requests").unwrap_or(completed);
        draft.count_failures(asked - completed, completed);
    }
    let tokens = draft.required(root, &["performance.system_output_throughput_tok_s"]);
    draft.rate(OUTPUT_TOKENS, "tok/s", tokens);
    draft.rate(ALL_TOKENS, "tok/s", number("performance.system_total_throughput_tok_s"));
    let requests = draft.required(root, &["performance.request_throughput_req_s"]);
    draft.rate(REQUESTS, "req/s", requests);
    draft.rate(PER_USER, "tok/s", number("performance.output_throughput_per_user_tok_s"));
    let per_gpu = number("performance.output_throughput_per_gpu_tok_s");
    draft.rate("PER_GPU_OUTPUT_THROUGHPUT", "tok/s", per_gpu);
    for (name, mean, percentiles) in [
        (FIRST_TOKEN, "streaming_metrics.avg_ttft_ms", "streaming_metrics.ttft_percentiles"),
        (OUTPUT_TOKEN, "streaming_metrics.avg_tpot_ms", "streaming_metrics.tpot_percentiles"),
        (
            WHOLE_REQUEST,
            "performance.avg_request_latency_ms",
            "performance.request_latency_percentiles_ms",
        ),
    ] {
        let percentiles = at(root, percentiles);
        draft.latency(
            name,
            [number(mean), percentiles["p50"].number(), percentiles["p99"].number()],
        );
    }
    draft
}
