"""The change under review, and the organisation's rules. The head's files are under `/repo`.

hits, more = change.search(r"\\bparse_config\\(", "*.py")
"""

from dataclasses import dataclass
from typing import Literal

from ._bridge import Severity, call, interface, record

_change, _codex = interface("change"), interface("codex")


@dataclass(frozen=True)
class File:
    """A changed file. It is `assigned` if this run is to read it."""

    path: str
    old_path: str | None
    added: int
    removed: int
    deleted: bool
    assigned: bool
    extra: dict[str, str]


@dataclass(frozen=True)
class Line:
    """A line of a hunk, numbered as in the head or, if it was removed, as in the base."""

    kind: Literal["context", "added", "removed"]
    number: int
    text: str


@dataclass(frozen=True)
class Hit:
    """A line that a search matched."""

    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Rule:
    """A rule of the codex, with the changed files that it covers."""

    id: str
    title: str
    text: str
    mandatory: bool
    severity: Severity
    pattern: str | None
    rewrite: str | None
    paths: list[str]


def files() -> list[File]:
    """Every changed file that is not hidden."""
    return [record(File, file) for file in call(_change.files)]


def hunks(path: str) -> list[list[Line]]:
    """A changed file's hunks."""
    return [[record(Line, line) for line in hunk] for hunk in call(_change.hunks, path)]


def added_lines(path: str) -> list[Line]:
    """The lines that the change adds to a file."""
    return [line for hunk in hunks(path) for line in hunk if line.kind == "added"]


def patch(path: str) -> str:
    """A changed file's hunks, as models are shown them."""
    return str(call(_change.patch, path))


def base_contents(path: str) -> bytes:
    """Any file as it is in the merge base."""
    return bytes(call(_change.base_contents, path))


def description() -> str:
    """What the author says of the change."""
    return str(call(_change.description))


def search(pattern: str, glob: str | None = None) -> tuple[list[Hit], bool]:
    """The head's lines that match a regular expression, and whether there are more."""
    found = call(_change.search, pattern, glob)
    return [record(Hit, hit) for hit in found.hits], found.more


def rules() -> list[Rule]:
    """The rules that have any file to check."""
    return [record(Rule, rule) for rule in call(_codex.rules)]
