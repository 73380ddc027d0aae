"""The package's functions, on PyTorch and NumPy tensors."""

import shlex
import subprocess
import sys

import ml_dtypes
import numoracle
import numpy as np
import pytest
import torch

RMS_NORM = """
    input x: T[M, N]
    input w: T[N]
    input eps: f32 = 1e-6
    output y: T[M, N] = x * rsqrt(mean(x * x) + eps) * w
"""


def rms_norm(x, w, eps=1e-6):
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps) * w.float()).to(x.dtype)


def rounds_early(x, w, eps=1e-6):
    return rms_norm(x, torch.ones_like(w), eps) * w


@pytest.fixture
def inputs(device):
    return numoracle.make_inputs(RMS_NORM, T=torch.bfloat16, M=6, N=200, device=device)


def test_a_reference_is_a_text_a_path_or_a_built_in_name(inputs, tmp_path):
    path = tmp_path / "norm.ref"
    path.write_text(RMS_NORM.replace("    ", ""))
    for reference in (RMS_NORM, path, str(path), "std:rms_norm"):
        assert numoracle.check(reference, **inputs, y=rms_norm(**inputs)).verdict == "accepted"
        assert not numoracle.check(reference, inputs, y=rounds_early(**inputs))


def test_pytorchs_16_bit_integers_are_integers():
    reference = "\ninput x: I[N]\noutput y: I[N] = x + 1\n"
    x = torch.tensor([20000, -21000], dtype=torch.int16)
    assert numoracle.check(reference, x=x, y=x + 1).verdict == "accepted"
    assert numoracle.check(reference, x=x, y=x).verdict == "rejected"


def test_a_boolean_mask_hides_keys_and_is_not_added():
    torch.manual_seed(1)
    q, k, v = torch.randn(3, 1, 2, 12, 8)
    mask = (torch.arange(12) < 9).view(1, 1, 1, 12)

    def conforms(applied):
        y = torch.nn.functional.scaled_dot_product_attention(q, k, v, applied)
        return bool(numoracle.check("std:attention_masked", q=q, k=k, v=v, mask=mask, y=y))

    assert conforms(mask)
    assert not conforms(mask.float())


def test_axes_of_size_one_may_be_left_out():
    x = torch.tensor([[448.0, 2], [3, -896]])
    scales = torch.tensor([1.0, 2])
    q = (x / scales[:, None]).to(torch.float8_e4m3fn)
    assert numoracle.check("std:fp8_token", x=x, q=q, scales=scales)
    with pytest.raises(numoracle.InputError, match="'scales' has the shape"):
        numoracle.check("std:fp8_token", x=x, q=q, scales=scales[:1])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_tensors_may_be_strided_batched_and_require_grad(device, dtype):
    torch.manual_seed(1)
    x = torch.randn(400, 3, 2, device=device).to(dtype).requires_grad_().permute(2, 1, 0)[..., 1::2]
    w = torch.nn.Parameter(torch.full((1,), 1.5, dtype=dtype, device=device)).expand(200)
    eps = torch.tensor(1e-3, device=device)
    numoracle.assert_conforms(RMS_NORM, x=x, w=w, eps=eps, y=rms_norm(x, w, 1e-3))
    assert not numoracle.check(RMS_NORM, x=x, w=w, y=rms_norm(x, w, 1e-2))


@pytest.mark.parametrize(
    "dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]
)
def test_fp8_tensors_are_judged(inputs, dtype):
    reference = "input x: T[M, N]\noutput q: Q[M, N] = x"
    x = inputs["x"].t()
    numoracle.assert_conforms(reference, x=x, q=x.to(dtype))
    assert not numoracle.check(reference, x=x, q=(x * 1.05).to(dtype))


def test_numpy_arrays_are_judged_in_any_layout():
    inputs = numoracle.make_inputs(RMS_NORM, T="bf16", M=6, N=200)
    assert inputs["x"].dtype == ml_dtypes.bfloat16
    same = numoracle.make_inputs(RMS_NORM, T="bf16", M=6, N=200, device="cpu")
    y = rms_norm(**same).float().numpy().astype(ml_dtypes.bfloat16)
    numoracle.assert_conforms(RMS_NORM, inputs, y=np.asfortranarray(y), eps=np.float32(1e-6))
    numoracle.assert_conforms(RMS_NORM, inputs, y=y.view(np.uint16).astype(">u2"))
    assert not numoracle.check(RMS_NORM, inputs, y=y[::-1])


def test_empty_tensors_are_accepted(device):
    inputs = numoracle.make_inputs(RMS_NORM, T="f16", M=0, N=8, device=device)
    assert numoracle.check(RMS_NORM, inputs, y=inputs["x"])


def test_a_failure_explains_itself_and_replays_from_one_file(inputs):
    y = rounds_early(inputs["x"], inputs["w"], 0.25)
    with pytest.raises(numoracle.Rejected) as caught:
        numoracle.assert_conforms(RMS_NORM, inputs, eps=0.25, y=y, mode="statistical")
    *report, replay = str(caught.value).strip().splitlines()
    assert {"REJECT", "worst", "fits", "compare", "assumes"} <= {line.split()[0] for line in report}
    command = [sys.executable, "-m", *shlex.split(replay)[1:]]
    again = subprocess.run(command, capture_output=True, text=True)
    assert (again.returncode, again.stdout) == (1, caught.value.result.text)


