"""Small SDF files, written inline, and random ones in every style of pose."""

import numpy as np
from scipy.spatial.transform import Rotation

#: The twin of `snippets.BOB`.
BOB = (
    "<inertial><pose>0.5 0 0 0 0 0</pose><mass>2</mass>"
    "<inertia><ixx>0.01</ixx><iyy>0.1</iyy><izz>0.1</izz></inertia></inertial>"
)
MOUNT = '<joint name="mount" type="fixed"><parent>world</parent><child>base</child></joint>'


def link(name, inside="", inertial=BOB):
    return f'<link name="{name}">{inertial}{inside}</link>\n'


def joint(name, parent, child, inside="", kind="revolute", axis="", xyz="0 1 0"):
    return (
        f'<joint name="{name}" type="{kind}"><parent>{parent}</parent><child>{child}</child>'
        f"<axis><xyz>{xyz}</xyz>{axis}</axis>{inside}</joint>\n"
    )


def arm(name, parent="base", inside="", **options):
    """A link called `name`_link, on a hinge about y that is level at 0."""
    return link(f"{name}_link", inside) + joint(name, parent, f"{name}_link", **options)


def model(*parts, name="sample"):
    return f'<model name="{name}">{link("base")}{MOUNT}\n{"".join(parts)}</model>'


def sdf(*parts, version="1.11"):
    return f'<sdf version="{version}">\n{"".join(parts)}</sdf>'


def world(*parts, version="1.11"):
    return sdf(f'<world name="default">{"".join(parts)}</world>', version=version)


def plugin(library, name, inside):
    names = f'filename="gz-sim-{library}-system" name="gz::sim::systems::{name}"'
    return f"<plugin {names}>{inside}</plugin>"


def weld(parent, child, child_model="__model__"):
    ends = f"<parent_link>{parent}</parent_link><child_link>{child}</child_link>"
    inside = f"{ends}<child_model>{child_model}</child_model>"
    return plugin("detachable-joint", "DetachableJoint", inside)


