"""What a report says beside its kill rate: distinct outputs, permitted edits and resolution."""

import json

import pytest
import tiny

pytestmark = pytest.mark.usefixtures("without_nvcc")

ROW_SUM = """\
__global__ void row_sum(float* y, const float* x, int width) {
  float sum = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    sum += expf(x[blockIdx.x * width + i]);
  }
  for (int offset = 16; offset > 0; offset /= 2) {
    sum += __shfl_xor_sync(~0u, sum, offset);
  }
  if (threadIdx.x == 0) {
    y[blockIdx.x] = sum;
  }
}
"""


def run_row_sum(numoracle, total, shape, operators, **keys):
    (numoracle.folder / "row_sum.cu").write_text(ROW_SUM)
    reference = f"input x: f32[M, N]\nmath fast\noutput y: f32[M] = {total}\n"
    (numoracle.folder / "row_sum.ref").write_text(reference)
    kernel = {
        "name": "row_sum",
        "source": "row_sum.cu",
        "reference": "row_sum.ref",
        "shapes": [shape],
        "launch": [{"kernel": "row_sum", "grid": ["M"], "block": [32], "args": ["y", "x", "N"]}],
    }
    campaign = {"input_groups": ["normal"], "operators": operators, "kernels": [kernel], **keys}
    (numoracle.folder / "sum.json").write_text(json.dumps(campaign))
    printed = numoracle("run", "sum.json", "--backend", "cpu", "--jobs", 1, "--out", "out").stdout
    return " ".join(printed.split()), tiny.read_report(numoracle.folder / "out")


def test_reordered_sums_conform_and_count_as_distinct_outputs(numoracle):
    printed, report = run_row_sum(
        numoracle,
        "sum(exp(x), depth=ceil_div(N, 32) + 4)",
        {"M": 32, "N": 333},
        ["fast_intrinsic", "half_function"],
        ablations=False,
    )

    differing = {
        build["operator"] for build in report["correct_builds"] if "differing_runs" in build
    }
    assert differing >= {"reverse_sum", "split_sum", "reverse_tree"}
    assert 4 <= report["distinct_outputs"] < report["correct_runs"]
    assert f"with {report['distinct_outputs']} distinct outputs" in printed
    assert "would reject an error of scale of" in printed
    ours = [name for name in report["oracles"] if name.startswith("numoracle")]
    assert ours == ["numoracle", "numoracle-regions"]

    assert [mutant["operator"] for mutant in report["mutants"]] == ["half_function"]
    assert [(edit["operator"], edit["line"]) for edit in report["permitted_edits"]] == [
        ("fast_intrinsic", 4)
    ]
    assert "use `__expf`" in numoracle("mutants", "out/campaign.bundle", "--permitted").stdout
    tables = numoracle("report", "out", "--format", "tables").stdout
    assert "fast_intrinsic" in tables.split("Edits that the references permit")[1].replace("\\", "")


def test_wide_regions_are_no_finding_where_the_noise_test_makes_up_for_them(numoracle):
    def warnings(**keys):
        shape = {"M": 1, "N": 1 << 20}
        keys |= {"ablations": False, "generated_variants": False}
        _, report = run_row_sum(numoracle, "sum(exp(x))", shape, ["round_bf16"], **keys)
        return " ".join(report["warnings"])

    assert "too wide" in warnings(regions_only=True)
    assert "wide" not in warnings().lower()
