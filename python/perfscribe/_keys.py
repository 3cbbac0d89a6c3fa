"""RABBIT's keys. A pair is a source key and the column that it is written as."""

from typing import Union

Key = Union[str, tuple[str, str]]


def _with_unit(unit: str, *sources: str) -> list[Key]:
    return [(source, f"{source}__{unit}") for source in sources]


def source_and_column(key: Key) -> tuple[str, str]:
    return key if isinstance(key, tuple) else (key, key)


GPU_PROPERTIES = [
    *["serial_number", "pci_device_id", "architecture", "chip", "device_product_name"],
    *["multiprocessor_count", "compute_capability", "vbios_version", "device_brand_name"],
    *["mem_total__MB", "pci_bus_id", "pci_sub_system_id", "power_limit__W", "uuid", "interface"],
    "index",
]
SESSION: list[Key] = [
    *["username", "start_timestamp", "hostname", "ip", "nvidia_driver_version"],
    *["nvidia_device_count", "os_properties", "cpu_properties", "gpu_properties"],
    *["trt_change_id", "trt_branch", "commit_timestamp"],
    *["cuda_version", "cublas_version", "cudnn_version", "end_timestamp"],
]
DESCRIPTION: list[Key] = [
    *["perf_case_name", "network_name", "framework", "sm_clk", "mem_clk", "gpu_idx"],
    *["network_hash", "flags"],
]
RESULT: list[Key] = [
    ("log_file", "raw_result"),
    *_with_unit("sec", "engine_build_time", "engine_load_time"),
    *_with_unit("MB", "engine_file_size"),
    *_with_unit("qps", "throughput"),
    ("perf_time", "run_time__msec"),
    *_with_unit("MB", "trt_peak_cpu_mem", "trt_peak_gpu_mem"),
    *_with_unit(
        "MB",
        *[
            f"{stage}_allocated_{memory}_mem"
            for stage in ["build_engine", "deserialize_engine", "execution_context"]
            for memory in ["cpu", "gpu"]
        ],
    ),
    *_with_unit("sec", "total_time"),
    ("start_time", "start_timestamp"),
    ("end_time", "end_timestamp"),
    "state",
    ("command_str", "command"),
]
SAMPLE: list[Key] = [
    *["gpu_id", "timestamp"],
    *[f"{clock}_clock__MHz" for clock in ["gpu", "memory", "graphics"]],
    *[f"{part}_utilization__pct" for part in ["gpu", "memory", "encoder", "decoder"]],
    *[f"{part}_temperature__C" for part in ["gpu", "memory"]],
    *["fan_speed__pct", "perf_state", "power_draw__W", "process_num"],
]
