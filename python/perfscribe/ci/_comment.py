"""One comment for all the jobs of a pull request. Its first line names the job of each section."""

from __future__ import annotations

import random
import re
import time

from ._programs import JobError
from ._service import Service

MARK = re.compile(r"<!-- perfscribe jobs=([\w,]+) -->\s*")
# No summary has such a line, since users' text in it is code or a table's cell.
RULE = "\n---\n\n"
MOVED = "This is now part of an earlier comment."
# GitHub takes 65,536 characters.
MOST_CHARACTERS = 64_000
CUT = "\n\n… The job's own summary has the rest.\n\n"
MOST_ROUNDS = 20


def _sections(body: str) -> dict[str, str]:
    mark = MARK.match(body)
    if not mark:
        return {}
    return dict(zip(mark[1].split(","), body[mark.end() :].replace("\r\n", "\n").split(RULE)))


def _shortened(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - len(CUT)].rpartition("\n")[0] + CUT


def _body(sections: dict[str, str]) -> str:
    room = MOST_CHARACTERS // len(sections) - len(RULE) - max(map(len, sections))
    texts = (_shortened(text.rstrip() + "\n\n", room) for text in sections.values())
    return f"<!-- perfscribe jobs={','.join(sections)} -->\n\n{RULE.join(texts)}"


def _write_once(service: Service, job: str, text: str) -> bool:
    """Returns whether anything was left to write."""
    own = sorted((number, body) for number, body in service.own_comments() if MARK.match(body))
    sections: dict[str, str] = {}
    for _, body in own:
        sections = sections | _sections(body) | sections
    body = _body(sections | {job: text})
    if len(own) == 1 and own[0][1].split() == body.split():
        return False
    service.write_comment(own[0][0] if own else None, body)
    # Jobs that came at once have each begun a comment.
    for number, _ in own[1:]:
        service.write_comment(number, MOVED)
    return True


def write(service: Service, job: str, text: str) -> None:
    """Another job may write over it from what it read before, so this one looks again later."""
    for _ in range(MOST_ROUNDS):
        began = time.monotonic()
        if not _write_once(service, job, text) or service.is_rehearsal:
            return
        time.sleep((time.monotonic() - began) * random.uniform(1.5, 3))
    raise JobError("other jobs kept writing over this one's part of it")
