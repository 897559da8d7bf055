"""Single-steps tests/workloads/frames.c under qemu, and keeps the true stack by watching every call and return."""

import shutil
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

from harness import TIMEOUT_SECONDS, Sandbox, need, wait_until

GDB_TRAP = 5
CHUNK = 2048


@dataclass(frozen=True)
class Machine:
    name: str  # as uname gives it
    qemu: tuple[str, ...]
    word: int
    sp: int  # this and the next two are gdb's register numbers
    pc: int
    perf_order: tuple[int, ...]  # the registers of `mask`
    mask: int


X86_64 = Machine("x86_64", ("qemu-x86_64",), 8, 7, 16, (*range(8), 16, *range(8, 16)), 0xff01ff)
I386 = Machine("x86_64", ("qemu-i386",), 4, 4, 8, (0, 3, 1, 2, 6, 7, 5, 4, 8), 0x1ff)
AARCH64_ROOT = Path("/usr/aarch64-linux-gnu")
AARCH64 = Machine("aarch64", ("qemu-aarch64", "-cpu", "max,pauth-impdef=on,sve=off", "-L", str(AARCH64_ROOT)), 8, 31,
                  32, tuple(range(33)), (1 << 33) - 1)
AARCH64_LINK = 30


@dataclass(frozen=True)
class Mapping:
    start: int
    end: int
    offset: int
    path: str


@dataclass(frozen=True)
class Snapshot:
    registers: list[int]  # in perf's order
    stack: bytes
    truth: tuple[int, ...]  # the instruction, then the return addresses up to the one into main


class Debugger:
    """A client of qemu's gdb stub."""

    def __init__(self, machine: Machine, connection: socket.socket) -> None:
        self.machine = machine
        self.connection = connection

    def ask(self, request: str) -> str:
        self.connection.sendall(f"+${request}#{sum(request.encode()) % 256:02x}".encode())
        reply = b""
        while reply[-3:-2] != b"#":
            more = self.connection.recv(4 * CHUNK)
            assert more, "qemu went away"
            reply += more
        return reply[reply.index(b"$") + 1:-3].decode()

    def registers(self) -> tuple[int, ...]:
        layout = f"<{self.machine.pc + 1}{'Q' if self.machine.word == 8 else 'I'}"
        return struct.unpack_from(layout, bytes.fromhex(self.ask("g")))

    def read(self, start: int, end: int) -> bytes:
        return b"".join(bytes.fromhex(self.ask(f"m{at:x},{min(CHUNK, end - at):x}")) for at in range(start, end, CHUNK))

    def run_to(self, address: int, request: str) -> None:
        self.ask(f"Z0,{address:x},1")
        self.ask(request)
        self.ask(f"z0,{address:x},1")

    def return_address(self, registers: tuple[int, ...]) -> int:
        """At a function's first instruction."""
        if self.machine is AARCH64:
            return registers[AARCH64_LINK]
        sp = registers[self.machine.sp]
        return int.from_bytes(self.read(sp, sp + self.machine.word), "little")

    def made_call(self, before: tuple[int, ...], after: tuple[int, ...]) -> bool:
        pc, sp = self.machine.pc, self.machine.sp
        if self.machine is AARCH64:
            return after[AARCH64_LINK] == before[pc] + 4 != after[pc] and after[AARCH64_LINK] != before[AARCH64_LINK]
        if after[sp] != before[sp] - self.machine.word:
            return False
        target = self.return_address(after)
        return 2 <= target - before[pc] <= 8 and target != after[pc]


def walk(debugger: Debugger, stack_top: int, handler: int, end: int) -> list[Snapshot]:
    """One snapshot for each distinct stack, from a function's first instruction until `end`."""
    machine = debugger.machine
    registers = debugger.registers()
    callers = [debugger.return_address(registers)]
    interrupted_sp = None
    snapshots: dict[tuple[int, ...], Snapshot] = {}
    while registers[machine.pc] != end:
        truth = (registers[machine.pc], *reversed(callers))
        if truth not in snapshots:
            stack = debugger.read(registers[machine.sp], stack_top)
            snapshots[truth] = Snapshot([registers[number] for number in machine.perf_order], stack, truth)
        signal = int(debugger.ask("s")[1:3], 16)
        before, registers = registers, debugger.registers()
        if interrupted_sp is not None and registers[machine.sp] >= interrupted_sp:
            interrupted_sp = None
            callers.pop()
        if registers[machine.pc] == callers[-1]:
            callers.pop()
        elif debugger.made_call(before, registers):
            callers.append(debugger.return_address(registers))
        if signal != GDB_TRAP:
            interrupted_sp = registers[machine.sp]
            callers.append(registers[machine.pc])
            debugger.run_to(handler, f"C{signal:02x}")
            registers = debugger.registers()
            callers.append(debugger.return_address(registers))
    return list(snapshots.values())


def step_through(box: Sandbox, machine: Machine, program: Path) -> tuple[list[Mapping], list[Snapshot]]:
    """The program's executable mappings, and its state at each instruction of tour()."""
    need(machine.qemu[0])
    process = box.start("env", "-i", str(shutil.which(machine.qemu[0])), *machine.qemu[1:], "-g", "gdb", program)
    assert process.stdout
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_SECONDS)
        wait_until(lambda: connection.connect_ex(str(box / "gdb")) == 0, "qemu listens")
        debugger = Debugger(machine, connection)
        debugger.ask("c")
        mappings = []
        stack_top = 0
        while (fields := process.stdout.readline().decode().split())[0] != "marks":
            start, end = (int(address, 16) for address in fields[0].split("-"))
            if start <= debugger.registers()[machine.sp] < end:
                stack_top = end
            elif fields[1][0] == "r" and ("x" in fields[1] or "w" not in fields[1]):  # qemu hides x86's x
                mappings.append(Mapping(start, end, int(fields[2], 16), fields[5] if fields[5:] else "//anon"))
        tour, handler, last = (int(address, 16) for address in fields[1:])
        debugger.run_to(tour, "c")
        return mappings, walk(debugger, stack_top, handler, last)
