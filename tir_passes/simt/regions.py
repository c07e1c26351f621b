"""A SIMT region as the passes of this folder see it.

They share nothing but the TIR. `ir/ops/simt.py` lists the annotations that they leave each other.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from tvm import ir, tirx

from ascend_lang.hardware.target import Target
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.walk import rewrite_regions
from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.regions import SIMT
from ascend_lang.tir_passes.ir.traverse import sequence, statements
from ascend_lang.tir_passes.options import Options, Transform
from ascend_lang.tir_passes.simt.threads import Threads


@dataclass(frozen=True)
class ThreadRegion:
    body: tirx.Stmt  # without its first statement, which names the thread's index
    threads: Threads
    outside: Context  # what holds where the region starts
    options: Options
    span: ir.Span | None

    @property
    def target(self) -> Target:
        return self.options.target

    @property
    def context(self) -> Context:
        """What holds in the body, where the range of the thread's index is known too."""
        facts = self.outside.facts.with_range(self.threads.index, self.threads.count)
        return replace(self.outside, facts=facts)


@memoised  # so that what is memoised about the body serves the next pass too
def _parts(region: tirx.AttrStmt) -> tuple[tirx.Bind, Threads, tirx.Stmt]:
    """The statement that names the thread's index, the threads, and the rest of a region."""
    index, *rest = statements(region.body)
    return index, Threads(int(region.value), index.var), sequence(rest)


def region_pass(rule: Callable[[ThreadRegion], tirx.Stmt]) -> Transform:
    """The pass that replaces the body of each SIMT region by `rule(region)`.

    Needs: `name_thread_index` has run.
    """

    @functools.wraps(rule)
    def transform(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
        def rewritten(region: tirx.AttrStmt, outside: Context) -> tirx.Stmt:
            index, threads, body = _parts(region)
            new = rule(ThreadRegion(body, threads, outside, options, region.span))
            return region.body if new.same_as(body) else sequence([index, new])

        return rewrite_regions(func, SIMT, rewritten)

    return transform
