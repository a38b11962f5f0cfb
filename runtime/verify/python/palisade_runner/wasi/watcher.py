"""Sees the gaps that a test meets in WASI without an error that ends it."""

import functools
import os
import shutil
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from palisade_runner import errors
from palisade_runner.gaps import Gap
from palisade_runner.wasi import gaps
from palisade_runner.wasi.places import PROJECT
from palisade_runner.wasi.stand_ins import refusals
from palisade_runner.wasi.threads.scheduler import scheduler
from palisade_runner.watcher import Watcher

# The runner's id in `sys.monitoring`. No debugger, profiler or coverage tool claims this number.
TOOL = 4
# Every exception is checked against these, and a union of them would be built anew each time.
MAY_SHOW_A_GAP = (OSError, RuntimeError, ImportError, AttributeError)


class WasiWatcher(Watcher):
    # Set once the project has gone on loading without an installed package that needs native code.
    fallback: str | None = None

    def start(self) -> None:
        sys.monitoring.use_tool_id(TOOL, "palisade")
        sys.monitoring.register_callback(TOOL, sys.monitoring.events.RAISE, self._on_raise)
        sys.monitoring.set_events(TOOL, sys.monitoring.events.RAISE)
        os.chmod = self._noting(os.chmod, "files have no modes in WASI")
        shutil.which = self._noting(shutil.which, "there are no programs to find in WASI")
        refusals.listeners.append(self.note_refusal)
        scheduler.is_test_lost = lambda: self.refusal is not None

    def reset(self) -> None:
        super().reset()
        scheduler.reset()

    def doubt_of_failure(self) -> str | None:
        took_turns = "its threads took turns, as they do only in WASI"
        return self.doubt or (took_turns if scheduler.has_switched else self.fallback)

    def _noting(self, function: Callable[..., Any], lack: str) -> Any:
        """Wraps `function` so that a call from the project notes a gap, described by `lack`."""

        @functools.wraps(function)
        def noting(*arguments: Any, **options: Any) -> Any:
            frame: FrameType | None = sys._getframe(1)
            # `Path.chmod` is the project's call too. What a library does for itself is not.
            while frame is not None and "/pathlib" in frame.f_code.co_filename:
                frame = frame.f_back
            if frame is not None and frame.f_code.co_filename.startswith(PROJECT):
                self.gap = self.gap or Gap("platform", lack)
            return function(*arguments, **options)

        return noting

    def _on_raise(self, code: CodeType, _offset: int, error: BaseException) -> None:
        """Notes a gap behind an error that reaches the project's code, which may yet catch it."""
        if not isinstance(error, MAY_SHOW_A_GAP):
            return
        if self.refusal or isinstance(error, RecursionError):
            return
        if not code.co_filename.startswith(PROJECT):
            return
        kind = self.diagnosis.kind_of(error)
        caught = f"the code under test caught {errors.describe(error)}"
        # A missing file or package is only a doubt, since the project's machines may lack it too.
        if kind is None or kind in ("package", "generated-file"):
            if kind or isinstance(error, FileNotFoundError):
                self.doubt = self.doubt or caught
            return
        self.gap = self.gap or Gap(kind, caught)
        if isinstance(error, ImportError) and code.co_name == "<module>":
            self._note_fallback(error, sys._getframe(1))
        if gaps.refusal(error):
            self.refusal = Gap(kind, caught)

    def _note_fallback(self, error: ImportError, importer: FrameType) -> None:
        """Any later test may fail because a module is set up without an optional package."""
        package = (error.name or "").partition(".")[0]
        if package not in sys.stdlib_module_names and errors.has_handler(importer):
            self.fallback = f"the project went on after {errors.describe(error)}"
