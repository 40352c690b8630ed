"""`GeneratedSteps`: one simulator's memory for the generated code, and the calls into it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import types

from mb_dynamics.compiler.signature import Ports
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import Pinned, only_for
from mb_dynamics.simulation import methods
from mb_dynamics.simulation.contacts import new_contacts
from mb_dynamics.simulation.generated import runge_kutta, start
from mb_dynamics.simulation.generated.dynamics import ReducedSystem
from mb_dynamics.simulation.generated.equations import ReducedEquations, outdate
from mb_dynamics.simulation.generated.model import GeneratedModel
from mb_dynamics.simulation.load_friction import new_lossy_drives
from mb_dynamics.simulation.loads import LastingLoads
from mb_dynamics.simulation.wrenches import new_wrenches
from mb_dynamics.solver.active_set import new_box_problem
from mb_dynamics.solver.kinematics import new_bodies

_EXPLICIT, _IMPLICIT = methods.classical(), methods.implicit_damping()
_VECTOR = types.float64[::1]


class GeneratedSteps:
    """All of the state is in `memory`. `clock`, `base`, `motion` and `joints` are views of it."""

    def __init__(
        self, model: GeneratedModel, loads: LastingLoads, memory: Floats | None = None
    ) -> None:
        self.model, self._loads = model, loads
        kernel, robot = model.kernel(False, False), model.robot
        motion = 2, robot.mobility
        self.layout = Ports(
            clock=(2,),
            base=(6, 3),
            motion=motion,
            joints=(2, len(robot.joints)),
            evaluated=motion,
            state=kernel.code.home.shape,
            inputs=(kernel.inputs.size,),
            outputs=(kernel.outputs.size,),
        )
        self.memory = self.layout.pack(state=kernel.code.home) if memory is None else memory.copy()
        self._views = {name: self.layout.view(self.memory, name) for name in self.layout.shapes}
        self.clock, self.base = self._views["clock"], self._views["base"]
        self.motion, self.joints = self._views["motion"], self._views["joints"]
        indices, rows = np.arange(float(self.layout.size)), model.coordinate_rows
        places = np.hstack([self.layout.view(indices, name) for name in ("joints", "motion")])
        #: Where `memory` has the robot's coordinates, and their velocities; None if it has not.
        self.coordinate_places: tuple[Integers, ...] | None = (
            None if rows is None else tuple(places[:, rows].astype(int, "C"))
        )
        self._all_joints = np.tile(np.arange(len(robot.joints)), 2)
        self._allocate()
        if memory is None:
            self.set_loads(loads)
        #: Takes `address`, the first and the last efforts, and dt. Returns whether it stepped.
        self.step = only_for(runge_kutta.step, self._pinned.kind, _VECTOR, _VECTOR, types.float64)
        arguments = self._start.kind, types.int64[::1], _VECTOR, types.int64, types.boolean
        self._reach = only_for(start.reach, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return GeneratedSteps, (self.model, self._loads, self.memory)

    def set_loads(self, loads: LastingLoads) -> None:
        """Take all that is not a function. The base's motion is the simulator's to set."""
        before, self._loads = self._loads, loads
        if not loads.has_form_of(before):
            self._allocate()
        system, ports = self.integrator.system, self.model.kernel(False, False).inputs
        inputs = self._views["inputs"]
        inputs[ports["payload"]] = loads.payload.parameters
        inputs[ports["mass_scales"]] = 1.0 if loads.mass_scales is None else loads.mass_scales
        system.contacts.braked[system.actuated] = loads.braked
        for own, given in zip(system.wrenches, new_wrenches(loads.wrenches), strict=True):
            own[:] = given
        outdate(system.equations)

    def take_over(self, joints: Floats, from_home: bool = False) -> bool:
        """Continue from this state of all joints. Return False if the kernel cannot reach it."""
        if from_home:
            self._views["state"][:] = self._home
        values, count = joints.ravel(), joints.shape[1]
        return self._reach(self._start.address, self._all_joints, values, count, False)

    def start_at(self, positions: Mapping[str, float], velocities: Mapping[str, float]) -> bool:
        """Do as `initial_state`, if the names leave no choice and nothing is amiss."""
        first = self.model.rows_for(tuple(positions))
        second = (
            self.model.rows_for(tuple(velocities)) if velocities else (self._all_joints[:0], [])
        )
        if first is None or second is None:
            return False
        values = [*positions.values(), *first[1], *velocities.values(), *[0.0] * len(second[1])]
        if not all(isinstance(value, float | int) for value in values):
            return False
        rows = np.concatenate((first[0], second[0]))
        return self._reach(self._start.address, rows, np.array(values, float), len(first[0]), True)

    def _allocate(self) -> None:
        model, loads, robot = self.model, self._loads, self.model.robot
        count, joints, tree = robot.mobility, len(robot.joints), robot.system.tree
        wrenches, contacts = new_wrenches(loads.wrenches), new_contacts(robot, loads.braked)
        bears_wrench = robot.system.supports[wrenches.body].sum(axis=0) > 0
        system = ReducedSystem(
            equations=self._equations(),
            contacts=contacts,
            motion=self.motion,
            joints=self.joints,
            scales=model.coordinates.scale,
            actuated=np.array(robot.mechanism.actuated, dtype=np.int64),
            rubbing=np.array(np.flatnonzero(contacts.friction)),
            lossy=new_lossy_drives(robot, np.eye(len(robot.actuators))),
            drive=np.zeros((2, len(robot.actuators))),
            base=self.base[: None if loads.base_moves else 0],
            wrenches=wrenches,
            tree=tree._replace(order=tree.order[bears_wrench[tree.order]]),
            bodies=new_bodies(tree),
            joint_efforts=np.zeros(joints),
            responses=np.zeros((joints, count)),
            has_slipped=np.zeros(joints, dtype=np.int64),
        )
        self.integrator = runge_kutta.Integrator(
            system=system,
            explicit=_EXPLICIT,
            implicit=_IMPLICIT,
            longest_explicit_step=model.damping_time,
            ranges=model.ranges,
            clock=self.clock,
            memory=self.memory,
            saved_memory=self.memory.copy(),
            saved_state=system.equations.state.copy(),
            slopes=np.zeros((len(_IMPLICIT.nodes), 2, count)),
            trial=np.zeros((2, count)),
            lag=np.zeros(count),
            joint_accelerations=np.zeros((2, joints)),
        )
        self._home = model.kernel(False, False).code.home
        scales = np.concatenate([robot.system.joint_scale, system.scales])
        self._pinned = Pinned(self.integrator)
        self._start = Pinned(
            start.Start(
                self.integrator, self._home, scales, np.zeros(count), new_box_problem(count)
            )
        )
        self.address = self._pinned.address

    def _equations(self) -> ReducedEquations:
        kernel = self.model.kernel(self._loads.base_moves, self._loads.mass_scales is not None)
        ports, views = kernel.outputs, self._views
        outputs, names = views["outputs"], ("joint_bias", "loop_map", "bias", "factors", "damping")
        return ReducedEquations(
            address=kernel.address,
            state=views["state"],
            inputs=views["inputs"],
            outputs=outputs,
            motion=views["evaluated"],
            root_rates=kernel.inputs.view(views["inputs"], "base"),
            joints=outputs[ports["positions"].start : ports["velocities"].stop].reshape(2, -1),
            margin=outputs[ports["margin"]],
            damping_time=views["inputs"][kernel.inputs["damping_time"]],
            widths=self.model.widths,
            **{name: ports.view(outputs, name) for name in names},
        )
