"""All that commands the controller's motion from the supervisor's thread."""

import numpy as np

from mb_dynamics.controller.supervision.admission import Admission
from mb_dynamics.controller.supervision.allocation import Kernels
from mb_dynamics.controller.supervision.handover import Handover
from mb_dynamics.controller.supervision.jogging import Jog
from mb_dynamics.controller.supervision.moves import Mover
from mb_dynamics.controller.supervision.pacing import Pacing
from mb_dynamics.controller.supervision.payloads import can_hold_load
from mb_dynamics.controller.supervision.supervisor import Supervisor
from mb_dynamics.controller.supervision.task_frame import TaskFrame
from mb_dynamics.core.arrays import Floats
from mb_dynamics.trajectory.spline import POSITION, TASK_SPACE


class Commander:
    def __init__(self, supervisor: Supervisor, kernels: Kernels) -> None:
        self._supervisor, self._kernel = supervisor, kernels.efforts[TASK_SPACE]
        self._handover = handover = Handover(supervisor, kernels)
        self.task_frame = TaskFrame(self._kernel)
        self.trajectories, self.moves = Admission(handover), Mover(handover, self.task_frame)
        self.jog, self.pacing = Jog(handover), Pacing(handover)

    def compile(self) -> None:
        """Run each compiled function once, so that the first request need not wait for it."""
        self._handover.compile()
        can_hold_load(self._supervisor.checkpoint()[1], TASK_SPACE)
        self.moves.compile()

    def here(self) -> Floats:
        """Return the task coordinates of the reference."""
        point = self._supervisor.controller.reference.memory.points[TASK_SPACE, POSITION]
        return np.asarray(self._supervisor.read(point[: len(self._kernel.coordinates.names)].copy))
