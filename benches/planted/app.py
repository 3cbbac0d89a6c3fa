"""Prices orders. The argument plants one regression."""

import copy
import json
import sys
import threading
import time
from collections.abc import Collection

PLANTED = sys.argv[1]
Order = dict[str, list[int]]


def parse(text: str) -> Order:
    order: Order = json.loads(text)
    return copy.deepcopy(order) if PLANTED == "copy" else order


def count_blocked(order: Order, blocked: Collection[int]) -> int:
    count = 0
    for item in order["items"]:
        count += item in blocked
    return count


def price(order: Order) -> float:
    total = 0.0
    for item in order["items"] * 5:
        total += item % 7 * 1.19
    return total


def notify(number: int) -> None:
    if PLANTED == "sleep" and number % 100 == 0:
        time.sleep(0.01)


def main() -> None:
    # As a progress bar has one.
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    text = json.dumps({"items": list(range(300))})
    blocked = list(range(1000, 1050)) if PLANTED == "list" else set(range(1000, 1050))
    for number in range(3000):
        order = parse(text)
        count_blocked(order, blocked)
        price(order)
        notify(number)


main()
