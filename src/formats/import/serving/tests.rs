use std::path::Path;

use super::search;
use crate::model::{Incomplete, Outcome, PerfResult};

const VLLM: &str = r#"{"model_id": "m", "num_prompts": 2, "request_rate": "inf", "max_concurrency": 4,
    "completed": 2, "total_input_tokens": 200, "total_output_tokens": 6, "request_throughput": 5.0,
    "output_throughput": 15.0, "median_ttft_ms": 150.0, "p99_ttft_ms": 199.0, "mean_tpot_ms": 0.0,
    "median_e2el_ms": 400.0, "ttfts": [0.1, 0.2], "itls": [[0.125, 0.125], [0.25, 0.25]]}"#;
const SGLANG: &str = r#"{"dataset_name": "random", "request_rate": Infinity, "max_concurrency": 4, "random_input_len": 100, "random_output_len": 3, "random_range_ratio": 1.0, "server_info": {"model_path": "m", "version": "0.5", "api_key": "hunter2hunter2"}, "completed": 2, "request_throughput": 5.0, "output_throughput": 15.0, "median_e2e_latency_ms": 400.0}"#;
const GENAI_PERF: &str = r#"{"request_throughput": {"avg": 5.0}, "output_token_throughput": {"avg": 15.0},
    "request_latency": {"unit": "s", "avg": 0.5, "p50": 0.4}, "input_config": {"model_names": ["m"],
    "perf_analyzer": {"stimulus": {"concurrency": 4}},
    "input": {"synthetic_tokens": {"mean": 100}, "output_tokens": {"mean": 3}}}}"#;
const TRTLLM: &str = r#"{"engine": {"model": "m", "version": "1.0"}, "world_info": {},
    "request_info": {"num_requests": 2, "avg_input_length": 100.0, "avg_output_length": 3.0},
    "performance": {"request_throughput_req_s": 5.0, "system_output_throughput_tok_s": 15.0,
    "request_latency_percentiles_ms": {"p50": 400.0}}}"#;
const NCCL: &str = "# nccl-tests version 2.17.6 nccl-headers=22808 nccl-library=22808
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 2
#  Rank  0 Group  0 Pid 1 on a device  0 [0x00] GPU
#  Rank  1 Group  0 Pid 1 on a device  1 [0x00] GPU
#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong
      0     0 float sum -1 10.0 0.00 0.00 0 10.0 0.00 0.00 0
      8     2 float sum -1 10.0 0.00 0.00 0 10.0 0.00 0.00 0
 400000 100000 float sum -1 100.0 4.00 8.00 0 100.0 4.00 8.00 3
# Out of bounds values : 1 FAILED
";

fn results(text: &str) -> Vec<PerfResult> {
    let imported = search(text, "").unwrap().into_imported(Path::new("f"), &mut Vec::new());
    imported.results.into_iter().map(|(result, _)| result).collect()
}

fn value(result: &PerfResult, name: &str) -> Option<f64> {
    Some(result.metrics.iter().find(|metric| metric.name == name)?.value.as_f64())
}

fn ending(text: &str) -> (Option<Outcome>, String) {
    let result = results(text).remove(0);
    (result.outcome, result.reason.unwrap_or_default())
}

#[test]
fn one_workload_has_one_name_and_the_same_metrics_from_every_tool() {
    for (text, load) in [
        (VLLM, "concurrency=4"),
        (SGLANG, "concurrency=4"),
        (GENAI_PERF, "concurrency=4"),
        (TRTLLM, "requests=2"),
        (&VLLM.replace(": 4,", ": null,"), "requests=2"),
    ] {
        let [result] = &results(text)[..] else { panic!("{text}") };
        assert_eq!(
            result.perf_case_name,
            format!("serve[model=m,input_len=100,output_len=3,{load}]")
        );
        assert_eq!(result.outcome, None, "{text}");
        assert_eq!(value(result, "TOTAL_OUTPUT_THROUGHPUT"), Some(15.0));
        assert_eq!(value(result, "MEDIAN_INFERENCE_TIME"), Some(400.0));
        assert!(!format!("{result:?}").contains("hunter2"));
    }
}

