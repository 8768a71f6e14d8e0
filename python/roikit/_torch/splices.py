"""The places in a library's function at which its call can be offered to roikit.

A *splice* changes the function's syntax tree. It raises DeclinedError if that is not as it expects.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable

from .tally import DeclinedError

RESULT = "_roikit_result"
"""In spliced code: what roikit gave, or None if the original code is to run."""

Offer = Callable[[list[str]], ast.Assign]
"""Makes the statement that sets RESULT, from the source of the replacement's arguments."""
Splice = Callable[[ast.FunctionDef, Offer], None]


def at_the_start(function: ast.FunctionDef, offer: Offer, returned: str = RESULT) -> None:
    """Serves the whole function."""
    arguments = [argument.arg for argument in function.args.args]
    start = 0 if ast.get_docstring(function) is None else 1
    leave = ast.parse(f"if {RESULT} is not None: return {returned}").body
    function.body[start:start] = [offer(arguments), *leave]


def at_an_expression(arguments_of: Callable[[ast.AST], list[ast.expr] | None]) -> Splice:
    """Serves the one expression for which `arguments_of` gives the replacement's arguments.

    Where roikit declines, those are evaluated again, so they must have no effects.
    """

    def splice(function: ast.FunctionDef, offer: Offer) -> None:
        found = [(node, own) for node in ast.walk(function) if (own := arguments_of(node))]
        if len(found) != 1:
            raise DeclinedError("it does not make its call in the way that roikit knows")
        [(original, arguments)] = found
        call = ast.unparse(offer([ast.unparse(one) for one in arguments]).value)
        either = f"{ast.unparse(original)} if ({RESULT} := ({call})) is None else {RESULT}"

        class Swap(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST:
                if node is original:
                    return ast.parse(either, mode="eval").body
                return self.generic_visit(node)

        Swap().visit(function)

    return splice


def _called_by(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign(value=ast.Call(function)):
            return ast.unparse(function)
    return ""


def at_the_proposals(function: ast.FunctionDef, offer: Offer) -> None:
    """Serves an RPN's steps from its levels' maps to the filtered proposals.

    The first of them joins the levels, and still runs in training, whose losses need that.
    """
    steps = ["concat_box_prediction_layers", "self.box_coder.decode", "proposals.view"]
    steps.append("self.filter_proposals")
    called = [_called_by(statement) for statement in function.body]
    first = called.index(steps[0]) if steps[0] in called else 0
    own = slice(first, first + len(steps))
    match function.body[own]:
        case [
            ast.Assign(value=ast.Call(args=[scores, deltas])) as join,
            *rest,
            ast.Assign([results]) as last,
        ] if called[own] == steps:
            given = [ast.unparse(scores), ast.unparse(deltas), "anchors", "images.image_sizes"]
            served = ast.parse(f"{ast.unparse(results)} = {RESULT}").body
            function.body[own] = [
                offer(["self", *given]),
                ast.If(
                    ast.parse(f"{RESULT} is None or self.training", mode="eval").body, [join], []
                ),
                ast.If(ast.parse(f"{RESULT} is None", mode="eval").body, [*rest, last], served),
            ]
        case _:
            raise DeclinedError("it does not make its proposals in the way that roikit knows")


def at_the_matching(function: ast.FunctionDef, offer: Offer) -> None:
    """Serves `matrix = similarity(truths, anchors)`, and next a `matcher(matrix)`."""
    blocks = [getattr(node, part, []) for node in ast.walk(function) for part in ("body", "orelse")]
    for block in (block for block in blocks if isinstance(block, list)):
        for place, (first, second) in enumerate(itertools.pairwise(block)):
            match first:
                case ast.Assign([ast.Name(matrix)], ast.Call(similarity, [truths, anchors], [])):
                    pass
                case _:
                    continue
            uses = [node for node in ast.walk(function) if getattr(node, "id", "") == matrix]
            own = f"self.proposal_matcher({matrix})"
            if len(uses) != 2 or own not in ast.unparse(second):
                continue
            given = [ast.unparse(similarity), "self.proposal_matcher"]
            either = f"({own} if {RESULT} is None else {RESULT})"
            block[place : place + 2] = [
                offer([*given, ast.unparse(truths), ast.unparse(anchors)]),
                *ast.parse(f"if {RESULT} is None: {ast.unparse(first)}").body,
                *ast.parse(ast.unparse(second).replace(own, either)).body,
            ]
            return
    raise DeclinedError("it does not match its boxes in the way that roikit knows")
