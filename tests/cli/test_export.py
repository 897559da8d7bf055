"""idperf export, held against report, script and the real pprof."""

import collections
import re

import pytest

from harness import Sandbox, need


@pytest.fixture
def recorded(box: Sandbox) -> Sandbox:
    box.compile("app", "two_paths.c")
    box.record("-e", "page-faults/period=1/", "-g", "./app", "two; words")
    return box


def event_counts(box: Sandbox) -> list[int]:
    report = box.idperf("report", "--stdio", "--no-children", "-g", "none").stdout
    return [int(count) for count in re.findall(r"# Event count \(approx.\): (\d+)", report)]


def folded(box: Sandbox, *words: str) -> dict[str, int]:
    lines = [line.rpartition(" ") for line in box.idperf("export", "--format", "folded", *words).stdout.splitlines()]
    assert len({stack for stack, _, _ in lines}) == len(lines)
    return {stack: int(weight) for stack, _, weight in lines}


def pprof(box: Sandbox, *words: str) -> str:
    need("go")
    return box.run("go", "tool", "pprof", *words, "profile.pb.gz").stdout


def folded_name(symbol: str, binary: str) -> str:
    """Code without a name shows its binary."""
    return symbol if symbol != "[unknown]" else f"[{binary.rpartition('/')[2].strip('()[]')}]"


def test_folded_stacks_are_scripts_stacks(recorded: Sandbox) -> None:
    expected: collections.Counter[str] = collections.Counter()
    for sample in recorded.idperf("script", "-F", "comm,event,ip,sym,dso").stdout.strip().split("\n\n"):
        heading, *frames = sample.splitlines()
        names = [folded_name(*frame.split()[1:3]) for frame in reversed(frames)]
        if "cpu-clock" in heading and heading.startswith("two; words"):
            expected[";".join(["two:_words", *names])] += 1
    assert any(stack.endswith(";main;heavy;burn;step") for stack in expected)
    assert expected.items() <= folded(recorded, "--samples").items()


def test_folded_totals_equal_reports(recorded: Sandbox) -> None:
    stacks = [folded(recorded), folded(recorded, "-e", "page-faults")]
    totals = [sum(weights.values()) for weights in stacks]
    assert totals == event_counts(recorded)


def test_pprof_totals_equal_reports(recorded: Sandbox) -> None:
    recorded.idperf("export", "--format", "pprof", "-o", "profile.pb.gz")
    (recorded / "app").unlink()
    clock, faults = event_counts(recorded)
    top = pprof(recorded, "-top", "-unit=ns")
    assert f"of {clock}ns total" in top
    assert top.startswith("File: app\n") and re.search(r"step \(inline\)", top)
    assert f"of {faults} total" in pprof(recorded, "-top", "-sample_index=3")


def test_pprof_has_mappings_lines_and_threads(recorded: Sandbox) -> None:
    recorded.idperf("export", "--format", "pprof", "-o", "profile.pb.gz")
    raw = pprof(recorded, "-raw")
    assert f"{recorded / 'app'} {recorded.build_id('app')} [FN][FL][LN][IN]" in raw
    assert re.search(r"step \S+/two_paths.c:1[45] .*\n +burn \S+/two_paths.c:20 ", raw)
    assert "thread:[two; words]" in raw and re.search(r"tid:\[\d+", raw)


def test_filters_apply(recorded: Sandbox) -> None:
    stacks = folded(recorded, "--symbols", "burn", "--no-inline")
    assert stacks and all(stack.endswith(";burn") for stack in stacks)


def test_format_must_be_chosen(box: Sandbox) -> None:
    assert "--format folded or --format pprof" in box.idperf("export", status=129).stderr
    assert "'json' is not one of folded, pprof" in box.idperf("export", "--format", "json", status=129).stderr
