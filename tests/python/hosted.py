"""A project on a made-up GitHub or GitLab: a bare repository, and stand-ins for their clients."""

import base64
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from histories import START, table
from support import BINARY, ROOT, load_yaml, perfscribe

ACTION = load_yaml(ROOT / "action.yml")
TOKEN = "the-token"


def git(*arguments):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    return subprocess.check_output(["git", *who, *map(str, arguments)], text=True).strip()


def commit_of(day):
    return f"{day:02}" * 20


def night(day, values, machine="H100"):
    """The rows of a run with these latencies, which wobble a little from day to day."""
    time = (START + timedelta(days=day)).isoformat()
    run = {"run_id": f"{machine}-{day}", "time": time, "commit": commit_of(day), "machine": machine}
    metric = {"metric": "latency", "unit": "ms", "better": "lower"}
    wobble = 1 + day % 3 / 1000
    return [{**run, **metric, "name": name, "value": values[name] * wobble} for name in values]


def write_program(path, text):
    Path(path).write_text(text)
    Path(path).chmod(0o755)


class Project:
    def __init__(self, service, main="main", hashes="sha1"):
        self.service, self.main, self.root = service, main, Path.cwd()
        self.server, self.bare = self.root.as_uri(), self.root / "team/project.git"
        self.jobs = 0
        #: For every later job.
        self.variables, self.target = {}, main
        git("init", "-q", "--bare", f"--object-format={hashes}", self.bare)
        tools = self.root / "tools/bin"
        tools.mkdir(parents=True)
        (tools / "perfscribe").symlink_to(BINARY)
        write_program(tools / "python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
        client = (ROOT / "tests/python/service_client.py").read_text()
        for name in ("gh", "glab"):
            write_program(tools / name, f"#!{sys.executable} -IS\n{client}")
        self.path = f"{tools}:{BINARY.parent}:{os.environ['PATH']}"
        self.state_file = self.root / "service.json"
        self.state_file.write_text('{"issues": [], "comments": [], "writes": 0, "refuses": false}')

    @property
    def state(self):
        return json.loads(self.state_file.read_text())

    def set_state(self, **values):
        self.state_file.write_text(json.dumps(self.state | values))

    def issues(self):
        """Each one's title, whether it is open, and its text."""
        return [
            (one["title"], one["state"] != "closed", one.get("body") or one["description"])
            for one in self.state["issues"]
        ]

    def comments(self):
        return [one["body"] for one in self.state["comments"]]

    def branches(self):
        return git("-C", self.bare, "for-each-ref", "--format=%(refname:short)").split()

    def history(self, branch="perf-history"):
        """A fresh clone of it."""
        self.jobs += 1
        git("clone", "-q", "-b", branch, self.bare, f"clone-{self.jobs}")
        return self.root / f"clone-{self.jobs}"

    def kept_runs(self):
        shown = json.loads(perfscribe("history", "show", self.history(), "*", "--json").stdout)
        return sorted({run["run_id"] for series in shown["series"] for run in series["runs"]})

    def keep(self, *nights, decision="", branch="perf-history"):
        """Pushes to the history as a person would, which is quicker than a job for each night."""
        if branch in self.branches():
            folder = self.history(branch)
        else:
            folder = self.root / "first-clone"
            git("init", "-q", folder)
        if nights:
            perfscribe("history", "add", table(*nights), "-o", folder, f"--branch={self.main}")
        with open(folder / "decisions.txt", "a") as file:
            file.write(decision + "\n")
        git("-C", folder, "add", ".")
        git("-C", folder, "commit", "-qm", "By hand")
        git("-C", folder, "push", "-q", self.bare, f"HEAD:refs/heads/{branch}")

    def start(self, rows=None, *, event="push", branch=None, commit=None, folder=None, **inputs):
        """Starts a job. `event` is also "pull_request", "fork", or on GitHub any other."""
        self.jobs += 1
        folder = folder or self.root / f"job-{self.jobs}"
        folder.mkdir(exist_ok=True)
        (folder / "perf-summary.md").unlink(missing_ok=True)
        if rows:
            inputs = {"results": table(rows, path=folder / "rows.csv").name, **inputs}
        commit = commit or (rows[0]["commit"] if rows else commit_of(99))
        inputs = {name.replace("_", "-"): value for name, value in inputs.items()}
        describe = self._github if self.service == "github" else self._gitlab
        command, variables = describe(folder, event, branch or self.main, commit, inputs)
        variables |= {"PATH": self.path, "SERVICE_STATE": self.state_file, "no_proxy": "*"}
        variables |= self.variables
        job = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **{name: str(value) for name, value in variables.items()}},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        job.folder = folder
        return job

    def job(self, *arguments, code=0, **options):
        return summary_of(self.start(*arguments, **options), code)

    def _github(self, folder, event, branch, commit, inputs):
        """The last step of action.yml, as a runner would start it."""
        assert set(inputs) <= set(ACTION["inputs"])
        values = {name: one.get("default", "") for name, one in ACTION["inputs"].items()}
        values |= {"matrix": "null", "token": TOKEN, **inputs}
        values = {f"inputs.{name}": value for name, value in values.items()}
        values["steps.build.outputs.folder"] = self.root / "tools"
        step = ACTION["runs"]["steps"][-1]
        payload = {} if event == "schedule" else {"repository": {"default_branch": self.main}}
        is_pull_request = event in ("pull_request", "fork")
        if is_pull_request:
            source = {"full_name": "stranger/project" if event == "fork" else "team/project"}
            head = {"sha": commit, "ref": branch, "repo": source}
            payload["pull_request"] = {"number": 5, "head": head, "base": {"ref": self.target}}
        if event == "merge_group":
            base = git("-C", self.bare, "rev-parse", f"{commit}^")
            payload["merge_group"] = {"base_sha": base, "base_ref": f"refs/heads/{self.target}"}
        (folder / "event.json").write_text(json.dumps(payload))
        return ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]], {
            **{
                name: values[re.fullmatch(r"\$\{\{ (\S+) \}\}", text)[1]]
                for name, text in step["env"].items()
            },
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.server,
            "GITHUB_REPOSITORY": "team/project",
            "GITHUB_EVENT_NAME": "pull_request" if is_pull_request else event,
            "GITHUB_EVENT_PATH": folder / "event.json",
            "GITHUB_REF": "refs/pull/5/merge" if is_pull_request else f"refs/heads/{branch}",
            "GITHUB_SHA": commit,
            "GITHUB_JOB": "measure",
            "GITHUB_STEP_SUMMARY": folder / "perf-summary.md",
            "GITHUB_PATH": folder / "path",
            "GITHUB_ENV": folder / "env",
        }

    def _gitlab(self, folder, event, branch, commit, inputs):
        url = f"{self.server}/team/project"
        variables = {
            "GITLAB_CI": "true",
            "CI_SERVER_URL": self.server,
            "CI_PROJECT_URL": f"{self.server}/stranger/project" if event == "fork" else url,
            "CI_PROJECT_ID": 8 if event == "fork" else 7,
            "CI_DEFAULT_BRANCH": self.main,
            "CI_COMMIT_SHA": commit,
            "CI_JOB_NAME": "measure",
            "CI_JOB_TOKEN": "the-job-token",
            "PERFSCRIBE_TOKEN": "" if event == "fork" else inputs.pop("token", TOKEN),
            "RUNNER": "small",
        }
        if event == "push":
            variables["CI_COMMIT_BRANCH"] = branch
        else:
            variables["CI_MERGE_REQUEST_IID"] = 5
            variables["CI_MERGE_REQUEST_PROJECT_URL"] = url
            variables["CI_MERGE_REQUEST_PROJECT_ID"] = 7
            variables["CI_MERGE_REQUEST_TARGET_BRANCH_NAME"] = self.target
            variables["CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"] = branch
            if "ab" in inputs:
                base = git("-C", self.bare, "rev-parse", f"{commit}^")
                variables["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = base
        if "script" in inputs:
            return ["bash", "-ec", inputs["script"]], variables
        flags = [f"--{name}={value}" for name, value in inputs.items()]
        return ["python3", "-m", "perfscribe.ci", "--summary=perf-summary.md", *flags], variables

    @contextmanager
    def over_http(self):
        """Serves the repository to those who have a token, of which the job's own only reads."""
        user = "x-access-token" if self.service == "github" else "oauth2"
        writer, root = f"{user}:{TOKEN}", self.root

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                given = self.headers.get_all("Authorization", [])
                who = [base64.b64decode(one.removeprefix("Basic ")).decode() for one in given]
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if who not in ([writer], ["gitlab-ci-token:the-job-token"]):
                    return self.send_error(403)
                path, _, query = self.path.partition("?")
                variables = {
                    "PATH": os.environ["PATH"],
                    "GIT_PROJECT_ROOT": str(root),
                    "GIT_HTTP_EXPORT_ALL": "1",
                    "REMOTE_USER": user if who == [writer] else "",
                    "REQUEST_METHOD": self.command,
                    "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                    "PATH_INFO": path,
                    "QUERY_STRING": query,
                }
                backend = ["git", "http-backend"]
                page = subprocess.run(backend, input=body, env=variables, capture_output=True)
                status = re.match(rb"Status: (\d+)", page.stdout)
                self.send_response(int(status[1]) if status else 200)
                self.flush_headers()
                self.wfile.write(page.stdout)

            do_GET = do_POST = answer

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            self.server = f"http://127.0.0.1:{server.server_port}"
            try:
                yield
            finally:
                server.shutdown()


def summary_of(job, code=0):
    """Waits for the job, and checks its exit code unless that is None."""
    log, _ = job.communicate(timeout=120)
    assert "Traceback" not in log and TOKEN not in log, log
    assert code is None or job.returncode == code, log
    summary = (job.folder / "perf-summary.md").read_text()
    assert summary in log
    return summary
