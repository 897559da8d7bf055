"""A mapping for which the kernel really fails to read the build id, followed through every command."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from capturing import LIBRARY, NO_ID, assert_named, copies_of, offset_of, overwrite
from harness import Sandbox


@dataclass(frozen=True)
class Fault:
    binary: Path
    command: tuple[str, ...]
    flags: tuple[str, ...]


@pytest.fixture(params=["cold-cache", "hidden-note"])
def fault(box: Sandbox, request: pytest.FixtureRequest) -> Fault:
    if request.param == "hidden-note":
        box.hide_notes(box.spinner("app", "ran"))
        return Fault(box / "app", ("./app", "100"), ())
    file_system = box.run("stat", "-f", "-c", "%T", ".").stdout.strip()
    if file_system not in ("ext2/ext3", "xfs", "btrfs", "overlayfs"):
        pytest.skip(f"files on {file_system} cannot be dropped from the page cache")
    library = box.spinner("cold.so", "ran", *LIBRARY)
    box.compile("map_cold", "map_cold.c")
    return Fault(library, ("./map_cold", "cold.so", offset_of(box, library, "ran"), "100"), LIBRARY)


def header_stats(box: Sandbox, name: str = "perf.data") -> str:
    [stats] = re.findall(r"^# build id mmap stats: (.*)$", box.idperf("report", "--header-only", "-i", name).stdout,
                         re.MULTILINE)
    return str(stats)


def fails(box: Sandbox, name: str = "perf.data") -> int:
    return sum(map(int, re.findall(r"BUILD_ID fails: +(\d+)", box.idperf("report", "--stat", "-i", name).stdout)))


def rebuild(box: Sandbox, fault: Fault) -> None:
    overwrite(box.spinner("other", "never_ran", *fault.flags), fault.binary)


@pytest.mark.parametrize("mode", ["live", "end"])
def test_the_recorder_repairs_a_fault(box: Sandbox, fault: Fault, mode: str) -> None:
    assert "Failed to parse 1 build id" in box.record(f"--fixup-buildids={mode}", *fault.command).stderr
    assert header_stats(box) == "FAULTS 1, LOST 0, FIXED(1)"
    assert fails(box) == 0
    assert f"OK   {box.build_id(fault.binary)} {fault.binary}" in box.idperf("buildid-cache", "-a", "perf.data").stderr
    rebuild(box, fault)
    assert_named(box, "ran")


def test_perf_has_names_after_a_live_repair(box: Sandbox, fault: Fault, perf: str) -> None:
    box.record(*fault.command)
    rebuild(box, fault)
    assert box.shares(tool=perf)["ran"] > 50


def test_inject_repairs_what_the_recorder_left(box: Sandbox, fault: Fault) -> None:
    content, build_id = fault.binary.read_bytes(), box.build_id(fault.binary)
    assert "Failed to parse 1 build id" in box.record("--fixup-buildids=off", "-N", *fault.command).stderr
    assert header_stats(box) == "FAULTS 1, LOST 0, NOT FIXED"
    assert fails(box) == 1

    box.idperf("inject", "--buildid-mmap2", "-i", "perf.data", "-o", "fixed.data")
    assert header_stats(box, "fixed.data") == "FAULTS 1, LOST 0, FIXED(1)"
    assert fails(box, "fixed.data") == 0
    assert not copies_of(box, content)
    assert f"OK   {build_id} {fault.binary}" in box.idperf("buildid-cache", "-a", "fixed.data,all").stderr
    rebuild(box, fault)
    assert_named(box, "ran", words=("-i", "fixed.data"))


def test_an_unrepaired_fault_has_names_all_the_same(box: Sandbox, fault: Fault) -> None:
    box.record("--fixup-buildids=off", *fault.command)
    rebuild(box, fault)
    assert fails(box) == 1
    assert_named(box, "ran")


def test_a_pipe_tells_of_its_faults(box: Sandbox, fault: Fault) -> None:
    box.shell(f"idperf record -e cpu-clock -z -o - {' '.join(fault.command)} >perf.data")
    assert header_stats(box) == "FAULTS 1, LOST 0, FIXED(1)"
    assert fails(box) == 0


@pytest.mark.parametrize("flag", [NO_ID, "-Wl,--build-id=0x" + "c3" * 32], ids=["no-id", "long-id"])
def test_a_file_with_no_id_to_give_is_no_fault(box: Sandbox, flag: str) -> None:
    box.spinner("app", "ran", flag)
    assert "Failed to parse" not in box.record("./app", 50).stderr
    assert header_stats(box).startswith("FAULTS 0, LOST 0")
    assert fails(box) == 0
