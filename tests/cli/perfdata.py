"""Builds recordings in code, and takes them apart, independently of idperf.

    made = Recording()
    made.comm(7, "app").mmap2(7, 0x1000, 0x1000, "/bin/app").sample(7, 0x1010)
    (box / "perf.data").write_bytes(made.file())

Records get rising times unless one is given.
"""

import enum
import os
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Optional, Sequence

MAGIC = 0x32454C4946524550
FILE_HEADER_SIZE, PIPE_HEADER_SIZE = 104, 16
KERNEL, USER = 1, 2
MISC_EXEC, MISC_BUILD_ID, MISC_ID_SIZE = 1 << 13, 1 << 14, 1 << 15
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
SAMPLE_ID_ALL, MMAP2_FLAG, BUILD_ID_FLAG, DEFER_CALLCHAIN = 1 << 18, 1 << 23, 1 << 34, 1 << 38


class Type(enum.IntEnum):
    MMAP, LOST, COMM, EXIT, THROTTLE, UNTHROTTLE, FORK, READ, SAMPLE, MMAP2 = range(1, 11)
    LOST_SAMPLES, SWITCH, KSYMBOL, CGROUP, CALLCHAIN_DEFERRED = 13, 14, 17, 19, 22
    ATTR, EVENT_TYPE, TRACING_DATA, BUILD_ID, FINISHED_ROUND, ID_INDEX, AUXTRACE_INFO, AUXTRACE = range(64, 72)
    EVENT_UPDATE, TIME_CONV, FEATURE, COMPRESSED, FINISHED_INIT, COMPRESSED2, BPF_METADATA = range(78, 85)


class Field(enum.IntFlag):
    IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK = (1 << n for n in range(12))
    REGS_USER, STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR = (1 << n for n in range(12, 19))
    PHYS_ADDR, AUX, CGROUP = (1 << n for n in range(19, 22))


class Feature(enum.IntEnum):
    TRACING_DATA, BUILD_ID, HOSTNAME, OSRELEASE, VERSION, ARCH, NRCPUS = range(1, 8)
    EVENT_DESC, GROUP_DESC, AUXTRACE, DIR_FORMAT, COMPRESSED = 12, 17, 18, 24, 27


USUAL_FIELDS = Field.IP | Field.TID | Field.TIME | Field.CPU | Field.PERIOD | Field.IDENTIFIER


@dataclass
class Event:
    name: str = "cpu-clock"
    fields: int = USUAL_FIELDS
    ids: Sequence[int] = (1,)
    type: int = 1
    config: int = 0
    flags: int = SAMPLE_ID_ALL | MMAP2_FLAG
    read_format: int = 0
    branch_sample_type: int = 0
    user_registers: int = 0
    size: int = 128


def padded(data: bytes, unit: int = 8) -> bytes:
    return data + bytes(-len(data) % unit)


def terminated(text: str, unit: int = 8) -> bytes:
    return padded(os.fsencode(text) + b"\0", unit)


def zstd_stream(data: bytes) -> bytes:
    """A zstd frame of stored blocks that is never closed, as perf leaves its own."""
    blocks = (data[at:at + 1000] for at in range(0, len(data), 1000))
    return b"\x28\xb5\x2f\xfd\x00\x50" + b"".join((len(b) << 3).to_bytes(3, "little") + b for b in blocks)


