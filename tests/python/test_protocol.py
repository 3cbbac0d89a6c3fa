"""`perfscribe serve`, as a client in another language would use it."""

import json

from support import RESULTS, column, jsonl, perfscribe, results


def serve(out, text):
    done = perfscribe("serve", "-o", out, "--gpus", "none", input=text)
    hello, *replies = map(json.loads, done.stdout.splitlines())
    assert hello["protocol"] == 1
    return replies


def test_a_bad_request_is_answered_and_costs_nothing_else(out):
    start = {"op": "start", "test": 1, "result": {"perf_case_name": "t"}}
    metrics = [{"name": "bad"}, {"name": "good", "value": 1}]
    requests = [
        ({**start, "id": "a"}, "no session is open"),
        ({"op": "open"}, None),
        (start, None),
        (start, "running already"),
        ({"op": "dance"}, "no request"),
        ({"op": "update", "test": 2}, "not running"),
        ({"op": "update", "test": 1, "metrics": metrics}, "value: missing"),
        ({"op": "finish", "test": 1, "fields": {"perf_tme": 1}, "stdout": "said"}, None),
        ({**start, "test": 2}, None),
    ]
    garbled, *replies = serve(out, "{oops\n" + jsonl(request for request, _ in requests))
    assert "not JSON" in garbled["error"]
    for (request, error), reply in zip(requests, replies):
        assert reply["id"] == request.get("id")
        assert error in reply["error"] if error else "error" not in reply
    assert "perf_time" in replies[7]["warnings"][0]
    assert [metric["name"] for metric in results(out)[0]["metrics"]] == ["good"]
    assert column(out / RESULTS, "state") == ["valid", "failed"]


def test_a_later_protocol_is_refused():
    assert "speaks protocol 1" in perfscribe("serve", "--protocol", 2, code=2).stderr
