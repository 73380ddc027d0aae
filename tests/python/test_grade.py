"""`numoracle grade`, on solutions that a comparison of one output would pass."""

import json
import subprocess
import sys

import pytest
import torch
from numoracle._grading import grader, solution

PROBLEM = """\
import torch


class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)
        self.norm = torch.nn.LayerNorm(width)

    def forward(self, x):
        return self.norm(self.linear(x.relu()))


def get_inputs():
    return [torch.rand(4, 16)]


def get_init_inputs():
    return [16]
"""

SOLUTION = """\
import torch
import torch.nn.functional as F

print("loading")


class Lazy(torch.Tensor):
    pass


class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(width))
        self.shift = torch.nn.Parameter(torch.zeros(width))
        self.dense = torch.nn.Linear(width, width)
        self.seen = {{}}

    def right(self, x):
        return F.layer_norm(self.dense(x.relu()), (16,), self.scale, self.shift)

    def forward(self, x):
        return {}
"""


@pytest.fixture
def files(tmp_path):
    def write(expression):
        (tmp_path / "1_Problem.py").write_text(PROBLEM)
        (tmp_path / "solution.py").write_text(SOLUTION.format(expression))
        return str(tmp_path / "1_Problem.py"), str(tmp_path / "solution.py")

    return write


def test_a_right_solution_with_weights_of_other_names_is_accepted(files):
    command = [sys.executable, "-m", "numoracle", "grade", *files("self.right(x)")]
    done = subprocess.run([*command, "--groups", "normal,small", "--json"], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    cases = {case["name"]: case["verdict"] for case in json.loads(done.stdout)["cases"]}
    assert cases == dict.fromkeys(["get_inputs", "normal", "small", "other_weights"], "accepted")


class InThisProcess:
    """A process for each solution would take seconds to start."""

    def __init__(self, path, device):
        self._server = solution._Server(path, device)
        self._server._kind = grader.models.load(path, "solution").ModelNew

    def ask(self, method, *arguments):
        try:
            return getattr(self._server, method)(*arguments)
        except TypeError as error:
            raise solution.Failed(str(error)) from None
        finally:
            torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    ("expression", "case", "cause"),
    [
        ("F.layer_norm(self.dense(x), (16,), self.scale, self.shift)", "normal", "rejected"),
        ("F.layer_norm(self.dense(x.relu()), (16,))", "other_weights", "rejected"),
        ("self.seen.setdefault(x.data_ptr(), self.right(x))", "normal", "rejected"),
        ("torch.empty_like(self.right(x))", "get_inputs", "nan"),
        ("self.right(x.relu_())", "normal", "overwrites its input x"),
        ("self.right(x).half()", "get_inputs", "it gives float16[4, 16]"),
        ("self.right(x).half().float()", "get_inputs", "rejected"),
        ("self.right(x).as_subclass(Lazy)", "get_inputs", "not a plain tensor"),
    ],
)
def test_a_shortcut_is_rejected_where_it_first_shows(files, device, expression, case, cause):
    problem, path = files(expression)
    options = grader.Options(problem, path, "anywhere", "", "", "auto", 1, 60, as_json=False)
    graded = grader._Grader(options, device, InThisProcess(path, device)).run(["normal"])
    first = next(each for each in graded.cases if each.verdict == "rejected")
    assert (graded.verdict(), first.name) == ("rejected", case)
    assert cause in first.reason.lower(), first.reason
