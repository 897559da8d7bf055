"""The recorder and the cache under load. `make stress` runs these, which take a quarter of an hour."""

import os
import random
import signal
import time
from pathlib import Path
from typing import Iterator

import pytest

from harness import IDPERF, Sandbox, need_root, wait_until

MINUTES = float(os.environ.get("STRESS_MINUTES", 10))

# Short processes as fast as they come, and among them ever new copies of a program, most of which no sample touches.
CHURN = "while :; do for i in $(seq 20); do ls / | sort; done; cp /bin/true fresh; ./fresh; rm fresh; done >/dev/null"


@pytest.fixture(name="box")
def sandbox(tmp_path: Path) -> Iterator[Sandbox]:
    box = Sandbox(tmp_path)
    yield box
    box.stop_background()


def resident_kilobytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))


def test_memory_and_descriptors_stay_flat_under_churn(box: Sandbox) -> None:
    need_root()
    box.start("bash", "-c", CHURN)
    recorder = box.start(IDPERF, "record", "-a", "-g", "-F", 1000, "-z", "-o", "perf.data")
    readings = []
    for _ in range(100):
        time.sleep(MINUTES * 60 / 100)
        readings.append((resident_kilobytes(recorder.pid), len(os.listdir(f"/proc/{recorder.pid}/fd"))))
    recorder.send_signal(signal.SIGINT)
    recorder.wait()

    early, late = ([max(column) for column in zip(*part)] for part in (readings[10:30], readings[80:]))
    counts = box.record_counts()
    print(f"\n{MINUTES:g} minutes, {counts['FORK']} forks, {counts['MMAP2']} mappings, {counts.get('LOST', 0)} LOST records: "
          f"at most {early[0]} kB and {early[1]} descriptors early on, {late[0]} kB and {late[1]} at the end")
    assert late[0] <= early[0] * 1.25 + 2048
    assert late[1] <= early[1] + 32
    box.idperf("buildid-cache", "--verify")


def test_every_killed_recording_opens_and_the_cache_verifies(box: Sandbox) -> None:
    moments = random.Random(1)
    with_samples = named = 0
    for kill in range(100):
        box.spinner("app", f"ran_{kill}")
        (box / "perf.data").unlink(missing_ok=True)
        recorder = box.start(IDPERF, "record", "-g", *(["-z"] if kill % 2 else []), "-o", "perf.data", "./app", 60000)
        wait_until((box / "perf.data").exists, "the recording exists")
        time.sleep(moments.random() ** 2)
        recorder.kill()
        recorder.wait()
        box.stop_background()
        box.background.clear()
        (box / "app").unlink()

        box.idperf("buildid-cache", "--verify")
        if box.record_counts().get("SAMPLE", 0) >= 20:
            shares = box.shares()
            assert not [name for name in shares if name.startswith("ran_") and name != f"ran_{kill}"]
            with_samples += 1
            named += f"ran_{kill}" in shares
    print(f"\n100 kills: all open; {with_samples} have 20 samples or more, and {named} of those name the deleted program")
    assert named == with_samples > 20


def test_recorders_and_a_prune_share_a_cache(box: Sandbox) -> None:
    for index in range(8):
        box.spinner(f"app{index}", f"ran_{index}")
    pruner = box.start("bash", "-ec", "until [ -e stop ]; do idperf buildid-cache --prune --max-size 1M >/dev/null 2>>pruned; done")
    for _ in range(10):
        recorders = [box.start(IDPERF, "record", "-g", "-o", f"{index}.data", f"./app{index}", 100) for index in range(8)]
        for index, recorder in enumerate(recorders):
            errors = recorder.communicate()[1].decode()
            assert recorder.returncode == 0 and "warning" not in errors, errors
            assert f"ran_{index}" in box.shares("-i", f"{index}.data")
    (box / "stop").touch()
    assert pruner.wait() == 0, (box / "pruned").read_text()
    box.idperf("buildid-cache", "--verify")
    print("\n80 recordings, 8 at a time beside a continuous prune: no warnings, all named, and the cache verifies")
