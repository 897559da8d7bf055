import shutil
import tempfile
from pathlib import Path
from typing import Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness import IDPERF, Sandbox, find_perf, major_version, need, need_root


def pytest_sessionstart() -> None:
    for compiler in ("gcc", "g++"):
        if major_version(compiler, "-dumpversion") < 16:
            pytest.exit(f"the tests build their programs with GCC 16, and '{compiler}' is older", returncode=2)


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


@pytest.fixture
def public(box: Sandbox) -> Iterator[Path]:
    """Moves the sandbox to a folder of nobody's, with a copy of idperf."""
    need_root()
    need("setpriv")
    with tempfile.TemporaryDirectory() as name:
        box.path = box.home = Path(name)
        box.cache = box.home / ".debug"
        box.env["HOME"] = name
        shutil.chown(name, "nobody")
        shutil.copy(IDPERF, box / "idperf")
        yield box.path
