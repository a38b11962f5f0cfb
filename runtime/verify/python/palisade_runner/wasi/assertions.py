"""Speeds up the rewriting of assertions, which is cached natively but done in every run here.

Most of a rewritten assertion is the code that explains a failure. That code is left out, and is
made only if the assertion fails. All of it is pytest's own, and does what it would do in place.
"""

from __future__ import annotations

import ast
import builtins
import collections
import itertools
import sys
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite

# A test may have mocked any built-in when its assertion fails, so this module has its own copy.
globals()["__builtins__"] = vars(builtins).copy()

Rewriter: Any = rewrite.AssertionRewriter
rewrite_module, rewrite_in_full = Rewriter.run, Rewriter.visit_Assert
current_frame = sys._getframe
FILE = "<explanation>"
# Of the kinds of node that the rewriter makes, those that need a line and a column.
HAVE_A_PLACE = {*ast.expr.__subclasses__(), *ast.stmt.__subclasses__(), ast.keyword}
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# How many frames the rewriter may use beyond the project's own limit.
SPARE_FRAMES = 2000
# A longer assertion is likely to hold much data, which is not worth keeping as a tree.
MOST_LINES = 10
UNUSED = ast.Name("unused", ast.Load())

# The assertions that were rewritten without their explanations.
_waiting: list[ast.Assert] = []
# The namespace of each module that making an explanation relies on, and what it held at first.
_unmocked: list[tuple[dict[str, Any], dict[str, Any]]] = []


def install() -> None:
    """Changes the rewriter of the component's own pytest."""
    Rewriter.run, Rewriter.visit_Assert = _rewrite_module, _rewrite_assertion
    vars(rewrite).update(traverse_node=lambda _: (), explain_failure=explain_failure)
    for module in (ast, builtins, collections, itertools, rewrite):
        _unmocked.append((vars(module), vars(module).copy()))
    functions = {name: vars(sys)[name] for name in ("getrecursionlimit", "setrecursionlimit")}
    _unmocked.append((vars(sys), functions))


def _rewrite_module(rewriter: Any, module: ast.Module) -> None:
    rewriter.explained_later = set()
    if not rewriter.enable_assertion_pass_hook:
        _find_movable(module, rewriter.explained_later, in_function=False, in_class=False)
    rewrite_module(rewriter, module)


def _find_movable(node: ast.AST, found: set[ast.Assert], in_function: bool, in_class: bool) -> None:
    """Adds the assertions under `node` whose explanations need only their frames' variables.

    That is not so in a class's body, for a class's `__private` names, or with a message.
    """
    if isinstance(node, ast.Assert):
        names = ast.walk(node) if in_class else ()
        has_private = any(isinstance(name, ast.Name) and name.id[:2] == "__" for name in names)
        is_short = (node.end_lineno or node.lineno) - node.lineno < MOST_LINES
        if in_function and node.msg is None and is_short and not has_private:
            found.add(node)
        return
    if isinstance(node, ast.ClassDef):
        in_function, in_class = False, True
    elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        in_function = True
    for block in BLOCKS:
        for child in getattr(node, block, ()):
            _find_movable(child, found, in_function, in_class)


class WithoutExplanation(rewrite.AssertionRewriter):
    """Gives the same condition and variables as pytest's rewriter, but builds no explanation."""

    def helper(self, name: str, *args: ast.expr) -> ast.expr:
        return UNUSED

    def visit_Name(self, name: ast.Name) -> tuple[ast.Name, str]:
        return name, self.explanation_param(UNUSED)

    def pop_format_context(self, expl_expr: ast.expr) -> ast.Name:
        self.stack.pop()
        if self.stack:
            self.explanation_specifiers = self.stack[-1]
        next(self.variable_counter)
        return UNUSED


def _rewrite_assertion(rewriter: Any, assertion: ast.Assert) -> list[ast.stmt]:
    if assertion in getattr(rewriter, "explained_later", ()):
        quick: Any = WithoutExplanation(rewriter.module_path, None, rewriter.source)
        statements: list[ast.stmt] = rewrite_in_full(quick, assertion)
        on_failure = quick.expl_stmts
        del on_failure[:-1]
        on_failure[0].exc.args = [rewriter.helper("explain_failure", ast.Constant(len(_waiting)))]
        _waiting.append(assertion)
    else:
        statements = rewrite_in_full(rewriter, assertion)
    _locate(statements, assertion)
    return statements


def explain_failure(number: int) -> Any:
    """pytest's message for the assertion of that number, which has failed in the calling frame."""
    frame = current_frame(1)
    variables = dict(frame.f_locals)
    mocked = [
        (space, {name: space[name] for name in first if name in space})
        for space, first in _unmocked
    ]
    for space, first in _unmocked:
        space.update(first)
    limit = sys.getrecursionlimit()
    try:
        sys.setrecursionlimit(limit + SPARE_FRAMES)
        steps, message = _compile_explanation(_waiting[number])
    finally:
        sys.setrecursionlimit(limit)
        for space, values in mocked:
            space.update(values)
    exec(steps, frame.f_globals, variables)
    return eval(message, frame.f_globals, variables)


def _compile_explanation(assertion: ast.Assert) -> tuple[CodeType, CodeType]:
    """The statements that prepare the message, and the expression that gives it."""
    rewriter = Rewriter(FILE, None, b"")
    _locate(rewrite_in_full(rewriter, assertion), assertion)
    *steps, raising = rewriter.expl_stmts
    return (
        compile(ast.Module(steps, []), FILE, "exec"),
        compile(ast.Expression(raising.exc.args[0]), FILE, "eval"),
    )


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
