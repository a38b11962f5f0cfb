"""Settles how each test ended, and writes that to the journal, whichever framework ran it."""

from __future__ import annotations

import builtins
import doctest
import functools
import re
import sys
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from palisade_runner import errors, skips
from palisade_runner.gaps import Gap
from palisade_runner.journal import Journal
from palisade_runner.plan import Plan
from palisade_runner.reach import DJANGO, Reach
from palisade_runner.watcher import Watcher

MAX_OUTPUT = 4000
# A test's outcome is the worst of its steps' outcomes, in this order.
WORST_LAST = ["passed", "skipped", "unsupported", "failed"]


@dataclass
class RunningTest:
    """What has been seen of a test in its set-up, its call, its subtests and its tear-down."""

    id: str
    file: Path
    started: float
    outcome: str = "passed"
    output: str = ""
    # The gap that explains the error of the latest step, and the first gap that explained one.
    latest_gap: Gap | None = None
    gap: Gap | None = None
    # Why a failure may be the sandbox's doing, though no gap is known.
    doubt: str | None = None
    skip_gap: str = "condition"
    skipped_subtest: str | None = None
    was_called: bool = False
    # Whether an error other than an assertion arose outside the code under test.
    own_fault: bool = False
    failed_in_set_up: bool = False
    failed_parts: Counter[str] = field(default_factory=Counter)


