//! The workload and the metrics of a load of requests, under the same names for every engine.

use super::draft::{Draft, Found};
use super::note::Note;
use crate::formats::import::numbers;
use crate::formats::json::Json;

pub(super) const REQUESTS: &str = "SEQ_THROUGHPUT";
pub(super) const OUTPUT_TOKENS: &str = "TOTAL_OUTPUT_THROUGHPUT";
pub(super) const ALL_TOKENS: &str = "TOTAL_TOKEN_THROUGHPUT";
pub(super) const PER_USER: &str = "PER_USER_OUTPUT_THROUGHPUT";
pub(super) const FIRST_TOKEN: &str = "FIRST_TOKEN_TIME";
pub(super) const OUTPUT_TOKEN: &str = "OUTPUT_TOKEN_TIME";
pub(super) const INTER_TOKEN: &str = "INTER_TOKEN_TIME";
pub(super) const WHOLE_REQUEST: &str = "INFERENCE_TIME";

#[derive(Default)]
pub(super) struct Workload<'a> {
    pub(super) model: Option<&'a str>,
    /// The input's and the output's, as they were asked for.
    pub(super) lengths: [Option<f64>; 2],
    /// The same as they turned out.
    pub(super) mean_lengths: [Option<f64>; 2],
    pub(super) concurrency: Option<f64>,
    pub(super) rate: Option<f64>,
    pub(super) requests: Option<f64>,
}

impl Workload<'_> {
    pub(super) fn draft(self, found: &mut Found) -> Draft {
        let mut draft = Draft::new("serve");
        draft.text_parameter("model", self.model);
        if self.model.is_none() {
            found.note(Note::Unstated { what: "model" });
        }
        for (index, name) in ["input_len", "output_len"].into_iter().enumerate() {
            let stated = self.lengths[index].filter(|length| *length > 0.0);
            let mean = self.mean_lengths[index].filter(|mean| mean.is_finite()).map(f64::round);
            if stated.is_none() {
                found.note(mean.map_or(Note::Unstated { what: "lengths" }, |_| Note::MeanLengths));
            }
            draft.parameter(name, stated.or(mean));
        }
        let is_limit = |limit: &f64| *limit > 0.0 && limit.is_finite();
        let concurrency = self.concurrency.filter(is_limit);
        let rate = self.rate.filter(is_limit);
        draft.parameter("concurrency", concurrency);
        draft.parameter("rate", rate);
        // Without a limit all requests come at once, so their number is the load.
        if concurrency.or(rate).is_none() {
            draft.parameter("requests", self.requests);
        }
        draft
    }
}

/// The mean input and output length, from the totals that vLLM and SGLang write.
pub(super) fn mean_lengths(root: &Json) -> [Option<f64>; 2] {
    ["total_input_tokens", "total_output_tokens"]
        .map(|key| Some(root[key].number()? / root["completed"].number()?))
}

impl Draft {
    /// Adds a time's mean, median and 99th percentile, which are in milliseconds.
    pub(super) fn latency(&mut self, name: &str, figures: [Option<f64>; 3]) {
        // With one token for each request there is no time between tokens, and the tools write 0.
        let is_between_tokens = name == OUTPUT_TOKEN || name == INTER_TOKEN;
        for (prefix, figure) in ["", "MEDIAN_", "P99_"].into_iter().zip(figures) {
            let figure = figure.filter(|figure| *figure != 0.0 || !is_between_tokens);
            self.time(&format!("{prefix}{name}"), "ms", figure);
        }
    }

    /// Gives each request's time to the median.
    pub(super) fn request_times(&mut self, name: &str, milliseconds: Vec<f64>) {
        let has_tail = self.metrics.iter().any(|metric| metric.name == format!("P99_{name}"));
        let median = self.samples(&format!("MEDIAN_{name}"), milliseconds);
        if let Some(median) = median.filter(|median| has_tail && !median.samples.is_empty()) {
            median.stats = Some(Box::default());
        }
    }

    /// Adds the times that vLLM and SGLang write alike. They differ in their word for a whole request.
    pub(super) fn flat_latencies(&mut self, root: &Json, whole_request: &str) {
        let words = [
            (FIRST_TOKEN, "ttft"),
            (OUTPUT_TOKEN, "tpot"),
            (INTER_TOKEN, "itl"),
            (WHOLE_REQUEST, whole_request),
        ];
        for (name, word) in words {
            let keys = ["mean", "median", "p99"].map(|statistic| format!("{statistic}_{word}_ms"));
            // Options choose which times are written, but one that is there must be a number.
            let figures = keys.map(|key| root.get(&key).and_then(|_| self.required(root, &[&key])));
            self.latency(name, figures);
        }
        if self.metrics.iter().all(|metric| metric.unit.as_deref() != Some("ms")) {
            self.lacks("mean_ttft_ms");
        }
        let first_tokens: Vec<f64> =
            numbers(&root["ttfts"]).iter().map(|time| time * 1e3).collect();
        let mut wholes = Vec::new();
        let mut per_token = Vec::new();
        for (index, (first, gaps)) in first_tokens.iter().zip(root["itls"].items()).enumerate() {
            let rest = numbers(gaps).iter().sum::<f64>() * 1e3;
            wholes.push(first + rest);
            if let Some(length) = root["output_lens"][index].number().filter(|it| *it > 1.0) {
                per_token.push(rest / (length - 1.0));
            }
        }
        self.request_times(FIRST_TOKEN, first_tokens);
        self.request_times(OUTPUT_TOKEN, per_token);
        self.request_times(WHOLE_REQUEST, wholes);
    }

    /// Fails the test unless every request was answered, in a file of vLLM or SGLang.
    pub(super) fn check_requests(&mut self, root: &Json) {
        let Some(completed) = self.required(root, &["completed"]) else { return };
        let errors = root["errors"].items().iter().filter(|error| error.text().is_some()).count();
        let absent = root["num_prompts"].number().map_or(0.0, |asked| asked - completed);
        let failed = root["failed"].number().unwrap_or(0.0).max(absent).max(errors as f64);
        self.count_failures(failed, completed);
    }

    pub(super) fn count_failures(&mut self, failed: f64, completed: f64) {
        if failed > 0.0 {
            self.fail(format!("{failed} of {} requests failed", failed + completed));
        } else if completed <= 0.0 {
            self.fail("no request was completed".to_owned());
        }
    }
}
