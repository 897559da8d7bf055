"""Reading perf.data in all its forms, and the views that show it as it is: --stat, --header, -D and evlist."""

import os
import random
import re
from typing import Callable

import pytest

from harness import IDPERF, Sandbox, need_root
from perfdata import (CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED, DEFER_CALLCHAIN, KERNEL, SAMPLE_ID_ALL,
                      USUAL_FIELDS, Event, Feature, Field, Recording, Type, terminated, zstd_stream)

ID = "ab" * 20
RUN_OF_EIGHTS = (128 << 13 | 2).to_bytes(3, "little") + b"\x08"  # a zstd block of 128 kB that passes for records


def simple(*events: Event, order: str = "<") -> Recording:
    made = Recording(*events, order=order).comm(7, "app", is_exec=True).task(Type.FORK, 8, 7)
    made.mmap2(7, 0x1000, 0x1000, "/bin/app", build_id=ID).mmap2(7, 0x2000, 0x1000, "/lib/a.so", inode=(8, 1, 99, 3))
    for number in range(50):
        made.sample(7, 0x1000 + 0x80 * number, event=number % len(made.events), cpu=number % 4, period=number + 1)
    return made.finish_round()


def script(box: Sandbox, data: bytes, fields: str = "comm,tid,time,period,event,ip,dso") -> str:
    (box / "perf.data").write_bytes(data)
    result = box.idperf("script", "-F", fields)
    assert "perf.data" not in result.stderr
    return result.stdout


def ips(box: Sandbox, *words: str) -> list[int]:
    return [int(word, 16) for word in box.idperf("script", "-F", "ip", *words).stdout.split()]


def meanings(box: Sandbox, data: bytes) -> list[str]:
    """What -D makes of the kernel's records, without their bytes and offsets."""
    (box / "perf.data").write_bytes(data)
    lines = box.idperf("report", "-D").stdout.split("\nAggregated")[0].splitlines()
    return [re.sub(r" 0x\w+ \[0x\w+\]", "", line) for line in lines
            if line not in ("", ".") and not re.search(r"^\. |@|ATTR|FEATURE|COMPRESSED", line)]


FORMS: dict[str, Callable[[Recording], bytes]] = {
    "file": Recording.file,
    "pipe": Recording.pipe,
    "compressed": lambda made: made.compress().file(),
    "compressed2": lambda made: made.compress(Type.COMPRESSED2).file(),
    "compressed-pipe": lambda made: made.compress(piece_size=13).pipe(),
}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_and_byte_order_reads_alike(box: Sandbox, form: str, order: str) -> None:
    events = Event("one", ids=[1, 2]), Event("two", USUAL_FIELDS & ~Field.CPU, ids=[3], config=1)
    expected = script(box, simple(*events).file())
    assert expected.count("/bin/app") == 32 and expected.count("/lib/a.so") == 18 and expected.count("two:") == 25
    assert script(box, FORMS[form](simple(*events, order=order))) == expected


def test_perf_agrees_that_the_big_endian_recording_is_one(box: Sandbox, perf: str) -> None:
    (box / "perf.data").write_bytes(simple(order=">").file())
    assert ips(box) == [int(word, 16) for word in box.run(perf, "script", "-F", "ip").stdout.split()]
    assert box.idperf("evlist", "-v").stdout.endswith("sample_id_all: 1, mmap2: 1\n")


def with_every_field(order: str) -> bytes:
    event = Event(fields=sum(Field), read_format=0b11111, branch_sample_type=1 << 17, user_registers=0b101)
    made = Recording(event, order=order)
    rest = made.pack("I", 4) + b"raw!" + made.words(1, 9, 0xf0, 0x70, 0) + made.words(2, 0xaa, 0xbb)
    rest += made.words(16) + bytes(16) + made.words(8) + made.words(1, 2, 3, 0, 4, 77, 8) + bytes(8)
    made.sample(7, 0x1234, tid=8, cpu=3, addr=0x55, counters=made.words(1, 5, 5, 4321, 1, 0), chain=[0x11], rest=rest)
    return made.file()


