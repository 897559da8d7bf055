"""Recordings with chosen stacks in real programs, so that every figure of a report is known beforehand."""

import random
import re
from pathlib import Path
from typing import Optional, Sequence

from harness import Sandbox
from perfdata import CONTEXT_USER, USUAL_FIELDS, Event, Field, Recording

MAPPING_SIZE = 0x10000
TREE_FUNCTIONS = ("main", "left", "right", "shared", "leaf", "descend", "wrapper")


class Program:
    """A position-independent program whose addresses are its file offsets, and where it is mapped."""

    def __init__(self, box: Sandbox, path: Path, base: int = 0x500000) -> None:
        self.path, self.base, self.build_id = path, base, box.build_id(path)
        self.functions: dict[str, list[int]] = {}
        for address, name in re.findall(r"^(\w+) [tT] (.*)$", box.run("nm", "-n", path).stdout, re.MULTILINE):
            self.functions.setdefault(name, []).append(int(address, 16))

    def at(self, function: str, offset: int = 4, which: int = 0) -> int:
        return self.base + self.functions[function][which] + offset


class Profile(Recording):
    def __init__(self, *names: str, stacks: bool = True) -> None:
        fields = USUAL_FIELDS | (Field.CALLCHAIN if stacks else 0)
        super().__init__(*(Event(name, fields, ids=(index + 1,), config=index)
                           for index, name in enumerate(names or ["cpu-clock"])))

    def run(self, pid: int, name: str, *programs: Program) -> "Profile":
        self.comm(pid, name, is_exec=True)
        for program in programs:
            self.mmap2(pid, program.base, MAPPING_SIZE, str(program.path), build_id=program.build_id)
        return self

    def hit(self, pid: int, callers_first: Sequence[int], period: int = 1000, event: int = 0, cpu: int = 0,
            tid: Optional[int] = None) -> "Profile":
        chain = [CONTEXT_USER, *reversed(callers_first)]
        self.sample(pid, callers_first[-1], chain=chain, period=period, event=event, cpu=cpu, tid=tid)
        return self

    def calls(self, pid: int, program: Program, path: str, period: int, event: int = 0) -> "Profile":
        """One sample at the end of a path such as "main left leaf"."""
        return self.hit(pid, [program.at(function) for function in path.split()], period, event)

    def save(self, path: Path) -> None:
        path.write_bytes(self.file())


def tree_program(box: Sandbox, name: str = "tree", *flags: str, base: int = 0x500000) -> Program:
    return Program(box, box.compile(name, "call_tree.c", "-pie", "-fPIE", *flags), base)


def known_profile(tree: Program, *events: str) -> Profile:
    """A hundred units of the first event, in the shape that call_tree.c has."""
    made = Profile(*events).run(7, "tree", tree)
    for path, period in (("main left shared leaf", 40), ("main right shared leaf", 20), ("main right shared", 12),
                         ("main descend descend leaf", 15), ("main wrapper", 8), ("main left", 5)):
        made.calls(7, tree, path, period)
    return made


def random_profile(programs: Sequence[Program], seed: int, *events: str, stacks: bool = True) -> Profile:
    """Three processes with recursive stacks through all the programs. Odd periods leave hardly any ties."""
    chance = random.Random(seed)
    made = Profile(*events, stacks=stacks)
    for pid, name in ((11, "first"), (12, "second-longer"), (13, "third")):
        made.run(pid, name, *programs)
    for _ in range(400):
        path = [programs[0].at("main")]
        while len(path) < 7 and chance.random() < 0.75:
            program = programs[0] if chance.random() < 0.8 else chance.choice(programs)
            path.append(program.at(chance.choice(TREE_FUNCTIONS[1:chance.choice((3, 7))]), chance.choice((4, 6))))
        made.hit(chance.choice((11, 11, 11, 12, 13)), path, chance.randrange(1, 10**6),
                 chance.randrange(len(made.events)), chance.randrange(3))
    return made


def without_tip(report: str) -> str:
    """perf ends with a tip that it picks at random."""
    return re.sub(r"#\n# \((Tip: |Cannot load tips).*\)\n#\n\Z", "", report)


def rows(report: str) -> list[list[str]]:
    """The cells of each row, without comments and call graphs."""
    return [re.split(r"  +", line.strip()) for line in report.splitlines() if re.match(r" +[-+]?\d+\.\d+% ", line)]
