"""Gives Python the table of observations."""

import io
import os
import subprocess
import warnings
from typing import TYPE_CHECKING, Union

from ._binary import find_binary
from ._client import PerfscribeError

if TYPE_CHECKING:
    import pandas


def load(path: Union[str, "os.PathLike[str]"]) -> "pandas.DataFrame":
    """One row for each observation in a history, a run directory, or whatever else `show` reads.

    Damage that was worked around is a warning, and anything that could not be read an error.
    """
    try:
        import pandas
        import pyarrow  # noqa: F401
    except ImportError as error:
        raise ImportError("perfscribe.load needs `pip install pandas pyarrow`") from error
    command = [find_binary(), "export", "--to", "parquet", "--", os.fspath(path)]
    done = subprocess.run(command, capture_output=True)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise PerfscribeError(said)
    for line in said.splitlines():
        warnings.warn(line.removeprefix("perfscribe: warning: "), stacklevel=2)
    return pandas.read_parquet(io.BytesIO(done.stdout))
