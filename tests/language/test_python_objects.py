"""A run-time body is parsed once, so it may read older Python objects but not change them."""

import sys

import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.cases import cell, same

MODULE = """
import array, collections, contextlib, dataclasses, enum, fractions, functools, io, itertools
import logging, math, pathlib, random, re, types, weakref

total, log, big, rows = 0, [], np.zeros(2**20), [[k] for k in range(10_000)]
state = types.ModuleType("state")
state.items = []

class Box:
    count, shared = 0, []
    def __init__(self):
        self.n, self.inner = 2, {"deep": [[]]}
    def bump(self):
        self.n += 1
    @classmethod
    def bump_all(cls):
        cls.count += 1
    @property
    def ticket(self):
        log.append(0)
    @functools.cached_property
    def square(self):
        return self.n**2
    def __getitem__(self, key):
        self.n += 1

@dataclasses.dataclass(slots=True)
class Slotted:
    n: int = 2

class Colour(enum.Flag):
    RED, BLUE = 1, 2

def bump():
    global total
    total += 1

def counter():
    n = 0
    def step():
        nonlocal n
        n += 1
    return step

def remember(seen=[]):
    seen.append(0)

def draw():
    import random
    return random.random()

def zeros():
    for _ in range(9):
        yield 0

def fresh(n):
    made = []
    made += range(n)
    return made

@functools.cache
def cached(n):
    return n * n

@functools.singledispatch
def generic(n):
    return n

@contextlib.contextmanager
def logged():
    log.append(0)
    yield

@T.macro
def push(to):
    to.append(0)

@T.macro
def push_global():
    log.append(0)

@T.macro
def push_default(to=[]):
    to.append(0)
"""
KERNEL = """
@T.prim_func
def main(X: T.Tensor((4,), "int32"), Y: T.Tensor((4,), "int32")):
    with T.Kernel(1) as core:
        {before}
        {opener}
            {statement}
"""
X = np.arange(4, dtype="int32")


def parsed(before, statement, opener="for t in range(4):", **names):
    text = MODULE + KERNEL.format(before=before, opener=opener, statement=statement)
    return cell(text, **names)["main"]


def assert_refused(before, statement, *opener, **names):
    with pytest.raises(al.KernelError, match="Python object") as caught:
        parsed(before, statement, *opener, **names)
    assert (caught.value.code, caught.value.locations[0].text) == ("rebinding", statement)


@pytest.mark.parametrize(
    ("before", "statement"),
    [
        ("a = [0, 0]", "a.append(X[t]), a.pop(0)"),
        ("a = [1, 2]", "a.reverse()"),
        ("a = [1]", "a += [1]"),
        ("a = [0.0]", "a[0] = -0.0"),
        ("a = []", "b = a; b.append(1)"),
        ("a = []; add = a.append", "add(1)"),
        ("a = []; add = functools.partial(list.append, a)", "add(1)"),
        ("a = []; add = lambda: a.append(1)", "add()"),
        ("a = ([], 1)", "a[0].append(1)"),
        ("a = {}", "a.setdefault('k', 1)"),
        ("a = set()", "a.add(1)"),
        ("a = collections.deque([1, 2])", "a.rotate()"),
        ("a = collections.OrderedDict(p=1, q=2)", "a.move_to_end('p')"),
        ("a = collections.Counter(p=1)", "a.update('p')"),
        ("a = bytearray(2)", "a[0] += 1"),
        ("a = array.array('i', [1, 2])", "a.reverse()"),
        ("a = np.zeros(4)", "np.add(a, 1, out=a)"),
        ("a = np.zeros((4, 4))[::2, 1]", "a.fill(1)"),
        ("a = iter([1, 1, 1, 1])", "Y[t] = next(a)"),
        ("a = iter(range(9))", "p, q = zip(range(2), a)"),
        ("a = iter(np.arange(9))", "Y[t] = next(a)"),
        ("a = itertools.count()", "Y[t] = next(a)"),
        ("a = itertools.cycle([1, 2])", "Y[t] = next(a)"),
        ("a = zeros(); next(a)", "Y[t] = next(a)"),
        ("a = (k for k in [1, 2])", "Y[t] = sum(a)"),
        ("a = io.StringIO('1\\n2')", "a.readline()"),
        ("a = random.Random(0)", "a.random()"),
        ("a = np.random.default_rng(0)", "a.integers(9)"),
        ("pass", "random.randint(0, 9)"),
        ("pass", "np.random.rand()"),
        ("pass", "draw()"),
        ("pass", "from random import random as r; r()"),
        ("a = Box()", "a.bump()"),
        ("a = Box()", "a.n += 1"),
        ("a = Box()", "setattr(a, 'new', 1)"),
        ("a = Box()", "a.inner['deep'][0].append(1)"),
        ("a = Box()", "a.ticket"),
        ("a = Box()", "a[0]"),
        ("a = Slotted()", "a.n = 3"),
        ("a = types.SimpleNamespace(n=1)", "a.n = 3"),
        ("a = memoryview(bytearray(2))", "a[0] = 1"),
        ("a = Box(); b = weakref.ref(a)", "b().bump()"),
        ("a = Box(); b = weakref.proxy(a)", "b.bump()"),
        ("a = counter()", "a()"),
        ("pass", "Box.bump_all()"),
        ("pass", "Box().shared.append(1)"),
        ("pass", "bump()"),
        ("pass", "remember()"),
        ("pass", "log.append(1)"),
        ("pass", "state.items.append(1)"),
        ("pass", "state.new = 1"),
        ("a = []", "push(a)"),
        ("pass", "push_global()"),
        ("pass", "push_default()"),
        ("pass", "with logged(): pass"),
        ("pass", "big[7] += 1"),
        ("pass", "rows[-1].append(1)"),
    ],
)
def test_a_change_in_a_loop_is_refused(before, statement):
    assert_refused(before, statement)


