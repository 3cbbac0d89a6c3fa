"""The pytest entry point. With the plugin off, this is all that takes part in a run."""

from collections.abc import Iterator
from typing import Optional, Union

import pytest

from . import _options
from ._fixture import Perfscribe
from ._server import Server, ServerSlot

RECORDING = "perfscribe-recording"


def pytest_addoption(parser: pytest.Parser) -> None:
    _options.add_to(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Optional[Union[int, pytest.ExitCode]]:
    """Keeps DIR from being taken for a path of tests, here and in xdist's workers."""
    given, directory = config.invocation_params, _options.directory(config)
    arguments = _options.joined(tuple(given.args))
    if directory is None or arguments == tuple(given.args):
        return None
    directory, root = directory.resolve(), config.rootpath.resolve()
    is_inside = directory.is_relative_to(given.dir.resolve())
    has_paths = config.getoption("perfscribe_base") or config.getoption("perfscribe_config")
    is_harmless = is_inside and config.inipath and directory != root
    if has_paths or (directory.exists() and not is_harmless):
        return pytest.main(list(arguments), list(given.plugins or []))
    config.invocation_params = type(given)(args=arguments, plugins=given.plugins, dir=given.dir)
    return None


def pytest_configure(config: pytest.Config) -> None:
    text = "the test's RABBIT fields, such as network_name, and the GPUs to sample"
    config.addinivalue_line("markers", f"perfscribe(gpus=None, **fields): {text}")
    directory = _options.directory(config)
    if directory is None and config.getoption("perfscribe_base"):
        raise pytest.UsageError("--perfscribe-base needs --perfscribe DIR, to record the new side")
    only_looks = ["collectonly", "setuponly", "setupplan", "showfixtures", "show_fixtures_per_test"]
    if directory is not None and not any(config.getoption(name, False) for name in only_looks):
        from ._session import Recording

        config.pluginmanager.register(Recording(config, directory), RECORDING)


@pytest.fixture
def perfscribe(request: pytest.FixtureRequest) -> Perfscribe:
    """Records this test's metrics and fields; see `perfscribe.Perfscribe`."""
    test = getattr(request.config.pluginmanager.get_plugin(RECORDING), "test", None)
    return test.fixture if test else Perfscribe()


@pytest.fixture(scope="session")
def _perfscribe_server_slot(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[ServerSlot]:
    folder = tmp_path_factory.mktemp("perfscribe-server")
    recording = _options.directory(pytestconfig)
    slot = ServerSlot(pytestconfig.invocation_params.dir / (recording or folder), folder)
    yield slot
    slot.stop()


@pytest.fixture
def perfscribe_server(
    _perfscribe_server_slot: ServerSlot, perfscribe: Perfscribe
) -> Iterator[Server]:
    """Starts a server, or keeps that of the test before; see `perfscribe.Server`."""
    server = Server(_perfscribe_server_slot, perfscribe)
    yield server
    server.check()
