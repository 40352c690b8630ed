"""Compiles what the feedforward node needs, without starting one."""

from mb_dynamics.controller.supervision import allocation
from mb_dynamics.controller.supervision.commander import Commander
from mb_dynamics.controller.supervision.parameters import ControllerParameters
from mb_dynamics.controller.supervision.supervisor import Supervisor
from mb_dynamics.ros.feedforward.compiled_loop import compile_serving
from mb_dynamics.ros.feedforward.exchange import new_exchange
from mb_dynamics.solver.robot import Robot


def compile_node(robot: Robot, friction_velocity: float) -> None:
    kernels = allocation.compile_kernels(robot, friction_velocity)
    controller = allocation.new_controller(robot, kernels, ControllerParameters())
    mailbox = allocation.new_mailbox(controller)
    Commander(Supervisor(controller, mailbox, kernels.joints, lambda: None), kernels).compile()
    compile_serving(controller, mailbox, new_exchange(robot, controller))
