"""`Robot`: a mechanism with its loops closed at home, and its degrees of freedom found."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from warnings import warn

from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, checked, frozen
from mb_dynamics.core.errors import DescriptionError, DescriptionWarning, listing
from mb_dynamics.model.gearboxes import Gearboxes
from mb_dynamics.model.limits import JointLimits
from mb_dynamics.model.mechanism import POSE_COORDINATES, Coupling, Limits, Mechanism
from mb_dynamics.solver.assembly import Assembly, assemble
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.freedoms import find_freedoms, joints_in
from mb_dynamics.solver.model_warnings import assembly_warnings, model_warnings
from mb_dynamics.solver.motors import with_motors_settled
from mb_dynamics.solver.system import System


class Robot:
    """A mechanism with its home found. It never changes, so threads may share it."""

    def __init__(
        self,
        mechanism: Mechanism,
        urdf: str = "",
        warnings: Sequence[str] = (),
        path: Path | None = None,
    ) -> None:
        _refuse_ambiguous_names(mechanism)
        self.assembly = _assembled(mechanism)
        #: The joint positions at home, in the order of `joints`.
        self.home = frozen(self.assembly.home)
        #: The description as plain URDF, with xacro expanded.
        self.urdf = urdf
        #: The description's file; None for XML text.
        self.path = path and path.absolute()
        held = _with_joints_held(self.assembly.mechanism, self.home)
        self.mechanism = with_motors_settled(held, self.home)
        self.system = System(self.mechanism)
        self.home_configuration = self.system.at(self.home)
        self.freedoms = find_freedoms(self.home_configuration)
        if self.assembly.is_nearly_singular:
            self.freedoms = replace(self.freedoms, home_is_singular=True)
        idle = joints_in(self.freedoms.configuration, self.freedoms.idle)
        self.gearboxes = Gearboxes(self.mechanism)
        is_redundant = len(self.actuators) > self.freedoms.driven
        self.gearboxes.require_known_efforts(self.mechanism, is_redundant)
        self.joint_limits = JointLimits(self.mechanism, idle, self.gearboxes)
        self._warnings = (
            *mechanism.likely_mistakes,
            *warnings,
            *assembly_warnings(self.assembly),
            *model_warnings(self.home_configuration, self.freedoms),
        )

    def __repr__(self) -> str:
        return (
            f"<Robot {self.name}: {len(self.joints)} joints, {len(self.mechanism.loops)} loops, "
            f"mobility {self.mobility}, actuators {listing(self.actuators)}>"
        )

    @property
    def name(self) -> str:
        return self.mechanism.name

    @property
    def joints(self) -> list[str]:
        """The moving joints of the tree, in file order."""
        return list(self.mechanism.joint_index)

    @property
    def actuators(self) -> list[str]:
        """The driven joints, in the order of every array of efforts."""
        return [actuator.joint for actuator in self.mechanism.actuators]

    @property
    def coordinates(self) -> list[str]:
        """The names of the default coordinates: the task's, or else the actuators."""
        task = self.mechanism.task
        return list(task.coordinates) if task and task.coordinates else self.actuators

    @property
    def mobility(self) -> int:
        """The degrees of freedom, idle ones included."""
        return self.freedoms.mobility

    @property
    def limits(self) -> dict[str, Limits]:
        return {joint.name: joint.limits for joint in self.mechanism.moving_joints}

    @property
    def warnings(self) -> list[str]:
        """What looks wrong in the description. Whatever would falsify efforts also refuses them."""
        return list(self._warnings)

    def refuse_likely_mistakes(self) -> None:
        """Raise if the description probably does not say what its author meant."""
        if found := self.mechanism.likely_mistakes:
            more = f" (`mb-dynamics check` lists {len(found) - 1} more)" if found[1:] else ""
            raise DescriptionError(found[0] + more)

    def issue_warnings(self) -> None:
        """Issue each warning as a `DescriptionWarning`, attributed to the caller's caller."""
        for warning in self._warnings:
            warn(warning, DescriptionWarning, stacklevel=3)

    @property
    def home_coordinates(self) -> Floats:
        return self.coordinates_at(self.home)

    def coordinates_at(self, positions: ArrayLike, names: Sequence[str] | None = None) -> Floats:
        """The values of the coordinates, or of these `names`, at the given joint positions."""
        configuration = self.system.at(checked("positions", positions, self.home.shape))
        names = self.coordinates if names is None else names
        return Coordinates(self.home_configuration, names).at(configuration)

    def positions_at(
        self, names: Sequence[str], values: ArrayLike, near: ArrayLike | None = None
    ) -> Floats:
        """All joint positions at which the named coordinates or joints have these values.

        The pose is reached continuously from the joint positions `near`, by default from home.
        """
        start = self.home if near is None else checked("near", near, self.home.shape)
        target = checked("values", values, (len(names),))
        coordinates = Coordinates(self.home_configuration, names)
        return coordinates.reach(target, self.system.at(start)).positions


def _assembled(mechanism: Mechanism) -> Assembly:
    free = assemble(mechanism)
    if mechanism.joints_in_loops.isdisjoint(mechanism.locked):
        return free
    # A lock may overconstrain a loop, whose rounded geometry then needs a repair too.
    home = dict(zip(mechanism.joint_index, free.home.tolist(), strict=True))
    held = assemble(replace(_with_joints_held(free.mechanism, free.home), home_guess=home))
    repaired = replace(free.mechanism, joints=held.mechanism.joints, loops=held.mechanism.loops)
    return free._replace(mechanism=repaired, home=held.home, repair=held.repair or free.repair)


def _with_joints_held(mechanism: Mechanism, home: Floats) -> Mechanism:
    index = mechanism.joint_index
    holds = (Coupling(joint, {joint: 1.0}, float(home[index[joint]])) for joint in mechanism.held)
    return replace(mechanism, couplings=(*mechanism.couplings, *holds))


def _refuse_ambiguous_names(mechanism: Mechanism) -> None:
    for name in (actuator.joint for actuator in mechanism.actuators):
        if mechanism.task and name in POSE_COORDINATES and name in mechanism.task.coordinates:
            raise DescriptionError(
                f"'{name}' is both an actuator and a coordinate of the task link; rename the joint"
            )
