"""Prepares a moving robot for drawing, by the page's viewer or as a GIF."""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.design.appearance import LINK_COLOR, shapes_of, sketches_of
from mb_dynamics.model.mechanism import LinkFrame
from mb_dynamics.model.spatial import X_AXIS, Z_AXIS, Pose, frame_along, unit
from mb_dynamics.report.charts import evenly_spaced_rows
from mb_dynamics.report.recording import JointHistory
from mb_dynamics.report.solids import coarsened, transformed, triangles_of, tube
from mb_dynamics.solver.robot import Robot

#: The direction towards the light in camera axes: right, down and towards the viewer.
LIGHT = unit(np.array([-0.35, -0.55, 0.75]))
#: The brightness of a face that is turned away from the light.
AMBIENT = 0.45

_PATH_COLOR = (11, 111, 184)
_MAX_TRIANGLES = 60_000
_MAX_FRAMES, _MAX_POSITIONS = 5000, 300_000
#: A shorter motion is played in slow motion, so that it lasts about this many seconds.
_MIN_PLAYBACK_TIME = 2.5
#: Azimuth and elevation, in degrees.
View = tuple[float, float]


class ColoredMesh(NamedTuple):
    body: int
    color: tuple[int, ...]
    #: In the body's frame.
    triangles: Floats


class Scene:
    """The scene's frame has z opposite to gravity, and its origin at the centre of the picture."""

    def __init__(self, recording: JointHistory, view: View | None = None) -> None:
        robot = recording.robot
        self.system = robot.system
        rows = recording.known_rows(min(_MAX_FRAMES, _MAX_POSITIONS // len(robot.joints)))
        self.times, self.positions = recording.times[rows], recording.joints(rows)[0]
        #: The playback speed: simulated seconds per second of animation.
        self.speed = min(1.0, float(self.times[-1] - self.times[0]) / _MIN_PLAYBACK_TIME) or 1.0
        self.parts, self.cautions = _parts(robot)

        gravity = robot.mechanism.gravity
        upright = frame_along(-unit(gravity) if gravity.any() else Z_AXIS, X_AXIS).T
        #: The root link's pose in the scene.
        self.root = Pose(upright)
        points = self._outline()
        low, high = points.min(axis=0), points.max(axis=0)
        size = float((high - low).max()) or 1.0
        self.floor = float(low[2]) - 0.05 * size
        self.grid_step = _round_step(size / 10)
        grid = _grid(low[:2] - 0.1 * size, high[:2] + 0.1 * size, self.grid_step, self.floor)

        self.view = view or self._default_view()
        axes = camera_axes(self.view)
        shadows = np.column_stack([points[:, :2], np.full(len(points), self.floor)])
        seen = np.vstack([points, shadows]) @ axes.T
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2 @ axes
        #: The width and the height of the picture, in metres, from `view`.
        self.extent: Floats = np.maximum(np.ptp(seen, axis=0)[:2], 0.3 * size)
        self.root, self.floor = Pose(upright, -middle), self.floor - float(middle[2])
        #: The floor's grid, as (lines, 2 ends, 3).
        self.grid: Floats = grid - middle
        if task := robot.mechanism.task:
            configurations = map(self.system.at, self.positions[evenly_spaced_rows(len(rows), 600)])
            path = np.array([each.pose(LinkFrame(task.link)).position for each in configurations])
            triangles = tube(path, size / 500)
            self.parts.append(ColoredMesh(self.system.joint_count, _PATH_COLOR, triangles))

    def poses(self, positions: Floats) -> list[Pose]:
        """Return each body's pose in the scene."""
        bodies = self.system.at(positions).bodies
        return [self.root @ pose for pose in map(Pose, bodies.rotation, bodies.position)]

    def _outline(self) -> Floats:
        """Return the extreme points of all parts over the whole motion."""
        directions = np.array(list(product((-1, 0, 1), repeat=3))).T
        tips = []
        for part in self.parts:
            points = part.triangles.reshape(-1, 3)
            tips.append((part.body, points[np.unique((points @ directions).argmax(axis=0))]))
        frames = map(self.poses, self.positions[evenly_spaced_rows(len(self.times), 60)])
        found = [transformed(poses[body], points) for poses in frames for body, points in tips]
        return np.vstack(found or [np.zeros(3)])

    def _default_view(self) -> View:
        """Return an oblique view from above or, for a planar mechanism, one nearly facing it."""
        axes = np.array([pose.rotation[:, 2] for pose in self.poses(self.positions[0])[:-1]])
        hinges = axes[self.system.tree.slides == 0]
        if not len(hinges) or np.abs(hinges @ hinges[0]).min() < 0.999:
            return -62.0, 16.0
        x, y, z = hinges[0] * (-1 if hinges[0] @ [-0.5, 1, 0] > 0 else 1)
        return (-75.0, 55.0) if abs(z) > 0.7 else (round(np.degrees(np.arctan2(y, x))) + 18.0, 12.0)


def camera_axes(view: View) -> Floats:
    """Return rows that point to the right, down, and towards the viewer."""
    (cos, level), (sin, rise) = np.cos(np.radians(view)), np.sin(np.radians(view))
    right, near = np.array([-sin, cos, 0.0]), np.array([level * cos, level * sin, rise])
    return np.array([right, np.cross(right, near), near])


def _parts(robot: Robot) -> tuple[list[ColoredMesh], list[str]]:
    """Return one mesh for each body and colour, and warnings about unreadable mesh files."""
    groups: dict[tuple[int, tuple[int, ...]], list[Floats]] = defaultdict(list)
    cautions = []
    for link, shapes in shapes_of(robot).items():
        try:
            solids = [(shape, triangles_of(shape)) for shape in shapes]
        except DescriptionError as error:
            cautions.append(f"'{link}' is drawn as a sketch: {error}")
            solids = [(shape, triangles_of(shape)) for shape in sketches_of(robot)[link]]
        body, pose = robot.system.sites.of(LinkFrame(link))
        for shape, triangles in solids:
            *rgb, opacity = LINK_COLOR if shape.color is None else shape.color
            if opacity:
                groups[body, tuple(round(255 * x) for x in rgb)].append(
                    transformed(pose, triangles)
                )
    parts = [ColoredMesh(*key, np.concatenate(group)) for key, group in groups.items()]
    fraction = _MAX_TRIANGLES / max(sum(len(part.triangles) for part in parts), 1)
    parts = [
        ColoredMesh(body, color, coarsened(triangles, max(int(fraction * len(triangles)), 1000)))
        for body, color, triangles in parts
    ]
    return [part for part in parts if len(part.triangles)], cautions


def _round_step(least: float) -> float:
    power = 10.0 ** np.floor(np.log10(least))
    return float(f"{next(k for k in (1, 2, 5, 10) if k * power >= 0.7 * least) * power:.1g}")


def _grid(low: Floats, high: Floats, grid_step: float, floor: float) -> Floats:
    xs, ys = (
        grid_step * np.arange(np.floor(start / grid_step), np.ceil(end / grid_step) + 1)
        for start, end in zip(low, high, strict=True)
    )
    along_y = [[(x, y, floor) for y in ys[[0, -1]]] for x in xs]
    return np.array(along_y + [[(x, y, floor) for x in xs[[0, -1]]] for y in ys])
