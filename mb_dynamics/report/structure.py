"""The Structure section: the kinematic graph, the degrees of freedom, the limbs and the loops."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from xml.etree.ElementTree import Element

from mb_dynamics.core.errors import listing
from mb_dynamics.kinematics.limbs import Pair, Topology
from mb_dynamics.model.mechanism import Mechanism
from mb_dynamics.report.charts import color
from mb_dynamics.report.markup import Section, note, table, tag
from mb_dynamics.report.units import quantity
from mb_dynamics.solver.freedoms import joints_in
from mb_dynamics.solver.robot import Robot

_LETTERS = {"revolute": "R", "prismatic": "P", "universal": "U", "spherical": "S", "planar": "E"}
_TRUNK_COLOR = "#4a5663"
#: In pixels: the distance from a body to its joint, a letter's width, and a joint's radius.
_ROW, _LETTER, _RADIUS = 33, 7.0, 10
_LONGEST_LABEL = 22


def structure(robot: Robot) -> Section:
    mechanism, freedoms = robot.mechanism, robot.freedoms
    topology = Topology(mechanism)
    limbs = {name: [topology.pairs[i].name for i in own] for name, own in topology.limbs.items()}
    kinds = {_kind_of(mechanism, pair) for pair in topology.pairs}
    letters = ", ".join(f"{letter} = {kind}" for kind, letter in _LETTERS.items() if kind in kinds)
    key = (
        f"Boxes are rigid bodies and circles are joints ({letters}). A filled joint is actuated. "
        "A dashed one is a cut joint, which closes a loop. Each limb has its own colour."
    )
    contents = [note(key), tag("div", "scroll", graph(mechanism, topology))]
    facts = [["degrees of freedom (DOFs)", f"{robot.mobility}"]]
    for name, motions in (("idle", freedoms.idle), ("uncontrolled", freedoms.uncontrolled)):
        joints = f", in {listing(joints_in(freedoms.configuration, motions))}" * bool(motions.size)
        facts.append([f"{name} DOFs", f"{motions.shape[1]}{joints}"])
    facts += [
        ["redundant constraints", f"{freedoms.redundant_constraints}"],
        ["moving mass", quantity(robot.system.tree.mass[:-1].sum(), "kg")],
        ["actuators", listing(robot.actuators)],
        *([f"limb of {name}", listing(joints)] for name, joints in limbs.items()),
        *(["coupled joints", listing(coupling.weights)] for coupling in mechanism.couplings),
    ]
    contents.append(table("Degrees of freedom and limbs", [], facts, "prose"))
    if mechanism.loops:
        rows = []
        for loop in mechanism.loops:
            down, up = mechanism.joints_around(loop)
            around = [j.name for j in (*down[::-1], *up) if j.name in mechanism.joint_index]
            rows.append([loop.name, loop.kind.value, listing(around)])
        contents.append(table("Loops", ["cut joint", "type", "tree joints"], rows, "prose"))
    return Section(contents)


@dataclass(eq=False)
class _GraphNode:
    """A body, a joint or, without a label, a waypoint of a long edge."""

    label: str
    #: None for a body of the trunk.
    limb: int | None
    row: int
    above: list["_GraphNode"] = field(default_factory=list)
    x: float = 0.0

    @property
    def y(self) -> int:
        return 14 + _ROW * self.row

    @property
    def text(self) -> str:
        """The label, shortened in the middle, since long names tend to differ at their ends."""
        label, half = self.label, _LONGEST_LABEL // 2
        return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"

    @property
    def width(self) -> float:
        return _LETTER * len(self.text) + 14


def graph(mechanism: Mechanism, topology: Topology) -> Element:
    """Draw the kinematic graph as SVG: a bar for each trunk body, and a column for each limb.

    Links that are fixed or welded to each other form one body, named after the heaviest.
    """
    links = defaultdict(list)
    for link in (mechanism.root, *(joint.child for joint in mechanism.outward_joints)):
        links[topology.body(link)].append(link)
    names = {body: max(own, key=lambda n: mechanism.links[n].mass) for body, own in links.items()}
    names[topology.root] = mechanism.root
    if mechanism.task and topology.task != topology.root:
        names[topology.task] = f"{mechanism.task.link} (task)"
    limbs = dict(enumerate(topology.limbs.values()))
    pairs = [(topology.pairs[index], limb) for limb, own in limbs.items() for index in own]
    limb_of = {end: limb for pair, limb in pairs for end in pair.ends if end not in topology.trunk}
    bodies = {
        body: _GraphNode(names[body], limb_of.get(body), 2 * depth)
        for body, depth in _depths(topology).items()
    }
    routes = [_route(pair, limb, bodies) for pair, limb in pairs]
    _lay_out(routes)
    paths = [_path(route) for route in routes]

    spans = {node: (node.x - node.width / 2, node.x + node.width / 2) for node in bodies.values()}
    for bar in (bodies[body] for body in topology.trunk):
        xs = [x for path in paths for x, y in (path[0], path[-1]) if y == bar.y] or [0]
        spans[bar] = min(xs) - 20, max(max(xs) + 20, min(xs) - 20 + bar.width)
    left = round(min(start for start, _ in spans.values())) - 2
    labels = (route[1].x + _RADIUS + route[1].width for route in routes)
    width = round(max(*labels, *(end for _, end in spans.values()), 0)) + 2 - left
    height = max(node.y for route in (*routes, bodies.values()) for node in route) + 14
    picture = tag("svg", "graph", width=width, height=height, viewBox=f"{left} 0 {width} {height}")
    for (pair, limb), route, path in zip(pairs, routes, paths, strict=True):
        picture.append(_drawn_joint(mechanism, pair, route[1].text, path, color(limb)))
    picture.extend([_drawn_body(node, links[body], *spans[node]) for body, node in bodies.items()])
    return picture


def _kind_of(mechanism: Mechanism, pair: Pair) -> str:
    joint = pair.cut or mechanism.moving_joints[mechanism.joint_index[pair.name]]
    return str(joint.kind.value)


def _depths(topology: Topology) -> dict[int, int]:
    """Return each body's level in the drawing. The limbs that carry a trunk body are above it."""
    neighbours = defaultdict(list)
    for pair in topology.pairs:
        for one, other in (pair.ends, pair.ends[::-1]):
            neighbours[one].append(other)
    depths: dict[int, int] = {}
    bars = [topology.root]
    while bars:
        start = min(bars, key=lambda bar: bar == topology.task)
        depths[start], reached = max(depths.values(), default=-1) + 1, [start]
        for body in reached:
            for other in neighbours[body]:
                if other in topology.trunk:
                    bars.append(other)
                elif other not in depths:
                    depths[other] = depths[body] + 1
                    reached.append(other)
        bars = [bar for bar in bars if bar not in depths]
    return depths


