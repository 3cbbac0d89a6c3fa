"""Runs torch.profiler, which is imported only when a test asks for it."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any, Optional

from ._client import PerfscribeError


class _Unrecorded:
    """Stands in for the profiler where nothing is recorded."""

    def step(self) -> None:
        pass


@contextlib.contextmanager
def torch_profile(folder: Optional[str], options: Mapping[str, Any]) -> Iterator[Any]:
    """Leaves a trace in `folder` for each cycle of the profiler. Without one it does nothing."""
    if folder is None:
        yield _Unrecorded()
        return
    try:
        import torch.profiler
    except ImportError as error:
        raise PerfscribeError(
            f"perfscribe.profile() needs PyTorch ({error}); install it, or give the file of "
            "another profiler to perfscribe.post('profile', path)"
        ) from error
    numbers = itertools.count(1)

    def save(profiler: Any) -> None:
        number = next(numbers)
        name = "trace.json" if number == 1 else f"trace-{number}.json"
        profiler.export_chrome_trace(os.path.join(folder, name))

    # The profiler marks its steps only if it has a schedule.
    defaults = {"schedule": lambda step: torch.profiler.ProfilerAction.RECORD}
    with torch.profiler.profile(on_trace_ready=save, **{**defaults, **options}) as profiler:
        yield profiler
