"""The interface of every kernel.

    int kernel(double *state, const double *x, const double *v, const double *a,
               const double *inputs, double *outputs, double final)

`x`, `v` and `a` are the set-point. `inputs` and `outputs` hold the kernel's named `Ports`. `final`
is SET_POINT, WAYPOINT or PROBE, and selects the checks. A kernel writes to `state`
and `outputs` only if it returns SUCCESS. The state starts with the last `x`.
"""

from enum import IntEnum
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.jit import inlined
from mb_dynamics.model.payload import PAYLOAD_SIZE

#: The symbols of the object code: the function, and the table of constants that it reads.
FUNCTION, CONSTANTS = "kernel", "constants"
ARRAYS = ("state", "x", "v", "a", "inputs", "outputs")
#: After this many Newton steps without convergence, a kernel returns NOT_REACHED.
MOST_ITERATIONS = 8
#: A waypoint lies on the way to a distant set-point. A probe asks only whether the loops close.
#: A check applies from one of these values on. As a factor, the last two are both 0.
SET_POINT, WAYPOINT, PROBE = 1.0, 0.0, -1e-300


class Ports:
    """Named arrays, laid one after another in a vector. `ports[name]` is an array's slice."""

    def __init__(self, **shapes: tuple[int, ...]) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.size = 0
        self._slices: dict[str, slice] = {}
        for name, shape in shapes.items():
            self.add(name, shape)

    def __getitem__(self, name: str) -> slice:
        return self._slices[name]

    def add(self, name: str, shape: tuple[int, ...]) -> slice:
        """Append a port unless it exists, and return its slice."""
        if name not in self.shapes:
            self.shapes[name], self._slices[name] = shape, slice(self.size, self.size + prod(shape))
            self.size += prod(shape)
        return self[name]

    def select(self, *names: str) -> tuple["Ports", Integers]:
        """Return these ports alone, by default all, and the indices of their entries."""
        ports = Ports(**{name: self.shapes[name] for name in names or self.shapes})
        return ports, np.concatenate([np.arange(self.size)[self[name]] for name in ports.shapes])

    def spans(self, *names: str) -> Integers:
        """Return the start and the stop of each port, for compiled code to pass to `port`."""
        return np.array([(self[name].start, self[name].stop) for name in names], dtype=np.int64)

    def pack(self, rows: tuple[int, ...] = (), /, **values: ArrayLike) -> Floats:
        """Return a vector, or `rows` of vectors, with these values. All other ports are zero."""
        vectors = np.zeros((*rows, self.size))
        for name, value in values.items():
            self.view(vectors, name)[...] = value
        return vectors

    def view(self, vectors: Floats, name: str) -> Floats:
        """Return one port of a vector, or of each row of vectors."""
        return vectors[..., self[name]].reshape(vectors.shape[:-1] + self.shapes[name])


@inlined
def port(vector: Floats, span: Integers) -> Floats:
    return vector[span[0] : span[1]]


#: The first inputs of each kernel that takes a whole load: the force and the moment at the task
#: frame's origin, `Payload.parameters`, 1 if the wrench is in the task frame's axes, and the base's
#: `root_rates`. Only a kernel that was traced with `moving_base` reads those.
WRENCH_SIZE = 6
LOAD = Ports(wrench=(WRENCH_SIZE,), payload=(PAYLOAD_SIZE,), in_task_frame=(), base=(3, 3))
WRENCH, PAYLOAD, IN_TASK_FRAME = LOAD["wrench"], LOAD["payload"], LOAD["in_task_frame"].start
BASE = LOAD["base"]


class Status(IntEnum):
    SUCCESS = 0
    NOT_FINITE = 1
    NOT_REACHED = 2
    NOT_HELD = 3
    INCONSISTENT = 4
    OVERFLOW = 5
    NO_TASK = 6
    NEGATIVE_PAYLOAD = 7
    IDLE_ERROR = 8
    MASSLESS = 9


#: Numba takes only plain numbers as constants.
SUCCESS = Status.SUCCESS.value
