"""NVBench's files, as a current version writes them or as the script expects them."""

import json
from pathlib import Path

import numpy


def summary(tag, hybrid=False, **fields):
    typed = {name: {"type": "string", "value": str(value)} for name, value in fields.items()}
    return (
        {"tag": tag, **typed}
        if hybrid
        else {"tag": tag, "data": [{"name": name, **value} for name, value in typed.items()]}
    )


def write_nvbench(path, benchmarks, recorded=None, hybrid=False, kind="cold"):
    """`benchmarks` holds pairs of state and samples under each name."""
    path, folder = Path(path), Path(f"{path}-bin")
    folder.mkdir(parents=True)
    root, count = {"devices": [{"id": 0, "name": "NVIDIA H100 PCIe"}], "benchmarks": []}, 0
    for benchmark, pairs in benchmarks.items():
        states = []
        for name, samples in pairs:
            numpy.asarray(samples, "<f4").tofile(folder / f"{count}.bin")
            filename = f"{recorded or folder.name}/{count}.bin"
            summaries = [
                summary(f"nv/{kind}/sample_size", hybrid, value=len(samples)),
                summary(
                    f"nv/{kind}/time/{'gpu' if kind == 'cold' else 'cpu'}/mean",
                    hybrid,
                    value=numpy.mean(samples),
                ),
                summary("nv/cold/time/gpu/stdev/relative", hybrid, value="inf"),
                summary(
                    f"nv/json/bin:nv/{kind}/sample_times",
                    hybrid,
                    filename=filename,
                    size=len(samples),
                ),
            ]
            states.append({"name": name, "device": 0, "summaries": summaries, "is_skipped": False})
            count += 1
        states.append(
            {"name": "none", "summaries": None, "is_skipped": True, "skip_reason": "too large"}
        )
        root["benchmarks"].append({"name": benchmark, "axes": None, "states": states})
    path.write_text(json.dumps(root))
    return path


def times(seed, centre, count=2000, spread=0.02):
    return centre * numpy.random.default_rng(seed).lognormal(0, spread, count)
