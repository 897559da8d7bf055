"""What the tests of `record` share."""

import os
import re
import signal
import subprocess
from pathlib import Path

from harness import IDPERF, TIMEOUT_SECONDS, Sandbox, Word, wait_until


def setting(name: str) -> int:
    return int(Path("/proc/sys/kernel", name).read_text())


def first_line(process: "subprocess.Popen[bytes]") -> str:
    assert process.stdout
    return process.stdout.readline().decode().strip()


def start_recorder(box: Sandbox, *words: Word, prefix: tuple[Word, ...] = ()) -> "subprocess.Popen[bytes]":
    """Returns once it samples. Its workload only waits, so finish() ends the recording."""
    recorder = box.start(*prefix, IDPERF, "record", "-o", "perf.data", *words, "--", "sh", "-c", "echo ready; cat")
    assert first_line(recorder) == "ready", recorder.communicate()[1]
    return recorder


def finish(process: "subprocess.Popen[bytes]", status: int = 0) -> tuple[str, str]:
    """Ends its input, and returns its output and its messages."""
    out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == status, err
    return out.decode(), err.decode()


def go_on(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    os.write(process.stdin.fileno(), b"\n")


def step_while_stopped(recorder: "subprocess.Popen[bytes]") -> None:
    """Keeps the recorder from its rings while its workload goes from one line of output to the next."""
    first_line(recorder)
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: "State:\tT" in Path(f"/proc/{recorder.pid}/status").read_text(), "the recorder has stopped")
    go_on(recorder)
    first_line(recorder)
    recorder.send_signal(signal.SIGCONT)


def lines(box: Sandbox, fields: str, *words: Word, tool: str = IDPERF) -> list[list[str]]:
    """Each sample's fields."""
    script = box.run(tool, "script", "-i", "perf.data", "-G", "-F", fields, *words).stdout
    return [line.split() for line in script.splitlines()]


def samples_written(messages: str) -> int:
    found = re.search(r"^\[ idperf record: Captured and wrote \d+\.\d{3} MB \S+ \((\d+) samples\)", messages, re.M)
    assert found, messages
    return int(found[1])
