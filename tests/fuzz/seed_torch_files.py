"""seed_torch_files.py FOLDER: writes small files with torch.save, for the fuzzer to start from."""

import argparse
import sys
from pathlib import Path

import torch

values = torch.arange(6.0).reshape(2, 3)
noted = values.half()
noted.note = 1
saved = [
    values,
    [values.t(), values[1, 1:], values[0].expand(2, 3)],
    {"p": torch.nn.Parameter(values), "n": noted, "eps": 1e-6, "step": 2**40, 3: True},
    {"q": values.to(torch.float8_e4m3fn), "o": argparse.Namespace(s={1}, b=b"x")},
    torch.nn.Linear(1, 1).state_dict(),
]
# Without checksums, a changed pickle gets as far as its reader.
torch.serialization.set_crc32_options(False)
for number, value in enumerate(saved):
    for protocol in (2, 4):
        torch.save(value, Path(sys.argv[1]) / f"{number}.{protocol}", pickle_protocol=protocol)
