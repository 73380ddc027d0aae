"""seed_tensor_files.py FOLDER: writes one small file of each kind, for the fuzzer to start from."""

import sys
import zipfile
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

folder = Path(sys.argv[1])
values = np.arange(6).reshape(2, 3)
types = ["<f4", ">f8", "<f2", "u2", "i1", "u1", ">i4", "i8", "?", "c8"]
for number, dtype in enumerate([*types, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]):
    np.save(folder / f"{number}.npy", values.astype(dtype, order="CF"[number % 2]))

tensors = {"x": values.astype("f4"), "w": values.astype("u1"), "none": np.zeros((0, 2), "f2")}
save_file(tensors, folder / "plain.safetensors", {"note": "text"})
header = b'{"q":{"dtype":"F4","shape":[2,2],"data_offsets":[0,2]}}'
(folder / "f4.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"12")
np.savez(folder / "stored.npz", **tensors)
np.savez_compressed(folder / "deflated.npz", **tensors)
with mock.patch.object(zipfile, "ZIP64_LIMIT", 1):
    np.savez_compressed(folder / "zip64.npz", **tensors)
