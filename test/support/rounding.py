"""Descriptions as an exporter with few digits writes them."""

import re
import warnings

import numpy as np
from scipy.spatial.transform import Rotation

from support.designs import _Writer, words


def rounded(text, decimals):
    def shorten(match):
        words = (f"{float(word):.{decimals}f}" for word in match[2].split())
        return f'{match[1]}="{" ".join(words)}"'

    return re.sub(r'\b(xyz|rpy)="([^"]*)"', shorten, text)


def with_pi(text, pi, half_pi):
    """Write each angle that is a multiple of π/2 with these digits, and the rest in full."""

    def spell(angle):
        quarters = round(angle / (np.pi / 2))
        if abs(angle - quarters * np.pi / 2) > 1e-9:
            return angle
        return quarters * half_pi if quarters % 2 else quarters // 2 * pi

    def respell(match):
        return f'rpy="{words(spell(float(word)) for word in match[1].split())}"'

    return re.sub(r'\brpy="([^"]*)"', respell, text)


class _RightAngledWriter(_Writer):
    def turned(self):
        turns = Rotation.create_group("O")
        return turns[int(self.random.integers(len(turns)))].as_matrix().round()


def right_angled(design, seed):
    """The design's URDF, cut at random, with its frames turned at random by multiples of π/2."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")
        return _RightAngledWriter(design, seed).write(seed, welded=False)