class Recording:
    """`order` is "<" or ">", as for struct."""

    def __init__(self, *events: Event, order: str = "<") -> None:
        self.events = list(events) or [Event()]
        self.order = order
        self.records: list[bytes] = []
        self.time = 1_000_000
        self.features: dict[int, bytes] = {
            Feature.HOSTNAME: self.string("elsewhere"), Feature.OSRELEASE: self.string("6.1.0"),
            Feature.ARCH: self.string("x86_64"), Feature.NRCPUS: self.pack("II", 4, 4),
            Feature.EVENT_DESC: self.pack("II", len(self.events), self.events[0].size) + b"".join(
                self.attr(event) + self.pack("I", len(event.ids)) + self.string(event.name) + self.words(*event.ids)
                for event in self.events)}

    def pack(self, layout: str, *values: int) -> bytes:
        return struct.pack(self.order + layout, *values)

    def words(self, *values: int) -> bytes:
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text: str) -> bytes:
        body = terminated(text, 64)
        return self.pack("I", len(body)) + body

    def attr(self, event: Event) -> bytes:
        flags = event.flags if self.order == "<" else int(f"{event.flags:064b}"[::-1], 2)
        whole = self.pack("IIQQQQQ24xQQ", event.type, event.size, event.config, 1000, event.fields, event.read_format,
                          flags, event.branch_sample_type, event.user_registers)
        return whole.ljust(event.size, b"\0")[:event.size]

    def encode(self, kind: int, body: bytes = b"", misc: int = 0) -> bytes:
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind: int, body: bytes = b"", misc: int = 0, payload: bytes = b"") -> "Recording":
        """Appends a record as given."""
        self.records.append(self.encode(kind, body, misc) + payload)
        return self

    def stamp(self, time: Optional[int]) -> int:
        self.time = self.time + 1000 if time is None else max(self.time, time)
        return self.time if time is None else time

    def origin(self, event: Event, pid: int, tid: Optional[int], time: int, cpu: int, addr: Optional[int]) -> bytes:
        """The fields from TID to CPU."""
        parts = {Field.TID: self.pack("ii", pid, pid if tid is None else tid), Field.TIME: self.words(time),
                 Field.ADDR: b"" if addr is None else self.words(addr), Field.ID: self.words(event.ids[0]),
                 Field.STREAM_ID: self.words(event.ids[0]), Field.CPU: self.pack("II", cpu, 0)}
        return b"".join(data for bit, data in parts.items() if event.fields & bit)

    def add_kernel(self, kind: int, body: bytes, pid: int, tid: Optional[int] = None, time: Optional[int] = None,
                   misc: int = USER) -> "Recording":
        """Appends a record with the first event's trailer."""
        event = self.events[0]
        if event.flags & SAMPLE_ID_ALL:
            body += self.origin(event, pid, tid, self.stamp(time), 0, None)
            body += self.words(event.ids[0]) if event.fields & Field.IDENTIFIER else b""
        return self.add(kind, body, misc)

    def sample(self, pid: int, ip: int, *, tid: Optional[int] = None, time: Optional[int] = None, cpu: int = 0,
               period: int = 1000, chain: Sequence[int] = (), event: int = 0, mode: int = USER, addr: int = 0,
               counters: bytes = b"", rest: bytes = b"") -> "Recording":
        """`counters` is the READ field, and `rest` all that follows the callchain."""
        its = self.events[event]
        body = self.words(its.ids[0]) if its.fields & Field.IDENTIFIER else b""
        body += self.words(ip) if its.fields & Field.IP else b""
        body += self.origin(its, pid, tid, self.stamp(time), cpu, addr)
        body += (self.words(period) if its.fields & Field.PERIOD else b"") + counters
        body += self.words(len(chain), *chain) if its.fields & Field.CALLCHAIN else b""
        return self.add(Type.SAMPLE, body + rest, mode)

    def comm(self, pid: int, name: str, *, tid: Optional[int] = None, time: Optional[int] = None,
             is_exec: bool = False) -> "Recording":
        body = self.pack("ii", pid, pid if tid is None else tid) + terminated(name)
        return self.add_kernel(Type.COMM, body, pid, tid, time, USER | (MISC_EXEC if is_exec else 0))

    def task(self, kind: Type, pid: int, parent: int, *, tid: Optional[int] = None,
             time: Optional[int] = None) -> "Recording":
        """A FORK or EXIT."""
        time = self.stamp(time)
        body = self.pack("iiiiQ", pid, parent, pid if tid is None else tid, parent, time)
        return self.add_kernel(kind, body, pid, tid, time)

    def mmap(self, pid: int, start: int, size: int, name: str, *, pgoff: int = 0, time: Optional[int] = None,
             mode: int = USER) -> "Recording":
        body = self.pack("iiQQQ", pid, pid, start, size, pgoff) + terminated(name)
        return self.add_kernel(Type.MMAP, body, pid, None, time, mode)

    def mmap2(self, pid: int, start: int, size: int, name: str, *, pgoff: int = 0, build_id: str = "",
              inode: tuple[int, int, int, int] = (0, 0, 0, 0), prot: int = 5, time: Optional[int] = None,
              mode: int = USER) -> "Recording":
        """`inode` is major, minor, inode and generation."""
        raw_id = bytes.fromhex(build_id)
        identity = bytes([len(raw_id), 0, 0, 0]) + raw_id.ljust(20, b"\0") if raw_id else self.pack("IIQQ", *inode)
        body = self.pack("iiQQQ", pid, pid, start, size, pgoff) + identity + self.pack("II", prot, 2) + terminated(name)
        return self.add_kernel(Type.MMAP2, body, pid, None, time, mode | (MISC_BUILD_ID if raw_id else 0))

    def finish_round(self) -> "Recording":
        return self.add(Type.FINISHED_ROUND)

    def late_id(self, name: str, build_id: str, mode: int = USER) -> "Recording":
        """Adds an entry to the BUILD_ID feature."""
        raw_id = bytes.fromhex(build_id)
        body = self.pack("i", -1) + raw_id.ljust(20, b"\0") + bytes([len(raw_id), 0, 0, 0]) + terminated(name, 64)
        entry = self.encode(0, body, mode | MISC_ID_SIZE)
        self.features[Feature.BUILD_ID] = self.features.get(Feature.BUILD_ID, b"") + entry
        return self

    def compress(self, kind: Type = Type.COMPRESSED, piece_size: int = 777) -> "Recording":
        """Replaces the records by compressed ones, which split them at arbitrary places."""
        stream = zstd_stream(b"".join(self.records))
        self.records = []
        for piece in (stream[at:at + piece_size] for at in range(0, len(stream), piece_size)):
            self.add(kind, piece if kind == Type.COMPRESSED else self.words(len(piece)) + padded(piece))
        self.features[Feature.COMPRESSED] = self.pack("5I", 0, 1, 1, 1, 528384)
        return self

    def file(self, killed: bool = False) -> bytes:
        ids, attrs = bytearray(), bytearray()
        for event in self.events:
            attrs += self.attr(event) + self.words(FILE_HEADER_SIZE + len(ids), 8 * len(event.ids))
            ids += self.words(*event.ids)
        data = b"".join(self.records)
        data_offset = FILE_HEADER_SIZE + len(ids) + len(attrs)
        table, bodies = b"", b""
        for _, body in sorted(self.features.items()):
            table += self.words(data_offset + len(data) + 16 * len(self.features) + len(bodies), len(body))
            bodies += body
        bits = sum(1 << number for number in self.features)
        header = self.words(MAGIC, FILE_HEADER_SIZE, self.events[0].size + 16, FILE_HEADER_SIZE + len(ids), len(attrs),
                            data_offset, 0 if killed else len(data), 0, 0,
                            *(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
        return header + ids + attrs + data + (b"" if killed else table + bodies)

    def pipe(self) -> bytes:
        attrs = [self.encode(Type.ATTR, self.attr(event) + self.words(*event.ids)) for event in self.events]
        features = [self.encode(Type.FEATURE, self.words(number) + body)
                    for number, body in sorted(self.features.items()) if number != Feature.BUILD_ID]
        return self.words(MAGIC, PIPE_HEADER_SIZE) + b"".join(attrs + features + self.records)


@dataclass(frozen=True)
class Record:
    type: int
    misc: int
    body: bytes  # with any payload
    offset: int = field(compare=False, default=0)

    @property
    def name(self) -> str:
        """Of an MMAP, MMAP2 or BUILD_ID record, or of an entry of the BUILD_ID feature."""
        start = 32 if self.type == Type.MMAP else 64 if self.type == Type.MMAP2 else 28
        return os.fsdecode(self.body[start:].split(b"\0")[0])

    @property
    def build_id(self) -> str:
        """Of the same records; empty when there is none."""
        if self.type in (Type.MMAP, Type.MMAP2):
            return self.body[36:36 + self.body[32]].hex() if self.misc & MISC_BUILD_ID else ""
        return self.body[4:4 + (self.body[24] if self.misc & MISC_ID_SIZE else 20)].hex()


def split_records(data: bytes, start: int, end: int) -> Iterator[Record]:
    while start < end:
        kind, misc, size = struct.unpack_from("<IHH", data, start)
        if kind in (Type.AUXTRACE, Type.TRACING_DATA):
            size += struct.unpack_from("<Q" if kind == Type.AUXTRACE else "<I", data, start + 8)[0]
        assert 8 <= size <= end - start, f"bad record at {start:#x}"
        yield Record(kind, misc, data[start + 8:start + size], start)
        start += size


class Parsed:
    """A whole little-endian recording in file or pipe mode. Compressed records stay closed."""

    def __init__(self, source: "bytes | Path") -> None:
        data = source.read_bytes() if isinstance(source, Path) else source
        magic, header_size = struct.unpack_from("<QQ", data)
        assert magic == MAGIC
        self.is_pipe = header_size == PIPE_HEADER_SIZE
        start, size = (header_size, len(data) - header_size) if self.is_pipe else struct.unpack_from("<QQ", data, 40)
        self.records = list(split_records(data, start, start + size))
        self.features = {int.from_bytes(r.body[:8], "little"): r.body[8:] for r in self.of_type(Type.FEATURE)}
        bits = 0 if self.is_pipe else int.from_bytes(data[72:FILE_HEADER_SIZE], "little")
        for index, number in enumerate(number for number in range(256) if bits >> number & 1):
            offset, length = struct.unpack_from("<QQ", data, start + size + 16 * index)
            self.features[number] = data[offset:offset + length]

    def of_type(self, *kinds: int) -> list[Record]:
        return [record for record in self.records if record.type in kinds]

    def mapped_ids(self, name: "str | Path") -> list[str]:
        """The id in each mapping of this file."""
        return [record.build_id for record in self.of_type(Type.MMAP, Type.MMAP2) if record.name == str(name)]

    def late_ids(self) -> dict[str, str]:
        """The BUILD_ID feature, by name."""
        body = self.features.get(Feature.BUILD_ID, b"")
        return {entry.name: entry.build_id for entry in split_records(body, 0, len(body))}
