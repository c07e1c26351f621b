"""`Target` is a plain value, and is made only from a part that exists."""

import dataclasses
import pickle

import pytest

from ascend_lang.hardware.target import Memory, Pipe, Target

SMALL = "Ascend950PR_9579"


@pytest.mark.parametrize("name", [None, "ascend", "auto", "Ascend950PR_9589"])
def test_the_default_part_has_64_cores(name):
    target = Target(name)
    assert target == Target()
    assert (target.name, target.vector_cores, target.cube_cores) == ("Ascend950PR_9589", 64, 32)


def test_parts_are_compared_and_hashed_by_value():
    assert Target(Target(SMALL)) == Target(SMALL) != Target()
    assert len({Target(SMALL), Target(SMALL), Target("Ascend950PR_957b")}) == 2


def test_a_target_cannot_be_changed():
    target = Target()
    with pytest.raises(dataclasses.FrozenInstanceError):
        target.vector_cores = 8
    with pytest.raises(TypeError):
        target.memories[Memory.UB] = None


def test_a_target_survives_pickling_and_its_repr():
    target = Target(SMALL)
    assert pickle.loads(pickle.dumps(target)) == eval(repr(target)) == target


@pytest.mark.parametrize("name", ["cuda", "", "Ascend910B", SMALL.lower()])
def test_an_unknown_name_lists_the_parts(name):
    with pytest.raises(ValueError, match=f"unknown target '{name}'; the parts are .*{SMALL}"):
        Target(name)


@pytest.mark.parametrize("part", [64, b"ascend", {"kind": "cuda"}])
def test_only_a_string_is_a_name(part):
    with pytest.raises(TypeError, match="a part's name"):
        Target(part)


def test_routes_and_capacities():
    target = Target()
    assert target.route(Memory.GM, Memory.UB).pipe is Pipe.MTE2
    assert target.route(Memory.GM, Memory.GM) is None
    ub = target.memories[Memory.UB]
    assert (ub.usable_bytes(), ub.usable_bytes(with_simt=True)) == (248 << 10, 216 << 10)
