"""`numoracle check` and `numoracle audit`, on files as NumPy and safetensors write them."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from safetensors.numpy import save_file

RMS_NORM = """\
input x: T[M, N]
input w: T[N]
input eps: f32 = 1e-6

rstd = rsqrt(mean(x * x) + eps)
output y: T[M, N] = x * rstd * w
"""


def normalised(x, eps=1e-6):
    x = x.astype(np.float32)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(eps))


@pytest.fixture
def tensors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("norm.ref").write_text(RMS_NORM)
    random = np.random.default_rng(1)
    x = random.normal(size=(6, 200)).astype(bfloat16)
    w = random.normal(1, 0.2, size=200).astype(bfloat16)
    good = {"x": x, "w": w, "y": (normalised(x) * w.astype(np.float32)).astype(bfloat16)}
    save_file(good, "good.safetensors")
    return good


def truncated(tensors):
    y = normalised(tensors["x"]) * tensors["w"].astype(np.float32)
    return (y.view(np.uint32) >> 16).astype(np.uint16).view(bfloat16)


def test_a_correct_output_is_accepted(numoracle, tensors):
    assert numoracle("check", "norm.ref", "good.safetensors").stdout.startswith("ACCEPT")


def test_a_truncating_store_is_rejected_though_assert_close_passes_it(numoracle, tensors):
    save_file({"kernel.out": truncated(tensors), "y": tensors["y"]}, "a:b=c.safetensors")
    arguments = "check", "norm.ref", "y=a:b=c.safetensors:kernel.out", "good.safetensors"
    lines = numoracle(*arguments, expect=1).stdout.splitlines()
    assert lines[0].startswith("REJECT")
    assert lines[-2] == "compare  torch.testing.assert_close would pass this output"
    report = json.loads(numoracle(*arguments, "--json", expect=1).stdout)
    assert (report["verdict"], report["compare"]) == ("rejected", {"torch": "accepted"})


def test_an_overflow_in_the_plan_is_inconclusive(numoracle, tensors):
    tensors["x"][0] = 1e30
    tensors["y"][0] = 0
    save_file(tensors, "huge.safetensors")
    numoracle("check", "norm.ref", "huge.safetensors", expect=3)


def test_accuracy_forgives_a_missing_cast(numoracle, tensors):
    Path("llama.ref").write_text(RMS_NORM.replace("x * rstd *", "cast(x * rstd, T) *"))
    numoracle("check", "llama.ref", "good.safetensors", expect=1)
    numoracle("check", "llama.ref", "good.safetensors", "--accuracy")


def test_a_scalar_comes_from_set_then_from_a_file_then_from_its_default(numoracle, tensors):
    np.savez("eps.npz", eps=0.5)
    numoracle("check", "norm.ref", "good.safetensors", "eps.npz", expect=1)
    numoracle("check", "--set", "eps=1e-3*1e-3", "norm.ref", "good.safetensors", "eps.npz")


def test_the_mode_is_reported(numoracle, tensors):
    result = numoracle("check", "std:rms_norm", "good.safetensors", "--mode", "statistical")
    assert "statistical" in result.stdout


def test_a_built_in_profile_goes_by_its_name(numoracle, tensors):
    result = numoracle("check", "norm.ref", "good.safetensors", "--profile", "h200")
    assert "profile NVIDIA H200" in result.stdout


def savez_zip64(name, **arrays):
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
        np.savez_compressed(name, **arrays)


SAVED_AS = {
    "ml_dtypes": lambda array: array,
    "uint16": lambda array: array.view(np.uint16),
    "big-endian int16": lambda array: array.view(np.int16).astype(">i2"),
    "fortran": np.asfortranarray,
}


@pytest.mark.parametrize("convert", SAVED_AS.values(), ids=SAVED_AS)
def test_bf16_is_read_however_numpy_saved_it(numoracle, tensors, convert):
    arrays = {name: convert(array) for name, array in tensors.items()}
    for name, array in arrays.items():
        np.save(name, array)
    assert "read as bf16" in numoracle("check", "norm.ref", "x.npy", "w=w.npy", "y.npy").stdout
    for save in (np.savez, np.savez_compressed, savez_zip64):
        save("all.npz", **arrays, unused=np.array([{}]), other=np.ones(2, complex))
        assert "read as" not in numoracle("check", "norm.ref", "all.npz", "--set", "T=bf16").stdout


def test_bits_take_the_format_of_a_tensor_that_has_one(numoracle, tensors):
    x, w = tensors["x"].astype(np.float16), np.ones(200, ">f2")
    np.savez("half.npz", x=x.view(np.uint16), w=w, y=normalised(x).astype(np.float16))
    numoracle("check", "norm.ref", "half.npz")


def test_widened_tensors_are_narrowed_only_on_request(numoracle, tensors):
    np.savez("wide.npz", **{name: array.astype(np.float32) for name, array in tensors.items()})
    numoracle("check", "norm.ref", "wide.npz", expect=1)
    numoracle("check", "norm.ref", "wide.npz", "--set", "T=bfloat16")


@pytest.mark.parametrize(("name", "dtype"), [("e4m3", float8_e4m3fn), ("e5m2", float8_e5m2)])
def test_fp8_is_read_by_its_declaration(numoracle, tensors, name, dtype):
    Path("fp8.ref").write_text(f"input x: T[M, N]\noutput q: {name}[M, N] = x\n")
    codes = tensors["x"].astype(np.float32).astype(dtype)
    for saved in (codes, codes.view(np.uint8), codes.view(np.int8)):
        np.save("q.npy", saved)
        numoracle("check", "fp8.ref", "good.safetensors", "q.npy")


def test_leading_axes_fold_only_where_they_can_mean_one_thing(numoracle, tensors):
    x, y = (tensors[name].reshape(2, 3, 200) for name in "xy")
    save_file({**tensors, "x": x, "y": y}, "batched.safetensors")
    assert "[2, 3] count as one, M" in numoracle("check", "norm.ref", "batched.safetensors").stdout
    Path("two.ref").write_text("input x: T[M, N]\ninput y: T[S, N]\noutput w: T[N] = 1\n")
    numoracle("check", "two.ref", "batched.safetensors", expect=2)


def test_empty_tensors_are_accepted(numoracle, tensors):
    np.savez("empty.npz", x=tensors["x"][:0], w=tensors["w"], y=tensors["y"][:0])
    numoracle("check", "norm.ref", "empty.npz")


def test_a_file_may_come_through_a_pipe(numoracle, tensors):
    with subprocess.Popen(["cat", "good.safetensors"], stdout=subprocess.PIPE) as cat:
        numoracle("check", "norm.ref", "/dev/stdin", stdin=cat.stdout)


def test_a_reference_may_have_a_bom_crlf_and_tabs(numoracle, tensors):
    text = RMS_NORM.replace(" ", "\t").replace("\n", "\r\n")
    Path("windows.ref").write_bytes(text.encode("utf-8-sig"))
    numoracle("check", "windows.ref", "good.safetensors")


def write_bad_files(tensors):
    np.save("short.npy", tensors["y"][:, 1:])
    np.save("single.npy", tensors["y"].astype(np.float32))
    np.save("thirds.npy", np.full((6, 200), 1 / 3, np.float32))
    np.savez("bytes.npz", **{name: a.astype(float8_e4m3fn) for name, a in tensors.items()})
    np.savez("inputs.npz", x=tensors["x"], w=tensors["w"])
    np.savez("whole.npz", **tensors)
    whole = Path("whole.npz").read_bytes()
    Path("cut.npz").write_bytes(whole[:-100])
    Path("flipped.npz").write_bytes(whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:])
    Path("cut.safetensors").write_bytes(Path("good.safetensors").read_bytes()[:-1])
    with zipfile.ZipFile("saved.pt", "w") as archive:
        archive.writestr("saved/data.pkl", "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("good.safetensors y=short.npy", "199"),
        ("good.safetensors y=single.npy", "which another tensor makes bf16, but this is f32"),
        ("good.safetensors y=thirds.npy --set T=bf16", "not a value of bf16"),
        ("good.safetensors short.npy", "say which tensor this is"),
        ("good.safetensors yy=short.npy", "declares no 'yy'"),
        ("good.safetensors y=absent.npy", "no such file"),
        ("good.safetensors y=good.safetensors:z", "no tensor is named 'z'"),
        ("good.safetensors eps=short.npy", "'eps' is a scalar"),
        ("good.safetensors whole.npz", "is given twice"),
        ("good.safetensors --set epss=1", "did you mean 'eps'"),
        ("good.safetensors --set eps=1,5", "expected a number"),
        ("good.safetensors --set T=bf17", "unknown format"),
        ("good.safetensors --set N=100", "100"),
        ("good.safetensors --profile norm.ref", "norm.ref:1:1"),
        ("inputs.npz", "nothing was given for output 'y'"),
        ("bytes.npz", "--set T=e4m3"),
        ("cut.npz", "truncated"),
        ("flipped.npz", "checksum"),
        ("cut.safetensors", "truncated"),
        ("saved.pt", "torch.save"),
        (".", "folder"),
    ],
)
def test_bad_input_exits_2_with_the_cause(numoracle, tensors, arguments, cause):
    write_bad_files(tensors)
    assert cause in numoracle("check", "norm.ref", *arguments.split(), expect=2).stderr


def test_an_audit_shows_what_a_tolerance_misses(numoracle, tensors):
    def missed(*tolerance):
        result = numoracle("audit", "norm.ref", "good.safetensors", "--json", *tolerance)
        faults = json.loads(result.stdout)["faults"]
        assert all(fault["rejected"] for fault in faults)
        return {fault["kind"] for fault in faults if fault["passes_tolerance"]}

    assert missed("--atol", 0, "--rtol", 0) == set()
    assert missed() == {"truncating_store", "narrow_intermediate"}
    assert missed("--atol", 10, "--rtol", 0) >= {"zeros", "lost_tail"}
    numoracle("audit", "norm.ref", "good.safetensors", "--atol", 1, expect=2)


def test_recorded_gpu_outputs_are_judged_rightly(numoracle):
    if not (folder := os.environ.get("NUMORACLE_RECORDED")):
        pytest.skip("NUMORACLE_RECORDED names no folder of recorded GPU outputs")
    command = [sys.executable, Path(folder, "judge"), numoracle.path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
