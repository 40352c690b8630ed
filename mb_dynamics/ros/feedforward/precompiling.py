"""Compiles what the feedforward node needs, without starting one."""

import numpy as np

from mb_dynamics.controller.supervision.admission import Admission
from mb_dynamics.controller.supervision.allocation import (
    compile_kernels,
    new_controller,
    new_mailbox,
)
from mb_dynamics.controller.supervision.supervisor import Supervisor
from mb_dynamics.ros.feedforward.compiled_loop import Handles, run_compiled
from mb_dynamics.ros.feedforward.exchange import new_exchange
from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters
from mb_dynamics.ros.transport import rcl
from mb_dynamics.solver.robot import Robot


def compile_node(robot: Robot, friction_velocity: float) -> None:
    parameters, kernels = FeedforwardParameters(), compile_kernels(robot, friction_velocity)
    controller = new_controller(robot, kernels, parameters)
    mailbox, exchange = new_mailbox(controller), new_exchange(robot, controller, parameters, False)
    Admission(Supervisor(controller, mailbox, kernels.joints, lambda: None), kernels).compile()
    # A loop that is not set running returns before it touches a handle.
    none, library = np.zeros(0, dtype=np.int64), rcl.open_library()
    run_compiled(controller, mailbox, exchange, library, Handles(none, none, 0, 0))
    rcl.close_library(library)
