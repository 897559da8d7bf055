"""idperf script, held against perf on real recordings."""

import re

import pytest

from harness import IDPERF, Sandbox, wait_until

ADDRESS_AND_NAME = re.compile(r"([0-9a-f]+) \S+ (\((?:\[kernel|\[vdso|/usr/lib|/lib)[^)]*\))")


def without_system_names(text: str) -> str:
    """The kernel and libc have aliases, of which either tool may print any."""
    # With dsoff, perf shows the temporary file that it copied the vdso to.
    return ADDRESS_AND_NAME.sub(r"\1 \2", re.sub(r"/tmp/perf-vdso\.so-\w+", "[vdso]", text))


def record_app(box: Sandbox, *words: str, tool: str = IDPERF) -> None:
    box.spinner("app", "ran")
    box.record(*words, "./app", "60", tool=tool)


@pytest.mark.parametrize("recorded, words", [
    ("", ""),
    ("", "-F +pid,+misc,+dsoff,-period --ns"),
    ("", "-F comm,event,period"),
    ("", "--reltime -F tid,time,ip"),
    ("", "--deltatime -F time"),
    ("", "--show-mmap-events --show-task-events"),
    ("--sample-cpu --switch-events", "--show-switch-events"),
    ("-e page-faults -d", "-F sw:comm,event,addr,ip"),
    ("-g", "--no-inline"),
    ("-g", "-G -F comm,tid,time,ip,sym,dso"),
    ("-g", "-F pid,ip --max-stack 2 --no-inline"),
    ("", "--time 10%/2,20%/4"),
    ("-g", "--no-inline --stop-bt spin --symbols ran --dsos app --comms app"),
    ("--call-graph dwarf", "--no-inline --symbols ran"),
])
def test_output_equals_perfs(box: Sandbox, reference_perf: str, recorded: str, words: str) -> None:
    record_app(box, *recorded.split(), tool=reference_perf)
    ours, theirs = (box.run(tool, "script", *words.split()).stdout for tool in (IDPERF, reference_perf))
    assert ours.count("\n") > 20
    assert without_system_names(ours) == without_system_names(theirs)


def test_counters_of_a_group_are_samples_of_their_increase(box: Sandbox, reference_perf: str) -> None:
    box.spinner("app", "ran")
    box.run(reference_perf, "record", "--no-bpf-event", "-e", "{cpu-clock,page-faults}:S", "-o", "perf.data", "./app", 60)
    ours, theirs = (box.run(tool, "script", "-F", "event,period,ip").stdout for tool in (IDPERF, reference_perf))
    assert "page-faults" in ours and ours == theirs


def test_inlined_calls_are_frames_with_their_own_lines(box: Sandbox) -> None:
    box.compile("app", "two_paths.c")
    box.record("-g", "./app")
    assert re.search(r"\t +([0-9a-f]+) step(\+0x\w+) \(inlined\)\n\t +\1 burn\2 \(.*/app\)\n", box.idperf("script").stdout)
    assert re.search(r" step\n  two_paths.c:1[45] \(inlined\)\n.* burn\n  two_paths.c:20\n.* heavy\n  two_paths.c:27\n",
                     box.idperf("script", "-F", "ip,sym,srcline").stdout)


def test_a_call_that_ends_its_function_names_that_function(box: Sandbox) -> None:
    (box / "last.c").write_text("""
        #include <stdlib.h>
        void spin(long);
        [[gnu::noinline, noreturn]] void finish(void) { spin(60); exit(0); }
        [[gnu::noinline, gnu::constructor]] void caller(void) { finish(); }
        void never_ran(void) { }""")
    box.spinner("app", "ran", "last.c", "-falign-functions=1", "-fno-toplevel-reorder", "-fno-reorder-functions")
    box.record("-g", "./app")
    stacks = box.idperf("script", "-F", "ip,sym").stdout
    assert re.search(r" finish\n.* caller\n", stacks) and "never_ran" not in stacks


def test_time_shares_part_the_samples(box: Sandbox) -> None:
    record_app(box)
    lines = box.idperf("script", "--ns", "-F", "time").stdout.splitlines()
    parts = [box.idperf("script", "--ns", "-F", "time", "--time", span).stdout.splitlines() for span in ("50%/1", "50%-100%")]
    assert parts[1] and parts[0] + parts[1] == lines
    first, last = (line.strip(" :") for line in (lines[3], lines[9]))
    assert box.idperf("script", "--ns", "-F", "time", "--time", f"{first},{last}").stdout.splitlines() == lines[3:10]


@pytest.mark.parametrize("words, message", [
    ("-F cpu", "cannot print 'cpu': the samples of 'cpu-clock"),
    ("-F +brstack", "record with -b"),
    ("-F comm,+ip", "either every field"),
    ("-F insn", "'insn' is not one of comm"),
    ("--cpu 0", "record with --sample-cpu"),
    ("--time 5,4", "bad --time '5,4'"),
    ("--pid me", "bad --pid 'me'"),
    ("-s report.py", "perf script runs"),
    ("--itrace=i", "not supported"),
])
def test_what_cannot_be_done_is_said(box: Sandbox, words: str, message: str) -> None:
    record_app(box)
    result = box.idperf("script", *words.split(), status=None)
    assert result.status and message in result.stderr and result.stdout == ""


def test_a_list_in_a_file_may_have_any_line_ends(box: Sandbox) -> None:
    record_app(box)
    (box / "names").write_bytes(b"\xef\xbb\xbfran \r\n\r\nabsent\r\n")
    assert box.idperf("script", "-S", "file://names").stdout == box.idperf("script", "-S", "ran").stdout != ""
    (box / "names").write_text("\n")
    for empty in "file://names", "":
        assert f"'{empty}' lists nothing" in box.idperf("script", "--pid", empty, status=129).stderr


def test_control_characters_are_spelled_out(box: Sandbox) -> None:
    box.compile("a\x1b[2J\n", "two_paths.c")
    box.record("-g", "./a\x1b[2J\n", "\x1b]0;x\x07\t")
    text = box.idperf("script", "--show-mmap-events", "--show-task-events", "--header").stdout
    assert "\\x1b]0;x\\x07\\x09" in text and "a\\x1b[2J\\x0a)" in text
    assert not re.search(r"[\x00-\x08\x0b-\x1f]", text)


def test_it_streams_and_ends_quietly_when_its_reader_goes(box: Sandbox) -> None:
    box.spinner("app", "ran")
    process = box.start("sh", "-c", "idperf record -q -e cpu-clock -o - ./app 600000 | (idperf script 2>errors; echo $? >status) | head -n 1")
    assert process.stdout and b"cpu-clock" in process.stdout.readline()
    wait_until(lambda: (box / "status").exists() and (box / "status").read_text(), "script has ended")
    assert ((box / "status").read_text(), (box / "errors").read_text()) == ("0\n", "")


def test_a_full_disk_is_an_error(box: Sandbox) -> None:
    record_app(box)
    assert "No space left" in box.shell("idperf script >/dev/full", status=1).stderr
