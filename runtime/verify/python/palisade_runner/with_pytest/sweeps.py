"""Has the garbage collector run rarely while tests are collected."""

from __future__ import annotations

import gc
from collections.abc import Generator
from typing import Any

import pytest

# Collection makes millions of objects, nearly all of which stay or are freed at once.
OBJECTS_BETWEEN_SWEEPS = 200_000


class RareSweeps:
    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection(self) -> Generator[None, Any, None]:
        usual = gc.get_threshold()
        gc.set_threshold(OBJECTS_BETWEEN_SWEEPS)
        yield
        if gc.get_threshold()[0] == OBJECTS_BETWEEN_SWEEPS:  # Else the project has set its own.
            gc.set_threshold(*usual)
