"""Mechanisms as plain geometry, which can be written as URDF in many equivalent ways."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

X, Y, Z = np.eye(3)


def unit(vector):
    return np.asarray(vector, dtype=float) / np.linalg.norm(vector)


def normal_to(axis):
    return unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin()]))


@dataclass
class Body:
    mass: float
    center: np.ndarray
    inertia: np.ndarray


@dataclass
class Pair:
    """A joint between two bodies, in the root's frame with everything at zero."""

    name: str
    kind: str
    first: str
    second: str
    point: np.ndarray
    axis: np.ndarray = field(default_factory=lambda: Z)
    axis2: np.ndarray | None = None
    #: Elements for its <joint>; a pair that has any is never cut.
    extras: str = ""

    def steps(self):
        """Joints in series that move as the pair does."""
        across = normal_to(self.axis)
        third = np.cross(self.axis, across)
        return {
            "revolute": [("continuous", self.axis)],
            "prismatic": [("prismatic", self.axis)],
            "fixed": [("fixed", self.axis)],
            "universal": [("continuous", self.axis), ("continuous", self.axis2)],
            "spherical": [("continuous", across), ("continuous", third), ("continuous", self.axis)],
            "planar": [("prismatic", across), ("prismatic", third), ("continuous", self.axis)],
        }[self.kind]


@dataclass
class Design:
    bodies: dict[str, Body] = field(default_factory=dict)
    pairs: list[Pair] = field(default_factory=list)
    #: Attributes of the <actuator> of each driven pair.
    actuators: dict[str, str] = field(default_factory=dict)
    #: The body, the point and the coordinates of the task, whose link is "tool".
    task: tuple[str, np.ndarray, str] | None = None
    #: The stiffness and the slack position of each pair that has a spring.
    springs: dict[str, tuple[float, float]] = field(default_factory=dict)
    gravity: np.ndarray = field(default_factory=lambda: -9.81 * Z)

    def join(self, kind, first, second, point, axis=Z, axis2=None, name=None):
        point, name = np.asarray(point, dtype=float), name or f"pair{len(self.pairs)}"
        self.pairs.append(Pair(name, kind, first, second, point, unit(axis), axis2))
        return self.pairs[-1]

    def drive(self, *pair, name=None):
        driven = self.join(*pair, name=name or f"motor{len(self.actuators)}")
        self.actuators[driven.name] = ""
        return driven

    def rod(self, name, start, end, mass=0.3, radius=0.01):
        along, length = unit(np.subtract(end, start)), np.linalg.norm(np.subtract(end, start))
        axial, across = mass * radius**2 / 2, mass * (3 * radius**2 + length**2) / 12
        inertia = across * np.eye(3) + (axial - across) * np.outer(along, along)
        self.bodies[name] = Body(mass, np.add(start, end) / 2, inertia)
        return name

    def urdf(self, cuts=None, frames=None, welded=False):
        """`cuts` seeds which pairs become loops, and `frames` how the links' frames are turned.

        If `welded`, every pair is a chain of tree joints, and the loops are all fixed ones.
        """
        return _Writer(self, frames).write(cuts, welded)


def words(values):
    return " ".join(repr(float(value)) for value in values)