@pytest.mark.parametrize(
    ("opener", "statement"),
    [
        ("if core == 0:", "a.append(1)"),
        ("while X[0] > 0:", "a.append(1)"),
        ("for t in T.Pipelined(4, num_stages=2):", "a.append(1)"),
        ("for t in T.Parallel(4):", "a.append(1)"),
        ("with T.SimtVF(4):", "T.get_thread_binding() and a.append(1)"),
        ("if True:", "Y[0] = X[0] or a.pop()"),
        ("if True:", "Y[0] = 1 if X[0] else a.pop()"),
        ("if True:", "Y[0] = 0 < X[0] < a.pop()"),
        ("if True:", "Y[0], = [X[0] and b.pop() for b in [a]]"),
    ],
)
def test_a_change_under_any_run_time_condition_is_refused(opener, statement):
    assert_refused("a = [1, 2]", statement, opener)


@pytest.mark.parametrize("statement", ["a.add_(1)", "torch.rand(1)", "torch.rand(1, generator=g)"])
def test_torch_objects(torch, statement):
    assert_refused("a, g = torch.zeros(2), torch.Generator()", statement, torch=torch)


@pytest.mark.parametrize(
    ("before", "statement"),
    [
        ("pass", "a = []; a.append(4); Y[t] = a.pop()"),
        ("pass", "a = Box(); a.bump(); a.bump(); Y[t] = a.n"),
        ("pass", "Y[t] = len(fresh(4)) + next(zeros())"),
        ("pass", "Y[t] = cached(2)"),
        ("pass", "Y[t] = generic(4)"),
        ("a = Box()", "Y[t] = a.square"),
        ("a = {'k': [3, 1]}", "Y[t] = sum(sorted(a['k'])) * len(a.items())"),
        ("a = collections.deque([1, 3])", "Y[t] = sum(a)"),
        ("a = np.array([1, 3])", "Y[t] = int(np.sum(a) * np.prod(a.shape)) // 2; str(a)"),
        ("pass", "Y[t] = 4 + int(big[9]) + rows[0][0]"),
        ("pass", "Y[t] = (Colour.RED | Colour.BLUE).value + 1"),
        ("a = pathlib.Path('abcd')", "Y[t] = len(str(a))"),
        ("a = fractions.Fraction(9, 2)", "Y[t] = math.floor(a)"),
        ("a = logging.getLogger('case')", "a.debug('parsed'); print('parsed'); Y[t] = 4"),
        ("pass", "Y[t] = len(re.findall('a|new pattern', 'aaaa'))"),
        ("pass", "Y[t] = np.random.default_rng(0).integers(4, 5)"),
        ("a = []; a.append(1); bump(); bump(); bump()", "Y[t] = a[0] + total"),
    ],
)
def test_reading_and_new_objects_are_fine(before, statement):
    same(al.compile(parsed(before, statement), out_idx=1)(X), 4)


def test_an_object_may_change_between_run_time_bodies():
    statement = "a.append(k)\n            if X[k] > 1: Y[k] = sum(a)\n            else: Y[k] = 9"
    main = parsed("a = []", statement, "for k in T.unroll(4, explicit=True):")
    same(al.compile(main, out_idx=1)(X), [9, 9, 3, 6])


def test_large_objects_are_not_read_again_for_each_branch():
    def calls(branches):
        count = 0

        def profile(*_):
            nonlocal count
            count += 1

        opener = f"for k in T.unroll({branches}, explicit=True):"
        sys.setprofile(profile)
        try:
            parsed("pass", "if X[0] == k: Y[0] = rows[k][0]", opener)
        finally:
            sys.setprofile(None)
        return count

    assert calls(20) < 1.5 * calls(1)
