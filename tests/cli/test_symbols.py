"""Each kind of name, against perf and binutils."""

import itertools
import os
import re
import struct
import shutil
from pathlib import Path

import pytest

from harness import WORKLOADS, Sandbox, find_perf, flags_for_32_bits, major_version, need, need_root
from perfdata import CONTEXT_USER, KERNEL, Event, Field, Recording
from probing import LIBC, PID, functions, installed_debug_file, names, sections

CXX_LIBRARY = next(LIBC.parent.glob("libapt-pkg.so.*.*.*"), None)


def function_offsets(box: Sandbox, binary: Path, symbols: Path, *flags: str) -> dict[int, set[str]]:
    text = sections(box, binary)[".text"]
    return {address - text.address + text.offset: aliases
            for address, aliases in functions(box, symbols, *flags).items() if 0 <= address - text.address < text.size}


def test_libc_has_perfs_choice_of_aliases_and_versions(box: Sandbox, reference_perf: str) -> None:
    debug_file = installed_debug_file(box, LIBC)
    if not debug_file:
        pytest.skip("needs libc6-dbg on x86-64")
    offsets = list(function_offsets(box, LIBC, debug_file))
    found = names(box, LIBC, offsets)
    assert found == names(box, LIBC, offsets, tool=reference_perf)
    assert len(found) > 2000 and any("@@GLIBC" in name for name in found)


def test_dynamic_cxx_symbols_are_perfs(box: Sandbox, reference_perf: str) -> None:
    if not CXX_LIBRARY:
        pytest.skip("needs apt's library on x86-64")
    offsets = list(function_offsets(box, CXX_LIBRARY, CXX_LIBRARY, "-D"))
    found = names(box, CXX_LIBRARY, offsets)
    assert found == names(box, CXX_LIBRARY, offsets, tool=reference_perf)
    assert "pkgInitConfig(Configuration&)" in found


