"""No file holds a secret, whichever way it came, and the terminal shows what was printed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from suites import run_pytest, write_suite
from support import FIXTURES, RESULTS, column, perfscribe, record, result_line, results, wait_for

TOKEN = "hf_MADEUP4fQ9zR2xW7"
ECHO = 'echo "using $2"; echo "took 5 ms"; echo "$2" >&2'


def holders(folder, secret=TOKEN):
    """The files that have the secret's second half in their name or their content."""
    part = secret[len(secret) // 2 :]
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return [str(path) for path in files if part in str(path) or part.encode() in path.read_bytes()]


def bench(out, token, *options):
    Path("bench").write_text(f"#!/bin/sh\n{ECHO}\n")
    Path("bench").chmod(0o755)
    rule = "latency:ms=took (.+) ms"
    command = ["./bench", "--hf-token", token, "--max-tokens", "128"]
    return perfscribe("run", "-o", out, "--metric", rule, *options, "--", *command)


def test_an_argument_is_masked_and_the_test_keeps_its_name(out):
    assert f"using {TOKEN}\n" in bench(out, TOKEN).stdout
    bench(out, "an other's, $token")
    assert holders(out) == holders(out, "an other's, $token") == []
    name = "bench[--hf-token REDACTED --max-tokens 128]"
    assert column(out / RESULTS, "perf_case_name") == [name, name]
    assert all("using REDACTED\\ntook 5 ms" in raw for raw in column(out / RESULTS, "raw_result"))


def test_a_variable_is_masked_when_it_is_split_between_two_reads(out):
    script = 'printf %.9s "$MY_API_KEY"; sleep 0.2; printf "%s\\nh" "${MY_API_KEY#?????????}"'
    done = perfscribe(
        "run", "-o", out, "--name=t", "--shell", "--", script, env={"MY_API_KEY": TOKEN}
    )
    assert done.stdout == f"{TOKEN}\nh"
    assert holders(out) == []
    assert "REDACTED\\nh'" in column(out / RESULTS, "raw_result")[0]


def test_a_value_that_the_log_names_later_is_masked_before_that_too(out):
    Path("said").write_text(TOKEN)
    script = "cat said; echo; sleep 0.2; echo api_key=$(cat said)"
    perfscribe("run", "-o", out, "--name=t", "--shell", "--", script)
    assert holders(out) == []


def test_tests_that_differ_only_in_a_secret_stay_apart(out):
    perfscribe("run", "-o", out, "-L", "k", f"{TOKEN},second123456", "--", "true", "--api-key={k}")
    assert holders(out) == []
    assert column(out / RESULTS, "perf_case_name") == [
        "true[--api-key=REDACTED]",
        "true[--api-key=REDACTED_2]",
    ]


@pytest.mark.parametrize("way", ["settings", "variable"])
def test_more_names_can_be_given(out, way):
    env = {"SITE_CODE": TOKEN}
    if way == "settings":
        Path("perfscribe.toml").write_text('secret_names = ["site-code"]\n')
    else:
        env["PERFSCRIBE_SECRET_NAMES"] = "OTHER,SITE_CODE"
    perfscribe("run", "-o", out, "--", "echo", TOKEN, env=env)
    assert holders(out) == []


def test_recorded_and_imported_results_are_masked(out):
    Path("given.log").write_text(f"Authorization: Bearer {TOKEN}\n")
    line = result_line("t", log_file="given.log", extra={"db_password": "swordfish"})
    record(out, [{"session": {"extra": {"remote": "https://ci:trout12@git.invalid/p"}}}, line])
    Path("junit.xml").write_text(
        '<testsuite><testcase name="t"><failure message="401 for /m?token=marlin-7">marlin-7 x'
        "</failure></testcase></testsuite>".replace("marlin-7", "marlin7marlin7")
    )
    perfscribe("import", "junit.xml", "-o", out)
    for secret in [TOKEN, "swordfish", "ci:trout12", "xmarlin7marlin7"]:
        assert holders(out, secret) == []


def test_a_junit_property_is_masked_in_messages(out):
    Path("junit.xml").write_text(
        '<testsuite><testcase name="t"><properties><property name="api_key" value="marlin-7"/>'
        '</properties><failure message="marlin-7 was refused"/></testcase></testsuite>'
    )
    perfscribe("import", "junit.xml", "-o", out)
    assert results(out)[0]["reason"] == "REDACTED was refused"


def test_the_exporter_knows_later_variables_and_later_rows():
    script = """
import os
from perfscribe import data_export
data_export.write_yaml(".", "first.yml", {"a": 1})
os.environ["DB_PASSWORD"] = "marlin-7"
data_export.write_yaml(".", "second.yml", {"a": "marlin-7"})
data_export.write_yaml(".", "third.yml", [{"a": "Zq9xAAAA1111"}, {"a": "--api-key Zq9xAAAA1111"}])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("second.yml").read_text() == "a: REDACTED\n"
    assert Path("third.yml").read_text() == "- a: REDACTED\n- a: '--api-key REDACTED'\n"


def test_a_copy_of_an_earlier_release_is_masked():
    old = FIXTURES / "stored-secret/run"
    for _ in range(2):
        perfscribe("export", old, "-o", "copy")
        assert holders("copy") == []
    (result,) = results("copy")
    assert "using REDACTED" in Path("copy", result["log_file"]).read_text()
    assert column(Path("copy", RESULTS), "perf_case_name") == [result["perf_case_name"]]
    assert TOKEN not in perfscribe("show", old, "--json").stdout


@pytest.mark.parametrize("name", ["session_data.yml", "session_properties.csv"])
def test_a_foreign_file_with_a_session_files_name_is_kept(name):
    for folder, arguments in [("a", ["run", "-o", "a", "true"]), ("b", ["export", "a", "-o", "b"])]:
        Path(folder).mkdir()
        Path(folder, name).write_text("mine: 1\n")
        assert "is not a RABBIT session file" in perfscribe(*arguments).stderr
        assert Path(folder, name).read_text() == "mine: 1\n"


def test_a_build_log_is_masked(out):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    for name in ["one", "two"]:
        Path(name).touch()
        subprocess.run([*git, "add", name], check=True)
        subprocess.run([*git, "commit", "-q", "-m", "Change"], check=True)
    sides = ["--base-rev=HEAD~1", "--new-rev=HEAD", "--build", 'echo "got $HF_TOKEN"; exit 3']
    perfscribe("ab", "-o", out, *sides, "--", "true", env={"HF_TOKEN": TOKEN}, code=2)
    assert [log.read_text() for log in (out / "builds").iterdir()] == ["got REDACTED\n"]


SUITE = """
    import dataclasses, os, pathlib, unittest.mock
    TOKEN = pathlib.Path("token").read_text()

    @dataclasses.dataclass
    class Server:
        api_key: str

    @pytest.mark.parametrize("config", [{"api_key": TOKEN + "a"}, Server(TOKEN + "b")])
    def test_nested(config):
        key = config["api_key"] if isinstance(config, dict) else config.api_key
        raise RuntimeError("x" * 275 + " " + key)

    @pytest.mark.parametrize("api_key, max_tokens", [(TOKEN + "c", 8)])
    def test_in_name(api_key, max_tokens): pass

    def test_variable(monkeypatch):
        monkeypatch.setenv("NGC_API_KEY", TOKEN + "d")
        print(TOKEN + "d", flush=True)
        time.sleep(0.3)

    def test_command(perfscribe):
        perfscribe.run(["sh", "-c", "echo $PGPASSWORD"], env={"PGPASSWORD": TOKEN + "e"})

    def test_patched():
        with unittest.mock.patch.dict(os.environ, DB_PASSWORD=TOKEN + "f"):
            print(TOKEN + "f", flush=True)

    def test_crash():
        os.environ["MY_API_KEY"] = TOKEN + "g"
        print(TOKEN + "g", flush=True)
        os._exit(1)
"""


def test_the_secrets_of_a_pytest_suite_are_masked(out):
    Path("token").write_text(TOKEN[3:])
    write_suite("    import time" + SUITE)
    run_pytest("--perfscribe", out, code=1)
    wait_for(lambda: [one["state"] for one in results(out)][6:] == ["failed"])
    assert holders(out) == []
    recorded = results(out)
    assert recorded[2]["perf_case_name"].endswith("test_in_name[REDACTED-8]")
    assert recorded[2]["parameters"] == {"api_key": "REDACTED", "max_tokens": 8}


def test_what_an_earlier_release_stored_is_shown_masked_and_its_series_continues(out):
    shutil.copytree(FIXTURES / "stored-secret", "old")
    assert holders("old/run")
    bench(out, "hf_REPLACED0123456789", '--set=host_properties={"cpu_model": "AMD EPYC"}')
    name = "bench[--hf-token REDACTED --max-tokens 128]"
    for base, machine in [("old/run", []), ("old/history", ["--machine=node-7"])]:
        options = ["--json", "--only=latency", *machine]
        done = perfscribe("compare", "--base", base, "--new", out, *options)
        assert [row["name"] for row in json.loads(done.stdout)["rows"]] == [name]
        perfscribe("report", base, "-o", "shown/" + base.replace("/", "-") + ".html")
    perfscribe("history", "add", "old/run", "-o", "again")
    Path("shown/changes.txt").write_text(perfscribe("history", "changes", "old/history").stdout)
    for history in ["old/history", "again"]:
        Path("shown", history.replace("/", "-") + ".csv").write_text(
            perfscribe("export", history, "--to", "csv").stdout
        )
    assert holders("shown") == []
