from pathlib import Path
from typing import Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness import Sandbox, find_perf


@pytest.fixture
def box(tmp_path: Path) -> Iterator[Sandbox]:
    """An empty folder to work in, with an empty HOME and no debuginfod servers."""
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.stop_background()


@pytest.fixture(params=["system-perf", "reference-perf"])
def perf(request: pytest.FixtureRequest) -> str:
    """Runs a test once with each perf: the system's, and the newest one."""
    return find_perf(reference=request.param == "reference-perf")


@pytest.fixture
def reference_perf() -> str:
    """The newest perf, whose output ours follows."""
    return find_perf(reference=True)
