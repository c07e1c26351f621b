"""A bundle's host program, linked as `bisheng` links it and run against a stand-in for ACL."""

import os
import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from examples.kernels import quantize_fp8
from tests.cxx.syntax import INCLUDE, assert_valid_cxx

# Stands in for the device: it shows the launch, and each tensor becomes data/fake<k>.bin if any.
FAKE_LAUNCH = r"""std::printf("launched %d blocks\\n", (int)\2);
    for (size_t k = 0; k < Tensors.size(); ++k) if (std::ifstream(Host::path("fake", k)))
        std::memcpy(Tensors[k].device, Host::load(Host::path("fake", k), Tensors[k].size()).data(),
                    Tensors[k].size());"""

KERNELS = """
import ascend_lang.language as T

@T.prim_func
def types(I: T.Tensor((2,), "int8"), U: T.Tensor((2,), "uint8"), L: T.Tensor((2,), "int64"),
          F: T.Tensor((4,), "float4_e2m1fn"), S: T.Tensor((2,), "float8_e8m0fnu")):
    with T.Kernel(1):
        pass

@T.prim_func
def narrow(B: T.Tensor((2,), "bfloat16"), Q: T.Tensor((2,), "float8_e4m3fn"), b: T.bfloat16,
           h: T.float16):
    with T.Kernel(1):
        B[0] = b

def meet(blocks):
    @T.prim_func
    def main(Y: T.Tensor((1,), "int32")):
        with T.Kernel(blocks):
            T.sync_all()
    return main

def count(shaped):
    @T.prim_func
    def main(Y: T.Tensor((T.num_cores() if shaped else 1,), "int32")):
        with T.Kernel(T.min(T.num_cores(), 60)) as core:
            T.sync_all()
            if core == 0:
                Y[0] = T.num_cores()
    return main
"""


def host_program(launch, kernel):
    text = Path("out/main.asc").read_text().replace('#include "kernel.asc"', kernel)
    text = text.replace('"host.h"', f'"{Path("out/host.h").absolute()}"')
    return re.sub(r"(\w+)<<<(\w+),.*>>>(.*)", launch, text)


def assert_host_matches_kernel():
    kernel = f'#include "{Path("out/kernel.asc").absolute()}"'
    assert_valid_cxx(host_program(r"\1\3", kernel))


def link(level="-O0", *libraries):
    """Unlike g++, gcc adds no libm, and nor does bisheng."""
    build = ["gcc", "-std=c++17", level, f"-I{INCLUDE}", "-o", "out/run", "-x", "c++", "-"]
    subprocess.run(
        [*build, "-lstdc++", *libraries], input=host_program(FAKE_LAUNCH, ""), text=True, check=True
    )


def run(*arguments, device=(), cores=64):
    """`device` is what the launch leaves in each tensor."""
    for k, array in enumerate(device):
        Path(f"out/data/fake{k}.bin").write_bytes(array.tobytes())
    environment = os.environ | {"VECTOR_CORES": str(cores)}
    options = {"cwd": "out", "env": environment, "capture_output": True, "text": True}
    result = subprocess.run(["./run", *arguments], **options)
    return result.returncode, result.stdout + result.stderr


def dry_run(*settings):
    return subprocess.check_output(["make", "-n", "-C", "out", *settings], text=True)


def test_the_host_program_matches_the_kernel(cli):
    cli("bundle kernels.py:rms_norm cols=100 rows=5 eps=0.5 -o out")
    assert "0.5f, 5);" in Path("out/main.asc").read_text()
    assert_host_matches_kernel()
    assert "bisheng main.asc -o run --npu-arch=dav-3510" in dry_run() and "./run 0 4" in dry_run()


def test_a_simt_launch_claims_its_ub(cli):
    shaped = "shape=(4,8) out_shape=(4,) dtype=int32 reduce_type=sum dim=1 simd=False"
    cli("bundle kernels.py:reduce_tile", shaped, "-o out")
    assert re.search(r"<<<1, [1-9]\d+, Stream>>>", Path("out/main.asc").read_text())


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_host_program_links_and_compares(cli, level):
    cli("bundle kernels.py:quantize_fp8 rows=3 -o out")
    x, q, scale = (
        np.fromfile(f"out/data/expected{k}.bin", "uint8").view(t)
        for k, t in enumerate(["float32", ml_dtypes.float8_e4m3fn, "float32"])
    )
    np.testing.assert_array_equal(scale, quantize_fp8()(x.reshape(3, 128))[1])
    link(level)

    def stepped(array, steps):
        bits = array.view(f"u{array.itemsize}").copy()
        bits[np.abs(array.astype("float32")).argmax()] -= steps
        return bits

    for cores in (48, 56, 64, 72, 80):
        status, report = run(device=(x, q, scale), cores=cores)
        assert status == 0 and f"launched {min(cores, 72)} blocks" in report
    status, report = run(device=(x, stepped(q, 1), stepped(scale, 3)))
    assert status == 0 and "Q: 383 of 384 identical, 0 beyond tolerance, worst 1 ulp" in report
    status, report = run(device=(x, q, stepped(scale, 5)))
    assert status == 1 and "worst 5 ulp" in report and "DIFFERS" in report
    assert run("0", "5")[0] == 0
    assert run(device=(x, stepped(q, 2), scale))[0] == 1
    assert run("0", "4", "Q=2")[0] == 0
    assert run(device=(x, np.full(384, 0x7F, "uint8"), scale))[0] == 1  # NaN
    assert run("7") == (2, "aclrtSetDevice(device) failed with 1\nno such device\n")
    for status, report in (run(cores=0), run(cores=-1), run("0", "many"), run("0", "4", "X=1")):
        assert status == 2 and "launched" not in report


