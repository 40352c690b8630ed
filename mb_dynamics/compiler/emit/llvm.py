"""Writes a program as LLVM IR. Lanes become vectors, which LLVM fits to the CPU's registers."""

from mb_dynamics.compiler.emit.trigonometry import SMALL_ANGLE, cos_and_sin, incremented
from mb_dynamics.compiler.emit.vector_ir import Instructions, Value
from mb_dynamics.compiler.emit.walk import Writer, use_counts
from mb_dynamics.compiler.signature import ARRAYS, FUNCTION, MOST_ITERATIONS, Status
from mb_dynamics.compiler.symbolic.expressions import Expr, Node
from mb_dynamics.compiler.symbolic.program import AtMost, Check, Place, Program, padded


def to_llvm(program: Program) -> tuple[str, list[float]]:
    """Return the IR, and the values of its table of constants."""
    writer = _LlvmWriter(program)
    writer.write_body()
    writer.lines.append(f"ret i32 {Status.SUCCESS:d}")
    arguments = ", ".join(f"double* %{array}" for array in ARRAYS)
    head = f"define i32 @{FUNCTION}({arguments}, double %final) nounwind"
    return writer.ir.function(head), writer.ir.table


class _LlvmWriter(Writer):
    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.ir = Instructions(self.lines)
        self._uses = use_counts(program)
        self._values: dict[Node, Value] = {}
        self._turns: dict[Expr, tuple[Value, Value]] = {}
        angles = {node.operands[0] for node in self._uses if node.operation in ("sin", "cos")}
        #: The unknowns that are angles, by their index.
        self._angles = {i: u.symbol for i, u in enumerate(program.unknowns) if u.symbol in angles}

    def node(self, node: Node) -> None:
        if node.operation != "constant":
            self._values[node] = self._computed(node, padded(node.lanes))

    def begin_loop(self) -> None:
        """Newton's steps are nearly always tiny, so the loop carries each angle's cosine and sine
        and updates them. Only after a longer step does it restart, and compute them anew."""
        ir, unknowns = self.ir, self.program.unknowns
        firsts = [self._value(u.first, padded(u.symbol.node.lanes)) for u in unknowns]
        self.lines += ["br label %start", "start:", "%done = phi i32 [0, %entry], [%more, %step]"]
        starts = [ir.phi(value, "entry", f"next{i}", "step") for i, value in enumerate(firsts)]
        turns = {index: cos_and_sin(ir, starts[index]) for index in self._angles}
        self.lines += ["br label %newton", "newton:"]
        self.lines.append("%steps = phi i32 [%done, %start], [%more, %update]")
        for index, unknown in enumerate(unknowns):
            value = ir.phi(starts[index], "start", f"next{index}", "update")
            self._values[unknown.symbol.node] = value
        for index, (cos, sin) in turns.items():
            cos = ir.phi(cos, "start", f"cos{index}", "update")
            self._turns[self._angles[index]] = cos, ir.phi(sin, "start", f"sin{index}", "update")

    def end_loop(self) -> None:
        ir, angles = self.ir, self._angles
        nexts = [self._value(u.next, padded(u.symbol.node.lanes)) for u in self.program.unknowns]
        self.lines += [
            f"br {self._all_hold(self.program.converged)}, label %closed, label %again",
            "again:\n%more = add i32 %steps, 1",
            f"%may_go_on = icmp ule i32 %more, {MOST_ITERATIONS}",
            "br i1 %may_go_on, label %step, label %open",
            f"open:\nret i32 {Status.NOT_REACHED:d}\nstep:",
        ]
        for index, value in enumerate(nexts):
            ir.define(f"next{index}", value)
        changes = {i: ir.binary("fsub", nexts[i], self._values[angles[i].node]) for i in angles}
        are_small = ir.all_of(
            ir.binary("fcmp ole", ir.intrinsic("fabs", change), ir.like(change, SMALL_ANGLE))
            for change in changes.values()
        )
        self.lines += [f"br {are_small}, label %update, label %start", "update:"]
        for index, change in changes.items():
            cos, sin = incremented(ir, *self._turns[angles[index]], change)
            ir.define(f"cos{index}", cos)
            ir.define(f"sin{index}", sin)
        self.lines += ["br label %newton", "closed:"]

    def check(self, check: Check) -> None:
        passed, label = self._all_hold(check.conditions), check.status.name
        self.lines += [
            f"br {passed}, label %past_{label}, label %failed_{label}",
            f"failed_{label}:",
        ]
        least = self.ir.constant([check.applies_from])
        applies = self.ir.binary("fcmp oge", Value("%final", 1), least)
        self.lines.append(f"br {applies}, label %{label}, label %past_{label}")
        self.lines += [f"{label}:", f"ret i32 {check.status:d}", f"past_{label}:"]

    def store(self, place: Place, value: Expr) -> None:
        self.ir.store(self._value(value, padded(place.lanes)), f"%{place.array}", place.offset)

    def _all_hold(self, conditions: list[AtMost]) -> Value:
        widths = [padded(max(side.node.lanes for side in condition)) for condition in conditions]
        return self.ir.all_of(
            self.ir.binary("fcmp ole", self._value(value, width), self._value(bound, width))
            for (value, bound), width in zip(conditions, widths, strict=True)
        )

    def _value(self, value: Expr, width: int) -> Value:
        if value.is_constant:
            lanes = value.probes[0].tolist()
            return self.ir.constant(lanes + lanes[-1:] * (width - len(lanes)))
        found = self.ir.widened(self._values[value.node], width)
        return self.ir.negated(found) if value.negated else found

    def _computed(self, node: Node, width: int) -> Value:
        ir = self.ir
        if node.operation in ("add", "subtract"):
            return self._sum(node, width)
        operands = [
            self._value(o, padded(o.node.lanes) if node.operation in ("lane", "pack") else width)
            for o in node.operands
        ]
        match node.operation:
            case "load":
                return ir.load(f"%{node.detail.array}", node.detail.offset, width)
            case "final":
                return Value("%final", 1)
            case "iterations":
                return ir.emit("sitofp i32 %steps to double", 1)
            case "cut":
                return operands[0]
            case "lane":
                return ir.lane(operands[0], node.detail)
            case "pack":
                return ir.pack(operands + operands[-1:] * (width - len(operands)))
            case "multiply":
                return ir.binary("fmul", *operands)
            case "reciprocal":
                return ir.binary("fdiv", ir.constant([1.0] * width), operands[0])
            case "cos" | "sin":
                if node.operands[0] not in self._turns:
                    self._turns[node.operands[0]] = cos_and_sin(ir, operands[0])
                return self._turns[node.operands[0]][node.operation == "sin"]
            case "abs" | "sqrt":
                return ir.intrinsic("fabs" if node.operation == "abs" else "sqrt", *operands)
            case "min":
                return ir.select(ir.binary("fcmp olt", *operands), *operands)
            case "tanh":
                lanes = [ir.call("tanh", ir.lane(operands[0], lane)) for lane in range(width)]
                return ir.pack(lanes) if width > 1 else lanes[0]
            case "sign":
                moving = ir.binary("fcmp ogt", ir.intrinsic("fabs", operands[0]), operands[1])
                sign = ir.intrinsic("copysign", ir.constant([1.0] * width), operands[0])
                return ir.select(moving, sign, ir.constant([0.0] * width))
        raise NotImplementedError(node.operation)

    def _sum(self, node: Node, width: int) -> Value:
        """Fuse multiply-adds here, because LLVM's own choice would vary with the vector width."""
        first, second = node.operands
        terms = (first, second if node.operation == "add" else -second)
        for product, rest in (terms[::-1], terms):
            if product.node.operation == "multiply" and self._uses[product.node] == 1:
                left, right = product.node.operands
                factors = (-left if product.negated else left, right, rest)
                return self.ir.intrinsic("fmuladd", *(self._value(f, width) for f in factors))
        instruction = "fadd" if node.operation == "add" else "fsub"
        return self.ir.binary(instruction, self._value(first, width), self._value(second, width))
