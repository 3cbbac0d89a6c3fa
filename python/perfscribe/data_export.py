"""TensorRT-LLM's `data_export`, written through perfscribe: switch by changing the import.

A record is any object with the keys as attributes, or a mapping. A call that fails raises
`PerfscribeError` and leaves its file as it was. docs/reference/files.md lists every difference.
"""

import os
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Optional, Union

from . import _keys
from ._client import PerfscribeError
from ._exporter import exporter
from ._keys import Key, source_and_column
from ._values import encode

REQUIRED_GPU_PROPERTIES = list(_keys.GPU_PROPERTIES)
SESSION_FORMAT_KEYS = list(_keys.SESSION)
TEST_DESCRIPTION_KEYS = list(_keys.DESCRIPTION)
TEST_OTHER_KEYS = list(_keys.RESULT)
TEST_FORMAT_KEYS = [*_keys.DESCRIPTION, *_keys.RESULT]
GPU_MONITORING_FORMAT_KEYS = list(_keys.SAMPLE)
GPU_MONITOR_KEY = "monitor_data"
TEST_DESC_KEY = "test_description"
TEST_RESULT_KEY = "test_result"
EXPAND_TO_LOG_DUMP_KEY = ["log_file"]

# perfscribe's own two switches.
GUARD_FORMULAS = True
FULL_RAW_RESULT = False

_Path = Union[str, "os.PathLike[str]"]
_Row = dict[str, object]
_Include = Optional[Union[str, Collection[object]]]
_Samples = Mapping[Any, Optional[Iterable[object]]]
_ABSENT = object()


def write_csv(
    fpath: _Path,
    fname: _Path,
    write_list: Iterable[Mapping[Any, object]],
    keys_list: Iterable[Key],
    append_mode: bool = False,
) -> None:
    """Writes rows that go by the output keys of `keys_list`."""
    columns = [str(source_and_column(key)[1]) for key in keys_list]
    rows = [encode({str(key): _cell(value) for key, value in row.items()}) for row in write_list]
    _write("write_csv", fpath, fname, append_mode, columns=columns, rows=rows)


def write_yaml(fpath: _Path, fname: _Path, write_dict: object, append_mode: bool = False) -> None:
    """Writes a mapping or a list. A key that the file has already becomes `key#2`."""
    _write("write_yaml", fpath, fname, append_mode, content=encode(write_dict))


def write_gpu_monitoring_results(
    fpath: _Path,
    test_results: Mapping[Any, object],
    gpu_monitor: _Samples,
    gpu_uuid: object,
    output: str = "yaml",
    include_keys: _Include = None,
    append_mode: bool = True,
) -> None:
    """Writes perf_test_results.csv and gpu_monitoring.csv, or else test_results.yml."""
    if output != "csv":
        write_test_results_with_gpu_monitoring(
            fpath, test_results, gpu_monitor, gpu_uuid, output, include_keys, append_mode
        )
        return
    write_test_results(fpath, test_results.values(), output, include_keys, append_mode)
    samples = [sample for of_a_test in gpu_monitor.values() for sample in of_a_test or ()]
    write_gpu_monitoring_no_test_results(fpath, samples, output, append_mode)


def write_test_results_with_gpu_monitoring(
    fpath: _Path,
    test_results: Mapping[Any, object],
    gpu_monitor: _Samples,
    gpu_uuid: object,
    output: str = "yaml",
    include_keys: _Include = None,
    append_mode: bool = True,
) -> None:
    """Writes test_results.yml: each test with its samples."""

    def entry(name: object, test: object) -> _Row:
        samples = _sample_rows(gpu_monitor.get(name))
        return {
            GPU_MONITOR_KEY: {"cpu": [], "os": [], "gpu": {gpu_uuid: samples}},
            TEST_DESC_KEY: _text_row(test, _included(TEST_DESCRIPTION_KEYS, include_keys)),
            TEST_RESULT_KEY: _text_row(test, _included(TEST_OTHER_KEYS, include_keys)),
        }

    entries = {name: entry(name, test) for name, test in test_results.items()}
    write_yaml(fpath, "test_results.yml", entries, append_mode)


def write_test_results(
    logpath: _Path,
    test_result_list: Optional[Iterable[object]],
    output: str = "csv",
    include_keys: _Include = None,
    append_mode: bool = True,
) -> None:
    """Writes perf_test_results.csv, or perf_test_results.yml with each row under its name."""
    keys, tests = _included(TEST_FORMAT_KEYS, include_keys), list(test_result_list or ())
    rows = [_text_row(test, keys) for test in tests]
    if output == "csv":
        write_csv(logpath, "perf_test_results.csv", rows, keys, append_mode)
    elif _is_yaml(output):
        write_yaml(logpath, "perf_test_results.yml", {}, append_mode)
        for test, row in zip(tests, rows):
            name = _field(test, "perf_case_name", None) or "test"
            write_yaml(logpath, "perf_test_results.yml", {name: row}, append_mode=True)


