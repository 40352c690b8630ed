"""What users write their programs against. A line of public_names.txt changes or goes only
with an upgrade step in CHANGELOG.md.

After adding to the interface, run this file to add its lines.
"""

import inspect
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import mb_dynamics as mb
from mb_dynamics import client, testing
from mb_dynamics.cli.main import _parser
from mb_dynamics.description.source import bundled_robots
from mb_dynamics.planning.planner import Move
from mb_dynamics.ros.feedforward.parameters import FeedforwardParameters
from mb_dynamics.ros.pick_place_node import PickPlaceParameters
from mb_dynamics.ros.simulator.parameters import SimulatorParameters

PINNED = Path(__file__).with_name("public_names.txt")
# Records that only undocumented members lead to.
INTERNAL = {"Origin", "Pose", "Inertia"}
PAGES = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))


def signature(function):
    full = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in full.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def members_of(kind):
    """With their signatures. Attributes that only an instance has are read from the source."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("mb_dynamics")]
    members = {}
    for base in reversed(ours):
        names = re.findall(
            r"self\.(\w+)(?=(?:, self\.\w+)*(?:: [^=\n]+)? = )", inspect.getsource(base)
        )
        for name in [*names, *vars(base).get("__annotations__", ()), *vars(base)]:
            member = getattr(kind, name, None)
            if name == "__call__" or not name.startswith("_"):
                members[name] = (
                    signature(member) if inspect.isroutine(member) and callable(member) else ""
                )
    return members


def results_of(thing):
    """The records that its annotations name."""
    routines = (
        [getattr(thing, name, None) for name in members_of(thing)] if inspect.isclass(thing) else []
    )
    for owner in (thing, *(getattr(routine, "fget", routine) for routine in routines)):
        annotations = getattr(owner, "__annotations__", {})
        wanted = annotations.values() if inspect.isclass(owner) else [annotations.get("return")]
        for word in re.findall(r"\w+", str(list(wanted))):
            kind = getattr(inspect.getmodule(owner), word, None)
            is_record = inspect.isclass(kind) and (is_dataclass(kind) or hasattr(kind, "_fields"))
            if (
                is_record
                and kind.__name__ not in INTERNAL
                and kind.__module__.startswith("mb_dynamics")
            ):
                yield kind


def python_lines():
    things = {
        name: getattr(module, name) for module in (mb, testing, client) for name in module.__all__
    }
    for name, thing in things.items():
        is_made_by_users = (
            thing not in (mb.Robot, testing.Recording, client.RunningMove) and name[-5:] != "Error"
        )
        yield name + (signature(thing) if is_made_by_users and "Warning" not in name else "")
    listed = [*things.values(), Move]
    for thing in listed:
        listed += [kind for kind in dict.fromkeys(results_of(thing)) if kind not in listed]
        for name, arguments in members_of(thing).items() if inspect.isclass(thing) else ():
            yield f"{thing.__name__}.{name}{arguments}"


def command_lines():
    (commands,) = _parser()._subparsers._group_actions
    for name, command in commands.choices.items():
        for action in command._actions:
            for option in action.option_strings or [action.metavar]:
                for choice in (action.choices or [""]) if option not in ("-h", "--help") else ():
                    yield f"mb-dynamics {name} {option} {choice}".strip()


def public_lines():
    nodes = {
        "feedforward": FeedforwardParameters,
        "simulator": SimulatorParameters,
        "pick_place": PickPlaceParameters,
    }
    parameters = (
        f"{node}: {f.name} = {f.default!r}" for node in nodes for f in fields(nodes[node])
    )
    robots = (f"robot {name}" for name in bundled_robots())
    return sorted({*python_lines(), *command_lines(), *parameters, *robots})


def is_member(line):
    return re.match(r"\w+\.(\w+)", line)


def test_every_pinned_name_stands():
    assert not set(PINNED.read_text().splitlines()) - set(public_lines())


def test_every_export_flag_and_parameter_is_pinned():
    exported = {line for line in public_lines() if not is_member(line)}
    assert not exported - set(PINNED.read_text().splitlines())


if __name__ == "__main__":
    # A member is public if the manual names it.
    code = "".join(re.findall(r"```.*?```|`[^`]*`", "".join(map(Path.read_text, PAGES)), re.DOTALL))
    named = {"__call__", *re.findall(r"\w+", code)}
    lines = {line for line in public_lines() if not is_member(line) or is_member(line)[1] in named}
    PINNED.write_text("\n".join(sorted({*lines, *PINNED.read_text().splitlines()})) + "\n")