@pytest.mark.parametrize("order", "<>")
def test_every_sample_field_is_found(box: Sandbox, order: str) -> None:
    assert meanings(box, with_every_field(order)) == [
        "3 1001000: PERF_RECORD_SAMPLE(IP, 0x2): 7/8: 0x1234 period: 1000 addr: 0x55",
        "... FP chain: nr:1", ".....  0: 0000000000000011",
        "... branch stack: nr:1", ".....  0: 00000000000000f0 -> 0000000000000070 flags 0",
        "... user regs: mask 0x5 ABI 64-bit", ".... 0     0x00000000000000aa", ".... 2     0x00000000000000bb",
        "... ustack: size 8, offset 0xd0",
        "... sample_read:", ".... group nr 1", "..... id 0000000000000001, value 00000000000010e1",
        " .. cgroup: 77"]


@pytest.mark.parametrize("size", [64, 72, 96, 112, 136, 144, 176, 512])
@pytest.mark.parametrize("form", ["file", "pipe"])
def test_any_attr_size(box: Sandbox, form: str, size: int) -> None:
    assert script(box, FORMS[form](simple(Event(size=size)))) == script(box, simple().file())


def test_a_file_through_a_pipe_and_a_pipe_without_a_flag(box: Sandbox) -> None:
    for data in simple().file(), simple().pipe():
        assert re.search(r"SAMPLE events: +50", box.idperf("report", "--stat", stdin=data).stdout)


def test_a_recording_with_tars_mark_in_its_place_is_no_archive(box: Sandbox) -> None:
    candidates = (Recording(Event(size=64)).comm(7, "x" * length + "ustar").sample(7, 0x10).file() for length in range(257))
    (box / "perf.data").write_bytes(next(data for data in candidates if data[257:262] == b"ustar"))
    assert box.idperf("script", "-F", "ip", "-i", "perf.data").stdout.split() == ["10"]


def test_rounds_are_merged_by_time(box: Sandbox) -> None:
    made = Recording()
    for times in [[10, 30, 20], [25, 40, 5, 40], [35]]:
        for time in times:
            made.sample(7, time * 0x100 + len(made.records), time=time)
        made.finish_round()
    (box / "perf.data").write_bytes(made.file())
    assert ips(box) == [0x506, 0xa00, 0x1402, 0x1904, 0x1e01, 0x2309, 0x2805, 0x2807]


@pytest.mark.parametrize("container", ["file", "pipe", "compressed"])
def test_a_long_recording_is_in_order_whichever_thread_scans_it(box: Sandbox, container: str) -> None:
    """Many stretches, with rounds that overlap, and in their midst a record that changes how the rest reads."""
    choose = random.Random(1)
    made = Recording(Event(fields=USUAL_FIELDS | Field.RAW))
    times: list[int] = []
    for start in range(1000, 41000, 1000):
        for _ring in range(3):
            for time in sorted(choose.sample(range(start, start + 1900), 40)):
                times.append(time)
                made.sample(7, len(times), time=time, rest=made.pack("I", 6004) + bytes(6004))
        made.finish_round()
        if start == 20000:
            made.add(Type.EVENT_UPDATE, made.words(2, 1) + terminated("renamed"))
    if container == "compressed":
        made.compress(piece_size=60000)
    (box / "perf.data").write_bytes(made.pipe() if container == "pipe" else made.file())
    for threads in "1", "3":
        box.env["IDPERF_THREADS"] = threads
        assert ips(box) == sorted(range(1, len(times) + 1), key=lambda number: times[number - 1])
        assert re.search(rf"renamed stats:\s+SAMPLE events: +{len(times)}\n", box.idperf("report", "--stat").stdout)
        assert "of event 'renamed'" in box.idperf("report", "--stdio").stdout


