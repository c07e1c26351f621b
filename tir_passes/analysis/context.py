"""What an analysis needs to know about the surroundings of a statement."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.integers.facts import Facts


@dataclass(frozen=True)
class Context:
    bases: Mapping[ir.Var, ir.Var] = field(default_factory=dict)  # the buffer behind each view
    facts: Facts = field(default_factory=Facts)
    # Whether the user wrote its parallel loops, and so promised that they are independent.
    promised: bool = True

    def inside(self, loop: tirx.For) -> "Context":
        return Context(self.bases, self.facts.inside(loop), self.promised)

    def unpromised(self) -> "Context":
        """The context for asking whether a loop that the compiler made could be parallel."""
        return replace(self, promised=False)

    def base(self, buffer: ir.Var) -> ir.Var:
        return self.bases.get(buffer, buffer)
