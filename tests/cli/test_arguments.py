"""The less usual things that a "launch" may pass or name."""

import json

import pytest

pytestmark = pytest.mark.usefixtures("without_nvcc")

HEADER = """
#include "factor.h"
struct Job { const float* sources[40]; int count; int skip; void* unused; };
template <typename T>
__global__ void add(T* y, const T* x) { y[threadIdx.x] = 0; }
template <typename T>
__global__ void add(T* const* targets, const T* const* rows, Job job) {
  const int i = threadIdx.x + job.skip;
  if (i < job.count && rows[1] == nullptr && job.sources[1] == nullptr && job.unused == nullptr) {
    targets[0][i] = FACTOR * (rows[0][i] + rows[2][i - 1] + job.sources[0][i]);
  }
}
"""


@pytest.fixture
def kernel(tmp_path):
    """An overloaded kernel in a header, which only the flags of another file can compile."""
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc/factor.h").write_text("#define FACTOR (GAIN * 1.0f)\n")
    (tmp_path / "inc/all.cuh").write_text('#include "../add.cuh"\n')
    (tmp_path / "add.cuh").write_text(HEADER)
    (tmp_path / "other.cu").write_text("")
    (tmp_path / "user.cu").write_text("#include <all.cuh>\n")
    (tmp_path / "add.ref").write_text(
        "input x: T[N]\ninput z: T[N]\noutput y: T[N] = 2 * (x + z + x)\n"
    )
    entries = [
        {"directory": ".", "file": name, "command": f"nvcc -Iinc -DGAIN={gain} -c {name}"}
        for name, gain in (("other.cu", 3), ("user.cu", 2))
    ]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    launch = {
        "kernel": "add<T>(T* const*, const T* const*, Job)",
        "grid": [1],
        "block": [32],
        "args": [["y"], ["x", None, "z + 1"], {"sources": ["x"], "count": "N"}],
    }
    return {
        "name": "add",
        "source": "add.cuh",
        "reference": "add.ref",
        "compile_commands": "compile_commands.json",
        "types": {"T": ["f32"]},
        "shapes": [{"N": 20}],
        "mutate": False,
        "launch": [launch],
    }


def run(numoracle, kernel, expect=0):
    campaign = {"input_groups": ["normal"], "generated_variants": False, "kernels": [kernel]}
    (numoracle.folder / "campaign.json").write_text(json.dumps(campaign))
    return numoracle("run", "campaign.json", "--backend", "cpu", "--jobs", 1, expect=expect)


def test_an_overload_in_a_header_takes_tables_and_a_struct_that_is_mostly_zero(numoracle, kernel):
    printed = run(numoracle, kernel).stdout
    assert "0 false alarms in 1 correct run" in printed
    assert "no launch passes" not in printed


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"kernel": "add<T>"}, "several kernels have that name; add the types of its parameters"),
        ({"shared": "sizeof(Tile<32>)"}, 'write the launch in C++ as a "call"'),
        ({"args": [["y"], ["x"], "Job(N)"]}, 'use "call" in place of "launch"'),
    ],
)
def test_what_a_launch_cannot_say_is_refused_with_a_remedy(numoracle, kernel, keys, said):
    kernel["launch"][0].update(keys)
    assert said in run(numoracle, kernel, expect=2).stderr
