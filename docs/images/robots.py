"""Draws robots.gif: what `mb-dynamics report ROBOT -o FILE.gif` shows of two robots, abreast."""

from pathlib import Path

import numpy as np
from PIL import Image

import mb_dynamics as mb
from mb_dynamics.report.default_motion import default_recording
from mb_dynamics.report.gif import as_gif, render_frames
from mb_dynamics.report.scene import Scene

VIEWS = {"delta": (-62, 15), "irsbot2": (-56, 15)}

scenes = (Scene(default_recording(mb.load(name)), view) for name, view in VIEWS.items())
films = [render_frames(scene, (410, 360)) for scene in scenes]
frames = [Image.fromarray(np.hstack(pair)) for pair in zip(*films, strict=True)]
Path(__file__).with_suffix(".gif").write_bytes(as_gif(frames))
