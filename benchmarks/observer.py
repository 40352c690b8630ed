"""The node's cycle with the momentum observer and the contact monitor, against one without."""

from collections.abc import Callable

import numpy as np

import mb_dynamics as mb
from benchmarks.measuring import ROUNDS, micros, print_table, seconds
from mb_dynamics.controller.modes import Event, Mode
from mb_dynamics.controller.realtime.cycle import poll
from mb_dynamics.controller.realtime.measurement import take_state
from mb_dynamics.controller.realtime.requests import Mailbox
from mb_dynamics.controller.state import Controller
from mb_dynamics.controller.supervision import allocation
from mb_dynamics.controller.supervision.commander import Commander
from mb_dynamics.controller.supervision.parameters import ControllerParameters
from mb_dynamics.controller.supervision.supervisor import Supervisor
from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import compiled_for
from mb_dynamics.dynamics.gains import critically_damped_gains
from mb_dynamics.trajectory.pick_place import pick_and_place

_PERIOD, _CYCLES = 1_000_000, 450


def run() -> None:
    rows = (_row(mb.load(name)) for name in ("delta", "delta4", "irsbot2"))
    print_table(("Robot", "Cycle without", "With", "Ratio", "Added", "Target"), rows)


def _row(robot: mb.Robot) -> list[str]:
    sides = _prepared(robot, observes=False), _prepared(robot, observes=True)
    times = np.array([[side() for side in sides] for _ in range(ROUNDS)]) / _CYCLES
    (plain, observing), added = np.median(times, axis=0), np.median(np.diff(times))
    target = "1 µs" + " MISSED" * bool(added > 1e-6) if robot.name == "delta" else ""
    return [
        robot.name,
        micros(plain),
        micros(observing),
        f"{observing / plain:.2f}",
        micros(added),
        target,
    ]


def _prepared(robot: mb.Robot, observes: bool) -> Callable[[], float]:
    """Return a function that times one pick-and-place cycle of a robot that follows exactly."""
    kernels, (kp, kd) = allocation.compile_kernels(robot, 0.0), critically_damped_gains(robot, 100)
    checks = {"max_contact_force": 32.0, "payload_tolerance": 0.2} if observes else {}
    parameters = ControllerParameters(trigger="joint_states", kp=tuple(kp), kd=tuple(kd), **checks)
    used = kernels if observes else kernels._replace(regressor=None)
    controller = allocation.new_controller(robot, used, parameters)
    mailbox, columns = allocation.new_mailbox(controller), np.arange(len(robot.actuators))

    cycle = pick_and_place(robot.coordinates, robot.home_coordinates, 0.4, approach_time=0.0)
    ends, middles = (
        mb.Feedforward(robot).actuators_along(*cycle.at(times.astype(np.int64)).swapaxes(0, 1))
        for times in (np.arange(_CYCLES) + np.array([[1.0], [0.5]])) * _PERIOD
    )
    states = np.stack([ends.positions, ends.velocities, middles.efforts], axis=1)
    replay = compiled_for(_replay, controller, mailbox, states, columns)
    supervisor = Supervisor(
        controller,
        mailbox,
        kernels.joints,
        lambda: replay(controller, mailbox, states[:0], columns),
    )
    commander = Commander(supervisor, kernels)
    supervisor.fire(Event.ACTIVATE)
    replay(controller, mailbox, states[-20:], columns)

    def timed() -> float:
        commander.trajectories.submit(cycle, 0)
        # Passing the controller from Python takes a time of its own.
        call = seconds(lambda: replay(controller, mailbox, states[:0], columns))
        whole = seconds(lambda: replay(controller, mailbox, states, columns))
        assert supervisor.snapshot().mode == Mode.HOLDING, supervisor.describe_fault(
            supervisor.snapshot()
        )
        return whole - call

    return timed


def _replay(controller: Controller, mailbox: Mailbox, states: Floats, columns: Integers) -> None:
    poll(controller, mailbox, True)
    for state in states:
        take_state(controller, max(controller.state.now, 0) + _PERIOD, state, columns, 2)
        poll(controller, mailbox, False)


if __name__ == "__main__":
    run()
