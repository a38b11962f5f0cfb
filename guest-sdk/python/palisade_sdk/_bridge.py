"""All that touches the generated bindings."""

import dataclasses
import enum
import importlib
import traceback
from collections.abc import Callable
from typing import Any, Literal

Severity = Literal["suggestion", "warning", "critical"]

Err: Any = importlib.import_module("componentize_py_types").Err


def interface(name: str) -> Any:
    return importlib.import_module(f"wit_world.imports.{name}")


_types = interface("types")


class HostError(Exception):
    """The host refused a call, or a tool refuses its arguments.

    `kind` is `denied`, `invalid`, `not-found`, `exhausted`, `unavailable` or `unsupported`.
    """

    def __init__(self, message: str, kind: str = "invalid") -> None:
        super().__init__(message)
        self.kind = kind


def _plain(value: Any) -> Any:
    return value.name.lower().replace("_", "-") if isinstance(value, enum.Enum) else value


def call(function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Err as error:
        raise HostError(error.value.message, _plain(error.value.kind)) from None


def record[T](kind: Callable[..., T], value: Any) -> T:
    """One of the SDK's own records, from the bindings' record of the same fields."""
    shape: Any = kind
    fields = {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(shape)}
    return kind(**{name: dict(one) if name == "extra" else one for name, one in fields.items()})


def severity(word: str) -> Any:
    if word.strip().upper() not in _types.Severity.__members__:
        raise HostError("severity must be critical, warning or suggestion")
    return _types.Severity[word.strip().upper()]


def entry(function: Callable[[], None]) -> Callable[[object], None]:
    """Makes an exception the agent's failure, where it would otherwise trap."""

    def run(_: object) -> None:
        try:
            function()
        except Exception as error:
            traceback.print_exc()
            raise Err(f"{type(error).__name__}: {error}") from None

    return run
