//! The metrics of TensorRT-LLM's two benchmarks, in the order and with the thresholds of its baselines.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::extract::{Rule, Zero, compile};
use crate::model::{Better, Metric};
use crate::support::{Error, Result};

const NUMBER: &str = r"-?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|nan|inf)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Preset {
    TrtllmBench,
    TrtllmServe,
}

impl Preset {
    /// Both benchmarks can print this about failed requests and still exit 0.
    pub(crate) const FAILURE: &str =
        r"Failed requests:[ \t]*0*[1-9][0-9]*|!FAILED REQUESTS!|!CHECK LOG FOR ERRORS!";

    /// A preset's rules and then the user's own, which take the place of any of the same name.
    pub(crate) fn with_own(preset: Option<Self>, own: Vec<Rule>) -> Result<Vec<Rule>> {
        let built_in = match preset {
            Some(Self::TrtllmBench) => bench()?,
            Some(Self::TrtllmServe) => serve()?,
            None => Vec::new(),
        };
        let mut rules: IndexMap<_, _> = built_in
            .into_iter()
            .map(|rule| (rule.metric.identity(), Rule { from_preset: true, ..rule }))
            .collect();
        let mut seen = HashSet::new();
        for rule in own {
            if !seen.insert(rule.metric.identity()) {
                let name = &rule.metric.name;
                return Err(Error::Usage(format!(
                    "metric {name} is defined twice; join its patterns with |"
                )));
            }
            rules.insert(rule.metric.identity(), rule);
        }
        Ok(rules.into_values().collect())
    }
}

fn bench() -> Result<Vec<Rule>> {
    // The oldest releases print only this, for the output tokens. Later labels end in the same words.
    let oldest = r"(?:^|[^A-Za-z ]) *Token Throughput \(tokens/sec\):";
    let old_latency_report = r"Generation Token Throughput \(tokens/sec\):";
    let without_shares = format!("{oldest}|{old_latency_report}");
    let without_total = format!(r"{oldest}|Output Throughput \(tokens/sec/gpu\):");
    let unless = |excuse: &str, rule: Rule| -> Result<Rule> {
        Ok(Rule { excused_by: Some(compile(excuse)?), ..rule })
    };
    let latency = format!(
        r"{}|Total Latency \(seconds\):[ \t]+(?<seconds>{NUMBER})",
        after(&["Total Latency (ms):"])
    );
    let output =
        format!(r"{}|{oldest}[ \t]+({NUMBER})", after(&["Total Output Throughput (tokens/sec):"]));
    let total = ["Total Token Throughput (tokens/sec):", "Total token throughput (tokens/sec):"];
    let per_gpu =
        ["Per GPU Output Throughput (tps/gpu):", "Per GPU Output Throughput (tokens/sec/gpu):"];
    let per_user = [
        "Per User Output Throughput [w/ ctx] (tps/user):",
        "Per User Output Throughput (tps/user):",
        "Per User Output Throughput (tokens/sec/user):",
    ];
    let first_token =
        ["Average time-to-first-token [TTFT] (ms):", "Average time-to-first-token (ms):"];
    let later_tokens =
        ["Average time-per-output-token [TPOT] (ms):", "Average inter-token latency (ms):"];
    Ok(vec![
        time("INFERENCE_TIME", &latency)?,
        unless(old_latency_report, rate("TOTAL_OUTPUT_THROUGHPUT", "tok/s", &output)?)?,
        unless(&without_total, rate("TOTAL_TOKEN_THROUGHPUT", "tok/s", &after(&total))?)?,
        unless(&without_shares, rate("PER_GPU_OUTPUT_THROUGHPUT", "tok/s", &after(&per_gpu))?)?,
        unless(&without_shares, rate("PER_USER_OUTPUT_THROUGHPUT", "tok/s", &after(&per_user))?)?,
        rate("SEQ_THROUGHPUT", "req/s", &after(&["Request Throughput (req/sec):"]))?,
        kv_cache_size()?,
        // Only a streaming run has these.
        time("FIRST_TOKEN_TIME", &after(&first_token))?.optional(),
        time("OUTPUT_TOKEN_TIME", &after(&later_tokens))?.optional(),
    ])
}

fn serve() -> Result<Vec<Rule>> {
    let total = ["Total Token throughput (tok/s):", "Total token throughput (tok/s):"];
    let mut rules = vec![
        kv_cache_size()?,
        rate("SEQ_THROUGHPUT", "req/s", &after(&["Request throughput (req/s):"]))?,
        rate("TOTAL_OUTPUT_THROUGHPUT", "tok/s", &after(&["Output token throughput (tok/s):"]))?,
        rate("TOTAL_TOKEN_THROUGHPUT", "tok/s", &after(&total))?,
        rate("USER_THROUGHPUT", "tok/s", &after(&["User throughput (tok/s):"]))?.optional(),
    ];
    // The benchmark's own options decide which of these it prints.
    for (name, label) in [
        ("FIRST_TOKEN_TIME", "TTFT"),
        ("OUTPUT_TOKEN_TIME", "TPOT"),
        ("INTER_TOKEN_TIME", "ITL"),
        ("INFERENCE_TIME", "E2EL"),
    ] {
        for (prefix, statistic) in [("", "Mean"), ("MEDIAN_", "Median"), ("P99_", "P99")] {
            let label = format!("{statistic} {label} (ms):");
            rules.push(time(&format!("{prefix}{name}"), &after(&[&label]))?.optional());
        }
    }
    Ok(rules)
}

fn metric(name: &str, unit: &str, better: Better, absolute_threshold: i32) -> Metric {
    let metric = Metric::new(name, f64::NAN).unit(unit).better(better);
    Metric {
        threshold_from_preset: Some(true),
        absolute_threshold_from_preset: Some(true),
        ..metric.threshold(0.1).absolute_threshold(absolute_threshold)
    }
}

fn after(labels: &[&str]) -> String {
    let labels: Vec<String> = labels.iter().map(|label| regex::escape(label)).collect();
    format!(r"(?:{})[ \t]+({NUMBER})", labels.join("|"))
}

fn time(name: &str, pattern: &str) -> Result<Rule> {
    // With one token for each request there is no time between tokens, and the benchmarks print 0.
    let is_between_tokens =
        name.ends_with("OUTPUT_TOKEN_TIME") || name.ends_with("INTER_TOKEN_TIME");
    let zero = if is_between_tokens { Zero::NoReading } else { Zero::Invalid };
    Ok(Rule { zero, ..Rule::new(metric(name, "ms", Better::Lower, 50), pattern)? })
}

fn rate(name: &str, unit: &str, pattern: &str) -> Result<Rule> {
    // A healthy run of a few long requests rounds to 0.00 requests a second.
    let zero = if unit == "req/s" { Zero::Counts } else { Zero::Invalid };
    Ok(Rule { zero, ..Rule::new(metric(name, unit, Better::Higher, 10), pattern)? })
}

/// Printed by the server, and only at some log levels.
fn kv_cache_size() -> Result<Rule> {
    let pattern = "Allocated ([0-9.]+) ?GiB for max tokens in paged KV cache\
                   |KV cache manager v2 device quota set to ([0-9.]+) ?GiB";
    Rule::new(metric("KV_CACHE_SIZE", "GiB", Better::Higher, 50), pattern).map(Rule::optional)
}
