"""What the job has to say, for its log, its summary and its comment."""

from __future__ import annotations

from ._markdown import block

# Beside a verdict of 60 kB, this still fits a comment.
LONGEST_CAUSE = 2000


class Summary:
    def __init__(self) -> None:
        self.text = ""

    def add(self, markdown: str) -> None:
        self.text += markdown.rstrip() + "\n\n"

    def add_obstacles(self, obstacles: list[str]) -> bool:
        """Returns whether the job can still pass."""
        if obstacles:
            self.add("**These results cannot pass, so the job fails.**")
            self.add(block([text[:LONGEST_CAUSE] for text in obstacles]))
        return not obstacles

    def warn(self, sentence: str, cause: Exception) -> None:
        self.add(f"**{sentence}**")
        self.add(block(str(cause)[-LONGEST_CAUSE:].splitlines()))