def test_a_quantised_result_may_differ_by_a_step(cli):
    Path("more.py").write_text(KERNELS)
    tensors = {
        "I": np.int8([127, -1]),
        "U": np.uint8([255, 127]),
        "L": np.int64([2**63 - 1, 2**60]),
        "F": np.uint8([0x70, 0x09]),
        "S": np.uint8([254, 127]).view(ml_dtypes.float8_e8m0fnu),
    }
    for name, array in tensors.items():
        np.save(name, array)
    bundle = "bundle more.py:types -o out", *(f"{name}={name}.npy" for name in tensors)
    assert "those are I, U, L, F, S" in cli(*bundle, "--atol Q=1", status=1).err
    cli(*bundle, "--atol I=-1", status=2)
    cli(*bundle, "--atol I=1 --atol 2")
    assert "./run 0 4 I=1 2\n" in dry_run() and "./run 0 4 1\n" in dry_run("ATOL=1")
    link()

    def passes(*atol, **changed):
        device = [
            np.array(changed[name], f"i{array.itemsize}") if name in changed else array
            for name, array in tensors.items()
        ]
        return [0, 1].index(run("0", "4", *atol, device=device)[0]) == 0

    assert passes() and not passes(I=[126, 0]) and not passes("U=1", I=[126, 0])
    assert passes("1", I=[126, 0], U=[-2, -128]) and passes("I=1", I=[126, 0])
    assert not passes("1", I=[125, -1])
    assert not passes("1", I=[-128, -1]) and not passes("1", U=[0, 127])  # the ends do not meet
    assert not passes("1", L=[2**63 - 1, 2**60 + 1]) and passes("L=1", L=[2**63 - 1, 2**60 + 1])
    assert not passes("L=1", L=[-(2**63), 2**60]) and not passes("L=1", L=[2**63 - 1, 2**60 + 2])
    assert passes("1", F=[0x69, 0x10]) and not passes(F=[0x69, 0x10])
    assert not passes("1", F=[0x70, 0x01]) and not passes("1", F=[-128, 0x09])
    assert passes("S=1", S=[-3, -128]) and not passes("1", S=[-3, -128])
    assert not passes("S=1", S=[-1, 127])  # NaN


def test_host_code_names_narrow_floats_only_as_template_arguments(cli):
    Path("more.py").write_text(KERNELS)
    cli("bundle more.py:narrow b=-1.5 h=0.1 -o out")
    assert_host_matches_kernel()
    text = Path("out/main.asc").read_text() + Path("out/host.h").read_text()
    named = re.findall(r".?(?:bfloat16_t|fp8_\w+|fp4x2_\w+).?", re.sub("//.*", "", text))
    assert named == ["<bfloat16_t>", "<fp8_e4m3fn_t>", "<bfloat16_t>"]
    assert "Host::from_bits<bfloat16_t>(0xbfc0), Host::from_bits<half>(0x2e66));" in text


def test_blocks_that_wait_are_not_launched_on_too_few_cores(cli):
    Path("more.py").write_text(KERNELS)
    cli("bundle more.py:meet blocks=64 -o out")
    link()
    assert run(cores=64)[0] == run(cores=72)[0] == 0
    status, report = run(cores=56)
    assert status == 2 and "launched 64" not in report
    assert re.search("64 blocks wait for each other.* 56 vector cores", report)


def test_a_block_with_a_cube_core_takes_two_vector_cores(cli):
    Path("cube.py").write_text("from tests.cli.export.kernels import square\n")
    cli("bundle cube.py:square spare=0 -o out")
    link()
    assert_host_matches_kernel()
    assert "launched 28 blocks" in run(cores=56)[1]
    assert "require_a_core_each(Blocks, Cores, 2)" in Path("out/main.asc").read_text()


