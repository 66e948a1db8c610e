"""The pytest plug-in: a test that is marked `shelfscope` replays its own recording.

Every pytest run imports this package, so whatever only a marked test needs is imported late.
"""

import pytest

from shelfscope.pytest_plugin.hooks import Hooks
from shelfscope.pytest_plugin.options import FLAG, MARKER, Mode


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    parser.getgroup("shelfscope").addoption(
        FLAG,
        choices=[mode.value for mode in Mode],
        default=Mode.NONE.value,
        help="none (the default) only replays; new records from the first request that a "
        "recording lacks; all records afresh",
    )
    # This is the first hook that a plug-in gets, and the next conftest.py may make a client.
    config = pluginmanager.get_plugin("pytestconfig")
    assert isinstance(config, pytest.Config)
    pluginmanager.register(Hooks(config), "shelfscope-hooks")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        f"{MARKER}(mask=[REGEX, ...]): answer the test's model requests from its recording, "
        "ignoring what the masks match",
    )
