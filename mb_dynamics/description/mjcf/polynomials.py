"""The coupling that an equality's `polycoef` means."""

from collections.abc import Mapping

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.document import Document, Element
from mb_dynamics.model.mechanism import Coupling


def linear_coupling(
    document: Document, source: Element, name: str, references: Mapping[str, float], terms: Floats
) -> Coupling:
    """Return `y − y₀ = a₀ + a₁ (x − x₀)`. `references` holds y₀ and, if there is an x, x₀."""
    if len(references) > 1 and terms[2:].any():
        reason = "a polycoef that is not linear is not modelled"
        document.flag_mistake(source, "ignored", reason, "keep the linear part")
    weights = {joint: w for joint, w in zip(references, (1.0, -terms[1]), strict=False) if w}
    return Coupling(name, weights, terms[0] + sum(w * references[j] for j, w in weights.items()))
