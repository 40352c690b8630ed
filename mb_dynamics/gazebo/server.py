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

from mb_dynamics.gazebo.dampers import Damper

#: By joint name, the positions and the velocities of its freedoms.
States = dict[str, tuple[list[float], list[float]]]
_NOT_SIMULATED = "Gazebo did not simulate the model; its own messages say why"


def _bindings() -> Any:
    try:
        return import_module("gz.sim")
    except ImportError as error:
        raise ImportError(
            f"this Python cannot import Gazebo ({error}). Install gz-sim 10 with its Python "
            "bindings, as docs/gazebo.md shows, or use the builtin physics"
        ) from None


class _Joints:
    """Commands and reads a model's joints, which can be done only while the server calls back."""

    def __init__(
        self, sim: Any, names: Sequence[str], states: States, dampers: Mapping[str, Damper]
    ) -> None:
        self._sim, self._names, self._dampers = sim, names, dampers
        self._handles: dict[str, Any] = {}
        self.states = dict(states)
        self.efforts: Mapping[str, float | None] = {}
        self.steps_left = 0

    def before_step(self, _: Any, entities: Any) -> None:
        if not self._handles:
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

    def after_step(self, _: Any, entities: Any) -> None:
        self.steps_left -= 1
        for name in self._dampers if self.steps_left else self._names:
            joint = self._handles[name]
            self.states[name] = joint.position(entities), joint.velocity(entities)

    def _find(self, entities: Any) -> None:
        sim = self._sim
        if not (models := sim.World(sim.world_entity(entities)).models(entities)):
            raise RuntimeError(_NOT_SIMULATED)
        model = sim.Model(models[0])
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
        sim = _bindings()
        # Gazebo's topics stay on this machine, and apart from those of any other Gazebo.
        os.environ.setdefault("GZ_IP", "127.0.0.1")
        os.environ.setdefault("GZ_PARTITION", f"mb_dynamics-{os.getpid()}")
        self._joints = _Joints(sim, joints, states, dampers)
        with TemporaryDirectory(prefix="mb_dynamics-") as directory, _signals_kept():
            path = Path(directory, "world.sdf")
            path.write_text(sdf, encoding="utf-8")
            self._fixture = sim.TestFixture(str(path))
        self._fixture.on_pre_update(self._joints.before_step)
        self._fixture.on_post_update(self._joints.after_step)
        self._fixture.finalize()

    def run(self, steps: int, efforts: Mapping[str, float | None]) -> States:
        """An effort of None brakes its joint, but only if that has never had an effort."""
        joints = self._joints
        joints.efforts, joints.steps_left = efforts, steps
        self._fixture.server().run(True, steps, False)
        if joints.steps_left or not all(position for position, _ in joints.states.values()):
            raise RuntimeError(_NOT_SIMULATED)
        return dict(joints.states)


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
