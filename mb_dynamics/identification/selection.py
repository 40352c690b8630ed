"""Chooses a fit's parameters: beyond the usual ones, only those that the recording shows."""

from collections.abc import Sequence

import numpy as np

from mb_dynamics.identification.fit import Fit, GramMatrices, fit, robust_stds
from mb_dynamics.identification.joint_parameters import JointParameter, joint_parameters, tied
from mb_dynamics.identification.links import FittedLink
from mb_dynamics.identification.parametrization import Parametrization
from mb_dynamics.identification.regressor import Regressor
from mb_dynamics.identification.windows import OVERLAP

# A larger model, such as one with passive joints' friction, must cut the mean square residual to
# this fraction. What it adds must also explain this fraction of the efforts.
_WORTHWHILE_RESIDUAL, _WORTHWHILE_EFFORT = 0.7, 0.002
# A further term of the friction law must reach this fraction of the efforts, and cut the weighted
# squares of the residual by the first number. The second suffices if the weights allow for model
# errors, since they assume the worst of those. Once one drive clearly has a term, a third will do.
_SMALLEST_TERM, _SIGNIFICANT, _DESPITE_MODEL_ERROR = 0.004, 12.0, 4.0


def best_fit(
    regressor: Regressor, link_groups: Sequence[Sequence[FittedLink]], data: GramMatrices
) -> Fit:
    def fitted(values: Sequence[JointParameter]) -> Fit:
        return fit(Parametrization(regressor, link_groups, tied(values, link_groups)), data)

    usual, every = (joint_parameters(regressor, data.sizes(), each) for each in (False, True))
    full = fitted(every)
    hidden = {(v.joint, v.quantity) for v in every if v.is_optional} - _shown(full)
    plain = fitted([v for v in usual if (v.joint, v.quantity) not in hidden])
    if len(usual) == len(every) or not is_better(full, plain):
        return plain
    larger = fitted([v for v in every if (v.joint, v.quantity) not in hidden])
    return larger if is_better(larger, plain) else plain


def is_better(larger: Fit, plain: Fit) -> bool:
    after, before = larger.error, plain.error
    return bool(after < min(_WORTHWHILE_RESIDUAL * before, before - _WORTHWHILE_EFFORT**2))


def _shown(full: Fit) -> set[tuple[int, str]]:
    """Eliminate the weakest optional term from the Gaussian posterior until all are significant.

    Only the residual counts as evidence, and not the prior. So an offset that the recording cannot
    tell from gravity goes, even if a mass must then change by much.
    """
    model, z, covariance = full.model, full.z, full.covariance
    pairs = list(zip(model.joint_slots.tolist(), model.values, strict=True))
    terms = {slot: value for slot, value in pairs if value.is_optional}
    precisions, sizes = robust_stds(z) ** -2, full.data.sizes()
    independent = np.mean(OVERLAP * full.residual / full.data.variances(full.residual).clip(1e-300))
    significant = max(_SIGNIFICANT * float(independent), _DESPITE_MODEL_ERROR)

    def evidence(slot: int) -> float:
        value, step = terms[slot], covariance[slot] * z[slot] / covariance[slot, slot]
        size = sizes[model.regressor.joint_column(value.quantity, value.joint)]
        if abs(z[slot]) * value.prior_std < _SMALLEST_TERM * size:
            return 0.0
        total = z[slot] ** 2 / covariance[slot, slot]
        return float(total - max(precisions @ ((z - step) ** 2 - z**2), 0.0))

    while terms:
        found = {slot: evidence(slot) for slot in terms}
        clear = {terms[slot].quantity for slot in terms if found[slot] > significant}
        needed = {s: significant / (3 if terms[s].quantity in clear else 1) for s in terms}
        if not (weak := [slot for slot in terms if found[slot] < needed[slot]]):
            break
        del terms[slot := min(weak, key=found.__getitem__)]
        gain = covariance[slot] / covariance[slot, slot]
        z, covariance = z - gain * z[slot], covariance - np.outer(gain, covariance[slot])
    return {(value.joint, value.quantity) for slot, value in pairs if slot in terms}
