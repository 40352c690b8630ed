"""Finds and reads mesh files."""

import os
from pathlib import Path

import numpy as np

from mb_dynamics.core.arrays import Floats, Integers
from mb_dynamics.core.errors import DescriptionError
from mb_dynamics.description.packages import SCHEME, find_file


def find_mesh(filename: str, directory: Path) -> Path | None:
    """The file that a description in `directory` means, if it is there."""
    name = filename.removeprefix("file://")
    path = find_file(name, directory) if name.startswith(SCHEME) else directory / name
    return path.absolute() if path and os.path.isfile(path) else None


def read_mesh(path: str | Path) -> tuple[Floats, Integers]:
    """The vertices, in the file's own numbers, and the three vertices of each triangle."""
    try:
        import trimesh
    except ImportError:
        raise DescriptionError(f"to read the mesh '{path}', run: pip install trimesh") from None
    try:
        mesh = trimesh.load(str(path), force="mesh")
        if Path(path).suffix.lower() == ".dae":  # the one format whose unit ROS heeds
            mesh.convert_units("meters")
        # Formats that keep normals or textures repeat a vertex for each face that it is in.
        mesh.merge_vertices(merge_tex=True, merge_norm=True)
        vertices, triangles = np.array(mesh.vertices, np.float64), np.array(mesh.faces, np.int64)
    except Exception as error:  # each format's parser has errors of its own
        raise DescriptionError(f"cannot read the mesh '{path}': {error}") from None
    if not len(triangles):
        raise DescriptionError(f"the mesh '{path}' has no triangles")
    return vertices, triangles
