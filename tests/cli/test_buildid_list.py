"""buildid-list: perf's lines, JSON, and --explain."""

import json
import re
from pathlib import Path

import pytest

from harness import IDPERF, Sandbox, need_root


def listed(box: Sandbox, *words: str, tool: str = IDPERF) -> list[tuple[str, str]]:
    """(id, path) of each line. The vdso is left out: perf lists it under a temporary name, hit or not."""
    lines = box.run(tool, "buildid-list", *words).stdout.splitlines()
    assert all(line[40] == " " and line[41] != " " for line in lines)
    return [(line[:40].strip(), line[41:]) for line in lines if "vdso" not in line]


def with_idle_library(box: Sandbox) -> Path:
    """Builds ./spin, which maps a library that it never calls."""
    (box / "idle.c").write_text("void idle(void) {}\n")
    library = box.compile("libidle.so", box / "idle.c", "-shared", "-nostdlib")
    box.spinner("spin", "hot", "-Wl,--no-as-needed", str(library))
    return library


@pytest.mark.parametrize("flags", [[], ["--no-buildid-mmap"], ["--no-buildid-mmap", "--buildid-all"],
                                   ["--no-buildid-mmap", "-B"]])
def test_lists_what_perf_lists(box: Sandbox, reference_perf: str, flags: list[str]) -> None:
    with_idle_library(box)
    box.record("-g", *flags, "./spin", "40", tool=reference_perf)
    for option in ((), ("--with-hits",)):
        ours = listed(box, *option)
        assert str(box / "spin") in [path for _, path in ours]
        assert ours == listed(box, *option, tool=reference_perf)


def test_callers_count_as_hits_and_idle_libraries_do_not(box: Sandbox) -> None:
    library = with_idle_library(box)
    box.record("-g", "--no-buildid-mmap", "--buildid-all", "./spin", "40")
    assert (box.build_id(library), str(library)) in listed(box)
    hits = listed(box, "-H")
    assert (box.build_id("spin"), str(box / "spin")) in hits
    assert any("libc.so" in path for _, path in hits)
    assert str(library) not in [path for _, path in hits]


def test_two_builds_at_one_path_are_two_lines_from_a_pipe(box: Sandbox) -> None:
    ids = {box.build_id(box.spinner(name, name)) for name in ("first", "second")}
    box.record("-o", "pipe.data", "sh", "-c", "cp first app; ./app 40; rm app; cp second app; ./app 40; ./app 40")
    lines = box.shell("idperf inject -i pipe.data -o - | idperf buildid-list").stdout.splitlines()
    assert sorted(line[:40] for line in lines if line.endswith("/app")) == sorted(ids)


def test_elf_files(box: Sandbox) -> None:
    usual, short = box.spinner("usual", "hot"), box.spinner("short", "hot", "-Wl,--build-id=md5")
    box.spinner("none", "hot", "-Wl,--build-id=none")
    assert box.idperf("buildid-list", "-i", "usual").stdout == box.build_id(usual) + "\n"
    assert box.idperf("buildid-list", "short").stdout == box.build_id(short) + "\n"
    assert "'none' has no build id" in box.idperf("buildid-list", "-i", "none", status=1).stderr
    several = box.idperf("buildid-list", "usual", "absent", "short", status=1)
    assert several.stdout == f"{box.build_id(usual)} usual\n{box.build_id(short):40} short\n"
    assert "absent" in several.stderr
    assert json.loads(box.idperf("buildid-list", "--json", "usual").stdout) == [
        {"build_id": box.build_id(usual), "path": "usual"}]


def test_running_kernel(box: Sandbox, reference_perf: str) -> None:
    need_root()
    kernel = box.idperf("buildid-list", "-k").stdout
    assert kernel == box.run(reference_perf, "buildid-list", "-k").stdout
    maps = box.idperf("buildid-list", "-m").stdout.splitlines()
    assert maps[0] == box.run(reference_perf, "buildid-list", "-m").stdout.splitlines()[0]
    assert [row["build_id"] for row in json.loads(box.idperf("buildid-list", "-k", "--json").stdout)] == kernel.split()
    assert json.loads(box.idperf("buildid-list", "-m", "--json").stdout)[0]["start"] == "0x" + maps[0].split()[1]


def test_json_and_odd_names(box: Sandbox) -> None:
    program = box.spinner('odd "\x1b[2J', "hot")
    box.record(program, "60")
    rows = json.loads(box.idperf("buildid-list", "--json").stdout)
    row = next(row for row in rows if row["path"] == str(program))
    assert (row["build_id"], row["kind"], row["hit"]) == (box.build_id(program), "file", True)
    assert sum(row["samples"] for row in rows) == box.record_counts()["SAMPLE"]
    for words in ((), ("--explain",)):
        text = box.idperf("buildid-list", *words).stdout
        assert "\x1b" not in text and "\\x1b[2J" in text


def test_explain_tells_the_source_and_then_the_refusal(box: Sandbox) -> None:
    program = box.spinner("spin", "hot")
    recorded = box.build_id(program)
    box.record("-N", "./spin", "100")
    first = box.idperf("buildid-list", "--explain").stdout.split("\n\n")[0]
    assert re.match(rf" *\d+\.\d\d%  {program} \(\d+ samples\)", first)
    assert recorded in first and re.search(rf"file: +{program}\n", first) and ".symtab" in first

    box.spinner("spin", "other")
    first = box.idperf("buildid-list", "--explain").stdout.split("\n\n")[0]
    assert re.search(rf"refused: +{program}: ", first) and "no names:" in first and "file: " not in first
    row = json.loads(box.idperf("buildid-list", "--explain", "--json").stdout)[0]
    assert row["file"] is None and row["symbols"] is None and row["problem"]
    assert any(tried["path"] == str(program) and tried["reason"] for tried in row["candidates"])


def test_bad_input_is_named(box: Sandbox) -> None:
    (box / "text").write_text("neither a recording nor a program\n" * 10)
    assert "'text'" in box.idperf("buildid-list", "-i", "text", status=1).stderr
    assert "perf.data" in box.idperf("buildid-list", status=1).stderr
