"""Compares every port of a new kernel with the `ReferenceModel`, under a random load."""

from collections.abc import Iterator, Mapping

import numpy as np

from mb_dynamics.compiler.continuation import run_cycle
from mb_dynamics.compiler.kernel import Kernel
from mb_dynamics.compiler.reference import ReferenceModel, mass_from_factors
from mb_dynamics.compiler.signature import Status
from mb_dynamics.core.arrays import Floats
from mb_dynamics.core.errors import MechanismError, SingularityError, listing
from mb_dynamics.model.payload import Payload
from mb_dynamics.solver.coordinates import Coordinates
from mb_dynamics.solver.inverse import random_rates
from mb_dynamics.solver.manifold import close_loops
from mb_dynamics.solver.system import Configuration, singular_values

# The relative error allowed at a margin of 1. It grows as 1 / margin² near a singularity.
_TOLERANCE = 1e-8
# The residual to which the reference closes the loops, if the geometry allows it.
_REFERENCE_RESIDUAL = 1e-14
_WALKS, _STEPS = 2, 6
# The step of a central difference, and the error allowed. The tests check derivatives more finely.
_DIFFERENCE, _DIFFERENCE_TOLERANCE = 1e-5, 1e-5
# These describe the kernel's own solution, and not the mechanism.
_DIAGNOSTICS = {"margin", "iterations"}


def verify(kernel: Kernel, options: Mapping[str, float]) -> None:
    """Raise MechanismError unless the kernel, traced with `options`, agrees with the solver."""
    robot, random = kernel.robot, np.random.default_rng(0)
    payload, inputs = _random_load(kernel, options, random)
    smoothing = options.get("friction_velocity", 0.0)
    reference = ReferenceModel(robot, kernel.coordinates, payload, inputs, smoothing)
    derivatives: dict[str, list[float]] = {n: [] for n in kernel.outputs.shapes if "_by_" in n}
    statuses = set()
    for _ in range(_WALKS):
        state, outputs = kernel.new_state(), kernel.outputs.pack()
        if robot.mechanism.task and "in_task_frame" in inputs:
            inputs["in_task_frame"] = 1.0 - inputs["in_task_frame"]
        for configuration in _walk(reference.system.at(robot.home), kernel.coordinates, random):
            velocities, accelerations = random_rates(configuration, random)
            x, v, a = kernel.coordinates.set_point(configuration, velocities, accelerations)
            if "factors" in kernel.outputs.shapes:
                expected = reference.equation_ports(configuration, velocities, accelerations, a)
            else:
                expected = reference.ports(configuration, velocities, accelerations)
            if "efforts_per_mass" in kernel.outputs.shapes:
                expected |= reference.load_ports(configuration, velocities, accelerations)
            given = inputs | {n: expected[n].value for n in kernel.inputs.shapes if n in expected}
            status = run_cycle(kernel.address, state, x, v, a, kernel.inputs.pack(**given), outputs)
            statuses.add(status)
            if status:
                continue
            found = given | {n: kernel.outputs.view(outputs, n) for n in kernel.outputs.shapes}
            for name, errors in derivatives.items():
                arguments = {"x": x, "v": v, "a": a} | given
                error = _derivative_error(kernel, state, name, found, arguments, random)
                errors.append(error * float(found["margin"]) ** 2)
            if "factors" in found:
                found["mass"] = np.tril(mass_from_factors(found.pop("factors")))
            if "a" in found:
                # Accelerations are ill-conditioned, so their efforts are compared instead.
                accelerations += reference.loop_map(configuration) @ (found.pop("a") - a)
                expected = reference.ports(configuration, velocities, accelerations)
            tolerance = _TOLERANCE / found["margin"] ** 2
            tolerance += _reference_error(configuration, kernel.coordinates)
            for name in sorted(found.keys() - inputs.keys() - derivatives.keys() - _DIAGNOSTICS):
                value, scale, projector = expected[name]
                if projector is not None:
                    found[name] = projector @ found[name]
                size = max(1.0, np.abs(value / scale).max())
                error = np.abs((found[name] - value) / scale).max() / size
                if not error <= tolerance:
                    raise _mismatch(name, error)
    for name, errors in derivatives.items():
        # A single difference may straddle the jump of dry friction.
        if errors and not (error := float(np.median(errors))) <= _DIFFERENCE_TOLERANCE:
            raise _mismatch(name, error)
    if statuses.isdisjoint({Status.SUCCESS, Status.MASSLESS}):
        raise SingularityError(
            f"the loops of {robot.name} cannot be solved for the coordinates "
            f"({listing(kernel.coordinates.names)}) near home, which is singular or nearly so; "
            "give <home> positions that are clear of it, or more digits for the geometry"
        )


