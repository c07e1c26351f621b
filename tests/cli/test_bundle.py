import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np

from examples.kernels import quantize_fp8
from tests.cxx.syntax import INCLUDE, assert_valid_cxx

# Stands in for the device: each tensor becomes what the test has put in data/fake<k>.bin.
FAKE_LAUNCH = """for (size_t k = 0; k < Tensors.size(); ++k) std::memcpy(Tensors[k].device,
    Host::load(Host::path("fake", k), Tensors[k].size()).data(), Tensors[k].size());"""


def host_program(folder, launch, kernel):
    text = (folder / "main.asc").read_text()
    text = text.replace('"host.h"', f'"{folder.absolute()}/host.h"')
    return re.sub(r"(\w+)<<<.*>>>(.*)", launch, text.replace('#include "kernel.asc"', kernel))


def test_the_host_program_matches_the_kernel(cli):
    cli("bundle kernels.py:rms_norm cols=100 rows=5 eps=0.5 -o out")
    folder = Path("out")
    assert "rms_norm<<<64, 0, Stream>>>" in (folder / "main.asc").read_text()
    assert "0.5f, 5);" in (folder / "main.asc").read_text()
    assert_valid_cxx(host_program(folder, r"\1\2", (folder / "kernel.asc").read_text()))
    dry_run = subprocess.check_output(["make", "-n", "-C", "out"], text=True)
    assert "bisheng main.asc -o run --npu-arch=dav-3510" in dry_run and "./run 0 4" in dry_run


def test_a_simt_launch_claims_its_ub(cli):
    shaped = "shape=(4,8) out_shape=(4,) dtype=int32 reduce_type=sum dim=1 simd=False"
    cli("bundle kernels.py:reduce_tile", shaped, "-o out")
    assert re.search(r"<<<1, [1-9]\d+, Stream>>>", Path("out/main.asc").read_text())


def test_the_host_program_compares(cli):
    cli("bundle kernels.py:quantize_fp8 rows=3 -o out")
    folder, types = Path("out"), ["float32", ml_dtypes.float8_e4m3fn, "float32"]
    x, q, scale = (
        np.fromfile(f"out/data/expected{k}.bin", "uint8").view(t) for k, t in enumerate(types)
    )
    np.testing.assert_array_equal(scale, quantize_fp8()(x.reshape(3, 128))[1])

    build = ["g++", "-std=c++17", f"-I{INCLUDE}", "-o", "out/run", "-x", "c++", "-"]
    subprocess.run(build, input=host_program(folder, FAKE_LAUNCH, ""), text=True, check=True)

    def run_with(q, scale, *arguments):
        for k, array in enumerate((x, q, scale)):
            (folder / f"data/fake{k}.bin").write_bytes(array.tobytes())
        result = subprocess.run(["./run", *arguments], cwd=folder, capture_output=True, text=True)
        return result.returncode, result.stdout + result.stderr

    def stepped(array, steps):
        bits = array.view(f"u{array.itemsize}").copy()
        bits[np.abs(array.astype("float32")).argmax()] -= steps
        return bits

    assert run_with(q, scale)[0] == 0
    status, report = run_with(stepped(q, 1), stepped(scale, 3))
    assert status == 0 and "Q: 383 of 384 identical, 0 beyond tolerance, worst 1 ulp" in report
    status, report = run_with(q, stepped(scale, 5))
    assert status == 1 and "worst 5 ulp" in report and "DIFFERS" in report
    assert run_with(np.full(384, 0x7F, "uint8"), scale)[0] == 1  # NaN
    assert run_with(q, scale, "7") == (2, "aclrtSetDevice(device) failed with 1\nno such device\n")


def test_only_a_bundle_is_overwritten(cli):
    for _ in range(2):
        cli("bundle kernels.py:softmax cols=8 rows=1 -o out")
    assert "not a bundle" in cli("bundle kernels.py:softmax cols=8 rows=1 -o .", status=1).err
    cli("bundle kernels.py:softmax cols=8 rows=0 -o z")
    assert Path("z/data/input0.bin").read_bytes() == b""
