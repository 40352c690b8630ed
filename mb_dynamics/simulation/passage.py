"""The simulated world near a change point, where a `Branch` stands in for the loops."""

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.simulation.branch import Branch
from mb_dynamics.simulation.dynamics import World
from mb_dynamics.solver.constraints import Constraints


class Passage:
    """Its rows are linear, like couplings, and are laid against the branch at each evaluation."""

    def __init__(self, branch: Branch, world: World) -> None:
        self.branch = branch
        rank, plant = branch.rank, world.plant
        no_loops = {name: rows[:0] for name, rows in plant.constraints._asdict().items()}
        weights = np.zeros((rank, len(plant.joint_scale)))
        rows = Constraints(**no_loops)._replace(weights=weights, target=np.zeros(rank))
        plant = plant._replace(
            constraints=rows,
            row_scale=np.ones(rank),
            rows=plant.rows._replace(jacobian=np.zeros_like(weights)),
        )
        self.world = world._replace(plant=plant, residual=np.zeros(rank), drift=np.zeros(rank))

    def lay_rows(self, time: float, state: Floats) -> None:
        branch, world, scale = self.branch, self.world, self.world.plant.joint_scale
        world.prepared_at[:] = np.nan
        if (point := branch.at(*(state / scale))) is None:
            world.drift[:] = world.plant.constraints.target[:] = np.nan  # so the step is shortened
            return
        weights = branch.normal.T - branch.normal.T @ point.tangents @ branch.along.T
        world.plant.constraints.weights[:] = weights / scale
        world.plant.constraints.target[:] = weights @ point.positions
        world.drift[:] = branch.normal.T @ point.drift

    def is_left(self, positions: Floats) -> bool:
        across, along = self.branch.offsets(positions / self.world.plant.joint_scale)
        return abs(across) > 2.5 or along > 2.0
