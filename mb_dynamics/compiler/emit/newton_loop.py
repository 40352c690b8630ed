"""The control flow of Newton's method in LLVM IR.

Its steps are nearly always tiny, so the sines and cosines of the unknowns go round the loop with
them, and are only nudged. After a longer step they are computed afresh.
"""

from mb_dynamics.compiler.emit.trigonometry import SMALL_ANGLE, cos_and_sin, nudged
from mb_dynamics.compiler.emit.vector_ir import Instructions, Value
from mb_dynamics.compiler.signature import Status
from mb_dynamics.compiler.symbolic.program import MOST_ITERATIONS


class NewtonLoop:
    #: The number of steps taken so far.
    STEPS = "i32 %steps"

    def __init__(self, ir: Instructions, lines: list[str]) -> None:
        self._ir, self._lines = ir, lines
        self._values: list[Value] = []
        self._turns: dict[int, tuple[Value, Value]] = {}

    def begin(
        self, firsts: list[Value], are_angles: list[bool]
    ) -> tuple[list[Value], dict[int, tuple[Value, Value]]]:
        """Returns the unknowns within the loop, and by index the angles' cosines and sines."""
        self._lines += [
            "br label %afresh",
            "afresh:",
            "%fresh_steps = phi i32 [0, %entry], [%more, %judge]",
        ]
        fresh = [self._phi(value, "entry", f"next{i}", "judge") for i, value in enumerate(firsts)]
        turns = {i: cos_and_sin(self._ir, value) for i, value in enumerate(fresh) if are_angles[i]}
        self._lines += [
            "br label %newton",
            "newton:",
            "%steps = phi i32 [%fresh_steps, %afresh], [%more, %nudge]",
        ]
        self._values = [self._phi(v, "afresh", f"next{i}", "nudge") for i, v in enumerate(fresh)]
        for index, (cos, sin) in turns.items():
            self._turns[index] = (
                self._phi(cos, "afresh", f"cos{index}", "nudge"),
                self._phi(sin, "afresh", f"sin{index}", "nudge"),
            )
        return self._values, self._turns

    def end(self, converged: Value, nexts: list[Value]) -> None:
        """What follows runs once the loop has converged."""
        ir = self._ir
        self._lines += [
            f"br {converged}, label %closed, label %again",
            "again:",
            "%more = add i32 %steps, 1",
            f"%patient = icmp ule i32 %more, {MOST_ITERATIONS}",
            "br i1 %patient, label %judge, label %open",
            f"open:\nret i32 {Status.NOT_REACHED:d}",
            "judge:",
        ]
        for index, value in enumerate(nexts):
            self._define(f"next{index}", value)
        changes = {i: ir.binary("fsub", nexts[i], self._values[i]) for i in self._turns}
        are_small = ir.all_of(
            ir.binary("fcmp ole", ir.intrinsic("fabs", change), ir.like(change, SMALL_ANGLE))
            for change in changes.values()
        )
        self._lines += [f"br {are_small}, label %nudge, label %afresh", "nudge:"]
        for index, change in changes.items():
            cos, sin = nudged(ir, *self._turns[index], change)
            self._define(f"cos{index}", cos)
            self._define(f"sin{index}", sin)
        self._lines += ["br label %newton", "closed:"]

    def _phi(self, first: Value, first_block: str, later: str, later_block: str) -> Value:
        sources = f"[{first.name}, %{first_block}], [%{later}, %{later_block}]"
        return self._ir.emit(f"phi {first.type} {sources}", first.width)

    def _define(self, name: str, value: Value) -> None:
        self._lines.append(f"%{name} = bitcast {value} to {value.type}")
