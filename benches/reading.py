"""How fast `validate` reads."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from recording import samples_json, write_results

from measure import BINARY, ROOT, SCALE, Figure, median_usage, medians, over_floor, seconds, usage

PEER_ROWS = 50_000
# Only the loop is timed. The cells stay text, which spares Python the checks of ranges.
JSONSCHEMA = """
import csv, itertools, json, sys, time, jsonschema
validator = jsonschema.Draft202012Validator(json.load(open(sys.argv[1])))
began = time.perf_counter()
for row in itertools.islice(csv.DictReader(open(sys.argv[2], newline="")), int(sys.argv[3])):
    validator.validate(row)
print(time.perf_counter() - began)
"""
PYYAML = "import sys, yaml; yaml.load(open(sys.argv[1], 'rb'), yaml.CSafeLoader)"


def validate() -> Iterator[Figure]:
    write_results("input", 100, samples_json(1000))
    seconds([BINARY, "record", "-o", "small", "input"])
    header, _, body = Path("small/gpu_monitoring.csv").read_bytes().partition(b"\n")
    copies, big = SCALE * 10**9 // len(body) + 1, Path("gpu_monitoring.csv")
    with big.open("wb") as file:
        file.writelines([header, b"\n", *[body] * copies])
    schema = ROOT / "schemas/gpu_monitoring.schema.json"
    peer = [sys.executable, "-c", JSONSCHEMA, str(schema), str(big), str(PEER_ROWS)]
    own, theirs = medians(
        3,
        lambda: seconds([BINARY, "validate", big]),
        lambda: float(subprocess.check_output(peer)) * copies * body.count(b"\n") / PEER_ROWS,
    )
    megabytes = big.stat().st_size / 1e6
    yield Figure(
        f"`validate`, {SCALE} GB of gpu_monitoring.csv",
        f"{megabytes / own:.0f} MB/s, {usage([BINARY, 'validate', big]).megabytes:.0f} MB",
        f"csv and jsonschema {megabytes / theirs:.2f} MB/s: {theirs / own:.0f} times",
        "100 MB/s, 64 MB, 100 times",
        over_floor(own, str(big)),
    )


def validate_yaml() -> Iterator[Figure]:
    for folder, tests in [("usual", 100), ("scaled", 100 * SCALE)]:
        write_results("input", tests, samples_json(1000))
        seconds([BINARY, "record", "-o", folder, "input"])
    usual, scaled = Path("usual/test_results.yml"), Path("scaled/test_results.yml")
    own = median_usage([BINARY, "validate", scaled])
    ours, pyyaml = (
        f"{path.stat().st_size / 1e6 / used.seconds:.0f} MB/s, {used.megabytes:.0f} MB"
        for path, used in [(scaled, own), (usual, usage([sys.executable, "-c", PYYAML, usual]))]
    )
    what = f"`validate`, {scaled.stat().st_size / 1e6:.0f} MB of test_results.yml"
    yield Figure(
        what, ours, f"PyYAML's C loader {pyyaml}", "", over_floor(own.seconds, str(scaled))
    )


BENCHMARKS = [validate, validate_yaml]