def test_a_directory_is_merged_by_time(box: Sandbox) -> None:
    (box / "perf.data").mkdir()
    header = Recording().comm(7, "app", time=0)
    header.features[Feature.DIR_FORMAT] = header.words(1)
    (box / "perf.data/data").write_bytes(header.file())
    parts: list[list[int]] = [[3, 6, 1], [], [2, 5, 4]]
    for number, times in enumerate(parts):
        part = Recording()
        for time in times:
            part.sample(7, time, time=time)
        (box / f"perf.data/data.{number}").write_bytes(b"".join((part.compress() if number else part).records))
    assert ips(box) == [1, 2, 3, 4, 5, 6]


def deferred() -> Recording:
    made = Recording(Event(fields=USUAL_FIELDS | Field.CALLCHAIN, flags=SAMPLE_ID_ALL | DEFER_CALLCHAIN))
    for pid, ip, cookie in (7, 0xa1, 1), (8, 0xb1, 2), (7, 0xa2, 1), (9, 0xc1, 3):
        made.sample(pid, ip, mode=KERNEL, chain=[CONTEXT_KERNEL, ip, CONTEXT_USER_DEFERRED, cookie])
    made.add_kernel(Type.CALLCHAIN_DEFERRED, made.words(1, 2, 0xa8, 0xa9), 7)
    made.add_kernel(Type.CALLCHAIN_DEFERRED, made.words(99, 1, 0xb8), 8)
    return made.sample(7, 0xa3, chain=[CONTEXT_USER, 0xa3])


def test_deferred_frames_join_their_own_samples_only(box: Sandbox) -> None:
    stacks = [stack.split() for stack in script(box, deferred().file(), "ip").strip().split("\n\n")]
    assert sorted(stacks) == [["a1", "a8", "a9"], ["a2", "a8", "a9"], ["a3"], ["b1"], ["c1"]]


def test_unknown_records_features_and_aux_data_are_stepped_over(box: Sandbox) -> None:
    made = simple().add_kernel(50, bytes(8), 7).add(200, bytes(16))
    made.add(Type.AUXTRACE, made.words(3_000_000, 0, 0, 0, 0), payload=bytes(3_000_000)).sample(7, 0x1001)
    made.features[200] = b"from the future"
    for data in made.file(), made.pipe():
        counts = box.idperf("report", "--stat", stdin=data).stdout
        assert re.search(r"SAMPLE events: +51", counts) and re.search(r"UNKNOWN events: +2", counts)


@pytest.mark.parametrize("data, samples, words", [
    (simple().file(killed=True), 50, "never finished"),
    (simple().file(killed=True)[:-20], 49, "never finished"),
    (simple().file(killed=True) + bytes(4096), 50, "never finished"),
    (simple().file()[:-10], 50, "cut short"),
    (simple().file()[:1000], 6, "cut short"),
    (simple().pipe()[:-20], 49, "cut short"),
], ids=["killed", "killed-torn", "killed-zeros", "features", "records", "pipe"])
def test_an_unfinished_recording_warns_once(box: Sandbox, data: bytes, samples: int, words: str) -> None:
    (box / "perf.data").write_bytes(data)
    result = box.idperf("report", "--stat")
    assert re.search(rf"cpu-clock stats:\n +SAMPLE events: +{samples}\n", result.stdout)
    assert result.stderr.count("\n") == 1 and words in result.stderr and "perf.data" in result.stderr


def damaged(record: bytes) -> bytes:
    made = simple()
    made.records.insert(4, record)
    return made.file()


