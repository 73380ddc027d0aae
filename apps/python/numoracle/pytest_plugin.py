"""The `numoracle_inputs` fixture, which runs a test once for each input group."""

from collections.abc import Callable, Generator
from typing import Any

import pytest

import numoracle
from numoracle._inputs import Group
from numoracle._request import Path


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("numoracle")
    group.addoption("--numoracle-groups", metavar="A,B", help="run only these input groups")
    group.addoption("--numoracle-seed", type=int, default=1, help="seed of numoracle_inputs")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "numoracle_groups(*groups): the input groups of this test")


def _name(group: Group) -> str:
    return group if isinstance(group, str) else str(group["name"])


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "numoracle_group" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker("numoracle_groups")
    groups: list[Group] = list(marker.args if marker else numoracle.input_groups())
    if chosen := metafunc.config.getoption("--numoracle-groups"):
        written = {_name(group): group for group in groups}
        groups = [written.get(name.strip(), name.strip()) for name in chosen.split(",")]
    metafunc.parametrize("numoracle_group", groups, ids=_name)


@pytest.fixture
def numoracle_inputs(
    numoracle_group: Group, pytestconfig: pytest.Config
) -> Callable[..., dict[str, Any]]:
    """`numoracle.make_inputs` for this run's input group. Skips a group that does not apply."""

    def make(reference: Path, /, **settings: Any) -> dict[str, Any]:
        settings.setdefault("seed", pytestconfig.getoption("--numoracle-seed"))
        try:
            return numoracle.make_inputs(reference, numoracle_group, **settings)
        except numoracle.GroupDoesNotApply as error:
            pytest.skip(str(error))

    return make


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    """A shifted group that overflows the reference is a skip. On normal inputs it fails."""
    report = (yield).get_result()
    group = getattr(item, "funcargs", {}).get("numoracle_group", "normal")
    error = call.excinfo.value if call.excinfo else None
    if isinstance(error, numoracle.Inconclusive) and group != "normal":
        path, line, _ = item.location
        report.outcome = "skipped"
        report.longrepr = (path, (line or 0) + 1, error.result.text.partition("\n")[0])