def write_session_properties(
    logpath: _Path, session_data_list: Optional[Iterable[object]], output: str = "csv"
) -> None:
    """Replaces session_properties.csv with every session, or session_data.yml with the last."""
    rows = [_text_row(session, SESSION_FORMAT_KEYS) for session in session_data_list or ()]
    if output == "csv":
        write_csv(logpath, "session_properties.csv", rows, SESSION_FORMAT_KEYS)
    elif _is_yaml(output):
        if len(rows) > 1:
            _warn(f"session_data.yml holds one session: the last of these {len(rows)}")
        write_yaml(logpath, "session_data.yml", rows[-1] if rows else {})


def write_gpu_monitoring_no_test_results(
    logpath: _Path,
    gpu_monitoring_data_list: Optional[Iterable[object]],
    output: str = "csv",
    append_mode: bool = True,
) -> None:
    """Writes gpu_monitoring.csv, or gpu_monitoring.yml as a list of samples."""
    rows = _sample_rows(gpu_monitoring_data_list)
    if output == "csv":
        write_csv(logpath, "gpu_monitoring.csv", rows, GPU_MONITORING_FORMAT_KEYS, append_mode)
    elif _is_yaml(output):
        write_yaml(logpath, "gpu_monitoring.yml", rows, append_mode)


def get_log(fpath: _Path) -> "OrderedDict[Optional[str], str]":
    """The sections of a TURTLE log. Text before the first header is under None."""
    os.stat(fpath)
    return OrderedDict(exporter.request("get_log", path=_absolute(fpath))["sections"])


def _write(op: str, folder: _Path, name: _Path, append: bool, **content: object) -> None:
    path = _absolute(os.path.join(folder, name))
    exporter.request(op, path=path, overwrite=not append, guard_formulas=GUARD_FORMULAS, **content)


def _absolute(path: _Path) -> str:
    """Raises for a path that is not UTF-8, rather than write to another."""
    return os.path.join(os.getcwd(), path).encode().decode()


def _cell(value: object) -> object:
    """Other types are formatted here, so that a tuple or a Decimal looks as it does in Python."""
    is_plain = value is None or type(value) in (bool, int, float, str, datetime, timedelta)
    return value if is_plain else str(value)


def _warn(message: str) -> None:
    print(f"[WARNING] {message}", flush=True)


def _is_yaml(output: str) -> bool:
    if output != "yaml":
        _warn(f"nothing was written: the output is 'csv' or 'yaml', not {output!r}")
    return output == "yaml"


def _included(keys: Sequence[Key], include: _Include) -> list[Key]:
    wanted = include.split(",") if isinstance(include, str) else include
    return [k for k in keys if wanted is None or k in wanted or source_and_column(k)[0] in wanted]


def _field(record: object, key: str, default: object) -> Any:
    if isinstance(record, Mapping) and key in record:
        return record[key]
    return getattr(record, key, default)


def _rows(records: Iterable[object], keys: Sequence[Key]) -> list[_Row]:
    pairs = [source_and_column(key) for key in keys]
    rows = [{to: _field(record, key, _ABSENT) for key, to in pairs} for record in records]
    absent = [key for key, to in pairs if any(row[to] is _ABSENT for row in rows)]
    if absent:
        _warn(f"a record has no {', '.join(absent)}; written as empty")
    return [{key: None if cell is _ABSENT else cell for key, cell in row.items()} for row in rows]


def _sample_rows(samples: Optional[Iterable[object]]) -> list[_Row]:
    return _rows(samples or (), GPU_MONITORING_FORMAT_KEYS)


def _text_row(record: object, keys: Sequence[Key]) -> _Row:
    """A result or a session, which hold their times and logs as text."""
    (row,) = _rows([record], keys)
    for source, column in map(source_and_column, keys):
        value = row[column]
        if source in EXPAND_TO_LOG_DUMP_KEY:
            row[column] = _raw_result(value, _field(record, "return_code", None))
        elif isinstance(value, datetime):
            row[column] = f"{value:%Y-%m-%d %H:%M:%S %z}".strip()
        elif isinstance(value, timedelta):
            row[column] = str(value)
    return row


def _raw_result(log: Any, return_code: object) -> object:
    arguments = {"return_code": encode(return_code), "full": FULL_RAW_RESULT}
    try:
        reply = exporter.request("raw_result", path=_absolute(log) if log else None, **arguments)
    except PerfscribeError as error:
        _warn(f"{error}; raw_result holds no log")
        reply = exporter.request("raw_result", **arguments)
    return reply["raw_result"]