def _route(pair: Pair, limb: int, bodies: dict[int, _GraphNode]) -> list[_GraphNode]:
    """Return the nodes of an edge, from the upper body through the joint to the other body."""
    upper, lower = sorted((bodies[end] for end in pair.ends), key=lambda node: node.row)
    route = [upper, _GraphNode(pair.name, limb, upper.row + 1, [upper])]
    for row in range(upper.row + 2, lower.row):
        route.append(_GraphNode("", limb, row, [route[-1]]))
    if lower.row > upper.row:
        lower.above.append(route[-1])
    else:
        route[1].above.append(lower)
    return [*route, lower]


def _lay_out(routes: list[list[_GraphNode]]) -> None:
    """Set the x of each node in a limb, ordering each row by the nodes above it."""
    limbs: dict[int, dict[int, list[_GraphNode]]] = defaultdict(lambda: defaultdict(list))
    for node in dict.fromkeys(node for route in routes for node in route):
        if node.limb is not None:
            limbs[node.limb][node.row].append(node)
    left = 0.0
    # Limbs that bypass a bar are placed after those that it carries, so that they do not cross it.
    for rows in sorted(limbs.values(), key=lambda rows: (max(rows), -min(rows))):
        lane = max(node.width for row in rows.values() for node in row) + 2 * _RADIUS
        lanes = max(map(len, rows.values()))
        for _, row in sorted(rows.items()):
            row.sort(key=lambda node: sum(up.x for up in node.above) / max(len(node.above), 1))
            for place, node in enumerate(row):
                node.x = left + lane * (place + (lanes - len(row)) / 2)
        left += lane * lanes + 16


def _path(route: list[_GraphNode]) -> list[tuple[int, int]]:
    """Return the points of an edge, which meets a bar at a right angle."""
    inner = [route[1], *route[1:-1], route[-2]]
    return [
        (round(beside.x if node.limb is None else node.x), node.y)
        for node, beside in zip(route, inner, strict=True)
    ]


def _drawn_joint(
    mechanism: Mechanism, pair: Pair, label: str, path: list[tuple[int, int]], stroke: str
) -> Element:
    is_driven = any(actuator.joint == pair.name for actuator in mechanism.actuators)
    role = "cut" if pair.cut else "actuated" if is_driven else "passive"
    kind = _kind_of(mechanism, pair)
    curves = (f"C{x} {(y + v) / 2} {u} {(y + v) / 2} {u} {v}" for (x, y), (u, v) in pairwise(path))
    x, y = path[1]
    return tag(
        "g",
        f"joint {role}",
        tag("title", "", f"{pair.name}: {kind}, {role}"),
        tag("path", "edge", d="M{} {}".format(*path[0]) + "".join(curves)),
        tag("circle", cx=x, cy=y, r=_RADIUS),
        tag("text", "kind", _LETTERS[kind], x=x, y=y),
        tag("text", "name", label, x=x + _RADIUS + 4, y=y),
        stroke=stroke,
    )


def _drawn_body(node: _GraphNode, links: list[str], start: float, end: float) -> Element:
    stroke = _TRUNK_COLOR if node.limb is None else color(node.limb)
    box = {"x": round(start), "y": node.y - 11, "width": round(end - start), "height": 22, "rx": 4}
    return tag(
        "g",
        "body",
        tag("title", "", ", ".join(links)),
        tag("rect", fill="#fff", **box),
        tag("rect", fill=stroke, fill_opacity=0.1, **box),
        tag("text", "", node.text, x=round((start + end) / 2), y=node.y),
        stroke=stroke,
    )
