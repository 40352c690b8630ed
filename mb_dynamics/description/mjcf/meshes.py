"""Keeps MuJoCo from opening the mesh files that bear no mass, so that these may be missing."""

import os
from collections.abc import Callable
from math import isnan
from typing import Any, NamedTuple

import mujoco
import numpy as np

from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.files import add_inputs
from mb_dynamics.description.document import Document, Element, children
from mb_dynamics.description.mjcf.frames import pose_of
from mb_dynamics.model.spatial import Pose

_TETRAHEDRON = np.vstack([np.zeros(3), np.eye(3)])
_FACES = [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]


class MeshFile(NamedTuple):
    path: str
    scale: Floats
    #: The file's frame in that of a geom.
    origin: Pose


def replace_massless_meshes(
    document: Document, spec: Any, element_of: Callable[[Any], Element]
) -> dict[str, MeshFile]:
    """Return each mesh that has a file, by name."""
    meshes = {mesh.name: mesh for mesh in spec.meshes if mesh.file}
    files = {name: _file_of(mesh) for name, mesh in meshes.items()}
    computed = {mesh.name: mesh for mesh in spec.meshes if children(element_of(mesh), "plugin")}
    meshes |= computed
    for geom in filter(_bears_mass, spec.geoms):
        if geom.meshname in computed:
            reason = "a plugin, which is not run, shapes its mass; give the body an <inertial>"
            raise document.error(element_of(geom), reason)
        if geom.meshname in files:
            path = files[geom.meshname].path
            missing = f"the mesh '{geom.meshname}' gives its body's mass, but '{path}' is missing"
            if os.path.isfile(path):
                add_inputs([path])
                meshes.pop(geom.meshname, None)
            elif _moves(geom.parent) or spec.compiler.settotalmass > 0:
                way_on = "Supply the file, or give the body an <inertial>"
                raise document.error(element_of(geom), f"{missing}. {way_on}")
            else:
                document.warn(element_of(geom), f"{missing}. The body is fixed, so it is left out")
                geom.mass = 0
    for geom in spec.geoms:
        if geom.meshname in meshes:  # A shape that is fitted to the mesh is drawn as the mesh.
            geom.type = mujoco.mjtGeom.mjGEOM_MESH
    for mesh in meshes.values():
        mesh.file = mesh.content_type = ""
        mesh.uservert = (_TETRAHEDRON / np.maximum(np.abs(mesh.scale), 1e-12)).ravel()
        mesh.userface = _FACES
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_LEGACY
    return files


def _file_of(mesh: Any) -> MeshFile:
    scale = np.array(mesh.scale)
    return MeshFile(mesh.file, scale, pose_of(scale * mesh.refpos, mesh.refquat).inverse())


def _bears_mass(geom: Any) -> bool:
    compiler, body, choices = geom.compiler, geom.parent, mujoco.mjtInertiaFromGeom
    first, last = compiler.inertiagrouprange
    is_inferred = compiler.inertiafromgeom == choices.mjINERTIAFROMGEOM_TRUE or (
        compiler.inertiafromgeom == choices.mjINERTIAFROMGEOM_AUTO and not body.explicitinertial
    )
    amount = geom.density if isnan(geom.mass) else geom.mass
    return bool(is_inferred and amount and first <= geom.group <= last and body.name != "world")


def _moves(body: Any) -> bool:
    return body is not None and (bool(body.joints) or _moves(body.parent))