#[test]
fn requests_of_several_texts_are_another_workload() {
    let name = |size: u32| {
        let text =
            GENAI_PERF.replace(r#""input": {"#, &format!(r#""input": {{"batch_size": {size},"#));
        results(&text).remove(0).perf_case_name
    };
    assert_eq!(name(1), "serve[model=m,input_len=100,output_len=3,concurrency=4]");
    assert_eq!(name(8), "serve[model=m,input_len=100,output_len=3,concurrency=4,batch_size=8]");
}

#[test]
fn the_times_of_requests_become_samples() {
    let result = results(VLLM).remove(0);
    let samples = |name: &str| {
        let metric = result.metrics.iter().find(|metric| metric.name == name).unwrap();
        Vec::from_iter(metric.samples.iter().map(|sample| sample.as_f64()))
    };
    assert_eq!(samples("MEDIAN_FIRST_TOKEN_TIME"), [100.0, 200.0]);
    assert_eq!(samples("MEDIAN_INFERENCE_TIME"), [350.0, 700.0]);
    assert_eq!(value(&result, "OUTPUT_TOKEN_TIME"), None);
}

#[test]
fn a_missing_key_is_named_and_a_zero_is_not_valid() {
    for (text, key) in [
        (VLLM, "output_throughput"),
        (SGLANG, "completed"),
        (GENAI_PERF, "request_throughput"),
        (TRTLLM, "system_output_throughput_tok_s"),
    ] {
        let (outcome, reason) = ending(&text.replace(&format!("\"{key}\""), "\"other\""));
        assert!(outcome == Some(Outcome::Invalid) && reason.contains(key), "{reason}");
        assert_eq!(ending(&text.replace("15.0", "0")).0, Some(Outcome::Invalid));
    }
}

#[test]
fn a_time_that_is_no_number_is_named() {
    let (outcome, reason) = ending(&VLLM.replace("199.0", "null"));
    assert!(outcome == Some(Outcome::Invalid) && reason.contains("p99_ttft_ms"), "{reason}");
}

#[test]
fn of_appended_runs_the_last_has_the_workloads_name() {
    let [earlier, last] = &results(&format!("{SGLANG}\n{}", SGLANG.replace("15.0", "1.0")))[..]
    else {
        panic!()
    };
    assert_eq!(earlier.perf_case_name, format!("{} (earlier run 1)", last.perf_case_name));
    assert_eq!(value(last, "TOTAL_OUTPUT_THROUGHPUT"), Some(1.0));
}

#[test]
fn a_launchers_ranks_before_each_line_change_nothing() {
    for rank in [" 0: ", "[1,0]<stdout>:"] {
        let tagged: String = NCCL.lines().map(|line| format!("{rank}{line}\n")).collect();
        assert_eq!(results(&tagged), results(NCCL));
    }
}

#[test]
fn failed_requests_fail_the_test() {
    for text in [
        VLLM.replace(r#""num_prompts": 2"#, r#""num_prompts": 3"#),
        SGLANG.replace(r#""completed""#, r#""errors": ["", "", "refused"], "completed""#),
        GENAI_PERF.replacen(
            '{',
            r#"{"request_count": {"avg": 2}, "error_request_count": {"avg": 1},"#,
            1,
        ),
        TRTLLM.replacen('{', r#"{"dataset": {"num_requests": 3},"#, 1),
    ] {
        assert_eq!(ending(&text), (Some(Outcome::Failed), "1 of 3 requests failed".to_owned()));
    }
}

#[test]
fn vllms_offline_benchmarks_are_read() {
    let throughput = r#"{"elapsed_time": 2, "num_requests": 4, "total_num_tokens": 400,
        "requests_per_second": 2, "tokens_per_second": 200}"#;
    let result = results(throughput).remove(0);
    assert_eq!(result.perf_case_name, "throughput[total_len=100,requests=4]");
    assert_eq!(value(&result, "TOTAL_TOKEN_THROUGHPUT"), Some(200.0));
    let latency = r#"{"avg_latency": 0.5, "latencies": [0.25, 0.75], "percentiles": {"50": 0.5}}"#;
    assert_eq!(value(&results(latency)[0], "MEDIAN_INFERENCE_TIME"), Some(500.0));
}

#[test]
fn nccl_has_a_test_for_each_size_and_fails_the_one_with_wrong_values() {
    let [small, large] = &results(NCCL)[..] else { panic!() };
    assert_eq!(small.perf_case_name, "nccl/allreduce[ranks=2,type=float,redop=sum,size=8]");
    assert_eq!((small.outcome, value(small, "bus_bandwidth")), (None, Some(0.0016)));
    assert_eq!((large.outcome, value(large, "bus_bandwidth")), (Some(Outcome::Failed), Some(8.0)));
}

#[test]
fn osu_and_llama_bench_tables_are_read() {
    let osu = "# OSU MPI Bandwidth Test v7.4\n# Datatype: MPI_CHAR.\n\
               # Size Bandwidth (MB/s) Validation\n1 500.00 Pass\n2 900.00 Fail\n";
    let [good, bad] = &results(osu)[..] else { panic!() };
    assert_eq!(good.perf_case_name, "osu/bandwidth[type=MPI_CHAR,size=1]");
    assert_eq!((value(good, "bandwidth"), bad.outcome), (Some(0.5), Some(Outcome::Failed)));

    let table = "| model | threads | test | t/s |\n| --- | --: | --: | --: |\n\
                 | m | 1 | pp8 | 9.50 ± 0.10 |\n| m | 2 | tg4 @ d16 | 3.00 ± 0.10 |\n";
    let [prompt, output] = &results(table)[..] else { panic!() };
    assert_eq!(value(prompt, "TOTAL_TOKEN_THROUGHPUT"), Some(9.5));
    assert_eq!(
        output.perf_case_name,
        "llama-bench[model=m,input_len=0,output_len=4,depth=16,threads=2]"
    );
}

#[test]
fn no_cut_of_a_file_passes_for_the_whole() {
    let footer = NCCL.find("# Out").unwrap();
    for (text, end) in [(VLLM, VLLM.len()), (SGLANG, SGLANG.len()), (NCCL, footer)] {
        for length in 0..end {
            let found = search(&text[..length], "").unwrap();
            assert!(found.format.is_empty() || found.is_cut_off, "{}", &text[..length]);
        }
    }
    let mut warnings = Vec::new();
    let found = search(&format!("{SGLANG}\n{{\"dataset_name\": \"ran"), "").unwrap();
    let imported = found.into_imported(Path::new("f"), &mut warnings).cut_off_by(&warnings);
    assert_eq!(imported.results.len(), 1);
    assert_eq!(imported.session.unwrap().incomplete, Some(Incomplete::CutOff));
}
