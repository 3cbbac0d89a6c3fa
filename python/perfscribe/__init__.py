"""Records pytest suites as RABBIT files: `pytest --perfscribe DIR`.

`Perfscribe` is the type of the `perfscribe` fixture, and `perfscribe.data_export` stands in for
TensorRT-LLM's exporter.
"""

from ._client import PerfscribeError
from ._fixture import Measurement, Perfscribe

__all__ = ["Measurement", "Perfscribe", "PerfscribeError"]