@pytest.mark.parametrize("scheme", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_are_perfs(box: Sandbox, reference_perf: str, scheme: list[str]) -> None:
    need("rustc")
    box.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    box.run("rustc", "-Clink-arg=-Wl,--build-id", *scheme, WORKLOADS / "inlines.rs", "-o", "app")
    offsets = list(function_offsets(box, box / "app", box / "app"))
    found = names(box, box / "app", offsets)
    assert found == names(box, box / "app", offsets, tool=reference_perf)
    assert "inlines::count_words" in found


def called_stubs(box: Sandbox, binary: Path, objdump: str = "objdump") -> list[int]:
    """The file offsets of the stubs that main calls, in order."""
    code = box.run(objdump, "-d", binary).stdout.split("<main>:\n")[1].split("\n\n")[0]
    targets = [int(target, 16) for target in re.findall(r"\t(?:call|bl)\s+(?:0x)?([0-9a-f]+) <", code)]
    stubs = [section for name, section in sections(box, binary).items() if "plt" in name]
    return [target - s.address + s.offset for target in targets for s in stubs if 0 <= target - s.address < s.size]


@pytest.mark.parametrize("linker, flags", [
    *itertools.product(["bfd", "gold", "lld", "mold"], ["", "-static", "-m32"]),
    ("bfd", "-fcf-protection -Wl,-z,ibtplt"),
    ("lld", "-fcf-protection -Wl,-z,force-ibt"),
])
def test_plt_stubs(box: Sandbox, linker: str, flags: str) -> None:
    need(f"ld.{linker}")
    more = flags_for_32_bits() if flags == "-m32" else flags.split()
    binary = box.compile("app", "stubs.c", "-O0", f"-fuse-ld={linker}", *more)
    expected = ["picked@plt"] if flags == "-static" else ["puts@plt", "picked@plt", "rand@plt", "system@plt"]
    for distance in (0, 7):
        assert names(box, binary, [offset + distance for offset in called_stubs(box, binary)]) == expected


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,force-bti"]])
def test_aarch64_plt_stubs(box: Sandbox, flags: list[str]) -> None:
    need("ld.lld", "llvm-objdump")
    (box / "calls.c").write_text("int f(void), g(void); int main(void) { return g() + f(); }")
    binary = box.compile("app", box / "calls.c", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared",
                         "-Wl,--build-id=sha1", *flags, compiler="clang")
    offsets = [offset + distance for offset in called_stubs(box, binary, "llvm-objdump") for distance in (0, 12)]
    assert names(box, binary, offsets) == ["g@plt", "g@plt", "f@plt", "f@plt"]


def offsets_by_name(box: Sandbox, binary: Path) -> dict[str, int]:
    return {name: offset for offset, aliases in function_offsets(box, binary, binary).items() for name in aliases}


def test_mini_debug_info_adds_to_dynamic_symbols(box: Sandbox) -> None:
    need("xz")
    offsets = offsets_by_name(box, box.spinner("full", "hidden_function", "-rdynamic"))
    box.shell("objcopy --only-keep-debug full debug && objcopy -S --keep-symbol=hidden_function debug mini && "
              "xz mini && objcopy -S --add-section .gnu_debugdata=mini.xz full app && rm full debug")
    assert names(box, box / "app", [offsets["hidden_function"], offsets["main"]]) == ["hidden_function", "main"]


def test_a_symbol_without_a_size_stops_at_the_next_function(box: Sandbox) -> None:
    offsets = offsets_by_name(box, box.spinner("full", "lost"))
    text = sections(box, box / "full")[".text"]
    label = re.search(r"^(\w+) t frame_dummy$", box.run("nm", "full").stdout, re.M)
    assert label
    box.run("objcopy", "-S", "--keep-symbol=frame_dummy", "full", "app")
    label_offset = int(label[1], 16) - text.address + text.offset
    assert label_offset < offsets["lost"]
    assert names(box, box / "app", [label_offset + 1, offsets["lost"]]) == ["frame_dummy", "[unknown]"]


def test_go_functions_keep_their_names_when_stripped(box: Sandbox) -> None:
    need("go")
    shutil.copy(WORKLOADS / "inlines.go", box.path)
    box.env["GOCACHE"] = box.run("env", f"HOME={Path.home()}", "go", "env", "GOCACHE").stdout.strip()
    box.run("go", "build", "-ldflags=-B 0x" + "ab" * 20, "-o", "full", "inlines.go")
    offsets = offsets_by_name(box, box / "full")
    box.run("strip", "full", "-o", "app")
    wanted = ["main.work", "runtime.mallocgc", "fmt.(*pp).doPrintln"]
    assert names(box, box / "app", [offsets[name] + 1 for name in wanted]) == wanted


def test_kernel_names_are_perfs(box: Sandbox, reference_perf: str) -> None:
    need_root()
    listing = Path("/proc/kallsyms").read_text()
    (box / "kallsyms").write_text(listing)
    start, end = (int(listing.split(f" T {name}\n")[0][-16:], 16) for name in ("_text", "_etext"))
    made = Recording().mmap(-1, start, end - start, "[kernel.kallsyms]_text", pgoff=start, mode=KERNEL).comm(PID, "app")
    for address in range(start, end, (end - start) // 3000):
        made.sample(PID, address, mode=KERNEL)
    (box / "perf.data").write_bytes(made.file())
    words = ("script", "-F", "ip,sym,symoff", "--kallsyms", "kallsyms")
    found = box.idperf(*words).stdout.split()
    assert found == box.run(reference_perf, *words).stdout.split()
    assert len(set(found)) > 4000


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(box: Sandbox, flag: str) -> None:
    need("node")
    if major_version("node", "--version") < 26:
        pytest.skip("needs Node.js 26")
    box.record("-k", "1", "node", flag, WORKLOADS / "hot.js", tool=find_perf(reference=False))
    pid = box.idperf("script", "-F", "pid").stdout.split()[-1]
    try:
        lines = box.idperf("script", "-F", "ip,sym,srcline").stdout
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    hot = re.findall(r"JS:\S*hot .*hot.js:2.*\n(?:  (\S+))?", lines)
    assert len(hot) > 200
    if flag == "--perf-prof":
        assert hot.count("hot.js:4") + hot.count("hot.js:5") > len(hot) * 0.9


def test_java(box: Sandbox) -> None:
    need("java", "javac")
    box.run("javac", "-d", ".", WORKLOADS / "Hot.java")
    box.record("java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
               "-XX:CompileCommand=dontinline,Hot::hot", "Hot", tool=find_perf(reference=False))
    pid = box.idperf("script", "-F", "pid").stdout.split()[-1]
    try:
        assert box.idperf("script", "-F", "ip,sym").stdout.count("long Hot.hot(int)") > 200
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_a_debug_file_is_enough_when_the_binary_is_gone(box: Sandbox, linker: str, flags: str) -> None:
    need(f"ld.{linker}")
    binary = box.spinner("app", "survivor", f"-fuse-ld={linker}", "-Wl,--build-id=sha1", flags)
    served = box / "server" / "buildid" / box.build_id(binary)
    served.mkdir(parents=True)
    box.run("objcopy", "--only-keep-debug", binary, served / "debuginfo")
    box.record("-N", binary, 50)
    binary.unlink()
    box.env["DEBUGINFOD_URLS"] = f"file://{box / 'server'}"
    shares = box.shares()
    assert max(shares, key=lambda name: shares[name]) == "survivor"


def test_callers_without_names_are_explained(box: Sandbox) -> None:
    (box / "main.c").write_text("void work(void);\nint main(void) { work(); return 0; }\n")
    (box / "work.c").write_text("void work(void) { for (volatile int i = 0; i < 50000000; i++); }\n")
    box.compile("libwork.so", box / "work.c", "-shared", "-fPIC")
    box.compile("app", box / "main.c", "./libwork.so", "-s")
    box.record("--call-graph", "dwarf", "-F", 500, "./app")
    for command in "report", "script":
        assert re.search(r"no names for some callers in '[^']*/app'.*: it is stripped", box.idperf(command).stderr)
    assert "callers" not in box.idperf("report", "--no-children", "-g", "none").stderr


def test_a_damaged_jitdump_is_reported(box: Sandbox) -> None:
    box.compile("jit", "tiny_jit.c")
    box.record("-N", "./jit", "dump", 50, "made")
    dump = re.findall(r"/(jit-\d+\.dump)", box.idperf("script", "--show-mmap-events").stdout)[0]
    header = struct.pack("<6I2Q", 0x4A695444, 1, 40, 0, 0, 0, 0, 0)
    path = box / "root" / box.path.relative_to("/") / dump
    path.parent.mkdir(parents=True)
    for tail, is_damaged in (struct.pack("<2IQ", 0, 100, 1), False), (bytes(64), False), (b"text of two writers", True):
        path.write_bytes(header + tail)
        assert ("is damaged at offset 0x28" in box.idperf("report", "--symfs", "root").stderr) == is_damaged


def test_false_callers_are_explained(box: Sandbox) -> None:
    for caller, is_explained in (0x1234, True), (0x400020, False):
        made = Recording(Event(fields=Event().fields | Field.CALLCHAIN)).mmap(PID, 0x400000, 0x1000, "/app")
        made.sample(PID, 0x400010, chain=[CONTEXT_USER, 0x400010, caller, 0x99])
        (box / "perf.data").write_bytes(made.file())
        assert ("100.00% of stacks have false callers" in box.idperf("report").stderr) == is_explained
