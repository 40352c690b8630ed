"""The drives behind the actuated joints: how motors are coupled, and the friction of their load.

There are as many drives as actuators. Each is an actuator's own gearbox, or a coupled motor's. With
the gearing R, the drives' velocities are R q̇, and by virtual work the actuators' efforts are Rᵀ u
for efforts u at the gearboxes' outputs. Arrays over actuators or drives have them on the last axis.
"""

from itertools import compress
from typing import Any

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.model.friction import friction_effort, load_friction_effort, load_of
from mb_dynamics.model.mechanism import CoupledMotor, Mechanism


class Gearboxes:
    def __init__(self, mechanism: Mechanism) -> None:
        names = [actuator.joint for actuator in mechanism.actuators]
        motors = _driving_motors(mechanism)
        coupled = [i for i, name in enumerate(names) if any(name in m.ratios for m in motors)]
        #: The coupled motors whose efforts follow from the actuators', by their drive's index.
        self.motors = dict(zip(coupled, motors, strict=True))
        self.gearing = np.eye(len(names))
        #: The joint that has each drive's friction. A coupled motor without a shaft has none.
        self.joints = list(mechanism.actuated)
        self._is_modelled = is_modelled = np.ones(len(names))
        for drive, motor in self.motors.items():
            self.gearing[drive] = [motor.ratios.get(name, 0.0) / motor.gear_ratio for name in names]
            self.joints[drive] = mechanism.joint_index.get(motor.shaft, self.joints[drive])
            is_modelled[drive] = motor.shaft in mechanism.joint_index
        #: R⁻ᵀ, which takes the actuators' efforts to the drives'.
        self.effort_map: Floats = np.asarray(np.linalg.inv(self.gearing).T, float)
        joints = [mechanism.moving_joints[index] for index in self.joints]
        self.load_friction: Floats = np.array([j.load_friction for j in joints]) * is_modelled
        self.has_load_friction = bool(self.load_friction.any())
        self._law = np.reshape([joint.friction_law for joint in joints], (-1, 4)).T

    def motor_efforts(self, efforts: Floats) -> dict[str, Floats]:
        """Return each coupled motor's effort before its reduction, given the actuators'."""
        return {
            motor.name: efforts @ self.effort_map[drive] / motor.gear_ratio
            for drive, motor in self.motors.items()
        }

    def added_friction(self, efforts: Any, velocities: Any, directions: Any) -> Any:
        """Return what load friction adds to the actuators' `efforts`, which lack it.

        The `velocities` and sliding `directions` are the drives'. All may be traced symbols.
        """
        loads = self._beyond_own_friction(efforts, velocities, directions)
        return load_friction_effort(self.load_friction, loads, directions) @ self.gearing

    def friction_change(
        self, change: Any, efforts: Any, velocities: Any, directions: Any, sign: Any = np.sign
    ) -> Any:
        """Return the change of `added_friction` for a small `change` of the `efforts`."""
        driving = sign(self._beyond_own_friction(efforts, velocities, directions)) * directions
        return (change @ self.effort_map.T * driving * self.load_friction) @ self.gearing

    def loads(self, efforts: Any, velocities: Any, directions: Any, sign: Any = np.sign) -> Any:
        """Return the load of each drive, given the actuators' whole `efforts`."""
        net = self._beyond_own_friction(efforts, velocities, directions)
        return load_of(self.load_friction, net, sign(net) * directions)

    def included_friction(
        self, efforts: Any, velocities: Any, directions: Any, sign: Any = np.sign
    ) -> Any:
        """Return the part of the actuators' whole `efforts` that load friction takes."""
        loads = self.loads(efforts, velocities, directions, sign)
        return load_friction_effort(self.load_friction, loads, directions) @ self.gearing

    def _beyond_own_friction(self, efforts: Any, velocities: Any, directions: Any) -> Any:
        return efforts @ self.effort_map.T - friction_effort(self._law, velocities, directions)

    def require_known_efforts(self, mechanism: Mechanism, is_redundant: bool) -> None:
        """Refuse load friction or a motor's effort limit where no single effort belongs to it."""
        shafts = {motor.shaft: motor for motor in mechanism.motors}
        for index, joint in enumerate(mechanism.moving_joints):
            motor = shafts.get(joint.name)
            is_limited = motor and min(joint.limits.effort, joint.limits.rated_effort) < np.inf
            is_held = set(motor.ratios if motor else [joint.name]) <= set(mechanism.held)
            if is_held or not (joint.load_friction or is_limited):
                continue
            what = "load friction" if joint.load_friction else "an effort limit"
            subject = f"the motor '{motor.name}'" if motor else f"the joint '{joint.name}'"
            if is_redundant:
                reason = "redundant actuators leave its effort open; remove that, or name fewer"
            elif index in compress(self.joints, self._is_modelled):
                continue
            elif motor:
                reason = (
                    "only some joints of its transmission are driven; remove that, or drive all"
                )
            else:
                reason = "it has no motor of its own; remove that, or give it to a <motor>"
            raise DescriptionError(f"{subject} has {what}, but {reason}")


def _driving_motors(mechanism: Mechanism) -> list[CoupledMotor]:
    """Leave out each set of coupled motors that turns a joint which is no actuator."""
    motors, driven = list(mechanism.motors), {actuator.joint for actuator in mechanism.actuators}
    while partial := [motor for motor in motors if not driven.issuperset(motor.ratios)]:
        driven.difference_update(*(motor.ratios for motor in partial))
        motors = [motor for motor in motors if motor not in partial]
    return motors
