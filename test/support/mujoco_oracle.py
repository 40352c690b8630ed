"""Efforts from MuJoCo's own matrices: M q̈ + bias − passive + friction = Bᵀ τ + Jᵀ λ."""

import mujoco
import numpy as np

_STEP = 1e-6


class MujocoOracle:
    """`names` are the joints or tendons whose motion is given, and whose efforts are wanted."""

    def __init__(self, model, names):
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        self.model, self.data, self.names = model, mujoco.MjData(model), names
        has_home = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home") >= 0
        self.start = model.key("home").qpos if has_home else model.qpos0

    def efforts(self, positions, velocities, accelerations):
        model, data, count = self.model, self.data, len(self.names)
        qpos = self.start.copy()
        first = self.rows(qpos)[0][:count]
        for share in [*np.linspace(0.1, 1, 10), *[1] * 8]:
            values, jacobian = self.rows(qpos)
            values[:count] -= first + share * (positions - first)
            mujoco.mj_integratePos(model, qpos, _solve(jacobian, values), -1)
        values, jacobian = self.rows(qpos)
        closed = np.zeros(len(values) - count)
        qvel = _solve(jacobian, np.r_[velocities, closed])
        ahead, behind = (self.rows(self._moved(qpos, qvel, t))[1] for t in (_STEP, -_STEP))
        bias = (ahead - behind) @ qvel / (2 * _STEP)
        qacc = _solve(jacobian, np.r_[accelerations, closed] - bias)
        data.qpos[:], data.qvel[:] = qpos, qvel
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        inertial = np.empty(model.nv)
        mujoco.mj_mulM(model, data, inertial, qacc)
        friction = model.dof_frictionloss * _sign(qvel)
        friction += (model.tendon_frictionloss * _sign(data.ten_velocity)) @ self._tendon_jacobian()
        needed = inertial + data.qfrc_bias - data.qfrc_passive + friction
        return _solve(jacobian.T, needed)[:count]

    def _moved(self, qpos, qvel, time):
        mujoco.mj_integratePos(self.model, moved := qpos.copy(), qvel, time)
        return moved

    def rows(self, qpos):
        """The named positions and the equalities' gaps, and their Jacobian."""
        model, data = self.model, self.data
        data.qpos[:] = qpos
        mujoco.mj_fwdPosition(model, data)
        tendons, values, rows = self._tendon_jacobian(), [], []
        for name in self.names:
            if (tendon := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_TENDON, name)) >= 0:
                values.append(data.ten_length[tendon])
                rows.append(tendons[tendon])
            else:
                values.append(data.joint(name).qpos[0])
                rows.append(np.eye(model.nv)[model.joint(name).dofadr[0]])
        equalities = data.efc_J.reshape(-1, model.nv)[: data.ne]
        return np.r_[values, data.efc_pos[: data.ne]], np.vstack([rows, equalities])

    def _tendon_jacobian(self):
        model, dense = self.model, np.zeros((self.model.ntendon, self.model.nv))
        for tendon, start in enumerate(model.ten_J_rowadr):
            own = slice(start, start + model.ten_J_rownnz[tendon])
            dense[tendon, model.ten_J_colind[own]] = self.data.ten_J[own]
        return dense


def _solve(matrix, values):
    return np.linalg.lstsq(matrix, values, rcond=1e-7)[0]


def _sign(rates):
    return np.sign(rates) * (np.abs(rates) > 1e-9)
