"""Writes a body's geoms as URDF's visuals."""

import os
from collections.abc import Iterator
from pathlib import Path

import mujoco
import numpy as np

from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.frames import pose_of
from mb_dynamics.description.mjcf.scene import MjcfScene
from mb_dynamics.description.writing import add, add_origin, words
from mb_dynamics.model.spatial import Pose

_GEOM = mujoco.mjtGeom
# MuJoCo's viewer starts with the groups below this one shown.
_FIRST_HIDDEN_GROUP = 3
# A geom of this colour takes its material's.
_DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)


def add_visuals(scene: MjcfScene, link: Element, body: int) -> None:
    model = scene.model
    geoms = model.body_geomadr[body] + np.arange(model.body_geomnum[body])
    shown = geoms[model.geom_group[geoms] < _FIRST_HIDDEN_GROUP]
    for geom in shown if shown.size else geoms:
        rgba, material = model.geom_rgba[geom], model.geom_matid[geom]
        if material >= 0 and tuple(rgba) == _DEFAULT_RGBA:
            rgba = model.mat_rgba[material]
        pose = pose_of(model.geom_pos[geom], model.geom_quat[geom])
        for tag, attributes, origin in _solids(scene, geom) if rgba[3] else ():
            visual = add(link, "visual", scene.source("geoms", geom))
            add_origin(visual, pose @ origin)
            add(add(visual, "geometry"), tag, **attributes)
            color = " ".join(f"{part:.4g}" for part in rgba)
            add(add(visual, "material", name=f"rgba {color}"), "color", rgba=color)


def _solids(scene: MjcfScene, geom: int) -> Iterator[tuple[str, dict[str, str], Pose]]:
    """URDF has no capsule and no ellipsoid. A plane, a terrain or an inline mesh is not drawn."""
    model = scene.model
    kind, size, mesh = _GEOM(model.geom_type[geom]), model.geom_size[geom], model.geom_dataid[geom]
    radius = words(size[:1])
    if kind == _GEOM.mjGEOM_MESH and (file := scene.meshes.get(model.mesh(mesh).name)):
        path = scene.target.document.path
        name = os.path.relpath(file.path, path.parent if path else Path.cwd())
        # The compiler has moved the geom to the mesh's centre of mass and principal axes.
        origin = pose_of(model.mesh_pos[mesh], model.mesh_quat[mesh]).inverse() @ file.origin
        yield "mesh", {"filename": name, "scale": words(file.scale)}, origin
    elif kind == _GEOM.mjGEOM_BOX:
        yield "box", {"size": words(2 * size)}, Pose()
    elif kind == _GEOM.mjGEOM_SPHERE:
        yield "sphere", {"radius": radius}, Pose()
    elif kind == _GEOM.mjGEOM_ELLIPSOID:
        yield "sphere", {"radius": words([size.mean()])}, Pose()
    elif kind in (_GEOM.mjGEOM_CYLINDER, _GEOM.mjGEOM_CAPSULE):
        yield "cylinder", {"radius": radius, "length": words([2 * size[1]])}, Pose()
        for end in (-size[1], size[1]) if kind == _GEOM.mjGEOM_CAPSULE else ():
            yield "sphere", {"radius": radius}, pose_of([0, 0, end])
