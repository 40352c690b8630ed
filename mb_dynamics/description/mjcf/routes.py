"""A tendon's length, as a weighted sum of joint positions and of distances between sites."""

from typing import NamedTuple

import mujoco
import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.description.mjcf.scene import MjcfScene

_WRAP = mujoco.mjtWrap
_SHORTEST_SPAN = 1e-6


class Span(NamedTuple):
    """A straight stretch between two sites, with its length and its direction at home."""

    start: int
    end: int
    weight: float
    length: float
    direction: Floats


class TendonRoute(NamedTuple):
    joints: dict[str, float]
    spans: list[Span]
    #: The part of the length that lies within rigid bodies.
    constant: float


def route_of(scene: MjcfScene, tendon: int) -> TendonRoute | None:
    """Return None, and record the omission, if the length is no such sum."""
    model, first = scene.model, scene.model.tendon_adr[tendon]
    joints: dict[str, float] = {}
    spans: list[Span] = []
    constant, weight, last = 0.0, 1.0, None
    for wrap in range(first, first + model.tendon_num[tendon]):
        kind, index = _WRAP(model.wrap_type[wrap]), model.wrap_objid[wrap]
        if kind == _WRAP.mjWRAP_JOINT:
            name = scene.joints[index]
            joints[name] = joints.get(name, 0.0) + model.wrap_prm[wrap]
        elif kind == _WRAP.mjWRAP_PULLEY:
            weight, last = 1 / model.wrap_prm[wrap], None
        elif kind != _WRAP.mjWRAP_SITE or scene.uses("wrap_capstan", wrap):
            _omit(scene, tendon, "wraps around a geom, or has capstan friction,")
            return None
        elif (start := last) is None:
            last = index
        else:
            last, reach = index, scene.home.site_xpos[index] - scene.home.site_xpos[start]
            length = float(np.linalg.norm(reach))
            if len(set(model.body_weldid[model.site_bodyid[[start, index]]])) == 1:
                constant += weight * length
            elif length < _SHORTEST_SPAN:
                _omit(scene, tendon, "joins two sites that coincide")
                return None
            else:
                spans.append(Span(start, index, weight, length, reach / length))
    return TendonRoute({name: x for name, x in joints.items() if x}, spans, constant)


def _omit(scene: MjcfScene, tendon: int, what: str) -> None:
    reason = f"a spatial tendon that {what} is not modelled"
    scene.target.omit(scene.source("tendons", tendon), reason)