def _derivative_error(
    kernel: Kernel,
    state: Floats,
    port: str,
    found: dict[str, Floats],
    arguments: dict[str, Floats],
    random: np.random.Generator,
) -> float:
    """Compare the port `p_by_q` with a central difference of `p`, which is itself verified."""
    output, argument = port.split("_by_")
    scale = np.abs(arguments[argument]).max() if argument == "efforts" else kernel.coordinates.scale
    step = _DIFFERENCE * scale * random.normal(size=len(arguments[argument]))
    ends = []
    for sign in (1, -1):
        given = arguments | {argument: arguments[argument] + sign * step}
        x, v, a = (given.pop(name)[None] for name in "xva")
        inputs, only = kernel.inputs.pack(**given), [output]
        results = kernel.along(state.copy(), x, v, a, inputs, only=only, skip_failures=True)
        ends.append(results.outputs[output][0])
    error = (ends[0] - ends[1]) / 2 - found[port] @ step
    if output == "efforts" and "jacobian_transposed" in found:
        error = found["jacobian_transposed"] @ error
    size = (np.abs(found[port]) @ np.abs(step) + _DIFFERENCE * np.abs(found[output])).max()
    return float(np.nan_to_num(np.abs(error).max() / (size or 1.0)))


def _random_load(
    kernel: Kernel, options: Mapping[str, float], random: np.random.Generator
) -> tuple[Payload, dict[str, Floats]]:
    """Return a payload, and values for those inputs that do not depend on the motion."""
    robot, ports = kernel.robot, kernel.inputs.shapes
    size, mass = robot.system.size, robot.system.tree.mass[:-1].max() or 1.0
    mass *= robot.mechanism.task is not None and "payload" in ports
    spread = random.normal(0.0, 0.3 * size, (3, 3))
    center = random.normal(0.0, 0.3 * size, 3) * bool(mass)
    payload = Payload(mass, center, mass * spread @ spread.T)
    values = {
        "payload": payload.parameters,
        "wrench": random.normal(0.0, mass * size * np.repeat([1.0, size], 3)),
        "in_task_frame": np.array(0.0),
        "damping_time": np.array(1e-3),
        "body_weights": np.ones(len(robot.joints)),
        "joint_weights": np.ones(len(robot.joints)),
    }
    if options.get("moving_base"):
        values["base"] = random.normal(size=(3, 3)) * [[1.0], [1.0], [size]]
    if options.get("scaled_masses"):
        values["mass_scales"] = random.uniform(0.5, 2.0, len(robot.mechanism.links))
    return payload, {name: value for name, value in values.items() if name in ports}


def _walk(
    home: Configuration, coordinates: Coordinates, random: np.random.Generator
) -> Iterator[Configuration]:
    """Yield closed configurations in a random direction from home, short of any singularity.

    Beyond one, the coordinates would stand for another assembly mode.
    """

    def conditioning(configuration: Configuration) -> float:
        equations = np.vstack([configuration.jacobian, coordinates.jacobian(configuration)])
        return float(singular_values(equations)[-1])

    at_home, configuration = conditioning(home), home
    # Near a pitch of ±90°, the distance to gimbal lock is the inverse of J's largest entry.
    length = min(at_home, 1 / np.abs(coordinates.jacobian(home)).max(initial=1.0))
    direction = random.normal(size=home.system.joint_count)
    for _ in range(_STEPS):
        direction = configuration.tangents @ (direction @ configuration.tangents)
        direction *= length / _STEPS / np.linalg.norm(direction)
        configuration = close_loops(configuration.stepped(direction))
        if not configuration.is_closed or conditioning(configuration) < at_home / 2:
            return
        yield configuration


def _reference_error(configuration: Configuration, coordinates: Coordinates) -> float:
    """Estimate the relative error of the reference's own accelerations.

    It matters beside a flat parallelogram and near gimbal lock, which do not lower the margin.
    """
    rank = configuration.system.joint_count - configuration.tangents.shape[1]
    gain = np.abs(coordinates.jacobian(configuration)).max()
    residual = max(_REFERENCE_RESIDUAL, configuration.residual_norm)
    return float(residual * max(gain, 1 / configuration.least_singular_value(rank)) ** 3)


def _mismatch(port: str, error: float) -> MechanismError:
    return MechanismError(
        f"the generated code's values of '{port}' differ from the general solver's by {error:.2g}, "
        "so it is not used. Both lose precision where the loops are nearly singular or nearly "
        "bind: give <home> positions farther from singularities, or more digits for the geometry"
    )
