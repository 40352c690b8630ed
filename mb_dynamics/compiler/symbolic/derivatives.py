"""Automatic differentiation of expressions."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from mb_dynamics.compiler.symbolic.expressions import Expr, Node, nodes_under

Direction = TypeVar("Direction", bound=Hashable)


def gradients(values: Sequence[Expr], symbols: Sequence[Expr]) -> list[dict[Expr, Expr]]:
    """Return each value's nonzero derivatives by the `symbols`, in forward mode."""
    return _propagate(values, {symbol.node: {symbol: symbol.graph.one} for symbol in symbols})


def gradient(value: Expr, symbols: Sequence[Expr]) -> dict[Expr, Expr]:
    """Do the same for one value in reverse mode, whose cost does not grow with the symbols."""
    graph = value.graph
    adjoints = {value.node: -graph.one if value.negated else graph.one}
    for node in reversed(nodes_under([value], past_cuts=False)):
        for index, operand in enumerate(node.operands):
            if node in adjoints and not operand.is_constant:
                unit = [graph.lift(float(i == index)) for i in range(len(node.operands))]
                adjoint = adjoints[node] * _chain_rule(node, unit)
                so_far = adjoints.get(operand.node, graph.zero)
                adjoints[operand.node] = so_far - adjoint if operand.negated else so_far + adjoint
    return {symbol: adjoints[symbol.node] for symbol in symbols if symbol.node in adjoints}


def rates(values: Sequence[Expr], symbol_rates: Mapping[Expr, Expr]) -> list[Expr]:
    """Return the time derivative of each value, given those of its symbols."""
    seeds = {symbol.node: {"time": rate} for symbol, rate in symbol_rates.items()}
    found = _propagate(values, seeds)
    return [rate.get("time", value.graph.zero) for value, rate in zip(values, found, strict=True)]


def _propagate(
    values: Sequence[Expr], seeds: dict[Node, dict[Direction, Expr]]
) -> list[dict[Direction, Expr]]:
    known = dict(seeds)

    def of(value: Expr) -> dict[Direction, Expr]:
        found = known.get(value.node, {})
        return {key: -rate for key, rate in found.items()} if value.negated else found

    for node in nodes_under(values, seeds, past_cuts=False):
        inner = [of(operand) for operand in node.operands]
        for direction in dict.fromkeys(key for part in inner for key in part):
            zero = node.operands[0].graph.zero
            rate = _chain_rule(node, [part.get(direction, zero) for part in inner])
            if not rate.is_zero:
                known.setdefault(node, {})[direction] = rate
    return [of(value) for value in values]


def _chain_rule(node: Node, inner: list[Expr]) -> Expr:
    operands, graph = node.operands, node.operands[0].graph
    match node.operation:
        case "add":
            return inner[0] + inner[1]
        case "subtract":
            return inner[0] - inner[1]
        case "multiply":
            return inner[0] * operands[1] + operands[0] * inner[1]
        case "sin":
            return graph.apply("cos", operands[0]) * inner[0]
        case "cos":
            return -graph.apply("sin", operands[0]) * inner[0]
        case "pack":
            return graph.pack(inner)
        case "lane":
            return graph.lane(inner[0], node.detail)
        case "tanh":
            value = graph.apply("tanh", operands[0])
            return (1.0 - value * value) * inner[0]
        case "sqrt":
            return 0.5 * graph.reciprocal(graph.apply("sqrt", operands[0])) * inner[0]
        case "reciprocal":
            value = graph.reciprocal(operands[0])
            return -value * value * inner[0]
        case "abs":
            return graph.apply("sign", operands[0], graph.zero) * inner[0]
        case "sign":
            return graph.zero
    raise NotImplementedError(f"the derivative of {node.operation}")