def words(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


class RandomSdf:
    """A tree of random links and joints, which uses all that its version offers.

    Every number is drawn as it is written, so nothing here knows what the file means.
    """

    def __init__(self, seed, version):
        self._random, self._minor = np.random.default_rng(seed), int(version[2:])
        self._frames, parts, links = ["base"], [], ["base"]
        kinds = ["revolute", "universal", "prismatic", "ball", "screw", "fixed", "revolute"]
        self.joints = {f"j{n}": kind for n, kind in enumerate(self._random.permutation(kinds))}
        for name, kind in self.joints.items():
            parent, child = self._pick(links[-2:]), f"{name}_link"
            parts.append(link(child, self._pose(), self._inertial()))
            links.append(child)
            self._frames.append(child)
            if self._minor >= 7:
                frame = f"{name}_frame"
                parts.append(f'<frame name="{frame}" attached_to="{child}">{self._pose()}</frame>')
                self._frames.append(frame)
                # Gazebo misplaces a moving joint whose child is a frame.
                child = frame if self._minor >= 8 and kind == "fixed" else child
            parts.append(self._joint(name, kind, parent, child))
            self._frames.append(name)
        if self._minor >= 8:
            parts.append(self._nested(links[-1]))
        gravity = f"<gravity>{words(self._random.normal(0, 5, 3))}</gravity>"
        physics = '<physics name="p" type="dart"><max_step_size>2e-5</max_step_size>'
        physics += "<real_time_factor>0</real_time_factor>"
        physics += f"{gravity}</physics>" if self._minor < 6 else f"</physics>{gravity}"
        robot = model(self._pose(relative=False), *parts)
        self.text = world(physics, plugin("physics", "Physics", ""), robot, version=version)

    def _pick(self, choices):
        return choices[self._random.integers(len(choices))]

    def _pose(self, relative=True):
        xyz, rpy = self._random.uniform(-0.2, 0.2, 3), self._random.uniform(-3, 3, 3)
        base = self._pick([None, *self._frames[-2:]]) if relative and self._minor >= 7 else None
        forms = {"": rpy}
        if self._minor >= 9:
            forms[' degrees="true"'] = np.degrees(rpy)
            forms[' rotation_format="quat_xyzw"'] = Rotation.from_rotvec(rpy).as_quat()
        form = self._pick(list(forms))
        relative_to = f' relative_to="{base}"' if base else ""
        return f"<pose{relative_to}{form}>{words(xyz)} {words(forms[form])}</pose>"

    def _inertial(self):
        draw = self._random.uniform
        if self._minor >= 11 and draw() < 0.7:
            round_sizes = f"<radius>{draw(0.03, 0.08)}</radius><length>{draw(0.1, 0.3)}</length>"
            solids = {
                "box": f"<size>{words(draw(0.05, 0.2, 3))}</size>",
                "sphere": f"<radius>{draw(0.03, 0.08)}</radius>",
                "ellipsoid": f"<radii>{words(draw(0.03, 0.1, 3))}</radii>",
                "cylinder": round_sizes,
                "capsule": round_sizes,
            }
            own = self._pick(["", "<mass>1.5</mass>", "<density>700</density>"])
            return f'<inertial auto="true">{own}</inertial>' + "".join(
                f'<collision name="{kind}">{self._pose(relative=False)}'
                f"{self._pick(['', '<density>1800</density>'])}"
                f"<geometry><{kind}>{solids[kind]}</{kind}></geometry></collision>"
                for kind in self._random.choice(list(solids), 2, replace=False)
            )
        values = {f"i{a}{a}": draw(0.02, 0.03) for a in "xyz"}
        values |= {name: draw(-0.002, 0.002) for name in ("ixy", "ixz", "iyz")}
        moments = "".join(f"<{name}>{value}</{name}>" for name, value in values.items())
        inside = f"<mass>{draw(0.5, 2)}</mass><inertia>{moments}</inertia>"
        return f"<inertial>{self._pose(relative=False)}{inside}</inertial>"

    def _joint(self, name, kind, parent, child):
        inside, draw = self._pose(), self._random.uniform
        for tag in {"universal": ("axis", "axis2"), "ball": (), "fixed": ()}.get(kind, ("axis",)):
            base = self._pick(["", "__model__", self._frames[-2]]) if self._minor >= 7 else ""
            expressed = f' expressed_in="{base}"' if base else ""
            axis = f"<xyz{expressed}>{words(self._random.normal(size=3))}</xyz>"
            if self._minor in (5, 6):
                axis += f"<use_parent_model_frame>{self._pick([0, 1])}</use_parent_model_frame>"
            axis += f"<dynamics><damping>{draw(0, 0.2)}</damping>"
            if self._minor >= 5:
                axis += f"<spring_stiffness>{draw(0, 3)}</spring_stiffness>"
                axis += f"<spring_reference>{draw(-1, 1)}</spring_reference>"
            inside += f"<{tag}>{axis}</dynamics></{tag}>"
        if kind == "screw":
            tag, pitch = ("screw_thread_pitch", 0.7) if self._minor >= 10 else ("thread_pitch", 9)
            inside += f"<{tag}>{pitch * self._pick([-1, 1])}</{tag}>"
        ends = f"<parent>{parent}</parent><child>{child}</child>"
        return f'<joint name="{name}" type="{kind}">{ends}{inside}</joint>'

    def _nested(self, parent):
        """A tool that is placed by one of its frames, with a hinge of its own."""
        pose, self._frames = self._pose(), ["body"]
        body = link("body", self._pose(relative=False), self._inertial())
        flange = f'<frame name="flange">{self._pose()}</frame>'
        self._frames.append("flange")
        flap = link("flap", self._pose(), self._inertial())
        hinge = self._joint("hinge", "revolute", "body", "flap")
        tool = f'<model name="tool" placement_frame="flange">{pose}{body}{flange}{flap}{hinge}'
        self.joints["wrist"], self._frames = "revolute", [parent, "tool::flange", "tool::flap"]
        return f"{tool}</model>{self._joint('wrist', 'revolute', parent, 'tool::body')}"