class Recorder:
    """A framework tells this of each file that it loads, and of each step of each test."""

    def __init__(self, plan: Plan, journal: Journal, watcher: Watcher) -> None:
        self.plan, self.tree, self.journal = plan, plan.tree, journal
        self.watcher, self.diagnosis = watcher, watcher.diagnosis
        self.reach = Reach(plan.tree)
        self.clock = time.perf_counter  # Saved now, because tests may replace it.
        self.test = RunningTest("", Path(), 0)
        # To keep the journal short, a file is listed once for all passing tests (`credited`), and
        # once for the other tests of each test file (`listed`).
        self.credited: set[str] = set()
        self.listed: defaultdict[Path, set[str]] = defaultdict(set)
        self.failures = 0
        # These are called before each test, and again before its result is written.
        self.between_tests: list[Callable[[], None]] = []

    def start(self) -> None:
        """Begins to watch the interpreter. Call this before any of the project's code runs."""
        if self.plan.has_probes:
            vars(builtins)["__palisade_probe__"] = self.journal.probe
        skips.patch()
        self.reach.watch(self.plan.data_files)
        self.watcher.start()

    def root_failed(self, error: BaseException) -> None:
        """Records an error that keeps every test of the root from running."""
        self.loading_failed(self.plan.root, error, format_error(error))

    def loading_failed(self, id: str, error: BaseException | None, output: str) -> None:
        if gap := self.diagnosis.explain(error):
            self.not_loaded(id, "unsupported", gap.description, gap.kind)
        else:
            self.not_loaded(id, "failed", output, None)

    def not_loaded(self, id: str, outcome: str, output: str, gap_kind: str | None) -> None:
        self.journal.write(
            "result",
            id=id,
            outcome=outcome,
            output=self.tail(output),
            gap=gap_kind,
            loading=True,
            reached=self.reach.follow([self.tree.absolute(id)] if id else [], set()),
        )

    def finish_loading(self) -> None:
        """Notes that a file has loaded or failed to, and reports what was refused on the way.

        A module that carried on after a refusal may be set up otherwise on the project's machines.
        """
        self.journal.write("idle")
        while self.watcher.refused_at_import:
            name, gap = self.watcher.refused_at_import.popitem()
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if self.plan.only is None and self.tree.holds(file):
                self.journal.write(
                    "result",
                    id=f"{self.tree.relative(str(file))}::(import)",
                    outcome="unsupported",
                    output=self.tail(gap.description),
                    gap=gap.kind,
                    inline=True,
                )

    def start_test(self, id: str, file: Path) -> None:
        for step in self.between_tests:
            step()
        self.journal.start(id)
        self.test = RunningTest(id, file, self.clock())
        self.watcher.reset()
        self.reach.test = id

    def note_error(self, error: BaseException | None, is_skip: bool, in_set_up: bool) -> None:
        """Takes in what a step raised, if anything. The step's outcome is told afterwards."""
        test = self.test
        raised = error.exc_info[1] if isinstance(error, doctest.UnexpectedException) else error
        test.latest_gap = self.diagnosis.explain(raised)
        if is_skip:
            test.skip_gap = skips.gap_of(error)
        elif error is not None:
            if not test.doubt and not isinstance(error, doctest.DocTestFailure):
                test.doubt = self.diagnosis.doubt(raised or error)
            codes = [entry.tb_frame.f_code for entry in errors.frames(error)]
            files = [code.co_filename for code in codes if self.tree.holds(code.co_filename)]
            arose_in_the_test = not files or files[-1] == str(test.file)
            test.own_fault |= not errors.is_assertion(error) and arose_in_the_test
            test.failed_in_set_up |= in_set_up or any(c.co_name == "_callSetUp" for c in codes)

    def note_step(self, outcome: str, output: str, is_expected_failure: bool = False) -> None:
        """Takes in the outcome of a set-up, a call, a subtest or a tear-down. The worst counts."""
        test = self.test
        # An expected failure is checked for a gap too, since it may have had the wrong cause.
        has_failed = outcome == "failed" or is_expected_failure
        gap = (test.latest_gap or test.gap or self.watcher.gap) if has_failed else None
        test.gap = test.gap or gap
        test.outcome = max(test.outcome, "unsupported" if gap else outcome, key=WORST_LAST.index)
        if not gap:
            test.output += output

    def note_failed_subtest(self, name: str) -> None:
        # Addresses are removed from the subtest's name, because they differ from run to run.
        self.test.failed_parts[re.sub(r" at 0x\w+", "", self.tail(name))] += 1

    def finish_test(self, is_plainly_marked: bool, is_doctest: bool) -> None:
        """Writes the result of the test that has just ended.

        A test is plainly marked if it is skipped, or expected to fail, on every machine.
        """
        for step in self.between_tests:
            step()
        test, gap_kind = self.test, None
        self.reach.test = None
        if test.outcome == "passed" and not test.was_called:
            test.outcome = "skipped"
        # A pass does not count if a call was refused: elsewhere the test would take another path.
        if test.outcome == "passed" and self.watcher.refusal:
            test.outcome, test.gap = "unsupported", self.watcher.refusal
        if test.outcome == "unsupported" and test.gap:
            test.output, gap_kind = test.gap.description, test.gap.kind
        if test.outcome == "skipped" and not is_plainly_marked:
            gap_kind = test.skip_gap

        starts = [test.id, *_files_loaded_for(test.file), DJANGO]
        self.failures += test.outcome == "failed"
        has_passed = test.outcome == "passed"
        listed = self.listed[test.file] if self.plan.only is None else set()
        doubt = (
            (test.doubt or self.watcher.doubt_of_failure()) if test.outcome == "failed" else None
        )
        parts = test.failed_parts.items()
        self.journal.write(
            "result",
            id=test.id,
            outcome=test.outcome,
            output=self.tail(test.output),
            gap=gap_kind,
            seconds=max(self.clock() - test.started, 0),
            loaded=self.reach.follow(starts, self.credited) if has_passed else [],
            reached=[] if has_passed else self.reach.follow(starts, listed),
            doubt=doubt and self.tail(doubt),
            own_fault=test.own_fault,
            failed_in_set_up=test.failed_in_set_up,
            failed_parts=[f"{name} #{n}" for name, count in parts for n in range(count)],
            doctest=is_doctest,
        )
        if test.skipped_subtest is not None:
            id, output = f"{test.id} (some subtests)", self.tail(test.skipped_subtest)
            self.journal.write("result", id=id, outcome="skipped", output=output, gap="condition")

    def tail(self, text: str) -> str:
        """The end of `text`, with any character that UTF-8 cannot encode replaced."""
        text = self.tree.without_location(text).encode(errors="replace").decode()
        return text if len(text) <= MAX_OUTPUT else f"[cut]\n{text[-MAX_OUTPUT:]}"


@functools.lru_cache(maxsize=8)
def _files_loaded_for(file: Path) -> tuple[str, ...]:
    """A file of tests, and those that a framework loads before it if they exist."""
    names = ("conftest.py", "__init__.py")
    return (str(file), *(f"{parent}/{name}" for name in names for parent in file.parents))


def format_error(error: BaseException) -> str:
    """The error's traceback, without the frames of the runner, unittest and the import system."""
    report = traceback.TracebackException.from_exception(error)
    machinery = ("/palisade_runner/", "/unittest/", "/pluggy/", "/_pytest/", "importlib")
    report.stack[:] = [
        frame for frame in report.stack if not any(part in frame.filename for part in machinery)
    ]
    return "".join(report.format())
