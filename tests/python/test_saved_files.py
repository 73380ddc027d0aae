"""Files that torch.save really writes, and the index of a sharded checkpoint."""

import argparse
import json
import os
import subprocess
from pathlib import Path

import numoracle
import pytest
import torch

PROGRAM = Path(numoracle.__file__).parent / "bin/numoracle"


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Runs `numoracle check` on a reference that gives back its input, and returns the output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expect=0):
        Path("same.ref").write_text("input x: T[M, N]\noutput y: T[M, N] = x\n")
        command = [PROGRAM, "check", "same.ref", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def values(*shape):
    return torch.arange(1.0, torch.Size(shape).numel() + 1).reshape(shape)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (torch.float64, "f64"),
        (torch.bfloat16, "bf16"),
        (torch.float16, "f16"),
        (torch.float8_e4m3fn, "e4m3"),
        (torch.float8_e5m2, "e5m2"),
        (torch.float8_e4m3fnuz, "e4m3fnuz"),
        (torch.float8_e5m2fnuz, "e5m2fnuz"),
        (torch.int8, "i8"),
        (torch.int64, "i64"),
    ],
)
def test_a_saved_tensor_keeps_its_format_and_values(check, dtype, name):
    torch.save(values(2, 3).to(dtype), "x.pt")
    torch.save(values(2, 3), "y.pt")
    assert f"{name}[2, 3]" in check("x.pt", "y.pt", "--set", f"T={name}")
    torch.save(values(2, 3).flip(1).to(dtype), "y.pt")
    assert f"{name}[2, 3]" in check("x.pt", "y.pt", expect=1)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_views_parameters_and_nested_dicts_are_read(check, protocol):
    big = values(4, 5, 6)
    noted = big[1].clone()
    noted.note = "an attribute"
    views = {
        "transposed": big[2].t(),
        "sliced": big[1:3, 2, 1::2],
        "row": big[3],
        "expanded": big[0, :1].expand(3, 6),
        "parameter": torch.nn.Parameter(big[:, 1]),
        "noted": noted,
    }
    dense = {name: view.detach().clone().contiguous() for name, view in views.items()}
    others = {"args": argparse.Namespace(seen={1, 2}), "step": 2**70, "raw": b"x", "name": "text"}
    saved = {"views": views, "dense": list(dense.values()), **others}
    torch.save(saved, "all.pt", pickle_protocol=protocol)
    for index, name in enumerate(views):
        check(f"x=all.pt:views.{name}", f"y=all.pt:dense.{index}")
    assert "pickled argparse.Namespace" in check("x=all.pt:args", "y=all.pt:dense.0", expect=2)


def test_a_state_dict_and_a_python_number_serve_as_inputs(check, tmp_path):
    layer = torch.nn.Linear(3, 2)
    saved = {"model": layer.state_dict(), "gain": -2.0, "y": layer.weight * -2}
    torch.save(saved, "run.pt")
    reference = "input x: f32[M, N]\ninput gain: f32\noutput y: f32[M, N] = x * gain\n"
    (tmp_path / "gain.ref").write_text(reference)
    done = subprocess.run([PROGRAM, "check", "gain.ref", "run.pt", "x=run.pt:model.weight"])
    assert done.returncode == 0


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("saved", "options", "cause"),
    [
        (MakesAFolder(), {}, "pickled posix.mkdir"),
        (torch.nn.Linear(2, 2), {}, "pickled torch.nn.modules.linear.Linear"),
        (values(2, 3).to_sparse(), {}, "_rebuild_sparse_tensor"),
        (values(2, 3).to("meta"), {}, "_rebuild_meta_tensor"),
        (values(2, 3).to(torch.int16), {}, "torch.int16, is not supported"),
        (values(2, 3).to(torch.complex64).conj().imag, {}, "resolve_neg"),
        (values(2, 3), {"_use_new_zipfile_serialization": False}, "before PyTorch 1.6"),
    ],
)
def test_anything_else_is_refused_by_name(check, saved, options, cause):
    torch.save(saved, "x.pt", **options)
    assert cause in check("x=x.pt", "y=x.pt", expect=2)
    assert not Path("made").exists()


def test_damage_is_noticed_where_there_are_checksums(check):
    x = values(2, 3)
    torch.save(x, "x.pt")
    whole = Path("x.pt").read_bytes()
    Path("y.pt").write_bytes(whole.replace(x.numpy().tobytes(), bytes(24)))
    assert "checksum is wrong" in check("x.pt", "y.pt", expect=2)
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(x, "y.pt")
    finally:
        torch.serialization.set_crc32_options(True)
    check("x.pt", "y.pt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_index_gives_the_tensors_of_its_shards(check, encoding):
    for folder in ("blobs", "model"):
        Path(folder).mkdir()
    header = b'{"x":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}}'
    shard = len(header).to_bytes(8, "little") + header + values(2, 3).numpy().tobytes()
    Path("model/1.safetensors").write_bytes(shard)
    torch.save({"y": values(2, 3)}, "model/2.bin")
    places = {"x": "1.safetensors", "y": "2.bin", "lost": "3.safetensors", "loop": "index.json"}
    Path("blobs/0a1b").write_text(json.dumps({"weight_map": places}, indent=2), encoding=encoding)
    Path("model/index.json").symlink_to("../blobs/0a1b")

    check("model/index.json")
    assert "should be in 3.safetensors" in check(
        "model/index.json", "y=model/index.json:lost", expect=2
    )
    assert "should be in index.json" in check(
        "model/index.json", "y=model/index.json:loop", expect=2
    )
