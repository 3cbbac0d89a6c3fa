"""The process that writes for `data_export`. It finishes a write even if the interpreter dies."""

import atexit
import os
import threading
from typing import Any, Optional

from ._client import Client, RecorderDiedError


class _Exporter:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._client: Optional[Client] = None
        self._lock = threading.Lock()

    def request(self, op: str, **arguments: Any) -> dict[str, Any]:
        with self._lock:
            self._client = self._client or Client()
            try:
                return self._client.request(op, **arguments)
            except RecorderDiedError:
                self.close()
                raise

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None


exporter = _Exporter()
atexit.register(exporter.close)
os.register_at_fork(after_in_child=exporter.forget)
