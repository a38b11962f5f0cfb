"""Speeds up the rewriting of assertions, which is cached natively but done in every run here.

Most of a rewritten assertion is the code that explains a failure. That code is left out, and is
made only if the assertion fails. The code that decides whether it fails is pytest's own.
"""

from __future__ import annotations

import ast
import functools
import warnings
from typing import Any

from _pytest.assertion import rewrite

Rewriter: Any = rewrite.AssertionRewriter
rewrite_in_full = Rewriter.visit_Assert
# The name of the explaining code's file, which no traceback should show as the project's.
FILE = "<explanation>"
# Of the kinds of node that the rewriter makes, those that need a line and a column.
HAVE_A_PLACE = {*ast.expr.__subclasses__(), *ast.stmt.__subclasses__(), ast.keyword}


def install() -> None:
    """Changes the rewriter of the component's own pytest."""
    Rewriter.visit_Assert = _rewrite_without_explanation
    vars(rewrite).update(traverse_node=lambda _: (), explain_failure=explain_failure)


def _rewrite_without_explanation(rewriter: Any, assertion: ast.Assert) -> list[ast.stmt]:
    statements: list[ast.stmt] = rewrite_in_full(rewriter, assertion)
    # A message is the project's own code, and has to run in its place.
    if assertion.msg is None and not rewriter.enable_assertion_pass_hook:
        on_failure = rewriter.expl_stmts
        source_and_place = (rewriter.source, assertion.lineno, assertion.col_offset)
        scopes = [ast.Call(rewriter.builtin(name), [], []) for name in ("globals", "locals")]
        del on_failure[:-1]
        on_failure[0].exc.args = [
            rewriter.helper("explain_failure", *map(ast.Constant, source_and_place), *scopes)
        ]
    _locate(statements, assertion)
    return statements


def explain_failure(
    source: bytes, line: int, column: int, module_scope: dict[str, Any], local_scope: dict[str, Any]
) -> str:
    """pytest's message for the assertion at that place, whose parts' values are in the scopes."""
    rewriter, assertion = Rewriter(FILE, None, source), _assertions_in(source)[line, column]
    _locate(rewrite_in_full(rewriter, assertion), assertion)
    *steps, raising = rewriter.expl_stmts
    message = ast.Expression(raising.exc.args[0])
    try:
        exec(compile(ast.Module(steps, []), FILE, "exec"), module_scope, local_scope)
        return str(eval(compile(message, FILE, "eval"), module_scope, local_scope))
    except NameError:
        # The scopes lack a class's `__private` names, and the outer variables of a class's body.
        return ast.unparse(assertion)


@functools.lru_cache(maxsize=2)
def _assertions_in(source: bytes) -> dict[tuple[int, int], ast.Assert]:
    with warnings.catch_warnings(action="ignore"):
        nodes = ast.walk(ast.parse(source))
    return {(node.lineno, node.col_offset): node for node in nodes if isinstance(node, ast.Assert)}


def _locate(statements: list[ast.stmt], assertion: ast.Assert) -> None:
    """Gives the assertion's place to each node in `statements` that has none.

    pytest does the same more slowly, through `traverse_node`.
    """
    place = {name: getattr(assertion, name) for name in assertion._attributes}
    pending: list[Any] = list(statements)
    for node in pending:
        if type(node) is list:
            pending += node
        elif type(node) in HAVE_A_PLACE:
            fields = node.__dict__
            pending += fields.values()
            if fields.get("lineno") is None:
                fields.update(place)
