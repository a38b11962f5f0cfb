"""The review team, for a coordinator.

reviewers.spawn(["security"], focus="the new endpoint")
"""

from dataclasses import dataclass

from . import _bridge
from ._bridge import Severity, call, interface, record

_reviewers = interface("reviewers")


@dataclass(frozen=True)
class Reviewer:
    """A reviewer, and whether it has run."""

    name: str
    purpose: str
    ran: bool


def team() -> list[Reviewer]:
    """Every reviewer."""
    return [record(Reviewer, reviewer) for reviewer in call(_reviewers.team)]


def spawn(names: list[str], focus: str | None = None) -> None:
    """Runs reviewers side by side, and returns when all have ended."""
    call(_reviewers.spawn_reviewers, [_reviewers.Assignment(name, focus, []) for name in names])


def dismiss(id: str, reason: str) -> None:
    """Drops a finding."""
    call(_reviewers.dismiss, id, reason)


def regrade(id: str, severity: Severity, reason: str) -> None:
    """Changes a finding's severity."""
    call(_reviewers.regrade, id, _bridge.severity(severity), reason)


def merge(duplicate: str, kept: str, reason: str) -> None:
    """Drops a duplicate in favour of another finding."""
    call(_reviewers.merge, duplicate, kept, reason)
