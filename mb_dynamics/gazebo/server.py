"""Gazebo's server, run inside this process through its Python bindings."""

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

#: By joint name, the positions and the velocities of its freedoms.
States = dict[str, tuple[list[float], list[float]]]
_NOT_SIMULATED = "Gazebo did not simulate the model; its own messages say why"
#: Gazebo's modules in Jetty, Ionic and Harmonic. Before Jetty, their names hold their versions.
_MODULES = {"gz.sim": "gz.math", "gz.sim9": "gz.math8", "gz.sim8": "gz.math7"}


def bindings() -> tuple[Any, Any]:
    """The modules of gz-sim and of gz-math, in the newest Gazebo that this Python can import."""
    reason = f"it has none of {', '.join(_MODULES)}"
    for sim, math in _MODULES.items():
        try:
            return import_module(sim), import_module(math)
        except ImportError as error:
            # One that is there but broken says more than one that is missing.
            if not (isinstance(error, ModuleNotFoundError) and error.name in ("gz", sim)):
                reason = str(error)
    raise ImportError(
        f"this Python cannot import Gazebo ({reason}). Install gz-sim 8 or later with its Python "
        "bindings, as docs/gazebo.md shows, or use the builtin physics"
    )


class _Model:
    """Commands and reads a model, which can be done only while the server calls back."""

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
            self._find(entities)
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

    def _find(self, entities: Any) -> None:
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
        # Gazebo's topics stay on this machine, and apart from those of any other Gazebo.
        os.environ.setdefault("GZ_IP", "127.0.0.1")
        os.environ.setdefault("GZ_PARTITION", f"mb_dynamics-{os.getpid()}")
        self._model = _Model(joints, states, dampers)
        with TemporaryDirectory(prefix="mb_dynamics-") as directory, _signals_kept():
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
        """An effort of None brakes its joint, but only if that has never had an effort.

        The `wrenches`, by link name, are about the link's origin and in the world's axes.
        """
        model = self._model
        model.efforts, model.wrenches, model.steps_left = efforts, wrenches or {}, steps
        self._fixture.server().run(True, steps, False)
        if model.steps_left or not all(position for position, _ in model.states.values()):
            raise RuntimeError(_NOT_SIMULATED)
        return dict(model.states)


@contextmanager
def _signals_kept() -> Iterator[None]:
    """A new server takes over SIGINT and SIGTERM. The handlers may be C's, so `signal` won't do."""
    sigaction = ctypes.CDLL(None).sigaction
    handlers = {
        number: ctypes.create_string_buffer(256) for number in (signal.SIGINT, signal.SIGTERM)
    }
    for number, handler in handlers.items():
        sigaction(number, None, handler)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            sigaction(number, handler, None)
