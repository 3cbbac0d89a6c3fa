"""The history as a git branch, in a clone of its own so that the job's checkout stays as it is."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from pathlib import Path

from ._programs import JobError, call, retried
from ._service import Service, is_shallow

# Each lost race is another job's push, and a matrix has at most 256 jobs.
MOST_RACES = 256
MOST_REFUSALS = 3
SHA256_DIGITS = 64
# The runner's own hooks and ignored names are not for this clone, and no work may outlast it.
SETTINGS = [
    *("-c", "core.hooksPath=/dev/null"),
    *("-c", "core.excludesFile=/dev/null"),
    *("-c", "maintenance.auto=false"),
]


class HistoryBranch:
    def __init__(self, service: Service, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        #: The commit that the folder holds, or None if it is empty.
        self.commit: str | None = None
        self._remote, self._ref = service.remote, f"refs/heads/{name}"
        self._service = service
        #: In a rehearsal, the commit that would have been pushed.
        self._unpushed: str | None = None
        self._variables = service.git_variables()
        for role in ("AUTHOR", "COMMITTER"):
            self._variables[f"GIT_{role}_NAME"] = "perfscribe"
            self._variables[f"GIT_{role}_EMAIL"] = "perfscribe@ci.invalid"
        if call(["git", "check-ref-format", self._ref], codes=(0, 1)).returncode:
            raise JobError(f"{name!r} is not a name that a branch can have")
        folder.mkdir()
        self._init(folder)

    def _init(self, folder: Path) -> None:
        hashes = "sha256" if len(self._service.commit) == SHA256_DIGITS else "sha1"
        self._git("init", "--quiet", f"--object-format={hashes}", str(folder))

    def ancestry(self) -> dict[str, str]:
        """The variables with which git knows the commit's place, which a shallow checkout hides."""
        if not is_shallow():
            return {}
        folder = self.folder.with_name("commits")
        self._init(folder)
        fetch = ["fetch", "--quiet", "--no-tags", "--filter=tree:0", "origin", self._service.commit]
        self._git("-C", str(folder), "remote", "add", "origin", self._remote)
        retried(lambda: self._git("-C", str(folder), *fetch))
        return {"GIT_DIR": str(folder / ".git")}

    def _git(self, *arguments: str) -> str:
        command = ["git", "-C", str(self.folder), *SETTINGS, *arguments]
        return call(command, env=self._variables).stdout.strip()

    def tip(self) -> str | None:
        """None only if the server says that it has no such branch."""
        if self._unpushed:
            return self._unpushed
        lines = retried(lambda: self._git("ls-remote", self._remote, self._ref)).splitlines()
        return {ref: commit for commit, ref in map(str.split, lines)}.get(self._ref)

    def switch(self, commit: str | None, keep: str | None = None) -> None:
        """Removes every file that the commit lacks, but for the folder `keep`."""
        self._git("read-tree", "--reset", "-u", commit or self._git("mktree"))
        self._git("clean", "-dfxq", *([f"--exclude=/{keep}"] if keep else []))
        self.commit = commit

    def update(self) -> str | None:
        """Makes the folder what the branch is now."""
        tip = self.tip()
        if tip and tip != self.commit:
            fetch = ["fetch", "--quiet", "--no-tags", "--depth=1", self._remote, self._ref]
            retried(lambda: self._git(*fetch))
            tip = self._git("rev-parse", "FETCH_HEAD")
        self.switch(tip)
        if tip and not (self.folder / "values").is_dir():
            raise JobError(
                f"the branch {self.name!r} holds no history; "
                "give history-branch the name of one that does, or of none that exists"
            )
        return tip

    def push(self, add: Callable[[], object], message: str) -> str | None:
        """Pushes what `add` writes into the folder, and returns the commit before.

        A job that loses a race adds again on top of the winner, so nothing is ever merged.
        """
        parent, refusals = self.update(), 0
        for races in range(MOST_RACES):
            add()
            self._git("add", "--all")
            tree = self._git("write-tree")
            if parent and tree == self._git("rev-parse", f"{parent}^{{tree}}"):
                return parent
            parents = ["-p", parent] if parent else []
            own = self._git("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree)
            if self._service.is_rehearsal:
                self.commit = self._unpushed = own
                return parent
            try:
                self._git("push", "--quiet", self._remote, f"{own}:{self._ref}")
            except JobError as error:
                cause = error
            else:
                self.commit = own
                return parent
            time.sleep(random.uniform(0, min(0.25 * 2**races, 8)))
            tip = self.update()
            if tip == own:
                # The push arrived, and only its answer was lost.
                return parent
            refusals += tip == parent
            if refusals == MOST_REFUSALS:
                break
            parent = tip
        raise JobError(
            f"cannot push to the branch {self.name!r}, so the history lacks this run; "
            f"check that the job's token may write to it\n{cause}"
        )
