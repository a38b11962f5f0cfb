"""The pytest plugin that picks the plan's tests, and tells the recorder how each one goes."""

from __future__ import annotations

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from _pytest.compat import NOTSET
from _pytest.nodes import Node

from palisade_runner import skips
from palisade_runner.recorder import Recorder


class Reporting:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.plan, self.tree = recorder, recorder.plan, recorder.tree
        # The tests that are skipped, or expected to fail, on every machine.
        self.plainly_marked: set[str] = set()
        self.places: dict[Path, str] = {}

    def id_of(self, node: Node) -> str:
        """The node's id from the top of the tree. pytest's own starts from its `rootdir`."""
        _, separator, name = node.nodeid.partition("::")
        if isinstance(node, pytest.Item) and not separator:
            separator, name = "::", node.name
        if node.path not in self.places:
            is_above_root = Path(self.plan.folder).is_relative_to(node.path)
            place = self.plan.root if is_above_root else self.tree.relative(node.path)
            self.places[node.path] = place
        path = self.places[node.path]
        name = self.tree.without_location(name).encode(errors="backslashreplace").decode()
        return f"{path}{separator}{name}"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        # pytest prints a conftest's error and returns, so this is the only chance to see it.
        outcome = yield
        if outcome.excinfo:
            self.recorder.root_failed(outcome.excinfo[1])

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # Once a test has started, the run is cut short, and the root as a whole has not failed.
        if not self.recorder.test.id:
            self.recorder.root_failed(excinfo.value)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        path = self.tree.relative(collection_path)
        is_module = path.endswith(".py") and "__init__" not in path
        is_unwanted = is_module and (path in self.plan.done or not self.plan.wants_file(path))
        return True if is_unwanted or self.plan.is_nested(path) else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        id = self.id_of(collector)
        # A collector that is already done, or is another root's, is made to collect nothing.
        if id in self.plan.done or self.plan.is_nested(id):
            collector.collect = list  # type: ignore[method-assign]
        if isinstance(collector, pytest.File):
            self.recorder.journal.start(id)
        outcome = yield
        if outcome.excinfo:
            return
        report = outcome.get_result()
        raised = getattr(getattr(report, "call", None), "excinfo", None)
        error = raised.value if raised else None
        if report.skipped:
            self.recorder.not_loaded(id, "skipped", _skip_reason(report), skips.gap_of(error))
        elif report.failed:
            self.recorder.loading_failed(id, error, report.longreprtext)
        self.recorder.finish_loading()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        # This comes before the project's hooks see the item, which add marks under conditions.
        if _has_plain_mark(item):
            self.plainly_marked.add(item.nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        items[:] = [
            item
            for item in items
            if self.plan.wants_test(self.id_of(item), map(self.id_of, item.listchain()))
        ]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.recorder.start_test(self.id_of(item), item.path)
        outcome = yield
        # A test that ends the whole run gets no result, and so counts as a crash.
        if not outcome.excinfo:
            is_doctest = type(item).__name__ == "DoctestItem"
            self.recorder.finish_test(item.nodeid in self.plainly_marked, is_doctest)
        if self.recorder.failures == self.plan.stop_after:
            self.recorder.journal.write("stopped")
            item.session.shouldfail = "enough tests have failed"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        # The error is read after the report is made, because a unittest test's is not set before.
        outcome = yield
        if not outcome.excinfo:
            error = call.excinfo.value if call.excinfo else None
            self.recorder.note_error(error, outcome.get_result().skipped, call.when == "setup")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Called for set-up, the call and tear-down, and for each subtest."""
        test = self.recorder.test
        # pytest 9 and the plugin pytest-subtests each have a class of this name.
        is_subtest = type(report).__name__.lower() == "subtestreport"
        test.was_called |= report.when == "call" and (report.passed or report.failed)
        if report.skipped and is_subtest:
            test.skipped_subtest = _skip_reason(report)
        elif report.skipped:
            self.recorder.note_step("skipped", _skip_reason(report), hasattr(report, "wasxfail"))
        elif report.failed:
            if is_subtest:
                self.recorder.note_failed_subtest(report.head_line or "")
            self.recorder.note_step("failed", f"{report.longreprtext}\n{report.capstdout}")
        # Any other report is a pass, or an attempt that a plugin is about to repeat.


def _has_plain_mark(item: pytest.Item) -> bool:
    """Whether the test's own source says to skip it, or expects it to fail, with no condition."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else []
    if any(value is NOTSET for value in parameters):
        return False  # Its list of cases came out empty here.
    expected_failures = item.iter_markers("xfail")
    if any(not mark.args and "condition" not in mark.kwargs for mark in expected_failures):
        return True
    holders = [getattr(item, "cls", None), getattr(item, "function", None)]
    return item.get_closest_marker("skip") is not None or any(map(skips.is_plainly_marked, holders))


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return f"it is expected to fail: {getattr(report, 'wasxfail', '')}".removesuffix(": ")