def test_results_that_depend_on_the_cores_are_stored_for_each_count(cli):
    Path("more.py").write_text(KERNELS)
    cli("bundle more.py:count shaped=False -o out")
    assert ", Cores);\n    return" in Path("out/main.asc").read_text()
    assert_host_matches_kernel()
    link()
    for cores in (56, 64, 72):
        status, report = run(device=[np.int32([cores])], cores=cores)
        assert status == 0 and f"launched {min(cores, 60)} blocks" in report
    assert run(device=[np.int32([64])], cores=56)[0] == 1
    assert run(cores=48)[0] == 2

    said = cli("bundle more.py:count shaped=True --target Ascend950PR_9579 -o out").out
    assert "refuse a device with 64 cores" in said and not list(Path("out/data").glob("*_on_*"))
    assert "Host::require_data_for(Cores, {56});" in Path("out/main.asc").read_text()


@pytest.mark.parametrize(
    ("grid", "blocks"),
    [
        ("(n - T.num_cores()) // 7 + 2", {56: 2, 64: 1, 72: None}),
        ("T.int32(T.sqrt(T.float32(T.num_cores())))", {56: 7, 64: 8, 72: 8}),
    ],
)
def test_the_blocks_follow_the_cores_of_the_device(cli, grid, blocks):
    kernel = f"@T.prim_func\ndef k(n: T.int32):\n    with T.Kernel({grid}):\n        pass\n"
    Path("more.py").write_text(KERNELS + kernel)
    cli("bundle more.py:k n=60 -o out")
    link("-O0", *re.findall(" (-lm)$", dry_run(), re.MULTILINE))
    for cores, count in blocks.items():
        status, report = run(cores=cores)
        assert (status, f"launched {count} " in report) == ((0, True) if count else (2, False))


HAND_WRITTEN = """#include "kernel_operator.h"
#include "parts/tiling.h"
__global__ __mix__(0, 1) void fill(__gm__ uint8_t* y, Tiling tiling, float scale) {
    if (AscendC::GetBlockIdx() == 0) {
        const int32_t value = VALUE + tiling.sizes[1];
        AscendC::WriteGmByPassDCache<int32_t>((__gm__ int32_t*)y, value);
    }
    if constexpr (MEETS) AscendC::SyncAll();
}
int main() { return 0; }
"""


def test_a_hand_written_kernel(cli):
    Path("parts").mkdir()
    Path("parts/tiling.h").write_text('#include "../sizes.h"\nstruct Tiling { Sizes sizes; };\n')
    Path("sizes.h").write_text("#include <cstdint>\nusing Sizes = int32_t[2];\n")
    Path("fill.asc").write_text(HAND_WRITTEN)
    bundle = "bundle fill.asc y=int32:1 tiling={'sizes':[1,2]} scale=0.5 --blocks 60 -D VALUE=5"
    cli(bundle, "-D MEETS -o out")
    assert np.fromfile("out/data/expected0.bin", "int32") == [7]
    text = Path("out/main.asc").read_text()
    assert "Host::require_a_core_each(60, Cores, 1);\n    fill<<<60, 0, Stream>>>(" in text
    assert "(Host::pointer_to<uint8_t>(Tensors[0].device), {{1, 2}}, 0.5f);" in text
    assert_host_matches_kernel()
    cli(bundle, "-D MEETS=0 -o out")
    assert "require_a_core_each" not in Path("out/main.asc").read_text()
    assert "deadlock" in cli(bundle, "-D MEETS --target Ascend950PR_9579 -o out", status=1).err


def test_a_hand_written_kernel_with_threads_needs_its_ub_size(cli):
    Path("threads.h").write_text(
        '#include "kernel_operator.h"\n#include "simt_api/asc_simt.h"\n'
        "__simt_vf__ inline void count(__gm__ int32_t* y) { y[threadIdx.x] = threadIdx.x; }\n"
    )
    Path("k.asc").write_text(
        '#include "threads.h"\n'
        "__global__ __vector__ void k(__gm__ int32_t* y) { asc_vf_call<count>(dim3(32), y); }\n"
    )
    assert "--ub-bytes" in cli("bundle k.asc y=32 -o out", status=2).err
    cli("bundle k.asc y=32 --ub-bytes 4096 -o out")
    assert "k<<<1, 4096, Stream>>>" in Path("out/main.asc").read_text()


def test_only_a_bundle_is_overwritten(cli):
    Path("out").mkdir()
    Path("out/Makefile").write_text("# Made by `ascend-lang bundle`, layout 1.\n")  # as released
    for _ in range(2):
        cli("bundle kernels.py:softmax cols=8 rows=1 -o out")
    assert "not a bundle" in cli("bundle kernels.py:softmax cols=8 rows=1 -o .", status=1).err
    cli("bundle kernels.py:softmax cols=8 rows=0 -o z")
    assert Path("z/data/input0.bin").read_bytes() == b""