class _Writer:
    def __init__(self, design, frames):
        self.design = design
        self.random = None if frames is None else np.random.default_rng(frames)
        self.frames = {"base": (np.eye(3), np.zeros(3))}
        self.parts = ['<link name="base"/>']

    def write(self, cuts, welded):
        design = self.design
        tree, loops = self.span(cuts)
        waiting = list(tree)
        while waiting:
            pair = next(p for p in waiting if p.first in self.frames or p.second in self.frames)
            waiting = [other for other in waiting if other is not pair]
            if pair.first in self.frames:
                self.chain(pair, pair.first, pair.second, pair.steps())
            else:
                self.chain(pair, pair.second, pair.first, [(k, -a) for k, a in pair.steps()[::-1]])
        for pair in loops:
            if welded:
                self.chain(pair, pair.first, f"{pair.name}_end", pair.steps())
                pair = Pair(pair.name, "fixed", f"{pair.name}_end", pair.second, pair.point)
            self.loop(pair)
        settings = [f'<actuator joint="{name}" {more}/>' for name, more in design.actuators.items()]
        for name, (stiffness, slack) in design.springs.items():
            settings.append(f'<spring joint="{name}" stiffness="{stiffness}" position="{slack}"/>')
        if design.task:
            body, point, coordinates = design.task
            self.frames["tool"] = np.eye(3), point
            self.parts.append('<link name="tool"/>')
            self.joint("tool_mount", "fixed", body, "tool", Z)
            settings.append(f'<task link="tool" coordinates="{coordinates}"/>')
        settings.append(f'<gravity xyz="{words(design.gravity)}"/>')
        lines = [*self.parts, "<mb_dynamics>", *settings, "</mb_dynamics>"]
        return "\n".join(['<robot name="design">', *lines, "</robot>"])

    def span(self, cuts):
        pairs = list(self.design.pairs)
        if cuts is not None:
            np.random.default_rng(cuts).shuffle(pairs)
        pairs.sort(key=lambda pair: not (pair.extras or pair.name in self.design.actuators))
        group = {name: {name} for name in ("base", *self.design.bodies)}
        tree, loops = [], []
        for pair in pairs:
            (loops if pair.second in group[pair.first] else tree).append(pair)
            joined = group[pair.first] | group[pair.second]
            group.update(dict.fromkeys(joined, joined))
        return tree, loops

    def turned(self):
        if self.random is None:
            return np.eye(3)
        return Rotation.from_quat(self.random.normal(size=4)).as_matrix()

    def origin(self, link, rotation, point):
        own_rotation, own_point = self.frames[link]
        rpy = Rotation.from_matrix(own_rotation.T @ rotation).as_euler("xyz")
        return f'<origin xyz="{words(own_rotation.T @ (point - own_point))}" rpy="{words(rpy)}"/>'

    def chain(self, pair, parent, child, steps):
        links = [parent, *(f"{pair.name}_link{i}" for i in range(1, len(steps))), child]
        for index, ((kind, axis), (above, link)) in enumerate(
            zip(steps, pairwise(links), strict=True)
        ):
            self.frames[link] = self.turned(), pair.point
            self.parts.append(f'<link name="{link}">{self.inertial(link)}</link>')
            name = pair.name if len(steps) == 1 else f"{pair.name}_{index}"
            self.joint(name, kind, above, link, axis, pair.extras)

    def joint(self, name, kind, parent, child, axis, extras=""):
        rotation, point = self.frames[child]
        if kind == "prismatic" and "<limit" not in extras:
            extras += '<limit lower="-9" upper="9" effort="9e3" velocity="9e3"/>'
        self.parts.append(
            f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
            f'{self.origin(parent, rotation, point)}<axis xyz="{words(axis @ rotation)}"/>'
            f"{extras}</joint>"
        )

    def inertial(self, link):
        if (body := self.design.bodies.get(link)) is None:
            return ""
        rotation = self.turned()
        inertia = rotation.T @ body.inertia @ rotation
        entries = " ".join(
            f'i{"xyz"[i]}{"xyz"[j]}="{float(inertia[i, j])!r}"'
            for i in range(3)
            for j in range(i, 3)
        )
        origin = self.origin(link, rotation, body.center)
        return f'<inertial>{origin}<mass value="{body.mass}"/><inertia {entries}/></inertial>'

    def loop(self, pair):
        rotation = self.turned()
        axes = f'<axis xyz="{words(pair.axis @ rotation)}"/>'
        if pair.axis2 is not None:
            axes += f'<axis2 xyz="{words(pair.axis2 @ rotation)}"/>'
        ends = "".join(
            f'<{end} link="{link}">{self.origin(link, rotation, pair.point)}</{end}>'
            for end, link in (("predecessor", pair.first), ("successor", pair.second))
        )
        self.parts.append(f'<loop name="{pair.name}" type="{pair.kind}">{ends}{axes}</loop>')
