"""The Butcher tableaus of the simulator's Runge-Kutta methods."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.jit import by_reference, inner

# ARK4(3)6L[2]SA of Kennedy and Carpenter (2003): the rows below the diagonal of its explicit and of
# its implicit tableau, and the weights of its embedded method.
_EXPLICIT = (
    "1/2",
    "13861/62500 6889/62500",
    "-116923316275/2393684061468 -2731218467317/15368042101831 9408046702089/11113171139209",
    "-451086348788/2902428689909 -2682348792572/7519795681897 12662868775082/11960479115383 "
    "3355817975965/11060851509271",
    "647845179188/3216320057751 73281519250/8382639484533 552539513391/3454668386233 "
    "3354512671639/8306763924573 4040/17871",
)
_IMPLICIT = (
    "1/4",
    "8611/62500 -1743/31250",
    "5012029/34652500 -654441/2922500 174375/388108",
    "15267082809/155376265600 -71443401/120774400 730878875/902184768 2285395/8070912",
    "82889/524892 0 15625/83664 69875/102672 -2260/8211",
)
_EMBEDDED = (
    "4586570599/29645900160 0 178811875/945068544 814220225/1159782912 -3700637/11593932 "
    "61727/225920"
)


@by_reference
class Method(NamedTuple):
    """A Butcher tableau with its step control."""

    nodes: Floats  # (stages,)
    weights: Floats  # (stages + 1, stages) of each stage, then of the result
    #: The same for viscous damping. With a diagonal, the damping is integrated implicitly.
    damping_weights: Floats
    errors: Floats  # (2, stages) a high- and a low-order estimate, combined as in DOP853
    error_order: float
    tolerance: float
    #: The fraction of the distance to a singularity that one step may cover.
    approach: float


def classical() -> Method:
    """Return the classical fourth-order method, for the fixed steps of a control loop.

    Its error estimate is only a second difference. It splits a step only if the motion is so stiff
    or so fast that the result would otherwise be worthless.
    """
    weights = np.vstack([np.diag([0.5, 0.5, 1.0], -1), np.array([1.0, 2.0, 2.0, 1.0]) / 6])
    errors = np.array([[1.0, -1.0, -1.0, 1.0], [0.0, 0.0, 0.0, 0.0]])
    return Method(np.array([0.0, 0.5, 0.5, 1.0]), weights, weights, errors, 3.0, 1e-3, 0.1)


def implicit_damping() -> Method:
    """Return a fourth-order additive method, which is L-stable in the damping."""
    explicit, implicit = np.zeros((2, 7, 6))
    for stage, rows in enumerate(zip(_EXPLICIT, _IMPLICIT, strict=True), start=1):
        explicit[stage, :stage], implicit[stage, :stage] = map(_fractions, rows)
        implicit[stage, stage] = 0.25
    explicit[6] = implicit[6] = implicit[5]
    errors = np.array([implicit[6] - _fractions(_EMBEDDED), np.zeros(6)])
    return Method(implicit[:6].sum(axis=1), explicit, implicit, errors, 4.0, 1e-4, 0.1)


def dormand_prince(tolerance: float) -> Method:
    """Return the adaptive eighth-order Dormand-Prince method, DOP853."""
    from scipy.integrate import DOP853  # slow to import

    errors = np.array([DOP853.E5[:-1], DOP853.E3[:-1]])
    weights = np.vstack([DOP853.A, DOP853.B])
    return Method(np.array(DOP853.C), weights, weights, errors, 8.0, float(tolerance), 0.4)


@inner
def step_factor(method: Method, error: float) -> float:
    """Return the next step's length over this one's, given its error over the tolerance."""
    factor = min(0.9 * (error + 1e-30) ** (-1.0 / method.error_order), 5.0)
    return float(factor if factor > 0.2 else 0.2)


def _fractions(text: str) -> list[float]:
    return [float(Fraction(word)) for word in text.split()]