def test_a_failure_that_cannot_be_saved_is_still_reported(inputs, monkeypatch):
    monkeypatch.setenv("NUMORACLE_FAILURES", __file__)
    with pytest.raises(numoracle.Rejected, match="not saved"):
        numoracle.assert_conforms(RMS_NORM, inputs, y=inputs["x"])


def test_an_uncertified_element_is_not_a_pass(inputs):
    inputs["x"][0] = 1e30
    with pytest.raises(numoracle.Inconclusive):
        numoracle.assert_conforms(RMS_NORM, inputs, y=rms_norm(**inputs))


def test_regions_that_admit_zeros_give_a_warning():
    x = torch.tensor([[1.0, -1.0] * 500], dtype=torch.bfloat16)
    reference = "input x: T[M, N]\nprecision bf16\noutput y: T[M] = sum(x * 1.1) + 1"
    y = torch.ones(1, dtype=torch.bfloat16)
    with pytest.warns(numoracle.WideRegionsWarning):
        numoracle.assert_conforms(reference, x=x, y=y, regions_only=True)
    with pytest.raises(numoracle.Inconclusive, match="zeros are wrong here"):
        numoracle.assert_conforms(reference, x=x, y=y)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "nothing was given for output 'y'"),
        ({"yy": torch.ones(1)}, "declares no 'yy'"),
        ({"y": [1.0]}, "not list"),
        ({"y": torch.ones(6, 200)}, "but this is f32"),
        ({"y": torch.ones(6, 200, dtype=torch.complex64)}, "complex64"),
        ({"y": torch.ones(6, 199, dtype=torch.bfloat16)}, "199"),
    ],
)
def test_bad_input_is_an_error_and_no_verdict(values, cause):
    inputs = numoracle.make_inputs(RMS_NORM, T="bf16", M=6, N=200, device="cpu")
    with pytest.raises(numoracle.InputError, match=cause):
        numoracle.check(RMS_NORM, inputs, **values)


def test_the_wrapper_judges_inputs_as_they_were_before_the_call(inputs):
    @numoracle.checked(RMS_NORM, names={"w": "weight", "y": "x"})
    def in_place(x, weight, eps=0.5, kernel=rms_norm):
        x.copy_(kernel(x, weight, eps))

    x, w = inputs["x"], inputs["w"]
    before = numoracle.snapshot(x=x, w=w)
    in_place(x, w)
    numoracle.assert_conforms(RMS_NORM, before, y=x, eps=0.5)
    with pytest.raises(numoracle.Rejected):
        in_place(x, weight=w, kernel=rounds_early)


def test_the_wrapper_returns_what_the_kernel_returns(inputs):
    assert torch.equal(numoracle.checked(RMS_NORM)(rms_norm)(**inputs), rms_norm(**inputs))
    with pytest.raises(numoracle.InputError, match="returned no tensor"):
        numoracle.checked(RMS_NORM)(lambda x, w, eps: None)(**inputs)


def test_an_audit_finds_that_a_loose_tolerance_passes_zeros(device):
    inputs = numoracle.make_inputs("std:softmax", T="bf16", M=4, N=2000, device=device)
    audit = numoracle.audit("std:softmax", x=inputs["x"], atol=0.05, rtol=0.05)
    assert {fault.kind for fault in audit.missed} >= {"zeros", "truncating_store", "lost_tail"}
    assert all(fault.rejected for fault in audit.missed)
    assert not numoracle.audit("std:softmax", x=inputs["x"], atol=0, rtol=0).missed


def test_the_fixture_finds_a_fault_that_only_shifted_inputs_show(pytester):
    pytester.makepyfile("""
        import numoracle, pytest

        def test_softmax(numoracle_inputs):
            x = numoracle_inputs("std:softmax", T="f32", M=4, N=100, device="cpu")["x"]
            numoracle.assert_conforms("std:softmax", x=x, y=x.exp() / x.exp().sum(-1, True))

        @pytest.mark.numoracle_groups("masked", "large", {"name": "near_overflow", "ceiling": 1e38})
        def test_square(numoracle_inputs):
            square = "input x: f32[N]\\noutput y: f32[N] = x * x * 0.5"
            x = numoracle_inputs(square, N=100, device="cpu")["x"]
            numoracle.assert_conforms(square, x=x, y=x * x * 0.5)
    """)
    result = pytester.runpytest("-v", "-k", "softmax")
    result.stdout.fnmatch_lines(["*softmax?normal? PASSED*", "*softmax?near_overflow? FAILED*"])
    pytester.runpytest("-k", "square").assert_outcomes(passed=1, skipped=2)
    pytester.runpytest("--numoracle-groups", "normal").assert_outcomes(passed=2)


def test_importing_the_package_imports_no_tensor_library():
    script = "import sys, numoracle; assert not {'torch', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
