"""Files as real runs of the Python exporter leave them, written with Python's csv and PyYAML."""

import csv
from datetime import datetime, timedelta

import yaml
from generated import READING_KEYS
from support import METRICS, METRICS_YAML, SAMPLES, SESSION_YAML, SESSIONS

BEGAN = datetime(2026, 3, 14, 9, 0)
LABEL = (
    "llama_v3.1_8b_instruct-bench-pytorch-bfloat16-maxbs:512-maxnt:2048-input_output_len:128,128"
)
TYPES = {"INFERENCE_TIME": (106778.5, 0.1, 50), "TOTAL_OUTPUT_THROUGHPUT": (9820.25, -0.1, 10)}
SESSION = {
    "username": None,
    "start_timestamp": "2026-03-14 09:00:00",
    "hostname": "nœud-7",
    "ip": "10.0.0.7",
    "nvidia_driver_version": "570.86",
    "nvidia_device_count": 1,
    "os_properties": {"os_name": "posix", "platform": "Linux", "platform_version": "#1 SMP"},
    "cpu_properties": {"cpu_count": 2, "cpu_freq": {"current": 2450.5, "min": 0.0, "max": 0.0}},
    "gpu_properties": {"device_product_name": "H100 PCIe", "pci_device_id": 590418142},
    **dict.fromkeys(["trt_change_id", "trt_branch", "commit_timestamp", "cuda_version"]),
    **dict.fromkeys(["cublas_version", "cudnn_version"]),
    "end_timestamp": "2026-03-14 09:30:00",
}


def sample(second):
    readings = [1755, 1593, 1755, 97, 41, 0, 0, 61, None, None, 0, 1250.5 + second, 1]
    time = BEGAN + timedelta(seconds=second, milliseconds=250)
    return {"gpu_id": 0, "timestamp": time, **dict(zip(READING_KEYS, readings))}


def metric_row(test, kind):
    label, (value, threshold, absolute) = f"{LABEL}-con:{test}", TYPES[kind]
    name = f"test_perf_metric_{kind.lower()}[{label}]"
    return {
        "network_name": label,
        "network_hash": name,
        "sm_clk": 1755,
        "mem_clk": 1593,
        "gpu_idx": "0",
        "device_subtype": "H100_PCIe",
        "hostname": "nœud-7",
        "perf_case_name": f"H100-1/perf/test_perf.py::{name}",
        "test_name": name,
        "original_test_name": f"H100-1/perf/test_perf.py::test_perf[{label}]",
        "perf_metric": value + test,
        "total_time__sec": 3.5,
        "start_timestamp": str(BEGAN + timedelta(minutes=test)),
        "end_timestamp": str(BEGAN + timedelta(minutes=test, seconds=4)),
        "state": "valid",
        "command": 'trtllm-bench --model "a, b" throughput',
        "threshold": threshold,
        "absolute_threshold": absolute,
        "metric_type": kind,
    }


def metric_rows(tests=2):
    return [metric_row(test, kind) for test in range(tests) for kind in TYPES]


def write_csv(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_run(folder):
    """Each metric repeats its test's samples, and each entry restarts the anchors."""
    folder.mkdir()
    samples, entries = [], []
    for index, row in enumerate(metric_rows()):
        own, cells, none = [sample(index // 2 * 60 + n) for n in range(3)], list(row.items()), []
        entry = {
            "monitor_data": {"cpu": none, "os": none, "gpu": own},
            "test_description": dict(cells[:7]),
            "test_result": dict(cells[7:]),
        }
        entries.append(yaml.dump({row["test_name"]: entry}, sort_keys=False))
        samples += own
    write_csv(folder / METRICS, metric_rows())
    write_csv(folder / SAMPLES, samples)
    write_csv(folder / SESSIONS, [SESSION])
    (folder / METRICS_YAML).write_text("".join(entries))
    (folder / SESSION_YAML).write_text(yaml.dump(SESSION, sort_keys=False))
    return folder
