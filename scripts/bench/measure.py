"""Times whole processes."""

import os
import pty
import statistics
import subprocess
import time
from dataclasses import dataclass
from typing import Callable, Sequence

MOST_RUNS = 9
SECONDS_PER_COMMAND = 1.0


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    own_cpu_seconds: float  # without its children's
    ended: float  # by the wall clock


def run_once(command: Sequence[str]) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds, ended = time.perf_counter() - start, time.time()
    with open(f"/proc/{process.pid}/stat") as stat:
        user, system = stat.read().rpartition(")")[2].split()[11:13]
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(seconds, usage.ru_maxrss / 1024, (int(user) + int(system)) / os.sysconf("SC_CLK_TCK"), ended)


def measure(command: Sequence[str], prepare: Callable[[], object] = lambda: None) -> Cost:
    """The run with the median time, of as many as fit in a moment. `prepare` is not timed."""
    costs: list[Cost] = []
    while len(costs) < MOST_RUNS and sum(cost.seconds for cost in costs) < SECONDS_PER_COMMAND:
        prepare()
        costs.append(run_once(command))
    median = statistics.median_low(cost.seconds for cost in costs)
    return next(cost for cost in costs if cost.seconds == median)


def seconds_to_screen(command: Sequence[str], text: bytes) -> float:
    """How long a full-screen program takes to show `text`. It is then sent a q."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "LINES": "50", "COLUMNS": "160"}
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=subprocess.DEVNULL, env=environment):
        os.close(theirs)
        shown = b""
        while text not in shown:
            shown += os.read(ours, 1 << 16)
        seconds = time.perf_counter() - start
        os.write(ours, b"q")
    os.close(ours)
    return seconds


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"
