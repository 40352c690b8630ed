"""Runs Gazebo's server inside this process, through its Python bindings."""

import ctypes
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mb_dynamics.core.arrays import Floats
from mb_dynamics.gazebo.dampers import Damper

#: The positions and velocities of each joint's degrees of freedom, by the joint's name.
States = dict[str, tuple[list[float], list[float]]]
_NOT_SIMULATED = "Gazebo did not simulate the model; its own messages say why"
#: Gazebo's modules in Jetty, Ionic and Harmonic. Before Jetty, their names hold their versions.
_MODULES = {"gz.sim": "gz.math", "gz.sim9": "gz.math8", "gz.sim8": "gz.math7"}


def bindings() -> tuple[Any, Any]:
    """Return the modules gz-sim and gz-math of the newest Gazebo that this Python can import."""
    reason = f"it has none of {', '.join(_MODULES)}"
    for sim, math in _MODULES.items():
        try:
            return import_module(sim), import_module(math)
        except ImportError as error:
            # A module that is installed but broken explains more than one that is missing.
            if not (isinstance(error, ModuleNotFoundError) and error.name in ("gz", sim)):
                reason = str(error)
    raise ImportError(
        f"this Python cannot import Gazebo ({reason}). Install gz-sim 8 or later with its Python "
        "bindings, as docs/gazebo.md shows, or use the builtin physics"
    )


class _Callbacks:
    """Commands and reads the model, which Gazebo allows only during its callbacks."""

    def __init__(self, names: Sequence[str], states: States, dampers: Mapping[str, Damper]) -> None:
        self._sim, self._math = bindings()
        self._names, self._dampers = names, dampers
        self._model: Any = None
        self._handles: dict[str, Any] = {}
        self.wrenches: Mapping[str, Floats] = {}
        self.states = dict(states)
        self.efforts: Mapping[str, float | None] = {}
        self.steps_left = 0

    def before_step(self, _: Any, entities: Any) -> None:
        if self._model is None:
            self._find_joints(entities)
        efforts = dict(self.efforts)
        for name, damper in self._dampers.items():
            if (effort := efforts.get(name, 0.0)) is not None:
                (position,), (velocity,) = self.states.get(name, ([0.0], [0.0]))
                efforts[name] = effort + damper.effort(position, velocity)
        # Gazebo forgets a command after each step.
        for name, effort in efforts.items():
            if effort is None:
                self._handles[name].set_velocity(entities, [0.0])
            else:
                self._handles[name].set_force(entities, [effort])
        for name, wrench in self.wrenches.items():
            link = self._sim.Link(self._model.link_by_name(entities, name))
            force, moment = (self._math.Vector3d(*part) for part in wrench.reshape(2, 3).tolist())
            link.add_world_wrench(entities, force, moment)

    def after_step(self, _: Any, entities: Any) -> None:
        self.steps_left -= 1
        for name in self._dampers if self.steps_left else self._names:
            joint = self._handles[name]
            self.states[name] = joint.position(entities), joint.velocity(entities)

    def _find_joints(self, entities: Any) -> None:
        sim = self._sim
        if not (models := sim.World(sim.world_entity(entities)).models(entities)):
            raise RuntimeError(_NOT_SIMULATED)
        model = self._model = sim.Model(models[0])
        for name in self._names:
            joint = self._handles[name] = sim.Joint(model.joint_by_name(entities, name))
            joint.enable_position_check(entities, True)
            joint.enable_velocity_check(entities, True)
            if name in self.states:
                joint.reset_position(entities, self.states[name][0])
                joint.reset_velocity(entities, self.states[name][1])


class Server:
    """A world of one model, whose joints start from `states`, or else at rest at 0.

    The `dampers`, by joint name, are applied as efforts before each step.
    """

    def __init__(
        self, sdf: str, joints: Sequence[str], states: States, dampers: Mapping[str, Damper]
    ) -> None:
        sim, _ = bindings()
        # Keep Gazebo's topics on this machine, and separate from those of any other Gazebo.
        os.environ.setdefault("GZ_IP", "127.0.0.1")
        os.environ.setdefault("GZ_PARTITION", f"mb_dynamics-{os.getpid()}")
        self._model = _Callbacks(joints, states, dampers)
        with TemporaryDirectory(prefix="mb_dynamics-") as directory, _preserve_signal_handlers():
            path = Path(directory, "world.sdf")
            path.write_text(sdf, encoding="utf-8")
            self._fixture = sim.TestFixture(str(path))
        self._fixture.on_pre_update(self._model.before_step)
        self._fixture.on_post_update(self._model.after_step)
        self._fixture.finalize()

    def run(
        self,
        steps: int,
        efforts: Mapping[str, float | None],
        wrenches: Mapping[str, Floats] | None = None,
    ) -> States:
        """Run `steps` steps. An effort of None brakes a joint that has never had an effort.

        The `wrenches`, by link name, are about the link's origin and in the world's axes.
        """
        model = self._model
        model.efforts, model.wrenches, model.steps_left = efforts, wrenches or {}, steps
        self._fixture.server().run(True, steps, False)
        if model.steps_left or not all(position for position, _ in model.states.values()):
            raise RuntimeError(_NOT_SIMULATED)
        return dict(model.states)


@contextmanager
def _preserve_signal_handlers() -> Iterator[None]:
    """Undo a new server's handlers for SIGINT and SIGTERM. `signal` cannot restore a C handler."""
    sigaction = ctypes.CDLL(None).sigaction
    handlers = {n: ctypes.create_string_buffer(256) for n in (signal.SIGINT, signal.SIGTERM)}
    for number, handler in handlers.items():
        sigaction(number, None, handler)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            sigaction(number, handler, None)
