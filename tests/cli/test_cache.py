"""A cached verdict is the one that a fresh run gives, whatever happened to the sources since.

NUMORACLE_CACHE_STEPS makes the search longer, and NUMORACLE_CACHE_SEED starts it elsewhere.
"""

import json
import os
import random
import time

STEPS = int(os.environ.get("NUMORACLE_CACHE_STEPS", "4"))
SEED = int(os.environ.get("NUMORACLE_CACHE_SEED", "1"))

# Each macro arrives by another route, and all of them show in the output.
KERNEL = """\
#include "../common/linked.cuh"
#include <searched.cuh>
#include <from_path.cuh>
#define NAMED(name) <name.cuh>
#include NAMED(computed)
#if __has_include("optional.cuh")
#include "optional.cuh"
#endif
#if __has_include(<system.cuh>)
#include <system.cuh>
#endif
#if defined(__NVCC__) && __has_include("for_nvcc.cuh")
#include "for_nvcc.cuh"
#endif
"""
MACROS = [
    "LINKED",
    "SEARCHED",
    "FROM_PATH",
    "COMPUTED",
    "OPTIONAL",
    "SYSTEM",
    "FOR_NVCC",
    "FLAG",
    "FILED",
    "APPENDED",
]


class Tree:
    """Sources, links, flags and variables, with a method for each way to change them."""

    def __init__(self, numoracle, rng):
        self.numoracle, self.root, self.rng = numoracle, numoracle.folder, rng
        self.last = 0
        self.flags = ["--options-file", "options"]
        for copy in "ab":
            self.header(f"{copy}/common/linked.cuh")
            self.header(f"path_{copy}/from_path.cuh")
            self.write(f"{copy}/src/k.cu", self.kernel(0))
        for name in ("second/searched.cuh", "second/computed.cuh"):
            self.header(name)
        (self.root / "first").mkdir()
        (self.root / "src").symlink_to("a/src")
        self.write("options", "")
        self.write("k.ref", "input x: f32[N]\noutput y: f32[N] = x\n")
        numoracle.env.update(
            CPATH=str(self.root / "path_a"), CPLUS_INCLUDE_PATH=str(self.root / "system")
        )

    def number(self):
        """A value that was never used before."""
        self.last += 1
        return 100 + self.last

    def kernel(self, term):
        defaults = "".join(f"#ifndef {name}\n#define {name} 0\n#endif\n" for name in MACROS)
        total = " + ".join([str(term), *MACROS])
        return (
            f"{KERNEL}{defaults}__global__ void k(float* y, const float* x) {{ *y = {total}; }}\n"
        )

    def write(self, name, text):
        """Keeps an old file's time, as `cp -p` and `tar` may."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        old = path.stat() if path.exists() else None
        path.write_text(text)
        if old:
            os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))

    def header(self, name):
        macro = name.split("/")[-1].removesuffix(".cuh").upper()
        self.write(name, f"#define {macro} {self.number()}\n")

    def toggle(self, name):
        if (self.root / name).exists() and self.rng.random() < 0.5:
            (self.root / name).unlink()
        else:
            self.header(name)

    def edit_source(self):
        self.write("src/k.cu", self.kernel(self.number()))

    def edit_header_behind_link(self):
        self.header("src/../common/linked.cuh")

    def move_link(self):
        link = self.root / "src"
        other = "b/src" if os.readlink(link) == "a/src" else "a/src"
        link.unlink()
        link.symlink_to(other)

    def hide_header(self):
        self.toggle(self.rng.choice(["first/searched.cuh", "first/computed.cuh"]))

    def supply_optional_header(self):
        self.toggle("src/optional.cuh")

    def edit_system_header(self):
        self.toggle("system/system.cuh")

    def edit_header_that_only_nvcc_reads(self):
        self.toggle("src/for_nvcc.cuh")

    def move_search_path(self):
        other = "path_b" if self.numoracle.env["CPATH"].endswith("a") else "path_a"
        self.numoracle.env["CPATH"] = str(self.root / other)

    def edit_header_on_search_path(self):
        self.header(f"{self.numoracle.env['CPATH']}/from_path.cuh")

    def change_flag(self):
        self.flags[2:] = [f"-O3 -DFLAG={self.number()}"]

    def edit_options_file(self):
        self.write("options", f"-DFILED={self.number()}")

    def change_appended_flags(self):
        self.numoracle.env["NVCC_APPEND_FLAGS"] = f"-DAPPENDED={self.number()}"

    def verdict(self, *flags):
        """The rejection, which quotes what the kernel wrote."""
        kernel = {"name": "k", "source": "src/k.cu", "reference": "k.ref", "shapes": [{"N": 1}]}
        kernel.update(include=["first", "second"], flags=self.flags, mutate=False)
        kernel["launch"] = [{"kernel": "k", "grid": [1], "block": [1], "args": ["y", "x"]}]
        campaign = {"kernels": [kernel], "input_groups": ["normal"], "generated_variants": False}
        self.write("c.json", json.dumps(campaign))
        time.sleep(0.02)  # What was written in the last tick of the clock is never cached.
        result = self.numoracle("run", "c.json", "--backend", "cpu", "--jobs", 1, *flags, expect=1)
        return result.stdout


CHANGES = [
    Tree.edit_source,
    Tree.edit_header_behind_link,
    Tree.move_link,
    Tree.hide_header,
    Tree.supply_optional_header,
    Tree.edit_system_header,
    Tree.edit_header_that_only_nvcc_reads,
    Tree.move_search_path,
    Tree.edit_header_on_search_path,
    Tree.change_flag,
    Tree.edit_options_file,
    Tree.change_appended_flags,
]


def cache_entries(numoracle):
    """Writing an entry again gives it another inode."""
    paths = (numoracle.folder / "cache").rglob("*-*")
    return {path.name: path.stat().st_ino for path in paths if path.is_file()}


def test_cached_and_uncached_verdicts_are_equal_after_random_edits(numoracle):
    rng = random.Random(SEED)
    tree = Tree(numoracle, rng)
    verdicts = [tree.verdict("--out", "cached")]

    entries = cache_entries(numoracle)
    assert {name.split("-")[0] for name in entries} >= {"analysis", "results"}
    assert tree.verdict("--out", "again") == verdicts[0]
    assert cache_entries(numoracle) == entries, "the cache was not used"

    for step in range(STEPS):
        change = rng.choice(CHANGES)
        change(tree)
        verdicts.append(tree.verdict("--out", f"fresh{step}", "--cache-size", 0))
        assert tree.verdict("--out", "cached") == verdicts[-1], f"step {step}: {change.__name__}"
    assert len(set(verdicts)) > STEPS // 2, "the edits do not show in the verdicts"
