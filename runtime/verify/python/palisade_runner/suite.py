"""Runs a project's tests with pytest, which collects unittest's too.

Each result is written to a journal as it comes, since a trap leaves no report at the end. What
tests print is never read for results. The journal's format is that of `journal.rs`.
"""

import importlib
import importlib.metadata
import json
import os
import re
import sys
import time
import traceback
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.config import default_plugins

from palisade_runner import gaps, library, options
from palisade_runner.reach import Reach

ROOT = "/work"
MAX_OUTPUT = 4000
UNEXPECTED_SUCCESS = ("[XPASS(strict)]", "Unexpected success")
WORST_LAST = ["passed", "skipped", "unsupported", "failed"]

options.patch()
for plugin in default_plugins:
    if plugin != "faulthandler":
        importlib.import_module(f"_pytest.{plugin}")


class Recorder:
    def __init__(self, plan: dict[str, Any]) -> None:
        self.descriptor = os.open(plan["journal"], os.O_WRONLY | os.O_CREAT)
        # Tests replace functions of the standard library, and the journal must not notice.
        self.encode, self.write_bytes = json.JSONEncoder().encode, os.write
        self.clock = time.perf_counter
        self.nonce = plan["nonce"]
        self.only = None if plan["only"] is None else set(plan["only"])
        self.done = set(plan["done"])
        self.reach = Reach(ROOT)
        self.credited: set[str] = set()
        self.gap: str | None = None
        self.outcome, self.output = "passed", ""
        self.called = self.own_fault = False
        self.failed_parts: Counter[str] = Counter()

    def write(self, event: str, **fields: Any) -> None:
        data = f"{self.nonce}{self.encode({event: fields})}\n".encode()
        while data:
            data = data[self.write_bytes(self.descriptor, data) :]

    def pytest_configure(self, config: pytest.Config) -> None:
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.option.usepdb = config.option.stepwise = False

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        path = str(collection_path).removeprefix(f"{ROOT}/")
        unwanted = self.only is not None and not any(id.startswith(path) for id in self.only)
        return True if unwanted and path.endswith(".py") and "__init__" not in path else None

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if collector.nodeid in self.done:
            collector.collect = list  # type: ignore[method-assign]
        if isinstance(collector, pytest.File):
            self.write("start", id=collector.nodeid)
        report = yield
        if not report.passed:
            error = getattr(getattr(report, "call", None), "excinfo", None)
            self.loading_failed(
                report.nodeid, error and error.value, report.longreprtext, report.skipped
            )
        self.write("idle")
        return report

    def loading_failed(
        self, id: str, error: BaseException | None, output: str, skipped: bool = False
    ) -> None:
        gap = gaps.explain(error)
        outcome = "skipped" if skipped else "unsupported" if gap else "failed"
        self.write("result", id=id, outcome=outcome, output=gap or _tail(output), loading=True)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Generator[None, None, None]:
        try:
            yield
        except Exception as error:
            self.loading_failed("", error, f"{error}")
            raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        items[:] = [item for item in items if item.nodeid not in self.done and self.wants(item)]

    def wants(self, item: pytest.Item) -> bool:
        return self.only is None or not self.only.isdisjoint(
            node.nodeid for node in item.listchain()
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self.write("start", id=item.nodeid)
        self.outcome, self.output, self.gap = "passed", "", None
        self.reach.test, started = item.nodeid, self.clock()
        self.called = self.own_fault = False
        self.failed_parts.clear()
        result = yield
        self.reach.test = None
        if self.outcome == "passed" and not self.called:
            self.outcome = "skipped"
        conftests = [f"{parent}/conftest.py" for parent in item.path.parents]
        packages = [f"{parent}/__init__.py" for parent in item.path.parents]
        starts = [item.nodeid, str(item.path), *conftests, *packages]
        is_evidence = self.outcome == "failed" and self.only is not None
        self.write(
            "result",
            id=item.nodeid,
            outcome=self.outcome,
            output=_tail(self.output),
            seconds=max(self.clock() - started, 0),
            loaded=self.reach.follow(starts, self.credited) if self.outcome == "passed" else [],
            reached=self.reach.follow(starts, set()) if is_evidence else [],
            own_fault=self.own_fault,
            failed_parts=[
                f"{name} #{n}" for name, count in self.failed_parts.items() for n in range(count)
            ],
            doctest=isinstance(item, pytest.DoctestItem),
        )
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        # Only in making the report does pytest give the call what a unittest test raised.
        report = yield
        error = call.excinfo.value if call.excinfo else None
        self.own_fault |= _is_own_fault(error, str(item.path))
        # A doctest wraps what its example raised.
        self.gap = self.gap or gaps.explain(getattr(error, "exc_info", (None, error))[1])
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Called for set-up, the call and tear-down, and for each subtest. The worst counts."""
        self.called |= report.when == "call"
        if report.skipped and isinstance(report, pytest.SubtestReport):
            return
        # A patch may not remove the mark from a test that is expected to fail, but may fix it.
        if report.failed and report.longreprtext.startswith(UNEXPECTED_SUCCESS):
            return
        if report.failed and isinstance(report, pytest.SubtestReport):
            # An object's address differs from run to run.
            self.failed_parts[re.sub(r" at 0x\w+", "", _tail(report.head_line))] += 1
        outcome = "unsupported" if report.failed and self.gap else report.outcome
        self.outcome = max(self.outcome, outcome, key=WORST_LAST.index)
        if report.failed:
            self.output += self.gap or f"{report.longreprtext}\n{report.capstdout}"


def _is_own_fault(error: BaseException | None, test_file: str) -> bool:
    """Whether the error is no assertion, and came of the test's lines and no others."""
    if not isinstance(error, Exception) or isinstance(error, AssertionError):
        return False
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return [file for file in files if file.startswith(f"{ROOT}/")][-1:] in ([], [test_file])


def _tail(text: str) -> str:
    text = text.encode(errors="replace").decode()
    return text if len(text) <= MAX_OUTPUT else f"[cut]\n{text[-MAX_OUTPUT:]}"


def _plugin_arguments() -> list[str]:
    """Asks for the dependencies' plugins by name, so that one which cannot load is passed over."""
    names = {plugin.name for plugin in importlib.metadata.entry_points(group="pytest11")}
    wanted = [f"-p{name}" for name in sorted(names - options.UNUSABLE)]
    return ["--disable-plugin-autoload", "-pno:faulthandler", *wanted]


def _modules_in(*folders: str) -> set[str]:
    entries = [entry for folder in folders if os.path.isdir(folder) for entry in os.scandir(folder)]
    return {
        entry.name.removesuffix(".py")
        for entry in entries
        if entry.name.endswith(".py") or os.path.exists(f"{entry.path}/__init__.py")
    } - {"test", "tests"}


def main(arguments: list[str]) -> int:
    with open(arguments[0], encoding="utf-8") as file:
        plan = json.load(file)
    os.remove(arguments[0])  # Tests have no business with the nonce.
    sys.argv[:] = ["pytest"]
    os.environ.update(HOME="/tmp", USER="palisade")  # pytest looks for both.
    os.chdir(ROOT)
    has_source_layout = os.path.isdir("src") and not os.path.exists("src/__init__.py")
    library.prefer([*[f"{ROOT}/src"] * has_source_layout, ROOT])
    if os.path.isdir("/deps"):
        sys.path.append("/deps")

    recorder = Recorder(plan)
    for name in _modules_in(ROOT, f"{ROOT}/src") & {
        *_modules_in("/deps"),
        *sys.stdlib_module_names,
    }:
        recorder.write("shadow", name=name)
    recorder.reach.watch(plan["data_files"])
    own = [*_plugin_arguments(), f"--rootdir={ROOT}", "--tb=short", "--color=no", "-q"]
    own += plan["arguments"]
    code = pytest.main(own, plugins=[recorder, options.Tolerance(len(own))])
    recorder.write("end", code=int(code))
    return int(code)
