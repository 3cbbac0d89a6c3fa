"""How fast `validate` reads."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import BINARY, ROOT, Figure, medians, seconds, usage
from recording import samples_json, write_results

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
    copies, big = 10**9 // len(body) + 1, Path("gpu_monitoring.csv")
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
        "`validate`, 1 GB of gpu_monitoring.csv",
        f"{megabytes / own:.0f} MB/s, {usage([BINARY, 'validate', big]).megabytes:.0f} MB",
        f"csv and jsonschema {megabytes / theirs:.2f} MB/s: {theirs / own:.0f} times",
        "100 MB/s, 64 MB, 100 times",
    )
    entries = Path("small/test_results.yml")
    megabytes = entries.stat().st_size / 1e6
    used = [
        usage([*command, entries])
        for command in ([BINARY, "validate"], [sys.executable, "-c", PYYAML])
    ]
    ours, pyyaml = (f"{megabytes / one.seconds:.0f} MB/s, {one.megabytes:.0f} MB" for one in used)
    what = f"`validate`, {megabytes:.0f} MB of test_results.yml"
    yield Figure(what, ours, f"PyYAML's C loader {pyyaml}", "")


BENCHMARKS = [validate]
