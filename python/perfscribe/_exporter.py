"""The process that writes for `data_export`. It finishes a write even if the interpreter dies."""

import atexit
import os
import threading
from typing import Any, Optional

from ._client import Client, RecorderDiedError
from ._environment import EnvironmentWatcher


class _Exporter:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._client: Optional[Client] = None
        self._lock = threading.Lock()

    def request(self, op: str, **arguments: Any) -> dict[str, Any]:
        with self._lock:
            if self._client is None:
                self._client = Client()
                self._environment = EnvironmentWatcher()
            try:
                if variables := self._environment.changes():
                    self._client.request("secrets", wait=False, variables=variables)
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
