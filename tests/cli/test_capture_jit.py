"""The recorder keeps JIT maps and jitdumps, and nothing that only poses as one."""

import os
import signal

import pytest

from capturing import assert_named, cache_files, need_namespaces
from harness import IDPERF, Sandbox, wait_until

CODE_AT = "0x7000000"


def copies_with(box: Sandbox, text: bytes) -> int:
    try:
        return sum(text in path.read_bytes() for path in cache_files(box.cache) if path.stat().st_size < 4096)
    except FileNotFoundError:  # a partial copy has just been replaced
        return 0


def record_in_container(box: Sandbox, script: str) -> None:
    """Runs a script as process 1, with a /tmp of its own. The working directory stays reachable."""
    need_namespaces(box)
    box.compile("jit", "tiny_jit.c")
    box.record("unshare", "-mpf", "sh", "-ec", f"mount -t tmpfs none /tmp; {script}")


@pytest.mark.parametrize("form", ["map", "dump"])
def test_a_growing_file_that_vanishes_leaves_one_whole_copy(box: Sandbox, form: str) -> None:
    box.compile("jit", "tiny_jit.c")
    box.record("./jit", form, 300, "made_first", "made_second", "made_third")
    assert_named(box, "made_first", "made_second", "made_third")
    assert copies_with(box, b"made_first") == 1


@pytest.mark.parametrize("form", ["map", "late"])
def test_a_map_in_a_container(box: Sandbox, form: str) -> None:
    record_in_container(box, f"exec ./jit {form} 150 made")
    assert_named(box, "made")


def test_containers_with_one_pid_keep_their_own_maps(box: Sandbox) -> None:
    need_namespaces(box)
    box.compile("jit", "tiny_jit.c")
    box.env["CODE_AT"] = CODE_AT
    box.record("unshare", "-m", "sh", "-ec", "mount -t tmpfs none /tmp; "
               "unshare -pf ./jit late 100 made_first; sleep 0.1; unshare -pf ./jit late 100 made_second")
    assert_named(box, "made_first", "made_second")


@pytest.mark.parametrize("form, clock, names, advice", [
    ("map", "monotonic", {"second [or earlier code at this address]"}, "a jitdump (node --perf-prof) tells them apart"),
    ("dump", "monotonic_raw", set(), "record with -k 1"),
    ("dump", "monotonic", {"first", "second"}, "")])
def test_a_reused_address_is_named_only_as_far_as_is_known(box: Sandbox, form: str, clock: str, names: set[str],
                                                           advice: str) -> None:
    box.compile("jit", "tiny_jit.c")
    box.env["CODE_AT"] = CODE_AT
    box.record("-k", clock, "./jit", form, 250, "first", "second")
    assert {name for name in box.shares() if name.split()[0] in ("first", "second")} == names
    assert advice in box.idperf("report", "--stdio").stderr


def test_a_forked_child_names_inherited_memory_from_its_own_map_first(box: Sandbox) -> None:
    box.compile("jit", "tiny_jit.c")
    box.record("./jit", "map", 250, "by_parent", "+by_child", "+")
    names: dict[str, set[str]] = {}
    for line in box.idperf("script", "-F", "pid,ip,sym,dso").stdout.splitlines():
        pid, _, name, binary = line.split(maxsplit=3)
        if "/tmp/perf-" in binary:
            names.setdefault(pid, set()).add(name)
    assert list(names.values()) == [{"by_parent"}, {"by_child"}, {"by_parent"}]


PLANTED = {
    "stale": "mv planted /tmp/perf-1.map; touch -d '1 minute ago' /tmp/perf-1.map",
    "symbolic-link": "mv planted /tmp; ln -s planted /tmp/perf-1.map; touch /tmp/planted",
    "hard-link": "mv planted /tmp; ln /tmp/planted /tmp/perf-1.map; touch /tmp/planted",
    "another-users": "cp planted /tmp/perf-1.map; chown 1234 /tmp/perf-1.map",
    "fifo": "mkfifo /tmp/perf-1.map",
}


@pytest.mark.parametrize("kind", PLANTED)
def test_a_planted_map_is_left_alone(box: Sandbox, kind: str) -> None:
    (box / "planted").write_text(f"{CODE_AT[2:]} 1000 never_ran\n")
    box.env["CODE_AT"] = CODE_AT
    record_in_container(box, f"{PLANTED[kind]}; exec ./jit silent 80 unnamed")
    assert_named(box)
    assert copies_with(box, b"never_ran") == 0


def test_a_map_written_by_a_wrapper_before_its_exec_is_kept(box: Sandbox) -> None:
    box.env["CODE_AT"] = CODE_AT
    record_in_container(box, f"echo {CODE_AT[2:]} 1000 told >/tmp/perf-1.map; exec ./jit silent 100 unnamed")
    assert_named(box, "told")


def test_a_killed_recorder_leaves_the_names_so_far(box: Sandbox) -> None:
    box.compile("jit", "tiny_jit.c")
    recorder = box.start(IDPERF, "record", "-e", "cpu-clock", "-o", "perf.data", "./jit", "dump", 60000, "made")
    wait_until(lambda: copies_with(box, b"made"), "the dump is cached")
    size = (box / "perf.data").stat().st_size
    wait_until(lambda: (box / "perf.data").stat().st_size > size + 20000, "more samples are written")
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    for dump in box.path.glob("jit-*.dump"):
        dump.unlink()
    assert_named(box, "made")
