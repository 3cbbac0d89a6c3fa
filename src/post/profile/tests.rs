//! Each reader, on small files whose figures can be worked out by hand.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;

use super::*;

fn read(bytes: impl AsRef<[u8]>) -> Result<Profile> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    Profiles::default().read(file.path())
}

/// Each part's kind, name, calls and own time in `unit`s of a second, sorted.
fn listed(profile: &Profile, unit: f64) -> Vec<String> {
    let line = |part: &crate::model::Part| {
        let calls = part.calls.map_or("-".to_owned(), |calls| calls.to_string());
        format!("{} {} x{calls} {:.0}", part.id.kind.as_str(), part.id, part.seconds / unit)
    };
    let mut lines: Vec<String> = profile.parts.iter().map(line).collect();
    lines.sort();
    lines
}

fn codes(profile: &Profile) -> Vec<&'static str> {
    profile.notes.iter().map(|note| note.code).collect()
}

fn event(category: &str, name: &str, thread: u32, span: (u64, u64), arguments: &str) -> String {
    let process = if thread == 7 { 0 } else { 99 };
    format!(
        r#"{{"ph": "X", "cat": "{category}", "name": "{name}", "pid": {process}, "tid": {thread},
  "ts": {}, "dur": {}, "args": {{{arguments}}}}}"#,
        1_700_000_000_000_000 + span.0,
        span.1 - span.0
    )
}

fn trace(events: &[String]) -> String {
    format!(
        r#"{{"distributedInfo": {{"rank": 3}}, "traceEvents": [{}], "traceName": "t"}}"#,
        events.join(",\n")
    )
}

