"""Tools that a model can call. Any annotated function with a docstring is one.

@Tool
def size(path: str) -> str:
    "The size of a file in bytes."
    return str(os.path.getsize(f"/repo/{path}"))
"""

import inspect
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import change
from ._bridge import HostError

_LINES_PER_READ = 400


def _schema(hint: Any) -> dict[str, Any]:
    if typing.get_origin(hint) is typing.Literal:
        return {"type": "string", "enum": list(typing.get_args(hint))}
    if typing.get_origin(hint) is list:
        return {"type": "array", "items": _schema(typing.get_args(hint)[0])}
    return {"type": {str: "string", int: "integer", float: "number", bool: "boolean"}[hint]}


class Tool:
    """A function whose parameters are `str`, `int`, `float`, `bool`, a `Literal` or a `list`.

    What it returns goes back to the model, and so does the message of a `HostError`.
    """

    def __init__(self, function: Callable[..., str]) -> None:
        self._function, self._hints = function, typing.get_type_hints(function)
        self._parameters = inspect.signature(function).parameters
        self.name: str = function.__name__
        self.description = inspect.getdoc(function) or ""
        self.schema: dict[str, Any] = {
            "type": "object",
            "properties": {name: _schema(self._hints[name]) for name in self._parameters},
            "required": [
                name for name, one in self._parameters.items() if one.default is one.empty
            ],
            "additionalProperties": False,
        }

    def __call__(self, arguments: object) -> str:
        """Runs it with what a model passed."""
        if not isinstance(arguments, dict):
            raise HostError("the arguments are not a JSON object")
        given = {name: one for name in self._parameters if (one := arguments.get(name)) is not None}
        for name in (*self.schema["required"], *given):
            hint, value = self._hints[name], given.get(name)
            if value is None or (hint in (str, int, bool) and not isinstance(value, hint)):
                kind = self.schema["properties"][name]["type"]
                raise HostError(f"`{name}` must be given, with the type {kind}")
        return self._function(**given)


def relative(path: str) -> str:
    """A path relative to the repository's root, however a model wrote it."""
    return path.removeprefix("/repo/").removeprefix("./")


@Tool
def read_file(path: str, start_line: int = 1) -> str:
    """Read up to 400 numbered lines of a file as it is after the change, or list a directory."""
    file, first = Path("/repo", relative(path)), max(start_line, 1)
    try:
        if file.is_dir():
            return "\n".join(sorted(one.name + "/" * one.is_dir() for one in file.iterdir()))
        lines = file.read_bytes().decode(errors="replace").removesuffix("\n").split("\n")
    except OSError as error:
        raise HostError(f"cannot read {path}: {error.strerror}") from None
    shown = enumerate(lines[first - 1 : first - 1 + _LINES_PER_READ], first)
    text = "".join(f"{number} {line.rstrip()[:2000]}\n" for number, line in shown)
    return f"{text}(the file has {len(lines)} lines)"


@Tool
def read_diff(path: str) -> str:
    """Read the diff of a changed file that is not shown above."""
    return change.patch(relative(path))


@Tool
def search(pattern: str, glob: str = "") -> str:
    """Find lines in the repository that match a regular expression (no look-around)."""
    hits, more = change.search(pattern, glob or None)
    text = "".join(f"{hit.path}:{hit.line}: {hit.text}\n" for hit in hits)
    return text + "(the search stopped early; narrow it)" * more or "No matches."
