import ctypes

import numpy as np

from mb_dynamics.compiler.emit.llvm import to_llvm
from mb_dynamics.compiler.machine_code import LoadedCode, compile_ir
from mb_dynamics.compiler.symbolic import derivatives
from mb_dynamics.compiler.symbolic.program import Program


def test_equal_functions_are_one_node():
    program = Program()
    x, y = program.input("point", [1.0, 1.0])
    sin, cos = (program.graph.apply(name, x) for name in ("sin", "cos"))
    assert sin * sin + cos * cos == program.graph.one
    assert x * x - y * y == -((y - x) * (y + x))
    assert x + 1e-9 * y != x


def test_nothing_is_dropped_after_a_division():
    program = Program()
    x, y = program.input("point", [1.0, 1.0])
    assert x + 1e-20 * program.graph.reciprocal(y) != x


def test_forward_and_reverse_derivatives_agree():
    program = Program()
    x, y = program.input("point", [1.0, 1.0])
    value = -(program.graph.apply("cos", x * y) * x - program.graph.pack([x, -y]) * y)
    assert derivatives.gradient(value, [x, y]) == derivatives.gradients([value], [x, y])[0]


def test_sine_and_cosine_are_right_to_the_last_bits():
    program = Program()
    angle = program.load("x", 0, 1.0)
    program.output("turn", [program.graph.apply(f, angle) for f in ("sin", "cos")])
    text, constants = to_llvm(program)
    code = LoadedCode(compile_ir(text), constants)
    kernel = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 6, ctypes.c_double)(code.address)
    angles = np.random.default_rng(0).normal(size=(4, 500)) * [[1e-6], [2], [100], [1e6]]
    angles = np.r_[angles.ravel(), np.pi / 2 * np.arange(-8, 9)]
    found = np.empty((len(angles), 2))
    for row in range(len(angles)):
        assert kernel(0, angles[row:].ctypes.data, 0, 0, 0, found[row].ctypes.data, 1.0) == 0
    np.testing.assert_allclose(found, np.c_[np.sin(angles), np.cos(angles)], rtol=0, atol=1.5e-15)
