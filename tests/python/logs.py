"""Made-up iteration logs and vacc logs."""

import json
from pathlib import Path

STATES = (
    "states = {{'num_ctx_requests': 0, 'num_ctx_tokens': {context}, "
    "'num_generation_tokens': {tokens}"
)
OLD = "currank_total_requests = 3/24, elapsed_time = {seconds}s, timestamp = {time}, "
NEW = (
    "currank_total_requests = 3/24, host_step_time = {ms}ms, "
    "prev_device_step_time = {device}, timestamp = {time}, "
)
FIRST = "num_scheduled_requests = {requests}, kv_cache_util = N/A, "
CACHED = ", 'cached_kv_tokens': 900}}"
SHAPES = {
    "A": OLD + STATES + "}}",
    "B": OLD + "num_scheduled_requests: {requests}, " + STATES + "}}",
    "C": NEW + "num_scheduled_requests: {requests}, " + STATES + "}}",
    "D": FIRST + NEW + STATES + "}}",
    "E": FIRST + NEW + STATES + CACHED,
    "F": "adp_dummy_gen_tokens = 0, "
    + FIRST
    + NEW
    + STATES
    + CACHED
    + ", num_active = 8, num_dummy = 0",
    "G": FIRST
    + "kv_hit_rate = 0.5, "
    + NEW
    + STATES
    + CACHED
    + ", batch_iter = 7, kv_capture_iter = 1, kv_snapshot_fresh = true",
}


def iteration(number, shape="B", ms=12.5, requests=8, tokens=8, context=0, rank=0):
    start = (
        f"0: [06/01/2025-10:00:00] [TRT-LLM] [RANK 0] [I] "
        f"iter = {number}, global_rank = {rank}, rank = {rank}, "
    )
    device = f"{ms / 2}ms" if number else "N/A"
    time = f"2025-06-01 10:{number // 6000 % 60:02}:{number // 100 % 60:02}"
    fields = {"requests": requests, "tokens": tokens, "context": context, "device": device}
    return start + SHAPES[shape].format(seconds=ms / 1000, ms=ms, time=time, **fields) + "\n"


def write(path, lines):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(line if isinstance(line, bytes) else line.encode() for line in lines))
    return path


def event(number, pid=7, **fields):
    times = {"ts": 1000 + 10 * number, "dur": 4.5}
    return {"name": f"op{number % 3}", "ph": "X", "pid": pid, "tid": 11, **times, **fields}


def tagged(payload, end=",\n"):
    return f"[2026-03-01 09:00:00] [info] LOG_TRACE: {json.dumps(payload)}{end}"
