"""Made-up histories, and `perfscribe history` on them."""

import csv
import json
import random
from datetime import datetime, timedelta

from support import perfscribe

START = datetime(2026, 1, 1, 2)


def levels(*stretches, noise=0.005, seed=0):
    """Noisy values for each (level, runs)."""
    chance = random.Random(seed)
    return [level * chance.gauss(1, noise) for level, runs in stretches for _ in range(runs)]


def series(name, values, first=0, **fields):
    """A row a day. None is a gap, a text is a state, and a field may be a function of the day."""
    for day, value in enumerate(values, first):
        time = (START + timedelta(days=day)).isoformat()
        row = {"run_id": f"r{day}", "time": time, "commit": f"c{day}", "name": name}
        row |= {"state": value} if isinstance(value, str) else {"metric": "latency", "value": value}
        if value is not None:
            own = {key: one(day) if callable(one) else one for key, one in fields.items()}
            yield row | {"unit": "ms"} | own


def table(*all_series, path="table.csv"):
    rows = [row for one in all_series for row in one]
    names = dict.fromkeys(["metric", "value", *(name for row in rows for name in row)])
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        writer.writerows(rows)
    return path


def stored(*all_series, folder="history"):
    perfscribe("history", "add", table(*all_series), "-o", folder)
    return folder


def found(path, *options, code=0):
    return json.loads(perfscribe("history", "changes", path, "--json", *options, code=code).stdout)


def outline(path, *options, of="changes"):
    changes = found(path, *options)[of]
    return sorted((one["name"], one["run_id"], one["direction"], one["status"]) for one in changes)


def notes(path, *options):
    return " ".join(found(path, *options)["notes"])
