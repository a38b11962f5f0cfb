"""Runs the tests of one root with pytest, which collects unittest's too."""

from __future__ import annotations

import importlib
import sys

import pytest
from _pytest.config import default_plugins

from palisade_runner import django_project
from palisade_runner.django_project import Databases
from palisade_runner.recorder import Recorder
from palisade_runner.with_pytest import options, plugins
from palisade_runner.with_pytest.django_tests import DjangoTests
from palisade_runner.with_pytest.exclusions import Exclusions
from palisade_runner.with_pytest.reporting import Reporting
from palisade_runner.with_pytest.sweeps import RareSweeps

PYTEST_VERSION = pytest.__version__

# pytest's own plugins are loaded now, before the project's modules can take the place of any
# that they import.
for _name in default_plugins:
    importlib.import_module(f"_pytest.{_name}")


def run(recorder: Recorder, turned_off: set[str]) -> int:
    """Runs the plan's tests without the plugins in `turned_off`, and returns pytest's exit code."""
    folder, turned_off = recorder.plan.folder, turned_off | plugins.NEVER_LOADED
    script = django_project.find_script(folder)
    if script is None or django_project.is_set_up_by_pytest(folder, script):
        return _run_pytest(recorder, turned_off, [])

    def run_with(databases: Databases) -> int:
        return _run_pytest(recorder, turned_off | {"django"}, [DjangoTests(recorder, databases)])

    return django_project.run(script, recorder, run_with)


def _run_pytest(recorder: Recorder, turned_off: set[str], more_plugins: list[object]) -> int:
    plan = recorder.plan
    plugins.tolerate(recorder.diagnosis, turned_off)
    options.ignore_settings_outside(plan.tree)
    options.tolerate_absent_warnings(recorder.diagnosis)
    blocks = [f"-pno:{name}" for name in sorted(turned_off)]
    arguments = [*blocks, "--tb=short", "--color=no", "-q", *plan.arguments]
    own_plugins = [
        Reporting(recorder),
        Exclusions(plan, recorder.journal),
        options.Options(len(arguments)),
        RareSweeps(),
    ]
    sys.argv[:] = ["pytest"]
    try:
        return int(pytest.main(arguments, plugins=[*own_plugins, *more_plugins]))
    except Exception as error:
        # pytest lets an error through only while it reads its settings and loads plugins.
        recorder.root_failed(error)
        return int(pytest.ExitCode.USAGE_ERROR)
