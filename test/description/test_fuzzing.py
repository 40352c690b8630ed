"""Descriptions that are damaged at random."""

import json
import random
import re
from contextlib import suppress

import pytest

import mb_dynamics as mb
from mb_dynamics.cli.check import summary
from mb_dynamics.description.writing import standalone_urdf
from support import DATA
from support.families import four_bar
from support.sdf_snippets import RandomSdf
from support.snippets import arm, pendulum, pinned_arm, urdf
from support.sweeps import seeds

TRIES = 30 * len(seeds(2))
OTHER_FORMS = (
    '<gazebo><joint name="g" type="revolute"><parent>a_link</parent><child>b_link</child>'
    "<pose>0 0 0 0 0 0</pose><axis><xyz>0 1 0</xyz><limit><lower>-1</lower></limit>"
    "<dynamics><damping>1</damping></dynamics></axis></joint></gazebo>"
    '<loop_joint name="l" type="spherical"><link1 link="base" xyz="0 0 0"/><link2 link="a_link"/>'
    '</loop_joint><coupling name="c"><predecessor link="a_link"/><successor link="b_link"/>'
    '<ratio value="2"/></coupling><transmission><joint name="a"/><actuator>'
    '<drake:gear_ratio value="3"/></actuator></transmission>'
    '<gazebo reference="a"><springStiffness>2</springStiffness></gazebo>'
)
SAMPLES = (
    four_bar().urdf(frames=1),
    urdf(arm("a"), arm("b", extras='<mimic joint="a" multiplier="2"/>'), OTHER_FORMS),
    pendulum('<limit lower="-1" upper="1" effort="3"/>', '<task link="hinge_link"/>', "planar"),
    pinned_arm(1, "pin", '<home joint="a" position="1"/><spring joint="b" stiffness="2"/>'),
    (DATA / "cases" / "lever.sdf").read_text(),
    RandomSdf(0, "1.11").text,
)
NUMBERS = ("0", "-1", "1e-300", "1e11", "1e200", "nan", "inf", "0 0 0", "1e11 0 1e-9")
ODD = (*NUMBERS, "", "base", "world", "fixed", "prismatic", "universal", "a b", "é")
#: What may be replaced, with what it may become besides another of its kind.
DAMAGES = {
    '(?<==")[^"]*': ODD,
    "(?<=>)[^<>]+": ODD,
    r"-?\d[\d.]*": ODD,
    r' \w+="[^"]*"': ("",),
    "<[^<>]*/>": ("", "<!-- -->"),
    r"(?s)<(?!robot)(\w+)[ >].*?</\1>": ("",),
    r"[<>\"]": (*"&:$\0\ud800", ""),
}


def damaged(text, chance):
    for _ in range(chance.randint(1, 3)):
        pattern = chance.choice(list(DAMAGES))
        if pieces := list(re.finditer(pattern, text)):
            (start, end), other = chance.choice(pieces).span(), chance.choice(pieces)[0]
            choices = (other, text[start:end] + other, *DAMAGES[pattern])
            text = text[:start] + chance.choice(choices) + text[end:]
    return text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sample", range(len(SAMPLES)))
def test_a_damaged_description_is_refused_or_checked_and_exported(sample):
    chance, loaded = random.Random(sample), 0
    for _ in range(TRIES):
        try:
            robot = mb.load(damaged(SAMPLES[sample], chance))
        except mb.DescriptionError:
            continue
        loaded += 1
        json.dumps(summary(robot), allow_nan=False)
        exported = mb.load(standalone_urdf(robot.urdf, robot.mechanism))
        assert (exported.mobility, exported.actuators) == (robot.mobility, robot.actuators)
    assert 0 < loaded < TRIES


@pytest.mark.filterwarnings("error")
def test_a_damaged_sidecar_is_read_or_refused(tmp_path):
    (tmp_path / "r.urdf").write_text(urdf(arm("a"), arm("b"), arm("c", "b_link")))
    sample = (
        "closed_loop: [[a, c]]\ntype: [3d]\nname_mot: [a]\njoint_name: [c]\njoint_type: [FIXED]"
    )
    chance, loaded = random.Random(0), 0
    for _ in range(TRIES):
        words = re.findall(r"\w+|\W", sample)
        words[chance.randrange(len(words))] = chance.choice(
            [*words, *"{}*&!'\0", "", "[]", "{a: b}"]
        )
        (tmp_path / "r.yaml").write_text("".join(words))
        with suppress(mb.DescriptionError):
            loaded += bool(mb.load(tmp_path / "r.urdf").mechanism.loops)
    assert 0 < loaded < TRIES