@pytest.mark.parametrize("data, words", [
    (b"", "it is empty"),
    (b"#!/bin/sh\necho hello, world\n", "not a perf.data"),
    (simple().file()[:50], "ends within its header"),
    (simple().file()[:150], "ends before the list of its events"),
    (damaged(bytes(8)), "offset 0x268 is shorter than its own header"),
    (damaged(Recording().encode(Type.COMM, bytes(8) + b"no end!!")), "COMM record at offset 0x268 is malformed"),
    (damaged(Recording().encode(Type.SAMPLE, bytes(8))), "SAMPLE record at offset 0x268 is too short"),
    (damaged(Recording().pack("IHH", 200, 0, 60000)), "offset 0x268 runs past the end"),
    (damaged(Recording().encode(Type.COMPRESSED, b"not zstd")), "offset 0x268: bad compressed data"),
    (damaged(Recording().encode(Type.COMPRESSED, zstd_stream(b"") + RUN_OF_EIGHTS * 10000)), "expands more than"),
    (simple().compress().compress().file(), "compressed twice"),
    (simple(Event(fields=USUAL_FIELDS | 1 << 40)).file(), "sample_type bits 0x10000000000"),
    (simple(Event(), Event(fields=Field.IP, ids=[2])).file(), "events disagree"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_input_is_named(box: Sandbox, data: bytes, words: str) -> None:
    (box / "bad.data").write_bytes(data)
    error = box.idperf("report", "--stat", "-i", "bad.data", status=1).stderr
    assert "'bad.data'" in error and words in error


def test_another_users_file_needs_force(box: Sandbox) -> None:
    need_root()
    (box / "perf.data").write_bytes(simple().file())
    os.chown(box / "perf.data", 12345, 12345)
    assert "use -f" in box.idperf("evlist", status=1).stderr
    assert box.idperf("evlist", "-f").stdout == "cpu-clock\n"


def test_a_long_pipe_is_read_in_bounded_memory(box: Sandbox) -> None:
    made = Recording(Event(fields=USUAL_FIELDS | Field.RAW))
    (box / "start").write_bytes(made.pipe())
    for _ in range(100):
        made.sample(7, 0x1000, rest=made.pack("I", 59996) + bytes(59996))
    (box / "round").write_bytes(b"".join(made.finish_round().records))
    result = box.shell("cat start $(yes round | head -60) | env time -f %M idperf script -F ip | wc -l")
    assert int(result.stdout) == 6000 and int(result.stderr.split()[-1]) < 100_000


def test_text_from_a_recording_stays_text(box: Sandbox) -> None:
    made = Recording(Event("ev\x1b[2J")).comm(7, "a\x1b[2J").mmap2(7, 0, 1, "/b\x1b[2J").sample(7, 1)
    made.features[Feature.HOSTNAME] = made.string("h\x1b[2J")
    (box / "perf.data").write_bytes(made.file())
    for words in ["report", "-D"], ["report", "--stat"], ["report", "--header-only"], ["evlist"]:
        output = box.idperf(*words).stdout
        assert "\x1b" not in output and "\\x1b[2J" in output


RECORD_FLAGS: dict[str, list[str]] = {
    "plain": [], "compressed": ["-z", "-g"], "threads": ["--threads"],
    "threads-compressed": ["--threads", "-z"],
    "group": ["-e", "{task-clock,page-faults}:S", "-k", "mono", "--switch-events"]}


@pytest.mark.parametrize("kind", RECORD_FLAGS)
def test_perfs_recordings_are_counted_as_perf_counts_them(box: Sandbox, perf: str, kind: str) -> None:
    box.record(*RECORD_FLAGS[kind], "--", box.spinner("app", "work"), 40, tool=perf)
    assert box.record_counts() == box.record_counts(tool=perf)
    times = [sorted(box.run(tool, "script", "-G", "-F", "time").stdout.split()) for tool in (IDPERF, perf)]
    assert times[0] == times[1] and times[0]


def test_layouts_are_perfs(box: Sandbox, reference_perf: str) -> None:
    box.record(*RECORD_FLAGS["group"], "--", box.spinner("app", "work"), 20, tool=reference_perf)
    for words in ("report --stat", "report --header-only", "report --header-only -I", "evlist", "evlist -v",
                  "evlist -F", "evlist -g"):
        ours = re.sub(r" +BUILD_ID fails.*\n", "", box.idperf(*words.split()).stdout).replace("idperf evl", "perf evl")
        assert ours == box.run(reference_perf, *words.split()).stdout
    kernel_lines = r"(?m)^.*PERF_RECORD_(?:MMAP|COMM|FORK|EXIT|SAMPLE|SWITCH).*$|^\.  [0-9a-f]{4}: .*$"
    dumps = [sorted(re.findall(kernel_lines, box.run(tool, "report", "-D").stdout)) for tool in (IDPERF, reference_perf)]
    assert dumps[0] == dumps[1]
