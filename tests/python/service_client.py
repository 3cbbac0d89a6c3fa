"""Stands in for `gh api` and `glab api`, by the name it is run as. Its state is one JSON file."""

import fcntl
import json
import os
import re
import sys

IS_GITHUB = os.path.basename(sys.argv[0]) == "gh"
PROJECT = "repos/team/project" if IS_GITHUB else "projects/7"
TEXT, NUMBER, OPEN = ("body", "number", "open") if IS_GITHUB else ("description", "iid", "opened")


def refuse(reason):
    sys.exit(f"{os.path.basename(sys.argv[0])}: {reason}")


def page(items, query):
    size, number = int(query["per_page"]), int(query["page"])
    return items[::-1][(number - 1) * size : number * size]


def answer(state, method, path, query, fields):
    issues, comments = state["issues"], state["comments"]
    change = "PATCH" if IS_GITHUB else "PUT"
    thread = "issues/5/comments" if IS_GITHUB else "merge_requests/5/notes"
    one_comment = "issues/comments" if IS_GITHUB else thread
    if (method, path) == ("GET", "user"):
        return refuse("not accessible by integration (HTTP 403)") if IS_GITHUB else {"id": 1}
    if any(len(text) > 65_536 for text in fields.values()) or len(fields.get("title", "")) > 255:
        refuse("too long (HTTP 422)")
    if (method, path) == ("GET", f"{PROJECT}/issues"):
        wanted = query.get("state", "open" if IS_GITHUB else "all")
        found = [one for one in issues if query["labels"] in one["labels"]]
        return page([one for one in found if wanted in ("all", one["state"])], query)
    if (method, path) == ("POST", f"{PROJECT}/issues"):
        labels = fields["labels"] if IS_GITHUB else fields["labels"].split(",")
        issues.append({NUMBER: len(issues) + 1, "state": OPEN, "labels": labels})
        issues[-1].update({key: fields[key] for key in ("title", TEXT)})
        return issues[-1]
    if method == change and (number := re.fullmatch(rf"{PROJECT}/issues/(\d+)", path)):
        if not IS_GITHUB:
            fields["state"] = {"close": "closed", "reopen": OPEN}[fields.pop("state_event")]
        assert set(fields) <= {"title", "state", TEXT}
        issues[int(number[1]) - 1].update(fields)
        return issues[int(number[1]) - 1]
    if (method, path) == ("GET", f"{PROJECT}/{thread}"):
        return page(comments, query)
    if (method, path) == ("POST", f"{PROJECT}/{thread}"):
        author = {"user": {"login": "job[bot]", "type": "Bot"}, "author": {"id": 1}}
        comments.append({"id": len(comments) + 1, "body": fields["body"], **author})
        return comments[-1]
    if method == change and (number := re.fullmatch(rf"{PROJECT}/{one_comment}/(\d+)", path)):
        comments[int(number[1]) - 1]["body"] = fields["body"]
        return comments[int(number[1]) - 1]
    return refuse(f"{method} {path} is not found (HTTP 404)")


def main():
    api, address, flag, method, *rest = sys.argv[1:]
    assert (api, flag) == ("api", "--method")
    assert rest in ([], ["--header", "Content-Type: application/json", "--input", "-"])
    if os.environ.get("GH_TOKEN" if IS_GITHUB else "GITLAB_TOKEN") != "the-token":
        refuse("bad credentials (HTTP 401)")
    path, _, query = address.partition("?")
    query = dict(pair.split("=") for pair in query.split("&") if pair)
    fields = json.load(sys.stdin) if rest else {}
    with open(os.environ["SERVICE_STATE"], "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        state = json.load(file)
        if state["refuses"]:
            refuse("forbidden (HTTP 403)")
        if os.environ.get("CLICOLOR_FORCE", "0") != "0" or os.environ.get("GH_FORCE_TTY"):
            print("\x1b[1m", end="")
        print(json.dumps(answer(state, method, path, query, fields)))
        state["writes"] += method != "GET"
        file.seek(0)
        file.truncate()
        json.dump(state, file)


if __name__ == "__main__":
    main()
