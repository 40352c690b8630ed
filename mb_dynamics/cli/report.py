"""Write a page of pictures and sizing figures, or the animation as a GIF."""

import argparse
from contextlib import suppress
from pathlib import Path

from mb_dynamics.cli.motions import add_motion_options
from mb_dynamics.cli.output import say, warn, whole_or_nothing
from mb_dynamics.cli.recordings import read_history
from mb_dynamics.report.default_motion import default_recording
from mb_dynamics.report.document import document
from mb_dynamics.report.gif import as_gif, render_frames
from mb_dynamics.report.positions import violations
from mb_dynamics.report.scene import Scene, View
from mb_dynamics.solver.robot import Robot

_GIF_SIZE = (640, 480)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    motion = "a motion as for torques, or a result of simulate (default: a generated motion)"
    add("motion", nargs="?", metavar="MOTION.csv", help=motion)
    output = "FILE.html for the page, or FILE.gif for its animation (default: standard output)"
    add("-o", "--output", metavar="FILE", help=output)
    add("--efforts", metavar="F.csv", help="the efforts file that simulate was run with")
    view = "in degrees, as the page shows them; write --view=-70,16 if the first is negative"
    add("--view", type=_view, metavar="AZIMUTH,ELEVATION", help=view)
    add_motion_options(parser)


def run(robot: Robot, arguments: argparse.Namespace) -> None:
    motion, efforts, output = arguments.motion, arguments.efforts, arguments.output
    if efforts and not motion:
        raise ValueError("--efforts goes with a result of simulate; name that file too")
    if arguments.columns and not motion:
        raise ValueError("--columns goes with a table; name that file too")
    if (suffix := Path(output or "").suffix.lower()) not in ("", ".html", ".htm", ".gif"):
        raise ValueError(f"report cannot write {suffix}; name a FILE.html or a FILE.gif")
    with whole_or_nothing(output, motion, efforts) as file:
        if motion:
            recording = read_history(
                robot,
                motion,
                efforts,
                friction_velocity=arguments.friction_velocity,
                cross_singularities=arguments.cross_singularities,
                columns=arguments.columns,
                accuracy=arguments.accuracy,
            )
        else:
            recording = default_recording(robot, arguments.friction_velocity)
        scene = Scene(recording, arguments.view)
        if suffix == ".gif":
            file.buffer.write(as_gif(list(render_frames(scene, _GIF_SIZE))))  # type: ignore[attr-defined]
        else:
            file.write(document(recording, scene))
    if not motion:
        say(recording.origin)
    for caution in (*recording.cautions, *scene.cautions, *violations(recording)):
        warn(caution)


def _view(text: str) -> View:
    with suppress(ValueError):
        azimuth, elevation = map(float, text.split(","))
        if abs(azimuth) <= 360 and abs(elevation) <= 90:
            return azimuth, elevation
    raise argparse.ArgumentTypeError(f"'{text}' is not an azimuth and an elevation within ±90")
