"""What each part of the conversion shares: the compiled model, its home, and its objects' names."""

from typing import Any

import mujoco
import numpy as np

from mb_dynamics.description.document import Element
from mb_dynamics.description.mjcf.compilation import CompiledModel
from mb_dynamics.description.mjcf.frames import pose_of
from mb_dynamics.description.mjcf.target import UrdfTarget
from mb_dynamics.model.mechanism import LinkFrame

# In m or rad. A keyframe that a simulation recorded has the gaps of MuJoCo's soft constraints.
_NEARLY_MET = 0.01


class MjcfScene:
    def __init__(self, compiled: CompiledModel, target: UrdfTarget) -> None:
        self.model, self.meshes, self.target = compiled.model, compiled.meshes, target
        spec, model = compiled.spec, compiled.model
        kinds = ("bodies", "joints", "geoms", "sites", "tendons", "equalities", "actuators")
        self._sources = {
            kind: {item.id: compiled.element_of(item) for item in getattr(spec, kind)}
            for kind in kinds
        }
        #: The pairs of bodies, by their links, that an equality or a tendon joins.
        self.ties: list[tuple[str, str]] = []
        #: MuJoCo's data, with the positions of home.
        self.home = _at_home(model)
        bodies = [model.body(index).name for index in range(model.nbody)]
        self.links = self._named("link", bodies, [f"body{i}" for i in range(model.nbody)])
        joints = [model.joint(index).name for index in range(model.njnt)]
        by_body = [f"{self.links[body]}_joint" for body in model.jnt_bodyid]
        self.joints = self._named("joint", joints, by_body)
        tendons = [model.tendon(index).name for index in range(model.ntendon)]
        self.tendons = self._named("joint", tendons, [f"tendon{i}" for i in range(model.ntendon)])

    def source(self, kind: str, index: int) -> Element:
        """Return the user's element. `kind` names one of MjSpec's lists, such as "joints"."""
        return self._sources[kind][index]

    def is_enabled(self, feature: str) -> bool:
        """Return whether <flag> leaves a feature, such as "gravity", switched on."""
        bits = int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{feature.upper()}"))
        if feature in ("equality", "frictionloss", "limit"):
            bits |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
        return not self.model.opt.disableflags & bits

    def uses(self, array: str, index: int) -> bool:
        """Return whether an entry is set. MuJoCo 3, the last for Python 3.10, lacks some arrays."""
        return hasattr(self.model, array) and bool(getattr(self.model, array)[index].any())

    def site_frame(self, site: int) -> LinkFrame:
        pose = pose_of(self.model.site_pos[site], self.model.site_quat[site])
        return LinkFrame(self.links[self.model.site_bodyid[site]], pose)

    def _named(self, kind: str, given: list[str], defaults: list[str]) -> list[str]:
        """The user's names are reserved first, so that no default displaces one."""
        own = [name and self.target.name(kind, name) for name in given]
        return [a or self.target.name(kind, b) for a, b in zip(own, defaults, strict=True)]


def _at_home(model: Any) -> Any:
    """Take the key `home`, `qpos0` or another key: the first that meets equalities and limits."""
    data, keys = mujoco.MjData(model), range(model.nkey)
    named = [key for key in keys if model.key(key).name.lower() == "home"]

    def faults(qpos: Any) -> tuple[float, bool]:
        data.qpos[:] = qpos
        mujoco.mj_fwdPosition(model, data)
        gap = float(np.abs(data.efc_pos[: data.ne]).max(initial=0))
        overshoot = -data.efc_pos[data.ne :].min(initial=0)
        return max(gap, _NEARLY_MET), bool(overshoot > _NEARLY_MET)

    faults(min([*model.key_qpos[named], model.qpos0, *model.key_qpos], key=faults))
    return data
