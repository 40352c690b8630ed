"""Steps by the general solver, which takes every mechanism, load and contact."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import DescriptionError, SingularityError, listing
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import Inertia
from mb_dynamics.simulation import hooks, runge_kutta
from mb_dynamics.simulation.branch import (
    Branch,
    branch_near,
    rank_of,
    ways_to_singularities,
    weakest_row,
)
from mb_dynamics.simulation.change_points import ChangePoint, change_points_between
from mb_dynamics.simulation.contacts import TOUCHING
from mb_dynamics.simulation.dynamics import World, new_world, settle
from mb_dynamics.simulation.passage import Passage
from mb_dynamics.simulation.singularity_monitor import SAFE_PIVOT, Lookout, new_lookout
from mb_dynamics.simulation.stall_detector import Pace
from mb_dynamics.simulation.stops import stops_of
from mb_dynamics.simulation.wrenches import Law, Push, new_wrenches
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.robot import Robot

#: From the positions, the velocities and the efforts on all joints, their accelerations.
Equations = Callable[[Floats, Floats, Floats], Floats]

# Compiled code cannot be interrupted, so it returns to Python after this many steps.
_STEPS_PER_CALL = 2000
_FIRST_STRIDE = 1e-3
# As a share of the fastest unit-free rate.
_JOLT = 1e-6
# With several freedoms a branch's nodes move, and their rounding passes for an error of the step.
_FINEST_IN_PASSAGE = 1e-11


class _Course(NamedTuple):
    """What one step hands to the next, besides the state."""

    stride: float
    lookout: Lookout
    passage: Passage | None = None


class GeneralSteps:
    def __init__(self, robot: Robot, tolerance: float | None) -> None:
        self._robot, self._system = robot, robot.system
        self._rank = rank_of(robot)
        self._actuated = np.array(robot.mechanism.actuated, dtype=np.int64)
        self._switchboard = hooks.Switchboard(len(robot.joints))
        self._world = new_world(self._system, self._rank, self._switchboard.hooks)
        contacts = self._world.contacts
        # A limit at the very end of a crank's stroke is touched, and must not halt the crank.
        in_loops = robot.mechanism.joints_in_loops
        play = np.array([3 * TOUCHING * (joint in in_loops) for joint in robot.joints])
        contacts.lower_stop[:], contacts.upper_stop[:] = stops_of(robot) + np.outer((-1, 1), play)
        method = runge_kutta.dormand_prince(tolerance) if tolerance else runge_kutta.classical()
        self._stepper = runge_kutta.new_stepper(method, len(robot.joints))
        floor = _FINEST_IN_PASSAGE if robot.mobility > 1 else 0.0
        passing = method._replace(tolerance=max(method.tolerance, floor))
        self._passage_stepper = self._stepper._replace(method=passing)
        self._is_adaptive = tolerance is not None
        self._course = _Course(_FIRST_STRIDE, new_lookout(len(self._system.row_scale)))
        self._laws: dict[int, tuple[str, Law]] = {}
        #: To be used instead of the compiled ones.
        self.equations: Equations | None = None
        # No steps, so that nothing is left to compile in the middle of a run.
        nothing = np.zeros((2, len(robot.joints)))
        runge_kutta.advance(
            self._world, self._stepper, self._course.lookout, nothing, 0.0, 0.0, 1.0, 0
        )
        #: The bodies, with their payload.
        self.tree = self._world.plant.tree

    @property
    def is_near_change_point(self) -> bool:
        return self._course.passage is not None

    def start(self, state: Floats) -> None:
        """Go on from a state that did not come from these steps, and settle it."""
        is_safe = weakest_row(self._system.at(state[0]), self._rank) > SAFE_PIVOT
        with self._undone_on_failure():
            self._course = self._go_on(
                None if is_safe else self._branch_at(state), _FIRST_STRIDE, state
            )

    def settle(self, state: Floats) -> None:
        with self._undone_on_failure():
            self._settle(self._course.passage, state)

    def brake(self, braked: bool) -> None:
        self._world.contacts.braked[self._actuated] = braked

    def carry(self, link: str, load: Inertia) -> None:
        body, pose = self._system.sites.of(LinkFrame(link))
        bare, tree = self._system.tree, self.tree
        loaded = Inertia(bare.mass[body], bare.center[body], bare.inertia[body])
        if not load.is_zero:
            loaded += load.moved(pose)
        tree.mass[body], tree.center[body] = loaded.mass, loaded.center
        tree.inertia[body] = loaded.rotational
        self._world.prepared_at[:] = np.nan

    def push(self, pushes: Mapping[str, Push]) -> None:
        self._world = self._world._replace(wrenches=new_wrenches(list(pushes.values())))
        self._laws = {
            index: (f"the wrench on '{link}'", push.wrench)
            for index, (link, push) in enumerate(pushes.items())
            if callable(push.wrench)
        }

    def step(
        self, state: Floats, effort: Floats | Law, now: float, dt: float
    ) -> tuple[Floats, list[ChangePoint]]:
        """The state after `dt`. `effort` is a law, or the efforts at the start and their rates."""
        self._world.drive[:, self._actuated] = 0.0 if callable(effort) else effort
        has_laws = callable(effort) or self._laws
        self._switchboard.connect(hooks.LOADS, self._loads(effort, now) if has_laws else None)
        course, reached = self._course, state.copy()
        course = course._replace(
            stride=course.stride if self._is_adaptive else dt,
            lookout=Lookout(*(part.copy() for part in course.lookout)),
        )
        passed: list[ChangePoint] = []
        with self._undone_on_failure():
            self._course = self._integrate(course, reached, now, dt, passed)
        return reached, passed

    def _integrate(
        self, course: _Course, state: Floats, now: float, dt: float, passed: list[ChangePoint]
    ) -> _Course:
        status, elapsed, scale = runge_kutta.UNFINISHED, 0.0, self._system.joint_scale
        pace = Pace(now, dt)
        while status != runge_kutta.DONE:
            passage, began, before = course.passage, elapsed, state / scale
            world = self._connected(passage)
            stepper, most = (
                (self._passage_stepper, 1) if passage else (self._stepper, _STEPS_PER_CALL)
            )
            status, elapsed, stride = runge_kutta.advance(
                world, stepper, course.lookout, state, elapsed, dt, course.stride, most
            )
            self._switchboard.raise_failure()
            course = course._replace(stride=stride)
            if status == runge_kutta.UNFINISHED:
                pace.note(most, elapsed)
            if status == runge_kutta.ALARMED:
                course = self._after_alarm(course, state, now + elapsed)
            elif status not in (runge_kutta.DONE, runge_kutta.UNFINISHED):
                raise self._failure(status, now + elapsed, state)
            elif passage and elapsed > began:
                branch, after = passage.branch, state / scale
                passed += change_points_between(branch, now + began, now + elapsed, before, after)
                if passage.is_left(state[0]):
                    course = self._hand_over(branch.onward(after[0]), course, state, now + elapsed)
        return course

    def _after_alarm(self, course: _Course, state: Floats, time: float) -> _Course:
        if branch := self._branch_at(state):
            return self._hand_over(branch, course, state, time)
        if 0 < self._world.plant.rows.pivots[-1] < SINGULAR:
            nearest = ways_to_singularities(self._system.at(state[0]), self._rank)[0]
            if np.linalg.norm(nearest) < 10 * SINGULAR:
                raise self._failure(runge_kutta.STALLED, time, state)
        return course

    def _hand_over(
        self, branch: Branch | None, course: _Course, state: Floats, time: float
    ) -> _Course:
        """Go on in the middle of a motion, where a jolt would mean a jump to another branch."""
        scale = self._system.joint_scale
        rates = state[1] / scale
        course = self._go_on(branch, course.stride, state)
        if np.abs(state[1] / scale - rates).max() > _JOLT * (1 + np.abs(rates).max()):
            raise self._failure(runge_kutta.STALLED, time, state)
        return course

    def _branch_at(self, state: Floats) -> Branch | None:
        heading = state[1] / self._system.joint_scale
        return branch_near(self._robot, self._system.at(state[0]), heading)

    def _go_on(self, branch: Branch | None, stride: float, state: Floats) -> _Course:
        """Settle `state` on this branch, or else on the loops themselves."""
        passage = Passage(branch, self._world) if branch else None
        self._settle(passage, state)
        return _Course(stride, new_lookout(len(self._system.row_scale)), passage)

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        rows = self._world.plant.rows
        chosen, pivots = rows.chosen.copy(), rows.pivots.copy()
        try:
            yield
        except BaseException:
            rows.chosen[:], rows.pivots[:], self._world.prepared_at[:] = chosen, pivots, np.nan
            raise

    def _settle(self, passage: Passage | None, state: Floats) -> None:
        is_closed = settle(self._connected(passage), state)
        self._switchboard.raise_failure()
        if not is_closed:
            raise SingularityError("the loops do not stay closed in this pose")

    def _connected(self, passage: Passage | None) -> World:
        """The world to step in, with its hooks in place."""
        connect = self._switchboard.connect
        connect(hooks.ROWS, passage.lay_rows if passage else None)
        connect(hooks.ACCELERATIONS, self._accelerate if self.equations and not passage else None)
        return passage.world._replace(wrenches=self._world.wrenches) if passage else self._world

    def _loads(self, effort: Floats | Law, now: float) -> hooks.Hook:
        def set_loads(elapsed: float, state: Floats) -> None:
            def ask(name: str, law: Law, count: int) -> Floats:
                answer = law(now + elapsed, *state.copy())
                return checked(f"at t={now + elapsed:.6g} s, {name}", answer, (count,))

            if callable(effort):
                self._world.drive[0, self._actuated] = ask("effort", effort, len(self._actuated))
            for index, (name, law) in self._laws.items():
                self._world.wrenches.parts[:, index] = ask(name, law, 6).reshape(2, 3)

        return set_loads

    def _accelerate(self, elapsed: float, state: Floats) -> None:
        efforts = self._switchboard.hooks.efforts
        if self.equations and np.isfinite(efforts).all():
            efforts[:] = self.equations(state[0], state[1], efforts)

    def _failure(self, status: int, time: float, state: Floats) -> Exception:
        joints = self._robot.joints
        if status == runge_kutta.MASSLESS:
            plant = self._world.plant
            stand_ins = np.flatnonzero(plant.factor.stand_in)
            gains = plant.rows.gain[len(plant.rows.chosen) :]
            names = listing(
                joints[j] for j, gain in zip(stand_ins, gains, strict=False) if not gain
            )
            return DescriptionError(
                f"at t={time:.6g} s an effort acts on a freedom that moves no mass, at {names}; "
                "give the links an <inertial>"
            )
        fastest = int(np.abs(state[1]).argmax())
        return SingularityError(
            f"at t={time:.6g} s the motion diverges or meets a singularity, with "
            f"'{joints[fastest]}' the fastest joint at {state[1, fastest]:.3g} per second"
        )
