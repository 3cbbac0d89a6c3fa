"""Seeded records full of awkward values, for both perfscribe and the Python exporter."""

import math
import random
import struct
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

TEXTS = [
    *["", " ", "a,b", 'say "hi"', "it's", "both ' and \"", "two\nlines", "cr\rlf\r\n", "tab\there"],
    *["no", "On", "null", "~", "y", "0", "012", "0x1F", "1e3", "1_000", "12:30:45", ".inf", "<<"],
    *["00000000:17:00.0", "570.86.10", "2026-03-01", "a: b", "a #b", "- x", "? x", "[1]", "*a"],
    *["--fp16", "-1.5", "café", "\u00a0\u2028\x85", "😀", "\x00\x1b\x7f", "back\\slash", "x" * 300],
]
FLOATS = [0.0, -0.0, 250.0, 0.1, 1e-4, 1e-5, 1.5e-7, 1e15, 1e16, 1.2e22, math.inf, -math.inf]
NUMBER_KEYS = [
    *["sm_clk", "mem_clk", "engine_build_time", "engine_load_time", "engine_file_size"],
    *["throughput", "perf_time", "trt_peak_cpu_mem", "trt_peak_gpu_mem", "total_time"],
    *[
        f"{stage}_allocated_{memory}_mem"
        for stage in ["build_engine", "deserialize_engine", "execution_context"]
        for memory in ["cpu", "gpu"]
    ],
]
READING_KEYS = [
    *["gpu_clock__MHz", "memory_clock__MHz", "graphics_clock__MHz", "gpu_utilization__pct"],
    *["memory_utilization__pct", "encoder_utilization__pct", "decoder_utilization__pct"],
    *["gpu_temperature__C", "memory_temperature__C", "fan_speed__pct", "perf_state"],
    *["power_draw__W", "process_num"],
]
LOG_LINES = [
    *[">>> stdout for t\n", ">>> stderr for a for b\r\n", ">>> returncode for t\n", "\r", "\n"],
    *[">>> [x for x in y]\n", ">>> no header\n", ">>> last for line", *TEXTS],
]


class Generator(random.Random):
    def maybe(self, make):
        return None if self.random() < 0.15 else make()

    def text(self):
        return self.choice(TEXTS)

    def number(self):
        any_float = struct.unpack("d", self.randbytes(8))[0]
        scaled = self.random() * 10 ** self.randint(-8, 18)
        return self.choice(
            [self.randint(-5, 3000), self.choice(FLOATS), any_float, scaled, math.nan]
        )

    def time(self):
        zone = self.choice([None, None, timezone.utc, timezone(timedelta(minutes=-210))])
        moment = datetime(2026, 3, 1, tzinfo=zone) + timedelta(seconds=self.randint(0, 10**7))
        return moment.replace(microsecond=self.choice([0, 678, 500_000]))

    def mapping(self, depth=0):
        return {self.text(): self.value(depth + 1) for _ in range(self.randint(0, 3))}

    def value(self, depth=0):
        kinds = [self.text, self.number, lambda: self.choice([None, True, False, 2**70])]
        if depth < 3:
            kinds += [lambda: self.mapping(depth)]
            kinds += [lambda: [self.value(depth + 1) for _ in range(self.randint(0, 3))]]
        return self.choice(kinds)()

    def fields(self, *groups):
        return {key: self.maybe(make) for make, keys in groups for key in keys}

    def session(self):
        return self.fields(
            (self.text, ["username", "hostname", "ip", "trt_branch", "nvidia_driver_version"]),
            (self.text, ["trt_change_id", "cuda_version", "cublas_version", "cudnn_version"]),
            (self.time, ["start_timestamp", "end_timestamp", "commit_timestamp"]),
            (self.mapping, ["os_properties", "cpu_properties", "gpu_properties"]),
            (lambda: self.randint(0, 8), ["nvidia_device_count"]),
        )

    def sample(self):
        return self.fields(
            (lambda: self.randint(0, 7), ["gpu_id"]),
            (self.time, ["timestamp"]),
            (self.number, READING_KEYS),
        )

    def test(self, name, log):
        log.write_bytes("".join(self.choices(LOG_LINES, k=self.randint(0, 12))).encode())
        result = self.fields(
            (self.text, ["network_name", "framework", "command_str"]),
            (self.value, ["gpu_idx", "network_hash", "flags"]),
            (self.number, NUMBER_KEYS),
            (self.time, ["start_time", "end_time"]),
            (lambda: self.choice(["valid", "invalid", "failed"]), ["state"]),
            (lambda: self.randint(-15, 3), ["return_code"]),
        )
        return {
            "result": {"perf_case_name": name + self.text(), "log_file": str(log), **result},
            "gpu_uuid": self.maybe(lambda: "GPU-51a0"),
            "gpu_samples": [self.sample() for _ in range(self.randint(0, 5))],
        }


def as_json(value):
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value


def export(exporter, folder, lines, **options):
    """Writes `record`'s lines as a suite would, through the exporter's own functions."""
    folder.mkdir(exist_ok=True)
    for line in lines:
        for output in ["csv", "yaml"]:
            if "session" in line:
                exporter.write_session_properties(
                    folder, [SimpleNamespace(**line["session"])], output
                )
                continue
            name = line["result"]["perf_case_name"]
            samples = [SimpleNamespace(**sample) for sample in line["gpu_samples"]]
            tests = {name: SimpleNamespace(**line["result"])}
            exporter.write_gpu_monitoring_results(
                folder, tests, {name: samples}, line["gpu_uuid"], output, **options
            )


def generate(seed, folder, count=25):
    generator = Generator(seed)
    tests = [generator.test(f"t{seed}.{n} ", folder / f"{seed}-{n}.log") for n in range(count)]
    return [{"session": generator.session()}, *tests]
