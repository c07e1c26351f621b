"""The cache of binaries on disk."""

import dataclasses
import errno
import os
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ascend_lang.device import build, cache
from tests.device.doubles.fixtures import forget_the_machine
from tests.device.texts import SCALE

PART = "Ascend950PR_9589"
RANK = f"""
from ascend_lang.device import build
from tests.device.texts import SCALE
print("started", flush=True)
assert build.binary_for(SCALE, {PART!r}).endswith(SCALE.source.encode())
"""


def binary(part=PART, **fields):
    return build.binary_for(dataclasses.replace(SCALE, **fields), part)


def entries():
    return sorted(cache.folder().glob("*.bin"))


def start_rank(scratch):
    command, environment = [sys.executable, "-c", RANK], os.environ | {"TMPDIR": str(scratch)}
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, process_group=0)


def wait_for_a_build(cann):
    deadline = time.monotonic() + 120
    while not cann.builds:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_an_entry_is_reused_until_its_key_changes(cann, monkeypatch):
    def builds(*args, **fields):
        before = len(cann.builds)
        forget_the_machine()
        binary(*args, **fields)
        return len(cann.builds) - before

    assert [builds(), builds(), builds(ub_bytes=128)] == [1, 0, 0]
    assert builds(source=SCALE.source + "\n") == builds(flags=("-g",)) == 1
    assert builds("Ascend950PR_9579") == 1
    (cann.home / "compiler" / "version.info").write_text("Version=9.2.0\n")
    assert builds() == 1
    compiler = cann.home / "bin" / "bisheng"
    compiler.write_text(compiler.read_text() + "# patched, with the same version line")
    assert builds() == 1
    monkeypatch.setattr(build, "_COMPILE_FLAGS", (*build._COMPILE_FLAGS, "-O3"))
    assert builds() == 1
    monkeypatch.setattr(cache, "_VERSION", 2)
    assert [builds(), builds()] == [1, 0]


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-1], lambda old: old[:50] + b"?" + old[51:]],
    ids=["emptied", "cut", "changed"],
)
def test_a_damaged_entry_is_built_again(cann, damage):
    right = binary()
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert binary() == binary() == right and len(cann.builds) == 2


def test_another_keys_entry_is_not_taken(cann):
    cache.get("a", lambda: b"first")
    cache.get("b", lambda: b"second")
    one, other = entries()
    other.write_bytes(one.read_bytes())
    assert {cache.get("a", lambda: b"first"), cache.get("b", lambda: b"second")} == {
        b"first",
        b"second",
    }


def test_of_ranks_that_start_together_one_builds(cann, tmp_path):
    (hold := cann.home / "hold").touch()
    ranks = [start_rank(tmp_path) for _ in range(3)]
    for rank in ranks:
        rank.stdout.readline()
    wait_for_a_build(cann)
    hold.unlink()
    assert [rank.wait(120) for rank in ranks] == [0, 0, 0]
    assert len(cann.builds) == 1


def test_of_threads_that_start_together_one_builds(cann):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: binary(), range(4)))) == 1
    assert len(cann.builds) == 1


def test_a_rank_that_is_killed_while_it_builds_blocks_nobody(cann, tmp_path):
    (hold := cann.home / "hold").touch()
    rank = start_rank(tmp_path)
    wait_for_a_build(cann)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(binary)
        rank.send_signal(signal.SIGKILL)  # its compiler lives on, and must not hold the lock
        rank.wait()
        while len(cann.builds) < 2 and not waiting.done():
            time.sleep(0.02)
        hold.unlink()
        assert waiting.result().endswith(SCALE.source.encode())


def test_only_the_owner_can_read_or_write(cann):
    before = os.umask(0)
    try:
        binary()
    finally:
        os.umask(before)
    paths = [cache.folder(), *cache.folder().iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600, 0o600]


def test_a_folder_that_others_can_write_is_not_read(cann):
    cache.get("key", lambda: b"planted")
    cache.folder().chmod(0o777)
    with pytest.warns(RuntimeWarning, match="other users can write"):
        assert cache.get("key", lambda: b"built") == b"built"


def test_a_folder_that_cannot_be_made_only_costs_a_build(cann):
    cann.cache.touch()
    with pytest.warns(RuntimeWarning, match="set ASCEND_LANG_CACHE_DIR"):
        assert binary().endswith(SCALE.source.encode())


def test_a_user_without_a_home_gets_no_folder_named_tilde(monkeypatch, tmp_path):
    for name in ("ASCEND_LANG_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 2**31 - 7)  # as in many containers
    monkeypatch.chdir(tmp_path)
    with pytest.warns(RuntimeWarning, match="no home"):
        assert cache.get("key", lambda: b"built") == b"built"
    assert not list(tmp_path.iterdir())


def test_a_read_only_folder_still_gives_its_entries(cann, monkeypatch):
    def refuse(*args, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    cache.get("old", lambda: b"stored")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)  # permissions would not stop root
        assert cache.get("old", lambda: b"built") == b"stored"
        with pytest.warns(RuntimeWarning, match="Read-only file system"):
            assert cache.get("new", lambda: b"built") == b"built"


def test_the_folder_follows_the_environment(monkeypatch, tmp_path):
    monkeypatch.delenv("ASCEND_LANG_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    assert cache.folder() == tmp_path / ".cache/ascend-lang/binaries-v1"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "x"))
    assert cache.folder() == tmp_path / "x/ascend-lang/binaries-v1"