/// One step that loads data, multiplies on the GPU, and waits for that.
fn step(categories: [&str; 4]) -> Vec<String> {
    let [range, operator, runtime, kernel] = categories;
    vec![
        event(range, "ProfilerStep#4", 1, (0, 100), ""),
        event(range, "load", 1, (0, 30), ""),
        event(operator, "aten::linear", 1, (30, 50), r#""External id": 1"#),
        event(
            operator,
            "aten::addmm",
            1,
            (35, 45),
            r#""External id": 2, "Input Dims": [[1], ["]"]]"#,
        ),
        event(runtime, "cudaLaunchKernel", 1, (40, 44), r#""correlation": 8"#),
        event(runtime, "cudaDeviceSynchronize", 1, (50, 95), r#""correlation": 9"#),
        event(
            kernel,
            "void gemm<float, 8>(float*)",
            7,
            (45, 95),
            r#""correlation": 8, "External id": 2"#,
        ),
    ]
}

const TODAY: [&str; 4] = ["user_annotation", "cpu_op", "cuda_runtime", "kernel"];

#[test]
fn a_trace_gives_own_times_operators_and_idle_time() {
    let profile = read(trace(&step(TODAY))).unwrap();
    assert_eq!(
        listed(&profile, 1e-6),
        [
            "function cudaDeviceSynchronize x1 45",
            "function cudaLaunchKernel x1 4",
            "idle ProfilerStep x1 5",
            "idle aten::linear x1 15",
            "idle load x1 30",
            "kernel gemm in aten::addmm x1 50",
            "operator aten::addmm x1 6",
            "operator aten::linear x1 10",
            "phase ProfilerStep x1 5",
            "region load x1 30",
        ]
    );
    assert_eq!(profile.parts[0].full_names, ["void gemm<float, 8>(float*)"]);
    assert_eq!((profile.steps, profile.rank, codes(&profile)), (Some(1), Some(3), vec![]));
    assert!((profile.timeline().map(|part| part.seconds).sum::<f64>() - 100e-6).abs() < 1e-12);
}

#[test]
fn an_old_layout_and_a_trace_without_launches_tie_kernels_too() {
    let old = step(["Operator", "Operator", "Runtime", "Kernel"]);
    let mut without_launches = step(TODAY);
    without_launches.drain(4..6);
    for events in [old, without_launches] {
        let profile = read(trace(&events)).unwrap();
        assert!(listed(&profile, 1e-6).contains(&"kernel gemm in aten::addmm x1 50".to_owned()));
        assert_eq!(profile.steps, Some(1));
    }
}

#[test]
fn streams_that_overlap_leave_no_idle_time() {
    let kernels = [(0, 60), (40, 100), (120, 130)].map(|span| event("kernel", "k", 7, span, ""));
    let profile = read(trace(&kernels)).unwrap();
    assert_eq!(
        listed(&profile, 1e-6),
        ["idle (nothing recorded on the host) x1 20", "kernel k x3 130"]
    );
    assert_eq!(codes(&profile), ["streams_overlap"]);
}

#[test]
fn a_waiting_thread_and_an_empty_last_step_do_not_count() {
    let events = [
        event("user_annotation", "ProfilerStep#0", 1, (0, 10), ""),
        event("cpu_op", "aten::add", 1, (0, 10), ""),
        event("user_annotation", "ProfilerStep#1", 1, (10, 11), ""),
        event("python_function", "threading.py(359): wait", 2, (0, 11), ""),
    ];
    let profile = read(trace(&events)).unwrap();
    assert_eq!(listed(&profile, 1e-6), ["operator aten::add x1 10", "phase ProfilerStep x2 1"]);
    assert_eq!((profile.steps, codes(&profile)), (Some(1), vec!["background_threads"]));
}

#[test]
fn steps_may_end_and_begin_within_a_function() {
    let step = |number: u64| {
        let start = 100 * number;
        [
            event("python_function", "profiler.py(1): step", 1, (start, start + 10), ""),
            event(
                "user_annotation",
                &format!("ProfilerStep#{number}"),
                1,
                (start + 6, start + 104),
                "",
            ),
            event("cpu_op", "aten::add", 1, (start + 20, start + 70), ""),
        ]
    };
    let profile = read(trace(&(0..1500).flat_map(step).collect::<Vec<_>>())).unwrap();
    assert_eq!(profile.steps, Some(1500));
    assert!(listed(&profile, 1e-3).contains(&"operator aten::add x1500 75".to_owned()));
}

#[test]
fn a_trace_that_is_cut_anywhere_gives_its_whole_events() {
    let events: Vec<String> =
        (0..4).map(|at| event("cpu_op", "a\\\"}", 1, (10 * at, 10 * at + 5), "")).collect();
    let whole = trace(&events);
    let ends: Vec<usize> = events.iter().map(|own| whole.find(own).unwrap() + own.len()).collect();
    for length in ends[0]..whole.len() {
        let profile = read(&whole[..length]).unwrap();
        let expected = ends.iter().filter(|end| **end <= length).count() as u64;
        assert_eq!(
            (profile.parts[0].calls, codes(&profile)),
            (Some(expected), vec!["cut_off"]),
            "{length}"
        );
        assert_eq!(profile.parts[0].id.name, "a\"}");
    }
    assert!(read(&whole[..ends[0] - 1]).unwrap_err().to_string().contains("cut off"));
}

#[test]
fn a_large_gzipped_trace_is_sorted_through_scratch_files_and_may_be_cut() {
    let count = 140_000;
    let event = |at: u64| {
        format!(r#"{{"ph":"X","name":"{}","ts":{},"dur":{}}}"#, at % 2, at / 2 * 10, 2 + at % 2 * 3)
    };
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    write!(packed, "[{}]", (0..count).rev().map(event).collect::<Vec<_>>().join(",")).unwrap();
    let packed = packed.finish().unwrap();
    assert_eq!(
        listed(&read(&packed).unwrap(), 1e-6),
        ["region 0 x70000 140000", "region 1 x70000 210000"]
    );
    assert_eq!(codes(&read(&packed[..packed.len() / 20]).unwrap()), ["cut_off"]);
}

#[test]
fn a_damaged_event_costs_only_itself() {
    let events = [
        event("cpu_op", "good", 1, (0, 5), r#""flops": inf, "path": "C:\x""#),
        event("cpu_op", r#"un"escaped"#, 1, (5, 9), ""),
        r#"{"ph": "X", "name": "no time"}"#.to_owned(),
        r#"{"ph": "B", "name": "begun", "ts": 1}, {"ph": "E", "ts": 4.0}"#.to_owned(),
    ];
    let profile = read(trace(&events)).unwrap();
    assert_eq!(listed(&profile, 1e-6), ["operator good x1 5", "region begun x1 3"]);
    assert_eq!(profile.notes[0].text, "skipped 2 damaged records, the first on line 3");
}

#[test]
fn nsight_systems_ties_kernels_to_ranges_within_each_process() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.sqlite");
    let [one, other] = [5_i64 << 24, 6 << 24];
    let sql = format!(
        "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
         INSERT INTO StringIds VALUES (1, 'void scale<int>(int *)'), (2, 'cudaLaunchKernel_v7000'), (3, 'decode');
         CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, correlationId, globalPid, demangledName);
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (10, 50, 0, 1, {one}, 1), (0, 60, 1, 1, {other}, 1);
         CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, copyKind);
         INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (50, 60, 0, 2);
         CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
         INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (6, 8, {one} + 9, 1, 2), (0, 0, {other} + 9, 1, 2);
         CREATE TABLE NVTX_EVENTS (start, end, text, textId, globalTid);
         INSERT INTO NVTX_EVENTS VALUES (0, 20, NULL, 3, {one} + 9), (3, NULL, 'mark', NULL, {one} + 9),
             (4, 10, 'aten::mul, seq = 1, op_id = 2', NULL, {one} + 9);"
    );
    rusqlite::Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
    let profile = Profiles::default().read(&path).unwrap();
    assert_eq!(
        listed(&profile, 1e-9),
        [
            "copy Memcpy DtoH x1 10",
            "function cudaLaunchKernel x2 2",
            "idle aten::mul x1 6",
            "idle decode x1 4",
            "kernel scale in aten::mul x1 40",
            "kernel scale x1 60",
            "operator aten::mul x1 4",
            "region decode x1 14",
        ]
    );
    assert_eq!(profile.parts[1].range.as_deref(), Some("decode"));
}

const PERF: &str = "\
# a header
my app 71/72 [003] 10.001000:    1000000 cpu-clock:u:
\t            107e core::num::wrapping_mul+0x1e (inlined)
\t            107e mix+0x1e (inlined)
\t            107e main+0x1e (/tmp/app)

my app 71/72 [003] 10.002000:    2000000 cpu-clock:u:
\tffffffff8133f516 clear_page+0xa6 ([kernel.kallsyms])
\t            2000 [unknown] (/usr/lib/libz.so.1)
\t            1093 main+0x33 (/tmp/app)

sh 70 [001] 10.002100: PERF_RECORD_SWITCH OUT
my app 71/72 [003] 10.002500: PERF_RECORD_SWITCH OUT preempt
my app 71/72 [003] 10.009000: PERF_RECORD_SWITCH IN
my app 71/72 [003] 10.010000:          1 context-switches/period=1/:
\tffffffff8133f516 schedule+0xa6 ([kernel.kallsyms])
\t            3000 nanosleep+0x2 (/usr/lib/libc.so.6)
\t            1093 main+0x33 (/tmp/app)

my app 71/72 [003] 10.010000: PERF_RECORD_SWITCH OUT
my app 71/72 [003] 10.060000: PERF_RECORD_SWITCH IN
my app 71/72 [003] 10.061000: PERF_RECORD_EXIT(71:72):(70:70)
sh 70 [001] 10.061000: PERF_RECORD_SWITCH IN
";

#[test]
fn perf_gives_inlined_functions_and_the_waits_of_all_threads_at_once() {
    for text in [
        PERF.to_owned(),
        PERF.replace('\n', " \r\n"),
        PERF.replace('\n', "\r"),
        PERF.replace('\t', "        "),
    ] {
        let mut parts = listed(&read(text).unwrap(), 1e-3);
        parts.retain(|line| !line.ends_with(" 0"));
        assert_eq!(
            parts,
            [
                "function [libz.so.1] x- 2",
                "function mix x- 1",
                "function nanosleep (waiting) x- 50"
            ]
        );
    }
}

#[test]
fn cycles_become_time_by_the_rate_that_their_samples_show() {
    let sample = |event: &str, at: u32| {
        format!("   app 7 1.00{at}000: 3000000 {event}: 4005d0 work+0x10 (/app)\n")
    };
    let text = |event: &str| (0..4).map(|at| sample(event, at)).collect::<String>();
    let profile = read(text("branch-misses") + &text("cpu_core/cycles/P")).unwrap();
    assert_eq!(
        (listed(&profile, 1e-3), codes(&profile)),
        (vec!["function work x- 4".to_owned()], vec!["other_events"])
    );
    assert_eq!(read(text("branch-misses")).unwrap().counted.as_deref(), Some("branch-misses"));
}

#[test]
fn folded_stacks_lose_process_ids_lines_and_waiting_threads() {
    let text = "process 5:\"python -c a;b\";main (a.py:3);work (a.py:9) 20\n\
                main (a.py:4);work (a.py:10) 10\n\
                _bootstrap (threading.py:1);wait (threading.py:2) 35\n\
                Thread._bootstrap (threading.py:1);Condition.wait (threading.py:2) 35\n\
                main (a.py:4) 5\nmain (a.py:4);wo";
    let profile = read(text).unwrap();
    assert_eq!(
        listed(&profile, 1e-3),
        ["function main (a.py) x- 50", "function work (a.py) x- 300"]
    );
    assert_eq!(codes(&profile), ["background_threads", "cut_off", "rate_assumed"]);
    assert_eq!(profile.stacks.len(), 2);
}

#[test]
fn valgrinds_files_give_own_instructions_and_calls() {
    let cachegrind =
        "cmd: ./a\nevents: Dr Ir\nfl=a.c\nfn=main\n1 9 10\n2 9\nfn=work\n5 0 90\nsummary: 18 100\n";
    assert_eq!(
        listed(&read(cachegrind).unwrap(), 1e-9),
        ["function main x- 10", "function work x- 90"]
    );
    let callgrind = "positions: instr line\nevents: Ir\nsummary: 100\nfn=(1) main\n0x10 1 10\ncfn=(2) work\n\
                     calls=3 0x20 5\n+2 * 90\nfn=(2)\n0x20 5 80\nfn=(3) work'2\n-1 +1 10\n";
    let profile = read(callgrind).unwrap();
    assert_eq!(listed(&profile, 1e-9), ["function main x0 10", "function work x3 90"]);
    assert_eq!(codes(&profile), ["cut_off", "not_a_time"]);
}

#[test]
fn a_tools_own_file_gets_the_command_that_converts_it() {
    for (content, advice) in [
        ("PERFILE2h\0\0\0", "`perf script -i "),
        ("NVIDIA Tegra Profiler Report 2024", "`nsys export --type sqlite"),
        ("{\"results\": []}", "it is no PyTorch or Chrome trace"),
        ("", "it is empty"),
        ("SQLite format 3\0 and no more", "run `nsys export` again"),
    ] {
        let error = read(content).unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_order_of_events_does_not_matter(events in Just(step(TODAY)).prop_shuffle()) {
        prop_assert_eq!(read(trace(&events)).unwrap().parts, read(trace(&step(TODAY))).unwrap().parts);
    }

    #[test]
    fn any_changed_byte_gives_an_error_or_finite_times(place in 0.0..1.0, byte: u8) {
        for text in [trace(&step(TODAY)), PERF.to_owned()] {
            let mut bytes = text.into_bytes();
            let at = (place * bytes.len() as f64) as usize;
            bytes[at] = byte;
            let parts = read(bytes).map(|profile| profile.parts).unwrap_or_default();
            prop_assert!(parts.iter().all(|part| part.seconds.is_finite() && part.seconds >= 0.0));
        }
    }
}

/// Operators of 8 ms in marked steps of 10 ms, after a setup. `pause` lies between two steps.
fn stepped(steps: u32, pause: u32) -> Profile {
    let event = |category: &str, name: &str, start: u32, length: u32| {
        format!(
            r#"{{"ph":"X","cat":"{category}","name":"{name}","pid":1,"tid":1,"ts":{start},"dur":{length}}}"#
        )
    };
    let mut events = vec![event("cpu_op", "aten::normal_", 0, 50_000)];
    for step in 0..steps {
        let start = 60_000 + step * (10_000 + pause);
        events.push(event("user_annotation", &format!("step {step}"), start, 10_000));
        events.push(event("cpu_op", "aten::mm", start + 1, 8_000));
    }
    read(format!(r#"{{"traceEvents":[{}]}}"#, events.join(","))).unwrap()
}

#[test]
fn the_setup_is_no_part_of_a_step_and_a_pause_between_steps_is() {
    let causes = |new: Profile| {
        let explanation =
            crate::judge::explain::Explanation::of_profiles([&[stepped(10, 0)], &[new]], None);
        let causes = explanation.unwrap().top_causes();
        causes.iter().map(|part| format!("{} {:.1}", part.id, part.added * 1e3)).collect::<Vec<_>>()
    };
    assert_eq!(causes(stepped(5, 0)), [""; 0]);
    assert_eq!(causes(stepped(10, 3000)), ["(time outside any recorded event) 2.7"]);
}
