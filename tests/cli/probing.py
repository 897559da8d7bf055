"""Asks idperf and its peers what is at chosen addresses of a binary, through a recording made for the purpose."""

import json
import os
import random
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence

from harness import IDPERF, Sandbox, need
from perfdata import CONTEXT_USER, USUAL_FIELDS, Event, Field, Recording

PID, BASE = 7, 0x7F0000000000
LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")

# A function and its "file:line", which is empty when unknown. Innermost first.
Chain = list[tuple[str, str]]


@dataclass(frozen=True)
class Section:
    address: int
    offset: int
    size: int

    def sample(self, count: int) -> list[int]:
        """Seeded distances from its start."""
        return sorted(random.Random(1).sample(range(self.size), min(count, self.size)))


def sections(box: Sandbox, binary: Path) -> dict[str, Section]:
    """Those with code."""
    rows = re.findall(r"\] (\S+) +PROGBITS +(\w+) (\w+) (\w+) \w+ +AX", box.run("readelf", "-SW", binary).stdout)
    return {name: Section(*(int(number, 16) for number in numbers)) for name, *numbers in rows}


def functions(box: Sandbox, binary: Path, *flags: str) -> dict[int, set[str]]:
    """The names at each address where a function with a size starts."""
    found: dict[int, set[str]] = {}
    for address, name in re.findall(r"^(\w+) \w+ [TtWi] (.+)$", box.run("nm", "-S", *flags, binary).stdout, re.M):
        found.setdefault(int(address, 16), set()).add(name)
    return found


def installed_debug_file(box: Sandbox, binary: Path) -> Optional[Path]:
    build_id = box.build_id(binary) if binary.exists() else "none"
    path = Path("/usr/lib/debug/.build-id", build_id[:2], build_id[2:] + ".debug")
    return path if path.exists() else None


def record_offsets(box: Sandbox, binary: Path, offsets: Sequence[int]) -> None:
    made = Recording(Event(fields=USUAL_FIELDS | Field.CALLCHAIN)).comm(PID, "probe")
    made.mmap2(PID, BASE, binary.stat().st_size, str(binary), build_id=box.build_id(binary))
    for offset in offsets:
        made.sample(PID, BASE + offset, chain=(CONTEXT_USER, BASE + offset))
    (box / "perf.data").write_bytes(made.file())


def names(box: Sandbox, binary: Path, offsets: Sequence[int], *words: str, tool: str = IDPERF) -> list[str]:
    record_offsets(box, binary, offsets)
    found = re.findall(r"^\s*[0-9a-f]+ (.*)$", box.run(tool, "script", "-G", "-F", "ip,sym", *words).stdout, re.M)
    assert len(found) == len(offsets)
    return found


def chains(box: Sandbox, binary: Path, offsets: Sequence[int], warning: str = "") -> list[Chain]:
    """With raw names, and no name for the outermost function, which is its symbol's."""
    record_offsets(box, binary, offsets)
    result = box.idperf("script", "-F", "ip,sym,srcline", "--no-demangle")
    assert result.stderr.count(warning) == 1 if warning else "debug info" not in result.stderr, result.stderr
    found = []
    for sample in result.stdout.strip("\n").split("\n\n"):
        frames = re.findall(r"^\t *[0-9a-f]+ (.*?)(?: \(inlined\))?$(?:\n  (\S+:[1-9]\d*))?", sample, re.M)
        found.append([*frames[:-1], ("", frames[-1][1])])
    assert len(found) == len(offsets)
    return found


def llvm_chains(box: Sandbox, binary: Path, addresses: Sequence[int]) -> list[Chain]:
    need("llvm-symbolizer")
    answers = box.run("llvm-symbolizer", "--no-demangle", "--output-style=JSON", "-e", binary,
                      stdin="".join(f"{address:#x}\n" for address in addresses).encode()).stdout
    found = []
    for answer in answers.splitlines():
        frames = [(at["FunctionName"], f"{os.path.basename(at['FileName'])}:{at['Line']}" if at["Line"] else "")
                  for at in json.loads(answer)["Symbol"]]
        found.append([*frames[:-1], ("", frames[-1][1])])
    return found
