"""Time steps by the general solver, which handles every mechanism, load and contact."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats, checked
from mb_dynamics.core.errors import DescriptionError, SingularityError, listing
from mb_dynamics.model.base_motion import base_parameters, root_rates
from mb_dynamics.simulation import hooks, methods, runge_kutta
from mb_dynamics.simulation.branch import (
    Branch,
    acceleration_rounding,
    branch_near,
    steps_to_singularities,
)
from mb_dynamics.simulation.change_points import BranchConstraints, ChangePoint, passed_between
from mb_dynamics.simulation.dynamics import SimulationData, new_simulation_data, project_state
from mb_dynamics.simulation.loads import LastingLoads
from mb_dynamics.simulation.monitors import SAFE_PIVOT, PivotMonitor, StallDetector, new_monitor
from mb_dynamics.simulation.wrenches import LoadFunction, new_wrenches
from mb_dynamics.solver.freedoms import SINGULAR
from mb_dynamics.solver.robot import Robot
from mb_dynamics.solver.tree import with_inertias

#: Forward dynamics: the joint accelerations from positions, velocities and joint efforts.
Equations = Callable[[Floats, Floats, Floats], Floats]

# Compiled code cannot be interrupted, so it returns to Python after this many steps.
_STEPS_PER_CALL = 2000
_FIRST_STEP_SIZE = 1e-3
# The largest velocity jump at a change of constraints, relative to the fastest joint.
_MAX_VELOCITY_JUMP = 1e-6
# The finest tolerance near a change point with several degrees of freedom. There the branch's nodes
# move, and their rounding errors would be mistaken for integration errors.
_MIN_BRANCH_TOLERANCE = 1e-11
# A step on a branch costs hundreds of others, and a motion may run beside a singularity for long,
# as nearly parallel legs do. So the loop equations are kept until they round worse than this.
_MAX_ROUNDING, _ROUNDING_PER_TOLERANCE = 1e-7, 0.01
# The rounding falls by this factor as the distance doubles, which is where a branch is left again.
_HYSTERESIS = 8.0


class _StepControl(NamedTuple):
    """What the step control carries over from one step to the next."""

    step_size: float
    monitor: PivotMonitor
    on_branch: BranchConstraints | None = None


class GeneralSteps:
    def __init__(self, robot: Robot, tolerance: float | None) -> None:
        self._robot, self._system = robot, robot.system
        self._rank = robot.freedoms.rank
        self._actuated = np.array(robot.mechanism.actuated, dtype=np.int64)
        self._hooks = hooks.HookRegistry(len(robot.joints))
        self._data = new_simulation_data(robot, self._hooks.hooks)
        method = methods.dormand_prince(tolerance) if tolerance else methods.classical()
        self._stepper = runge_kutta.new_stepper(method, len(robot.joints))
        floor = _MIN_BRANCH_TOLERANCE if robot.mobility > 1 else 0.0
        relaxed = method._replace(tolerance=max(method.tolerance, floor))
        self._branch_stepper = self._stepper._replace(method=relaxed)
        self._max_rounding = min(_MAX_ROUNDING, _ROUNDING_PER_TOLERANCE * method.tolerance)
        self._is_adaptive = tolerance is not None
        self._control = _StepControl(_FIRST_STEP_SIZE, new_monitor(len(self._system.row_scale)))
        self._loads = LastingLoads()
        #: If set, these equations replace the compiled ones.
        self.equations: Equations | None = None
        # Take zero steps, to compile now rather than in the middle of a run.
        state, monitor = np.zeros((2, len(robot.joints))), self._control.monitor
        runge_kutta.advance(self._data, self._stepper, monitor, state, 0.0, 0.0, 1.0, 0)
        #: The bodies, with their payload.
        self.tree = self._data.system.tree

    @property
    def is_near_change_point(self) -> bool:
        return self._control.on_branch is not None

    def start(self, state: Floats) -> None:
        """Continue from a state that came from elsewhere, and project it in place."""
        is_safe = self._system.at(state[0]).least_singular_value(self._rank) > SAFE_PIVOT
        with self._rollback_on_error():
            self._restart(None if is_safe else self._branch_at(state), _FIRST_STEP_SIZE, state)

    def project_state(self, state: Floats) -> None:
        with self._rollback_on_error():
            self._project(state)

    def set_loads(self, loads: LastingLoads) -> None:
        before, self._loads = self._loads, loads
        self._data.contacts.braked[self._actuated] = loads.braked
        if loads.wrenches is not before.wrenches:
            self._data = self._data._replace(wrenches=new_wrenches(loads.wrenches))
        if loads.payload is not before.payload or loads.mass_scales is not before.mass_scales:
            tree, links = self.tree, loads.links(self._robot.mechanism)
            new = with_inertias(tree, self._system.sites.bodies_of(links))
            tree.mass[:], tree.center[:], tree.inertia[:] = new.mass, new.center, new.inertia
            self._data.system.rows.prepared_at[:] = np.nan

    def step(
        self, state: Floats, effort: Floats | LoadFunction, base: Floats, now: float, dt: float
    ) -> tuple[Floats, list[ChangePoint]]:
        """Return the state after `dt`. `effort` is a function, or initial efforts and rates."""
        self._data.drive[:, self._actuated] = 0.0 if callable(effort) else effort
        self._data.base[:] = base
        has_functions = callable(effort) or self._loads.has_functions
        self._hooks.connect(hooks.LOADS, self._load_hook(effort, now) if has_functions else None)
        step_size = self._control.step_size if self._is_adaptive else dt
        monitor = PivotMonitor(*(part.copy() for part in self._control.monitor))
        reached = state.copy()
        with self._rollback_on_error():
            self._control = _StepControl(step_size, monitor, self._control.on_branch)
            return reached, self._integrate(reached, now, dt)

    def _integrate(self, state: Floats, now: float, dt: float) -> list[ChangePoint]:
        """Advance `state` in place, and return the change points that it passes."""
        status, elapsed, scale = runge_kutta.UNFINISHED, 0.0, self._system.joint_scale
        stall, passed = StallDetector(now, dt), []
        while status != runge_kutta.DONE:
            (step_size, monitor, on_branch), began, before = self._control, elapsed, state / scale
            stepper = self._branch_stepper if on_branch else self._stepper
            max_steps = 1 if on_branch else _STEPS_PER_CALL
            status, elapsed, step_size = runge_kutta.advance(
                self._connect_hooks(), stepper, monitor, state, elapsed, dt, step_size, max_steps
            )
            self._hooks.raise_failure()
            self._control = _StepControl(step_size, monitor, on_branch)
            if status == runge_kutta.UNFINISHED:
                stall.record(max_steps, elapsed)
            if status == runge_kutta.ALARMED:
                self._after_alarm(state, now + elapsed)
            elif status not in (runge_kutta.DONE, runge_kutta.UNFINISHED):
                raise self._failure(status, now + elapsed, state)
            elif on_branch and elapsed > began:
                branch, after = on_branch.branch, state / scale
                passed += passed_between(branch, now + began, now + elapsed, before, after)
                if _HYSTERESIS * self._rounding_at(state) < self._max_rounding:
                    self._switch_to(None, state, now + elapsed)
                elif on_branch.is_outside(state[0]):
                    self._switch_to(branch.recentered(after[0]), state, now + elapsed)
        return passed

    def _after_alarm(self, state: Floats, time: float) -> None:
        if branch := self._branch_at(state):
            self._switch_to(branch, state, time)
        elif 0 < self._data.system.rows.pivots[-1] < SINGULAR:
            nearest = steps_to_singularities(self._system.at(state[0]), self._rank)[0]
            if np.linalg.norm(nearest) < 10 * SINGULAR:
                raise self._failure(runge_kutta.STALLED, time, state)

    def _switch_to(self, branch: Branch | None, state: Floats, time: float) -> None:
        """Switch constraints during a motion. A velocity jump would mean a change of branch."""
        scale = self._system.joint_scale
        rates = state[1] / scale
        self._restart(branch, self._control.step_size, state)
        if np.abs(state[1] / scale - rates).max() > _MAX_VELOCITY_JUMP * (1 + np.abs(rates).max()):
            raise self._failure(runge_kutta.STALLED, time, state)

    def _rounding_at(self, state: Floats) -> float:
        return acceleration_rounding(self._system.at(state[0]), self._rank)

    def _branch_at(self, state: Floats) -> Branch | None:
        if self._rounding_at(state) < self._max_rounding:
            return None
        heading = state[1] / self._system.joint_scale
        return branch_near(self._robot, self._system.at(state[0]), heading)

    def _restart(self, branch: Branch | None, step_size: float, state: Floats) -> None:
        """Project `state` onto `branch`, or onto the loop constraints if that is None."""
        on_branch = BranchConstraints(branch, self._data) if branch else None
        self._control = _StepControl(step_size, new_monitor(len(self._system.row_scale)), on_branch)
        self._project(state)

    @contextmanager
    def _rollback_on_error(self) -> Iterator[None]:
        rows = self._data.system.rows
        saved = self._control, rows.selected.copy(), rows.pivots.copy(), np.nan
        try:
            yield
        except BaseException:
            self._control, rows.selected[:], rows.pivots[:], rows.prepared_at[:] = saved
            raise

    def _project(self, state: Floats) -> None:
        is_closed = project_state(self._connect_hooks(), state)
        self._hooks.raise_failure()
        if not is_closed:
            raise SingularityError("the loops do not stay closed in this pose")

    def _connect_hooks(self) -> SimulationData:
        """Connect the hooks, and return the data to integrate with."""
        connect, on_branch = self._hooks.connect, self._control.on_branch
        connect(hooks.ROWS, on_branch.linearize if on_branch else None)
        connect(hooks.ACCELERATIONS, self._accelerate if self.equations and not on_branch else None)
        return on_branch.data._replace(wrenches=self._data.wrenches) if on_branch else self._data

    def _load_hook(self, effort: Floats | LoadFunction, now: float) -> hooks.Hook:
        def set_loads(elapsed: float, state: Floats) -> None:
            def evaluate(name: str, function: LoadFunction, count: int) -> Floats:
                answer = function(now + elapsed, *state.copy())
                return checked(f"at t={now + elapsed:.6g} s, {name}", answer, (count,))

            if callable(effort):
                actuated = self._actuated
                self._data.drive[0, actuated] = evaluate("effort", effort, len(actuated))
            for index, (link, applied) in enumerate(self._loads.wrenches.items()):
                if callable(applied.wrench):
                    wrench = evaluate(f"the wrench on '{link}'", applied.wrench, 6)
                    self._data.wrenches.parts[:, index] = wrench.reshape(2, 3)
            if self._loads.base_function:
                base = base_parameters(self._loads.base_function(now + elapsed))
                self._data.root_rates[:] = root_rates(base, self.tree.gravity[0])

        return set_loads

    def _accelerate(self, elapsed: float, state: Floats) -> None:
        efforts = self._hooks.hooks.efforts
        if self.equations and np.isfinite(efforts).all():
            efforts[:] = self.equations(state[0], state[1], efforts)

    def _failure(self, status: int, time: float, state: Floats) -> Exception:
        joints = self._robot.joints
        if status == runge_kutta.MASSLESS:
            system = self._data.system
            virtual = np.flatnonzero(system.factor.virtual_inertia)
            gains = system.rows.gain[len(system.rows.selected) :][: len(virtual)]
            return DescriptionError(
                f"at t={time:.6g} s an effort acts on a degree of freedom that moves no mass, at "
                f"{listing(joints[j] for j in virtual[gains == 0])}; give the links an <inertial>"
            )
        fastest = int(np.abs(state[1]).argmax())
        return SingularityError(
            f"at t={time:.6g} s the motion diverges or meets a singularity, with "
            f"'{joints[fastest]}' the fastest joint at {state[1, fastest]:.3g} per second"
        )
