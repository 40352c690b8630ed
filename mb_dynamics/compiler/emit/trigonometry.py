"""Vectorized sine and cosine, which the C library does not provide."""

from collections.abc import Sequence
from functools import partial
from math import factorial, pi

from mb_dynamics.compiler.emit.vector_ir import Instructions, Value

#: Within this angle, `incremented` is exact to the last bit.
SMALL_ANGLE = 2e-6

# 2π in three parts. The first two have 33 bits, so that whole turns subtract exactly.
_TURN = (6.2831853069365025, 2.4308402025215864e-10, 8.089064995183803e-21)
# 2 sin(α/2) / α and cos(α/2), in powers of α². Eleven terms give full precision up to α = π.
_CHORD = [(-0.25) ** k / factorial(2 * k + 1) for k in range(11)]
_HALF_COSINE = [(-0.25) ** k / factorial(2 * k) for k in range(11)]


def cos_and_sin(ir: Instructions, angle: Value) -> tuple[Value, Value]:
    """Compute both from series in the half angle, which need no branch on the quadrant."""
    times, fused = partial(ir.binary, "fmul"), partial(ir.intrinsic, "fmuladd")
    turns = ir.intrinsic("rint", times(angle, ir.like(angle, 0.5 / pi)))
    for part in _TURN:
        angle = fused(turns, ir.like(angle, -part), angle)
    square = times(angle, angle)
    chord, half_cosine = (_polynomial(ir, series, square) for series in (_CHORD, _HALF_COSINE))
    cos = fused(times(chord, times(square, ir.like(angle, -0.5))), chord, ir.like(angle, 1.0))
    return cos, times(times(chord, angle), half_cosine)


def incremented(ir: Instructions, cos: Value, sin: Value, change: Value) -> tuple[Value, Value]:
    """Update the cosine and the sine for a small change of their angle, to second order."""
    fused = partial(ir.intrinsic, "fmuladd")
    half = ir.binary("fmul", change, ir.like(change, -0.5))
    new_cos = fused(fused(half, cos, ir.negated(sin)), change, cos)
    return new_cos, fused(fused(half, sin, cos), change, sin)


def _polynomial(ir: Instructions, coefficients: Sequence[float], x: Value) -> Value:
    """Evaluate by Estrin's scheme, whose steps can overlap, unlike Horner's."""
    terms = [ir.like(x, coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] * (len(terms) % 2)
        terms = [ir.intrinsic("fmuladd", high, x, low) for low, high in pairs] + odd_one
        x = ir.binary("fmul", x, x)
    return terms[0]
