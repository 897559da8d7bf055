"""Input past a stated limit is refused, naming the file and the limit, in little memory and CPU time."""

import lzma
import os
import struct
from pathlib import Path
from typing import Callable

import pytest

from harness import Result, Sandbox, need, need_plain_build
from perfdata import FILE_HEADER_SIZE, Event, Feature, Recording, Type

MB, GB = 1 << 20, 1 << 30
MEMORY_KB, CPU_SECONDS = 2 * GB // 1024, 10
ZSTD_MAGIC, ZSTD_LARGEST_BLOCK, ZSTD_RUN = b"\x28\xb5\x2f\xfd", 128 << 10, 1


def confined(box: Sandbox, words: str, status: int) -> Result:
    need_plain_build("a sanitizer reserves terabytes of addresses, so it cannot start under ulimit -v")
    return box.shell(f"ulimit -v {MEMORY_KB} -t {CPU_SECONDS}; idperf {words}", status=status)


def write(path: Path, data: "bytes | bytearray", hole: int = 0) -> None:
    path.write_bytes(data)
    os.truncate(path, len(data) + hole)


def many_events(path: Path) -> None:
    write(path, Recording(*(Event(ids=(number,)) for number in range(1, 65538))).file())


def many_ids(path: Path) -> None:
    data = bytearray(Recording().sample(7, 1).file())
    entry_size, entries = struct.unpack_from("<QQ", data, 16)
    struct.pack_into("<QQ", data, entries + entry_size - 16, FILE_HEADER_SIZE, GB)
    write(path, data, GB)


def large_feature(path: Path) -> None:
    data = bytearray(Recording().sample(7, 1).file())
    start, size = struct.unpack_from("<QQ", data, 40)
    struct.pack_into("<Q", data, start + size + 8, 513 * MB)
    write(path, data, 513 * MB)


def large_payload(path: Path) -> None:
    made = Recording()
    write(path, made.add(Type.AUXTRACE, made.words(GB + 8, 0, 0, 0, 0)).pipe(), GB + 8)


def compressed(path: Path, window_exponent: int, blocks: int) -> None:
    """Each block is a run of the byte 0x55, which reads as records of an unknown type."""
    made = Recording()
    made.features[Feature.COMPRESSED] = made.pack("5I", 0, 1, 1, 1, 528384)
    block = (ZSTD_LARGEST_BLOCK << 3 | ZSTD_RUN << 1).to_bytes(3, "little") + b"\x55"
    made.add(Type.COMPRESSED, ZSTD_MAGIC + bytes([0, window_exponent - 10 << 3]))
    for _ in range(blocks // 1000):
        made.add(Type.COMPRESSED, block * 1000)
    write(path, made.file())


RECORDINGS: dict[str, tuple[Callable[[Path], None], str]] = {
    "events": (many_events, "more than 65536 events"),
    "ids": (many_ids, "more than 8388608 event ids"),
    "attr": (lambda path: write(path, Recording(Event(size=4104)).file()), "claims 4120 bytes for each event"),
    "features": (large_feature, "more than 512 MB"),
    "payload": (large_payload, "more than 1 GB"),
    "window": (lambda path: compressed(path, 31, 1000), "too much memory"),
    "expansion": (lambda path: compressed(path, 20, 100_000), "expands more than 8192 times"),
}


@pytest.mark.parametrize("kind", RECORDINGS)
def test_a_recording_past_a_limit_is_refused(box: Sandbox, kind: str) -> None:
    make, words = RECORDINGS[kind]
    make(box / "large.data")
    for command in "report --stdio", "script", "inject -b -o out.data", "buildid-list -H":
        message = confined(box, f"{command} -i large.data", 1).stderr
        assert "large.data" in message and words in message
    assert not (box / "out.data").exists()


def test_a_debug_section_that_claims_too_much_costs_only_the_lines(box: Sandbox) -> None:
    program = box.spinner("app", "ran", "-gz=zlib")
    [offset] = [int(line.split("PROGBITS")[1].split()[1], 16)
                for line in box.run("readelf", "-SW", program).stdout.splitlines() if ".debug_info" in line]
    image = bytearray(program.read_bytes())
    struct.pack_into("=Q", image, offset + 8, 5 * GB)
    program.write_bytes(image)
    box.record("./app", 30)
    result = confined(box, "report --stdio --sort symbol,srcline", 0)
    assert " ran " in result.stdout and f"unpacks to more than {4 * GB} bytes" in result.stderr


def test_minidebuginfo_that_unpacks_to_too_much_is_left_out(box: Sandbox) -> None:
    need("objcopy")
    box.spinner("app", "ran", "-s")
    (box / "mini.xz").write_bytes(lzma.compress(bytes(257 * MB), preset=0, check=lzma.CHECK_NONE))
    box.run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "app")
    box.record("./app", 30)
    assert f"unpacks to more than {256 * MB} bytes" in confined(box, "report --stdio", 0).stderr


def test_reading_goes_on_where_no_thread_can_start(box: Sandbox) -> None:
    box.spinner("app", "ran")
    box.record("-g", "./app", 30)
    for command in "report --stdio", "script", "annotate ran", "diff perf.data perf.data":
        # A thread's stack is as large as this limit says, and so does not fit.
        cramped = confined(box, f"version >/dev/null; ulimit -s {2 * MEMORY_KB}; idperf {command}", 0)
        assert "ran" in cramped.stdout and cramped.stdout == box.idperf(*command.split()).stdout
