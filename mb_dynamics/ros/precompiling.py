"""Compiles what the feedforward node needs, without starting one."""

import numpy as np

from mb_dynamics.control.records import record
from mb_dynamics.control.tracking.assembly import compile_cycles, new_controller, new_mailbox
from mb_dynamics.control.tracking.planner import Planner
from mb_dynamics.control.tracking.settings import Settings
from mb_dynamics.control.tracking.supervisor import Supervisor
from mb_dynamics.robot import Robot
from mb_dynamics.ros import rcl
from mb_dynamics.ros.compiled_loop import Handles, run_compiled
from mb_dynamics.ros.exchange import new_exchange
from mb_dynamics.ros.feedforward_parameters import FeedforwardParameters


def compile_node(robot: Robot, friction_velocity: float) -> None:
    parameters, settings = FeedforwardParameters(), record(Settings)
    parameters.write_to(settings)
    cycles = compile_cycles(robot, friction_velocity)
    controller = new_controller(robot, cycles, settings, parameters.max_points)
    mailbox = new_mailbox(controller)
    Planner(Supervisor(controller, mailbox, lambda: None), cycles, robot).compile()
    # A loop that is not set running returns before it touches a handle.
    none, library = np.zeros(0, dtype=np.int64), rcl.open_library()
    run_compiled(
        controller, mailbox, new_exchange(robot, False, False), library, Handles(none, none, 0, 0)
    )
    rcl.close_library(library)
