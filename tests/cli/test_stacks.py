"""--call-graph dwarf: unwound stacks against the true ones at every instruction, and against perf's."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import WORKLOADS, Sandbox, flags_for_32_bits, need
from perfdata import USUAL_FIELDS, Event, Feature, Field, Recording
from stepper import AARCH64, AARCH64_ROOT, I386, X86_64, Machine, Mapping, Snapshot, step_through

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs compilers for x86-64")

PID = 7
OWN_FUNCTIONS = {"leaf", "realigned", "compare", "handler", "read_clock", "leave", "tour"}
NO_CFI = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
ARM = ("--target=aarch64-linux-gnu", "-fuse-ld=lld")
LAYOUTS: dict[str, tuple[Machine, str, tuple[str, ...]]] = {
    "ld": (X86_64, "gcc", ()),
    "ld-no-pie": (X86_64, "gcc", ("-no-pie", "-fno-pie")),
    "ld-ibt": (X86_64, "gcc", ("-fcf-protection", "-Wl,-z,ibtplt")),
    "static": (X86_64, "gcc", ("-static",)),
    "static-pie": (X86_64, "gcc", ("-static-pie",)),
    "no-header": (X86_64, "gcc", ("-Wl,--no-eh-frame-hdr",)),
    "debug-frame": (X86_64, "gcc", NO_CFI),
    "debug-frame-zlib": (X86_64, "gcc", (*NO_CFI, "-gz=zlib")),
    "debug-frame-zlib-gnu": (X86_64, "gcc", (*NO_CFI, "-gz=zlib-gnu")),
    "gold": (X86_64, "gcc", ("-fuse-ld=gold",)),
    "lld": (X86_64, "clang", ("-fuse-ld=lld",)),
    "lld-ibt": (X86_64, "clang", ("-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt")),
    "lld-static": (X86_64, "clang", ("-fuse-ld=lld", "-static")),
    "mold": (X86_64, "gcc", ("-fuse-ld=mold",)),
    "mold-no-pie": (X86_64, "gcc", ("-fuse-ld=mold", "-no-pie", "-fno-pie")),
    "i386": (I386, "gcc", ()),
    "i386-lld": (I386, "clang", ("-fuse-ld=lld",)),
    "aarch64": (AARCH64, "clang", ARM),
    "aarch64-static": (AARCH64, "clang", (*ARM, "-static")),
    "aarch64-signed": (AARCH64, "clang", (*ARM, "-mbranch-protection=standard")),
}


def build(box: Sandbox, layout: str, *more: str) -> Path:
    machine, compiler, flags = LAYOUTS[layout]
    need(*(f"ld.{flag.split('=')[1]}" for flag in flags if flag.startswith("-fuse-ld=")))
    if machine is AARCH64 and not (AARCH64_ROOT / "include").exists():
        pytest.skip("needs the arm64-cross packages of scripts/packages.txt")
    if machine is I386:
        more = (*flags_for_32_bits(), *more)
    return box.compile("frames", "frames.c", "-O2", "-fomit-frame-pointer", "-Wl,--build-id,-z,lazy", *flags, *more,
                       compiler=compiler)


def write_recording(box: Sandbox, machine: Machine, mappings: list[Mapping], snapshots: list[Snapshot]) -> None:
    made = Recording(Event(fields=USUAL_FIELDS | Field.REGS_USER | Field.STACK_USER, user_registers=machine.mask))
    made.features[Feature.ARCH] = made.string(machine.name)
    for mapping in mappings:
        build_id = box.build_id(mapping.path) if Path(mapping.path).is_file() else ""
        made.mmap2(PID, mapping.start, mapping.end - mapping.start, mapping.path, pgoff=mapping.offset,
                   build_id=build_id)
    abi = 2 if machine.word == 8 else 1
    for snapshot in snapshots:
        stack = snapshot.stack.ljust(len(snapshot.stack) // 8 * 8 + 8, b"\0")
        made.sample(PID, snapshot.truth[0], rest=made.words(abi, *snapshot.registers, len(stack)) + stack +
                    made.words(len(snapshot.stack)))
    (box / "perf.data").write_bytes(made.file())


def frames_of(script: str) -> list[list[tuple[int, str]]]:
    """The address and name of each frame of each sample, from `script -F tid,ip,sym`."""
    return [[(int(address, 16), name) for address, name in re.findall(r"^\t *([0-9a-f]+) (.*)$", block, re.MULTILINE)]
            for block in script.strip().split("\n\n")]


def unwound(box: Sandbox) -> list[list[tuple[int, str]]]:
    return frames_of(box.idperf("script", "--no-inline", "-F", "tid,ip,sym").stdout)


@dataclass(frozen=True)
class Mistake:
    leaf: tuple[int, str]
    invents: bool  # as opposed to leaving frames out


def mistakes(box: Sandbox, machine: Machine, program: Path) -> list[Mistake]:
    """One for each instruction at which the stack is not the true one."""
    mappings, snapshots = step_through(box, machine, program)
    write_recording(box, machine, mappings, snapshots)
    stacks = unwound(box)
    assert len(stacks) == len(snapshots) > 100

    outermost = stacks[0][2:]
    assert (stacks[0][1][1], outermost[-1][1]) == ("main", "_start")
    assert any([name for _, name in stack[:3]] == ["leaf", "realigned", "compare"] for stack in stacks)

    found = {}
    for stack, snapshot in zip(stacks, snapshots):
        truth = [*snapshot.truth, *(address for address, _ in outermost)]
        # A caller is shown by the last byte of its call.
        invents = any(address not in truth and address + 1 not in truth for address, _ in stack)
        if len(stack) != len(truth) or any(true - shown not in (0, 1) for true, (shown, _) in zip(truth, stack)):
            found[stack[0], invents] = Mistake(stack[0], invents)
    return list(found.values())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_stack_is_the_true_one_at_every_instruction(box: Sandbox, layout: str) -> None:
    machine = LAYOUTS[layout][0]
    found = mistakes(box, machine, build(box, layout))
    if machine is AARCH64:
        # glibc's CFI is wrong at each end of its resolver.
        assert len(found) <= 2 and not [mistake for mistake in found if mistake.leaf[1] in OWN_FUNCTIONS]
    else:
        assert found == []


@pytest.mark.parametrize("compression", ["none", "zstd"])
def test_cfi_can_be_in_a_debug_file(box: Sandbox, compression: str) -> None:
    program = build(box, "debug-frame")
    box.run("objcopy", "--only-keep-debug", f"--compress-debug-sections={compression}", program, "frames.debug")
    box.run("objcopy", "--strip-all", "--add-gnu-debuglink=frames.debug", program)
    assert mistakes(box, X86_64, program) == []


@pytest.mark.parametrize("layout", ["ld", "aarch64-signed"])
def test_frame_pointers_stand_in_for_cfi(box: Sandbox, layout: str) -> None:
    program = build(box, layout, *NO_CFI, "-g0", "-O0", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
    found = mistakes(box, LAYOUTS[layout][0], program)
    assert not any(mistake.invents for mistake in found)
    assert len(found) < (5 if layout == "ld" else 40)


@pytest.mark.parametrize("layout", ["ld", "ld-no-pie", "static", "debug-frame", "gold", "lld", "mold", "i386"])
def test_stacks_are_perfs(box: Sandbox, reference_perf: str, layout: str) -> None:
    box.record("--call-graph", "dwarf,16384", "-F", "2000", "--all-user", build(box, layout), 100, tool=reference_perf)
    ours = unwound(box)
    theirs = frames_of(box.run(reference_perf, "script", "--no-inline", "-F", "tid,ip,sym").stdout)
    assert len(ours) == len(theirs)
    inside = [[name for _, name in stack] for stack in ours if any(name == "tour" for _, name in stack)]
    assert len(inside) > len(ours) / 2
    assert all(names[-1] == "_start" for names in inside)
    assert any("read_clock" in names[2:] for names in inside)
    assert any("handler" in names for names in inside) or layout == "i386", "perf keeps no 32-bit vdso"
    complete = [(mine, perfs) for mine, perfs in zip(ours, theirs) if perfs and perfs[-1][1] == "_start"]
    assert len(complete) > len(ours) / 2 or layout in ("lld", "mold", "i386"), "perf unwinds none of these"
    for mine, perfs in complete:
        assert [address for address, _ in mine] == [address for address, _ in perfs]


@pytest.mark.parametrize("link_flags", ["", "-s -w"])
def test_go(box: Sandbox, link_flags: str) -> None:
    need("go")
    box.run("go", "build", f"-ldflags={link_flags}", "-o", "nested", WORKLOADS / "nested.go")
    box.record("--call-graph", "dwarf", "./nested")
    stacks = [[name for _, name in stack] for stack in unwound(box)]
    hot = [names for names in stacks if names[0] == "main.inner"]
    assert len(hot) > 10
    for names in hot:
        assert names[-3:-1] == ["main.main", "runtime.main"] and names[-1].startswith("runtime.goexit")
        assert names[1] == "main.outer" or link_flags, "only frame pointers may skip the caller of a leaf"


def test_stacks_that_are_cut_short_are_counted(box: Sandbox) -> None:
    program = build(box, "ld")
    box.record("--call-graph", "dwarf,512", "--all-user", program, 100)
    messages = box.idperf("script").stderr
    warning = re.search(r"([0-9.]+)% of stacks were cut short by the 512 bytes.*dwarf,2048", messages)
    assert warning
    short = [stack for stack in unwound(box) if stack[-1][1] != "_start"]
    assert float(warning[1]) == pytest.approx(100 * len(short) / len(unwound(box)), abs=5)
    box.record("--call-graph", "dwarf,32768", "--all-user", "-F", "1000", program, 100)
    assert "cut short" not in box.idperf("script").stderr


def test_jit_code_is_unwound_by_its_jitdump(box: Sandbox) -> None:
    box.record("--call-graph", "dwarf", box.compile("jit", "jit_frame.c", "-fomit-frame-pointer"))
    stacks = [[name for _, name in stack] for stack in unwound(box)]
    callers = {tuple(names[names.index("generated") + 1:][:1]) for names in stacks if "generated" in names}
    assert callers == {("main",)}


def test_i386_programs_are_unwound_through_their_vdso(box: Sandbox) -> None:
    box.record("--call-graph", "dwarf", build(box, "i386"), 100)
    handled = [[name for _, name in stack] for stack in unwound(box) if any(name == "handler" for _, name in stack)]
    assert handled and all("tour" in names and names[-1] == "_start" for names in handled)
