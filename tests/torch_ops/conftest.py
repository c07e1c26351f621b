import itertools

import pytest

_numbers = itertools.count()


@pytest.fixture
def op_of(torch):
    """Makes an operator with a new name."""
    return lambda kernel: kernel.torch_op(f"tests::op_{next(_numbers)}")


@pytest.fixture
def compiled(torch):
    """`torch.compile` of a whole graph. Its `graphs` counts how often it has compiled."""
    from torch._dynamo.testing import CompileCounterWithBackend

    def compile(function, backend="aot_eager"):
        counter = CompileCounterWithBackend(backend)
        made = torch.compile(function, fullgraph=True, dynamic=True, backend=counter)
        made.graphs = counter.graphs
        return made

    torch.compiler.reset()
    return compile
