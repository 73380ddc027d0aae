"""A campaign of two small kernels, for the tests of resuming, sharding and reporting."""

import json
import sqlite3
import time
from contextlib import closing

from conftest import Program

HOSTILE = "=cmd|' /c calc'!A0 </script><script>alert(1)</script> <!-- \"]]>& $(touch x) `id`"

NORMALISE = """\
#include <cuda_bf16.h>

__global__ void normalise(__nv_bfloat16* y, const __nv_bfloat16* x, int width) {
  const int start = blockIdx.x * width;
  float squares = 0.0f;
  for (int i = 0; i < width; ++i) {
    const float value = __bfloat162float(x[start + i]);
    squares += value * value;
  }
  const float scale = rsqrtf(squares + 1e-5f);
  y[start + threadIdx.x] = __float2bfloat16(__bfloat162float(x[start + threadIdx.x]) * scale);
}
"""

BLEND = """\
__global__ void blend(float* y, const float* x, int width) {
  const int at = blockIdx.x * width + threadIdx.x;
  const float square = x[at] * x[at];
  y[at] = 0.3f * square + x[at];
}
"""

REFERENCES = {
    "normalise": "input x: bf16[M, N]\nprecision f32\n"
    "output y: bf16[M, N] = x * rsqrt(sum(x * x) + 1e-5)\n",
    "blend": "input x: f32[M, N]\nprecision f32\noutput y: f32[M, N] = 0.3 * (x * x) + x\n",
}


def write_campaign(folder, **keys):
    folder.mkdir(parents=True, exist_ok=True)
    kernels = []
    for name, source in [("normalise", NORMALISE), ("blend", BLEND)]:
        (folder / f"{name}.cu").write_text(source)
        (folder / f"{name}.ref").write_text(REFERENCES[name])
        launch = {"kernel": name, "grid": ["M"], "block": ["N"], "args": ["y", "x", "N"]}
        files = {"source": f"{name}.cu", "reference": f"{name}.ref"}
        kernels.append({"name": name, **files, "shapes": [{"M": 8, "N": 32}], "launch": [launch]})
    campaign = {"input_groups": ["normal", "small", "large"], "kernels": kernels, **keys}
    (folder / "tiny.json").write_text(json.dumps(campaign))
    return folder / "tiny.json"


def finished(tmp_path_factory):
    """A folder with tiny.json, tiny.bundle and `out`, the result of one undisturbed run."""
    folder = tmp_path_factory.getbasetemp() / "tiny"
    if not (folder / "out/report.json").exists():
        numoracle = Program(folder)
        numoracle("bundle", write_campaign(folder), "--out", "tiny.bundle")
        numoracle("run", "tiny.bundle", "--out", "out", "--backend", "cpu")
    return folder


def read_report(folder):
    return json.loads((folder / "report.json").read_text())


def reports_in(folder):
    names = ["report.json", "report.html", "report.csv", "report.md", "junit.xml", "stryker.json"]
    return {name: (folder / name).read_bytes() for name in names}


def stored_records(folder):
    path = folder / "results.sqlite"
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as store:
            return store.execute("SELECT count(*) FROM results").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def wait_until(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value
