"""Follows a pytest run, and decides at each step where model requests go."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from shelfscope.base.errors import AxError
from shelfscope.pytest_plugin.options import FLAG, MARKER, Mode, is_marked
from shelfscope.pytest_plugin.placeholder import hidden_from_test_code
from shelfscope.pytest_plugin.switchboard import Switchboard

if TYPE_CHECKING:
    from shelfscope.pytest_plugin.marked_test import MarkedTest
    from shelfscope.pytest_plugin.traffic import Traffic

_Wrapper = Generator[None, Any, Any]
# The OpenAI Agents SDK would upload its traces.
_WHILE_REPLAYING = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}


class Hooks:
    """The variables are redirected while modules are imported, and while a marked test runs."""

    def __init__(self, config: pytest.Config) -> None:
        self._board = Switchboard()
        self._environment = self._board.environment
        self._test: MarkedTest | None = None
        # The folders that differ from one machine to the next, by the name that stands for each.
        self._folders = {"root": config.rootpath, "home": Path.home()}
        self._fixtures_of_marked_tests: set[str] = set()
        self._may_have_missed_clients = True
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        stack.callback(self._board.close)
        stack.enter_context(self._environment.following_dotenv())
        self._environment.redirect()

    @pytest.fixture(name=MARKER)
    def traffic(self) -> "Traffic":
        """The test's model traffic so far: `calls` and `requests`."""
        if self._test is None:
            pytest.fail("Mark this test with @pytest.mark.shelfscope.", pytrace=False)
        return self._test.traffic

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        # The workers of xdist start now. Each has its own server, and needs the user's variables.
        self._environment.restore()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> _Wrapper:
        self._environment.redirect()
        try:
            with hidden_from_test_code():
                return (yield)
        finally:
            self._environment.restore()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._environment.restore()
        for item in filter(is_marked, session.items):
            self._fixtures_of_marked_tests.update(getattr(item, "fixturenames", ()))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> _Wrapper:
        name = fixturedef.argname
        # An unmarked test may be the first to ask for a client that a marked test will share.
        is_shared = fixturedef.scope != "function" and name in self._fixtures_of_marked_tests
        is_borrowed = is_shared and self._test is None
        if is_borrowed:
            self._environment.redirect()
        try:
            value = yield
        finally:
            if is_borrowed:
                self._environment.restore()
        if isinstance(value, pytest.TempPathFactory):
            self._folders["tmp"] = value.getbasetemp()
        elif name == "tmp_path" and self._test:
            self._folders["tmp_path"] = value
        if self._test:
            self._test.paths.update(self._folders)
            # The fixture may have set a base URL of its own.
            self._redirect_for(self._test.mode)
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> _Wrapper:
        if not is_marked(item):
            self._board.connect([], may_forward=True)
            self._may_have_missed_clients = True
            return (yield)
        from shelfscope.pytest_plugin.marked_test import MarkedTest

        mode = Mode(item.config.getoption(FLAG))
        test = self._test = MarkedTest(item, mode, self._folders)
        self._redirect_for(mode)
        problem = self._environment.error
        if self._may_have_missed_clients and not problem:
            self._environment.redirect_existing_clients()
            self._may_have_missed_clients = False
        test.open(problem)
        self._board.connect(test.addons, test.may_forward)
        with _judged(test, is_judged_if_passed=False):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> _Wrapper:
        if self._test is None:
            return (yield)
        with _judged(self._test):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> _Wrapper:
        test = self._test
        if test is None:
            return (yield)
        test.begin_teardown()
        try:
            with _judged(test):
                return (yield)
        finally:
            # A thread that outlives its test reaches neither the provider nor that recording.
            self._board.connect([], may_forward=False)
            self._environment.restore()
            self._folders.pop("tmp_path", None)
            self._test = None
            _save(test)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A unittest case, or a subtest, reports how it ended without raising anything.
        if self._test and not report.passed:
            self._test.has_failed = True

    def _redirect_for(self, mode: Mode) -> None:
        self._environment.redirect(_WHILE_REPLAYING if mode is Mode.NONE else None)


@contextlib.contextmanager
def _judged(test: "MarkedTest", is_judged_if_passed: bool = True) -> Iterator[None]:
    """Fail a phase of the test if its replay went wrong, whatever the agent made of that."""
    __tracebackhide__ = True
    try:
        yield
    except (Exception, pytest.fail.Exception) as error:
        # The agent's own error only follows from a refused request, so the cause replaces it.
        cause = "" if isinstance(error, pytest.exit.Exception) else test.refusal()
        test.has_failed = True
        if cause:
            raise pytest.fail.Exception(cause, pytrace=False) from None
        raise
    except BaseException:
        # The test was skipped or interrupted.
        test.has_failed = test.is_abandoned = True
        raise
    if is_judged_if_passed and (cause := test.refusal() or test.shortfall()):
        test.has_failed = True
        pytest.fail(cause, pytrace=False)


def _save(test: "MarkedTest") -> None:
    try:
        test.save()
    except (AxError, OSError) as error:
        message = f"The recording was not written: {error}"
        raise pytest.fail.Exception(message, pytrace=False) from None
