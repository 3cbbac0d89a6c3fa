"""Records pytest suites as RABBIT files: `pytest --perfscribe DIR`.

`Perfscribe` is the type of the `perfscribe` fixture, and `perfscribe.data_export` stands in for
TensorRT-LLM's exporter. `load` gives any results as a pandas table.
"""

from ._client import PerfscribeError
from ._fixture import CompletedRun, Measurement, Perfscribe
from ._server import Server
from ._table import load

__all__ = ["CompletedRun", "Measurement", "Perfscribe", "PerfscribeError", "Server", "load"]
