"""Speeds up the rewriting of assertions, which is cached natively but done in every run here."""

from __future__ import annotations

import ast
from typing import Any

from _pytest.assertion import rewrite


def install() -> None:
    """Replaces the step in which the component's own pytest gives lines to a rewritten assertion.

    The result is the same.
    """
    rewriter: Any = rewrite.AssertionRewriter
    visit_assert = rewriter.visit_Assert

    def visit_and_locate(self: Any, assertion: ast.Assert) -> list[ast.stmt]:
        statements: list[ast.stmt] = visit_assert(self, assertion)
        _locate(statements, assertion)
        return statements

    rewriter.visit_Assert = visit_and_locate
    vars(rewrite)["traverse_node"] = lambda _: ()


def _locate(statements: list[ast.stmt], assertion: ast.Assert) -> None:
    """Gives the assertion's place to each node in `statements` that has none."""
    place = {name: getattr(assertion, name) for name in assertion._attributes}
    pending: list[Any] = list(statements)
    for node in pending:
        if isinstance(node, list):
            pending += node
        elif isinstance(node, ast.AST):
            fields = node.__dict__
            pending += fields.values()
            if node._attributes and fields.get("lineno") is None:
                fields.update(place)
