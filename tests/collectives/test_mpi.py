import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ascend_lang as al
from tests.collectives import mpi_job

MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
pytestmark = pytest.mark.skipif(MPIEXEC is None, reason="needs the `mpi` extra")


def run_job(ranks, scenario, folder):
    script = [sys.executable, "-m", "mpi4py", mpi_job.__file__, scenario, str(folder)]
    command = [MPIEXEC, "-n", str(ranks), *script]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, start_new_session=True
    )


@pytest.mark.sweep
def test_ranks_get_the_bits_of_the_local_engine(tmp_path):
    job = run_job(mpi_job.RANKS, "agree", tmp_path)
    assert job.returncode == 0, job.stderr
    mesh = al.Mesh((2, 2))
    local = mpi_job.run_all(mesh)
    for rank in range(mpi_job.RANKS):
        saved = dict(np.load(tmp_path / f"{rank}.npz"))
        np.testing.assert_array_equal(saved.pop("sent"), mesh.bytes_sent)
        expected = [results[rank].tobytes() for results in local if results[rank] is not None]
        assert [array.tobytes() for array in saved.values()] == expected


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("raises", "the user's own mistake"),
        ("exits", "rank 1 has exited"),
        ("absent", "waited 3 s for all ranks to start MPI"),
        ("idle", "rank 0 waited 3 s for all ranks to make a Mesh"),
        ("unequal", "float32 (4,) on device 0, but float32 (5,) on device 1"),
    ],
)
def test_a_failing_rank_ends_the_job_with_a_message(tmp_path, scenario, message):
    job = run_job(2, scenario, tmp_path)
    assert job.returncode != 0
    assert message in job.stderr


def test_the_mesh_must_match_the_job(tmp_path):
    assert "mpiexec -n 2 python -m mpi4py" in run_job(1, "exits", tmp_path).stderr
