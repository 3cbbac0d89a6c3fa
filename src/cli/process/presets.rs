//! The metrics of TensorRT-LLM's two benchmarks, in the order and with the thresholds of its baselines.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Rule;
use crate::model::{Better, Metric};
use crate::support::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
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
        let mut rules: IndexMap<_, _> =
            built_in.into_iter().map(|rule| (rule.metric.identity(), rule)).collect();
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
    Ok(vec![
        time("INFERENCE_TIME", "Total Latency (ms):")?,
        rate("TOTAL_OUTPUT_THROUGHPUT", "tok/s", "Total Output Throughput (tokens/sec):")?,
        rate("TOTAL_TOKEN_THROUGHPUT", "tok/s", "Total Token Throughput (tokens/sec):")?,
        rate("PER_GPU_OUTPUT_THROUGHPUT", "tok/s", "Per GPU Output Throughput (tps/gpu):")?,
        rate(
            "PER_USER_OUTPUT_THROUGHPUT",
            "tok/s",
            "Per User Output Throughput [w/ ctx] (tps/user):",
        )?,
        rate("SEQ_THROUGHPUT", "req/s", "Request Throughput (req/sec):")?,
        kv_cache_size()?,
        // Only a streaming run has these.
        time("FIRST_TOKEN_TIME", "Average time-to-first-token [TTFT] (ms):")?.optional(),
        time("OUTPUT_TOKEN_TIME", "Average time-per-output-token [TPOT] (ms):")?.optional(),
    ])
}

fn serve() -> Result<Vec<Rule>> {
    let mut rules = vec![
        kv_cache_size()?,
        rate("SEQ_THROUGHPUT", "req/s", "Request throughput (req/s):")?,
        rate("TOTAL_OUTPUT_THROUGHPUT", "tok/s", "Output token throughput (tok/s):")?,
        rate("TOTAL_TOKEN_THROUGHPUT", "tok/s", "Total Token throughput (tok/s):")?,
        rate("USER_THROUGHPUT", "tok/s", "User throughput (tok/s):")?.optional(),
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
            rules.push(time(&format!("{prefix}{name}"), &label)?.optional());
        }
    }
    Ok(rules)
}

fn metric(name: &str, unit: &str, better: Better, absolute_threshold: i32) -> Metric {
    Metric::new(name, f64::NAN)
        .unit(unit)
        .better(better)
        .threshold(0.1)
        .absolute_threshold(absolute_threshold)
}

fn after(label: &str) -> String {
    format!(r"{}[ \t]+(-?[0-9.]+)", regex::escape(label))
}

fn time(name: &str, label: &str) -> Result<Rule> {
    Rule::new(metric(name, "ms", Better::Lower, 50), &after(label))
}

fn rate(name: &str, unit: &str, label: &str) -> Result<Rule> {
    Rule::new(metric(name, unit, Better::Higher, 10), &after(label))
}

/// Printed by the server, and only at some log levels.
fn kv_cache_size() -> Result<Rule> {
    let pattern = "Allocated ([0-9.]+) ?GiB for max tokens in paged KV cache\
                   |KV cache manager v2 device quota set to ([0-9.]+) ?GiB";
    Rule::new(metric("KV_CACHE_SIZE", "GiB", Better::Higher, 50), pattern).map(Rule::optional)
}
