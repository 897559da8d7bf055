"""Holds idperf, and the page that compares it with perf, against what the newest perf says that it takes."""

import re

import pytest

from harness import ROOT, Sandbox

PAGE = (ROOT / "Documentation" / "perf-compatibility.md").read_text()
DESCRIBED_PERF = "perf version 7.3"
COMMANDS = ["record", "report", "script", "annotate", "diff", "inject", "buildid-cache", "buildid-list", "evlist", "list"]
USAGE_STATUS = 129


def flags(box: Sandbox, tool: str, command: str) -> dict[str, str]:
    """The flags of -h by their long name, each with its letter or with ""."""
    shown = box.run(tool, command, "-h", status=None)
    rows = re.findall(r"^ {2,8}(?=-)(-\w\b)?(?:, )?(--[\w-]+)?", shown.stdout + shown.stderr, re.MULTILINE)
    return {name or letter: letter for letter, name in rows}


def opposite(name: str) -> str:
    return "--" + name.removeprefix("--no-") if name.startswith("--no-") else "--no-" + name.removeprefix("--")


def absent_by_the_page(command: str) -> set[str]:
    [row] = [line for line in PAGE.splitlines() if line.startswith(f"| [{command}](")]
    return set(re.findall(r"--[\w-]+", row.split("|")[2]))


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_of_perfs_is_taken_or_refused(box: Sandbox, reference_perf: str, command: str) -> None:
    theirs, ours = flags(box, reference_perf, command), flags(box, "idperf", command)
    assert len(theirs) > 5
    absent = {name for name in theirs if name not in ours and opposite(name) not in ours}
    for name, letter in theirs.items():
        if name not in absent:
            assert not letter or ours[name] == letter
            continue
        others = [other for other in (*theirs, *map(opposite, theirs)) if other != name]
        abbreviations = [name[:end] for end in range(3, len(name)) if not any(other.startswith(name[:end]) for other in others)]
        for spelling in filter(None, [name, letter, opposite(name), *abbreviations[:1]]):
            # Were the flag taken, -h would succeed or become its value.
            refusal = box.idperf(command, spelling, "-h", "-h", status=None)
            assert refusal.status == USAGE_STATUS and re.search("not supported|ambiguous", refusal.stderr), spelling
    if box.run(reference_perf, "version").stdout.startswith(DESCRIBED_PERF):
        assert absent_by_the_page(command) == absent


def test_each_command_of_perfs_runs_or_points_to_perf(box: Sandbox, reference_perf: str) -> None:
    commands = box.run(reference_perf, "--list-cmds").stdout.split()
    assert set(COMMANDS) < set(commands)
    for command in commands:
        result = box.idperf(command, "-h", status=None)
        assert result.stdout.startswith(f"usage: idperf {command}") or f"use 'perf {command}'" in result.stderr
        assert f"`{command}`" in PAGE or f"[{command}]" in PAGE


@pytest.mark.parametrize("command", ["report", "script", "annotate", "diff", "inject", "archive", "buildid-list"])
def test_a_symfs_layout_is_not_taken_for_part_of_the_path(box: Sandbox, command: str) -> None:
    assert "a layout is not supported" in box.idperf(command, "--symfs", "root,flat", status=USAGE_STATUS).stderr
