"""Random kernels that also gather, scatter, promise, count, and load into cleared tiles."""

import random

from tests.tir_passes.sync.random_kernels import ROWS, Writer


def indirect_kernel(seed):
    return IndirectWriter(random.Random(seed)).kernel()


class IndirectWriter(Writer):
    def statements(self):
        own = [self.gather, self.scatter, self.scatter, self.in_place, self.compact, self.cleared]
        return super().statements() + own

    def fresh(self, prefix):
        return f"{prefix}{len(self.source)}"

    def rows(self):
        """A list in the UB. Its entries often repeat, and some are negative."""
        at, count = self.fresh("at"), self.rng.choice([3, ROWS + 1])
        self.emit(
            f'{at} = T.alloc_shared(({self.height},), "int32")', f"{at} = [0] * {self.height}"
        )
        with self.indented(f"for i in range({self.height}):"):
            self.emit(f"{at}[i] = (X[core, i, 0] + {self.element_or_zero()}) % {count} - 1")
        return at

    def element_or_zero(self):
        return self.element() if self.defined else "0"

    def gather(self):
        at, name, tensor = self.rows(), self.rng.choice(self.buffers), self.rng.choice("XY")
        self.emit(
            f"T.copy({tensor}[core, {at}], {name}, pad_value=7)",
            f"{name}[...] = np.where(np.c_[{at}] < 0, 7, {tensor}[core, {at}])",
        )
        self.defined.add(name)

    def scatter(self):
        name, at = self.readable(), self.rows()
        loop = f"for i in range({self.height}):\n    if {at}[i] >= 0:\n        "
        by_list = f"T.copy({name}, Y[core, {at}])"
        self.emit(
            self.rng.choice([by_list, f"{loop}T.copy({name}[i], Y[core, {at}[i]])"]),
            f"{loop}Y[core, {at}[i]] = {name}[i]",
        )

    def in_place(self):
        """The promise is true of this loop, and not of those around it."""
        k, state, stages = self.fresh("k"), self.fresh("state"), self.rng.randint(1, 3)
        row = f"Y[core, (X[core, 0, 0] + 3 * {k}) % {ROWS}]"
        self.emit(
            f'{state} = T.alloc_shared(({self.width},), "int32")\n'
            f"for {k} in T.Pipelined(m, num_stages={stages}):\n"
            f"    T.assume_no_conflict(Y, level={len(self.counters)})\n"
            f"    T.copy({row}, {state})\n"
            f"    for j in T.Parallel({self.width}):\n"
            f"        {state}[j] += {k}\n"
            f"    T.copy({state}, {row})",
            f"for {k} in range(m):\n    {row} += {k}",
        )

    def compact(self):
        c = self.fresh("c")
        self.emit(f'{c} = T.alloc_var("int32", 4)', f"{c} = 4")
        with self.indented("for i in range(4):"):
            for _ in range(2):
                with self.indented(f"if X[core, i, {self.rng.randrange(3)}] > -50:"):
                    steps = [f"Y[core, {c} + {self.rng.randint(0, 1)}, 0] = i + {len(self.source)}"]
                    steps += self.rng.choice([[f"{c} += 1"]] * 4 + [[], [f"{c} -= i % 2"]])
                    self.emit("\n".join(self.rng.sample(steps, len(steps))))

    def cleared(self):
        name, (row, _) = self.rng.choice(self.buffers), self.row()
        corner = f"{row}, {self.rng.choice(['0', '2', 'n - 3'])}"
        self.emit(
            f"T.fill({name}, 5)\nT.copy(X[core, {corner}], {name})",
            f"load({name}, X[core], {corner}, 5)",
        )
        self.defined.add(name)
