"""What the command-line tests share: a sandbox that runs programs as a user would."""

import functools
import os
import re
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Union

import pytest

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
IDPERF = os.environ.get("IDPERF", str(ROOT / "build" / "idperf"))
TIMEOUT_SECONDS = 180
SANITIZER_STATUS = 99
# To disable core dumps, a sanitizer changes a limit that the workload would inherit.
SANITIZER_OPTIONS = f"exitcode={SANITIZER_STATUS}:disable_coredump=0"

STANDARDS = {"gcc": "-std=gnu23", "clang": "-std=gnu23", "g++": "-std=gnu++23", "clang++": "-std=gnu++23"}

# Debian keeps each LLVM's tools under their plain names in a folder of its own.
os.environ["PATH"] = f"/usr/lib/llvm-22/bin:{os.environ['PATH']}"

Word = Union[str, Path, int]

# A background job ignores Ctrl-C, and would hand that down to the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def need(*programs: str) -> None:
    """Skips the test unless these programs are installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


@functools.cache
def major_version(program: str, flag: str) -> int:
    return int(subprocess.check_output([program, flag], text=True).lstrip("v").split(".")[0])


def need_root() -> None:
    if os.geteuid() != 0:
        pytest.skip("needs root")


def flags_for_32_bits() -> tuple[str, ...]:
    """Links with Debian's 32-bit runtime, which a GCC from elsewhere lacks. Skips the test without it."""
    runtimes = sorted(Path("/usr/lib/gcc/x86_64-linux-gnu").glob("*/32/libgcc.a"))
    if not runtimes:
        pytest.skip("needs gcc-multilib")
    return ("-m32", f"-B{runtimes[-1].parent}", "-B/usr/lib32")


@functools.cache
def perf_works(path: str) -> bool:
    return bool(shutil.which(path)) and subprocess.run([path, "version"], capture_output=True).returncode == 0


def find_perf(reference: bool) -> str:
    """The system's perf, or the one that scripts/fetch-perf unpacked. Skips the test without it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    path = os.environ.get("REFERENCE_PERF", str(cache / "idperf" / "perf" / "perf")) if reference else "perf"
    if not perf_works(path):
        pytest.skip("needs the perf that scripts/fetch-perf unpacks" if reference else "needs perf")
    return path


def need_plain_build(reason: str) -> None:
    if any(mark in Path(IDPERF).read_bytes() for mark in (b"__asan_init", b"__tsan_init")):
        pytest.skip(reason)


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


@dataclass(frozen=True)
class Result:
    status: int
    raw: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.raw.decode(errors="replace")


class Sandbox:
    def __init__(self, root: Path) -> None:
        self.path = root / "work"
        self.home = root / "home"
        self.cache = self.home / ".debug"
        self.path.mkdir()
        self.home.mkdir()
        self.env = {"PATH": f"{Path(IDPERF).parent}:{os.environ['PATH']}", "HOME": str(self.home),
                    "DEBUGINFOD_URLS": "", "LC_ALL": "C.UTF-8",
                    **{f"{name}_OPTIONS": SANITIZER_OPTIONS for name in ("ASAN", "UBSAN", "TSAN")}}
        self.background: list[subprocess.Popen[bytes]] = []

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def run(self, *words: Word, status: Optional[int] = 0, stdin: Optional[bytes] = None) -> Result:
        """Runs a program and checks its exit status; None accepts any but a crash."""
        done = subprocess.run([str(word) for word in words], cwd=self.path, env=self.env, capture_output=True,
                              input=stdin, stdin=subprocess.DEVNULL if stdin is None else None,
                              timeout=TIMEOUT_SECONDS)
        result = Result(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
        if status is None:
            assert result.status >= 0 and result.status != SANITIZER_STATUS, result.stderr
        else:
            assert result.status == status, result.stderr
        return result

    def idperf(self, *words: Word, status: Optional[int] = 0, stdin: Optional[bytes] = None) -> Result:
        return self.run(IDPERF, *words, status=status, stdin=stdin)

    def shell(self, script: str, status: Optional[int] = 0) -> Result:
        """Runs bash with pipefail, and with idperf on its PATH."""
        return self.run("bash", "-o", "pipefail", "-c", script, status=status)

    def start(self, *words: Word) -> "subprocess.Popen[bytes]":
        """Starts a program in a process group of its own, which ends with the test."""
        process = subprocess.Popen([str(word) for word in words], cwd=self.path, env=self.env, start_new_session=True,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.background.append(process)
        return process

    def stop_background(self) -> None:
        for process in self.background:
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            process.wait()

    def compile(self, output: str, source: Union[str, Path], *flags: str, compiler: str = "gcc") -> Path:
        """Builds a file of tests/workloads, or one at an absolute path. Not every GCC asks for a build id itself."""
        need(compiler)
        self.run(compiler, STANDARDS[compiler], "-O1", "-g", "-fno-omit-frame-pointer", "-Wl,--build-id",
                 WORKLOADS / source, "-o", output, *flags)
        return self / output

    def spinner(self, output: str, function: str, *flags: str) -> Path:
        """Builds a program that spends argv[1] milliseconds of CPU time (default 150) in main > spin > `function`."""
        return self.compile(output, "spin.c", f"-DHOT={function}", *flags)

    def hide_notes(self, path: Path) -> None:
        """Leaves a file's build id to its section headers, which the kernel never reads."""
        tool = self.home / "hide_notes"
        self.run(tool if tool.exists() else self.compile(str(tool), "hide_notes.c"), path)

    def build_id(self, path: Union[str, Path]) -> str:
        """A file's build id as readelf sees it."""
        found = re.search(r"Build ID: ([0-9a-f]+)", self.run("readelf", "-n", path).stdout)
        assert found, f"{path} has no build id"
        return found[1]

    def record(self, *words: Word, tool: str = IDPERF) -> Result:
        """Records cpu-clock into perf.data, with idperf or with a perf."""
        if tool != IDPERF and os.geteuid() != 0 and {"-g", "--call-graph"} & set(words):
            words = ("--user-callchains", *words)  # perf 6.1 asks for the kernel's, which new kernels refuse
        return self.run(tool, "record", "--no-bpf-event", "-e", "cpu-clock", "-o", "perf.data", *words)

    def shares(self, *words: Word, key: str = "symbol", tool: str = IDPERF) -> dict[str, float]:
        """The flat report by one sort key, as percentages by name."""
        report = self.run(tool, "report", "--stdio", "--no-children", "-g", "none", "--sort", key, *words).stdout
        shares: dict[str, float] = {}
        for share, name in re.findall(r"^ *([0-9.]+)% +(?:\[.\] )?(\S.*?)(?: +- +-)? *$", report, re.MULTILINE):
            shares[name] = shares.get(name, 0) + float(share)
        return shares

    def record_counts(self, *words: Word, tool: str = IDPERF) -> dict[str, int]:
        """The totals of `report --stat`, by record type."""
        first_block = re.split(r"\n\S.* stats:", self.run(tool, "report", "--stat", *words).stdout.strip())[0]
        return {name: int(count) for name, count in re.findall(r"(\S+) events: +(\d+)", first_block)}
