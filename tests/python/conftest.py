"""These tests import numoracle from an installed wheel; scripts/test-python builds one."""

import pytest

pytest_plugins = ["pytester"]


@pytest.fixture(autouse=True)
def scratch_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMORACLE_FAILURES", str(tmp_path / "failures"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return request.param
