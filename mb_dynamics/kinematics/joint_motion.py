"""All joints from some coordinates: positions by the compiled kernel, and rates by the loops."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mb_dynamics.compiler.continuation import SUCCESS, run_cycle
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.machine_code import LoadedCode
from mb_dynamics.compiler.signature import LOAD_SIZE, Options, Purpose
from mb_dynamics.compiler.store import kernel_for
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError, SingularityError, UnreachableError, listing
from mb_dynamics.kinematics.configurations import Configurations
from mb_dynamics.kinematics.coordinate_rates import Gradients, Measure, times
from mb_dynamics.kinematics.roles import idle_joints, linear_relations
from mb_dynamics.kinematics.rows import RowError
from mb_dynamics.solver.freedoms import SINGULAR, joints_in
from mb_dynamics.solver.model_warnings import RIGID
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.system import null_space, rank, singular_values

#: Surplus values must agree as well as six digits do, as in the control cycle.
DISAGREEMENT = 1e-5
# Below this, G alone no longer tells the branches of a loop apart to full precision.
_NEARLY_FLAT = 1e-3
_LEAST_PIVOT = 1e-9


class Follower:
    """Idle spins stay as they are at home. Messages call the coordinates `what`."""

    def __init__(self, robot: Robot, names: Sequence[str], what: str = "coordinates") -> None:
        self.measure = Measure(robot, names)
        self._robot, self._what = robot, what
        self._idle = idle_joints(robot)
        self.is_surplus = len(names) > robot.mobility - len(self._idle)
        self._load = np.zeros(LOAD_SIZE)

        configuration = robot.freedoms.configuration
        jacobian = self.measure.jacobian(configuration)
        fixing = self._fixing(jacobian) @ configuration.tangents
        if (missing := robot.mobility - rank(fixing)) > 0:
            loose = joints_in(configuration, configuration.tangents @ null_space(fixing))
            raise DescriptionError(
                f"the {what} ({listing(names)}) leave {missing} of {robot.name}'s freedoms open, "
                f"in which {listing(loose)} can move; add to them"
            )
        # A joint may share in a spin, as each of two hinges in line does, if it does not fix it.
        spun = np.linalg.norm(jacobian @ robot.freedoms.idle, axis=1) > 1e-6
        if spun.any() and rank(jacobian @ configuration.tangents) > robot.mobility - len(
            self._idle
        ):
            idle = [name for name, is_idle in zip(names, spun, strict=True) if is_idle]
            raise DescriptionError(f"{listing(idle)} cannot be among the {what}: they idle")

    def __getstate__(self) -> dict[str, object]:
        """Loaded code can be neither copied nor pickled, so a twin loads its own."""
        return {name: value for name, value in vars(self).items() if name != "_compiled"}

    def new_state(self) -> Floats:
        """At home."""
        return self._compiled[0].new_state()

    def reach(self, states: Sequence[Floats] | Floats, x: Floats) -> Floats:
        """Take each state on to its row of `x`. The joints' positions are NaN where that fails."""
        kernel, code = self._compiled
        targets = np.hstack([x, np.tile(self._robot.home[self._idle], (len(x), 1))])
        targets = np.ascontiguousarray(targets)
        still = np.zeros(targets.shape[1])
        results = np.empty((len(x), kernel.result_size))
        for state, target, result in zip(states, targets, results, strict=True):
            if run_cycle(code.address, state, target, still, still, self._load, result) != SUCCESS:
                result[:] = np.nan
        return results[:, : len(self._robot.home)]

    def positions(self, x: Floats) -> Floats:
        """For each row in turn, from home."""
        positions = self.reach([self.new_state()] * len(x), x)
        for row in np.flatnonzero(np.isnan(positions[:, 0]))[:1]:
            start = positions[row - 1] if row else self._robot.home
            raise RowError(self._why_not_reached(x[row], start), int(row))
        if self.is_surplus:
            self._require_agreement(self.measure.along(positions) - x, np.ones(len(x)), x)
        return positions

    def rates(self, positions: Floats, x: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats]:
        """The joints' velocities and accelerations."""
        system = self._robot.system
        configurations = Configurations(system, positions)
        gradients = Gradients(self.measure, configurations, x, of_spin=True)
        gradients.require_rates()
        v, a = self.measure.as_spin(x, v, a)
        by_coordinates, by_loops = self._inverse(configurations, gradients)
        velocities = times(self._regular(by_coordinates), v)
        coasting = Configurations(system, positions, velocities)
        wanted = a - gradients.drift(coasting)
        accelerations = times(by_coordinates, wanted) - times(by_loops, coasting.constraint_bias)
        if self.is_surplus:
            speed, rush = (np.linalg.norm(rate / self.measure.scale, axis=1) for rate in (v, a))
            jacobian = gradients.jacobian
            self._require_agreement(times(jacobian, velocities) - v, 1 + speed, x)
            self._require_agreement(times(jacobian, accelerations) - wanted, 1 + rush + speed**2, x)
        return velocities, accelerations

    def sensitivity(self, configurations: Configurations, x: Floats | None = None) -> Floats:
        """∂q/∂x: (rows, joints, coordinates). A pitch among the coordinates needs `x`."""
        gradients = Gradients(self.measure, configurations, x)
        gradients.require_rates()
        return self._regular(self._inverse(configurations, gradients)[0])

    def gearing(self, configurations: Configurations) -> Floats:
        """As `sensitivity`, but of the angular velocity where it can be, and NaN where singular."""
        return self._inverse(configurations, Gradients(self.measure, configurations, of_spin=True))[
            0
        ]

    def _regular(self, sensitivity: Floats) -> Floats:
        for row in np.flatnonzero(np.isnan(sensitivity).any(axis=(1, 2)))[:1]:
            names = listing(self.measure.names)
            cause = f"the pose is singular: the {self._what} ({names}) do not fix the joints' rates"
            raise RowError(SingularityError(cause), int(row))
        return sensitivity

    def _inverse(
        self, configurations: Configurations, gradients: Gradients
    ) -> tuple[Floats, Floats]:
        """The joint rates for unit rates of the coordinates, and of the loops' residuals."""
        scale, loops = configurations.system.joint_scale, configurations.jacobian
        count, rows = len(self.measure.scale), len(loops)
        own = gradients.jacobian * scale / self.measure.scale[:, None]
        locks = np.tile(np.eye(len(scale))[self._idle], (rows, 1, 1))
        equations = np.concatenate([own, loops, locks], axis=1)
        orthogonal, triangle = np.linalg.qr(equations)
        if (_least_pivots(triangle) < _NEARLY_FLAT).any():
            relations = np.tile(self._relations, (rows, 1, 1))
            orthogonal, triangle = np.linalg.qr(np.concatenate([equations, relations], axis=1))
        is_singular = _least_pivots(triangle) < _LEAST_PIVOT
        triangle[is_singular] = np.eye(len(scale))
        inverse = np.linalg.solve(triangle, orthogonal.swapaxes(1, 2)) * scale[:, None]
        inverse[is_singular] = np.nan
        by_coordinates, by_loops, _ = np.split(inverse, [count, count + loops.shape[1]], axis=2)
        return by_coordinates / self.measure.scale, by_loops

    def _fixing(self, jacobian: Floats) -> Floats:
        return np.vstack([jacobian, np.eye(len(self._robot.home))[self._idle]])

    @cached_property
    def _relations(self) -> Floats:
        """They keep a parallelogram one through its flat pose, as the kernel does."""
        return linear_relations(self._robot)

    @cached_property
    def _compiled(self) -> tuple[Kernel, LoadedCode]:
        robot, home, names = self._robot, self._robot.home_configuration, self.measure.names
        if robot.mobility == len(self._idle):
            raise DescriptionError(RIGID)
        if self.measure.include_fixed_pose:
            raise DescriptionError(
                "the task link is fixed to the root, so its pose is no coordinate"
            )
        fixing = self._fixing(self.measure.jacobian(home)) @ home.tangents
        if (
            robot.freedoms.home_is_singular
            or self.measure.is_gimbal_locked_at_home
            or singular_values(fixing)[robot.mobility - 1] < SINGULAR
        ):
            raise SingularityError(
                f"home is a singular pose for the {self._what} ({listing(names)}), from which they "
                "leave the way open; give <home> positions that are clear of it"
            )
        locked = (robot.joints[joint] for joint in self._idle)
        kernel = kernel_for(robot, Options((*names, *locked), purpose=Purpose.JOINTS))
        return kernel, LoadedCode(kernel.object_code)

    def _require_agreement(self, misses: Floats, sizes: Floats, x: Floats) -> None:
        apart = np.linalg.norm(misses / self.measure.scale, axis=1) > DISAGREEMENT * sizes
        for row in np.flatnonzero(apart)[:1]:
            cause = (
                f"at {self.measure.describe(x[row])}, the {self._what} or their rates contradict "
                "each other: there are more of them than freedoms"
            )
            raise RowError(UnreachableError(cause), int(row))

    def _why_not_reached(self, x: Floats, start: Floats) -> Exception:
        try:
            self.measure.reach(x, self._robot.system.at(start))
        except UnreachableError as error:
            return error
        return SingularityError(
            f"{self.measure.describe(x)} is at or beyond a singular pose, or the straight way "
            "there is blocked; if so, give rows along the way"
        )


def _least_pivots(triangles: Floats) -> Floats:
    return np.asarray(np.abs(np.diagonal(triangles, axis1=1, axis2=2)).min(axis=1))
