"""The look-up of the kernel, modules, the vdso and JIT maps."""

import os
import re
from pathlib import Path
from typing import Iterator

import pytest

from harness import Sandbox, need, need_root
from perfdata import KERNEL, Recording

KERNEL_ID, MODULE_ID = "ab" * 20, "cd" * 20
TEXT, MODULE_START = 0xFFFFFFFF92000000, 0xFFFFFFFFC0100000
MODULE_PATH = "/lib/modules/6.1.0/kernel/my-driver.ko"


def script(box: Sandbox, *words: "str | Path") -> tuple[list[str], str]:
    result = box.idperf("script", "-F", "ip,sym", *words)
    return [line.split()[1] for line in result.stdout.splitlines()], result.stderr


def record_kernel(box: Sandbox, build_id: str = KERNEL_ID, address: int = TEXT) -> None:
    made = Recording().mmap2(-1, TEXT, 0x1000000, "[kernel.kallsyms]_text", pgoff=address, build_id=build_id,
                             mode=KERNEL)
    (box / "perf.data").write_bytes(made.sample(0, TEXT + 0x110, mode=KERNEL).file())


def assemble(box: Sandbox, output: str, function: str, build_id: str, *flags: str) -> None:
    """An image with `function` 0x100 bytes into its code."""
    (box / "image.s").write_text(f".text\n.globl _text\n_text: .skip 0x100\n.type {function},@function\n"
                                 f"{function}: .skip 0x100\n.size {function},0x100\n")
    box.run("as", "image.s", "-o", "image.o")
    box.run("ld", f"--build-id=0x{build_id}", *flags, "image.o", "-o", output)


def vmlinux(box: Sandbox, output: str, function: str, build_id: str) -> None:
    assemble(box, output, function, build_id, "-Ttext-segment=0xffffffff81000000", "-e", "_text")


def cache_kallsyms(box: Sandbox, text: str) -> None:
    entry = box.cache / "[kernel.kallsyms]" / KERNEL_ID
    entry.mkdir(parents=True, exist_ok=True)
    (entry / "kallsyms").write_text(text)
    link = box.cache / ".build-id" / KERNEL_ID[:2] / KERNEL_ID[2:]
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(f"../../[kernel.kallsyms]/{KERNEL_ID}")


@pytest.mark.parametrize("build_id, reason", [(KERNEL_ID, "neither running nor in the cache"), ("", "no build id")])
def test_another_kernel_never_gets_our_names(box: Sandbox, build_id: str, reason: str) -> None:
    record_kernel(box, build_id)
    assert script(box)[0] == ["[unknown]"]
    assert reason in box.idperf("report", "--stdio").stderr


def test_our_kallsyms_is_refused_for_another_kernel_even_when_given(box: Sandbox) -> None:
    record_kernel(box)
    names, warnings = script(box, "--kallsyms", "/proc/kallsyms")
    assert names == ["[unknown]"] and "ignoring '/proc/kallsyms'" in warnings


def test_a_cached_kallsyms_is_shifted_unless_addresses_were_hidden(box: Sandbox) -> None:
    listing = "ffffffff81000000 T _text\nffffffff81000100 T ran\nffffffff81000200 T _etext\n"
    cache_kallsyms(box, listing)
    record_kernel(box)
    assert script(box)[0] == ["ran"]
    record_kernel(box, address=0)
    assert script(box)[0] == ["[unknown]"]
    record_kernel(box)
    cache_kallsyms(box, re.sub(r"(?m)^\w+", "0" * 16, listing))
    names, log = script(box, "-v")
    assert names == ["[unknown]"] and "its addresses are hidden" in log


def test_a_vmlinux_is_checked_by_id_wherever_it_is(box: Sandbox) -> None:
    record_kernel(box)
    vmlinux(box, "right", "ran", KERNEL_ID)
    vmlinux(box, "vmlinux", "never_ran", "ef" * 20)
    names, log = script(box, "-v")
    assert names == ["[unknown]"] and "ignoring 'vmlinux': another build" in log
    names, warnings = script(box, "-k", "vmlinux")
    assert names == ["[unknown]"] and "ignoring the kernel image 'vmlinux'" in warnings
    assert script(box, "-k", "right")[0] == ["ran"]
    box.run("install", "-D", "right", "root/usr/lib/debug/boot/vmlinux-6.1.0")
    assert script(box, "--symfs", "root")[0] == ["ran"]
    assert script(box, "--symfs", "root", "--ignore-vmlinux")[0] == ["[unknown]"]


@pytest.mark.parametrize("setting, name", [("on", "ran"), ("off", "[unknown]")])
def test_a_vmlinux_is_cached_unless_that_is_turned_off(box: Sandbox, setting: str, name: str) -> None:
    (box.home / ".perfconfig").write_text(f"[symbol]\ncache_vmlinux = {setting}\n")
    record_kernel(box)
    vmlinux(box, "vmlinux", "ran", KERNEL_ID)
    box.idperf("buildid-cache", "-a", "perf.data", status=None)
    (box / "vmlinux").unlink()
    assert script(box)[0] == [name]


def record_module(box: Sandbox) -> None:
    made = Recording().mmap2(-1, TEXT, 0x1000000, "[kernel.kallsyms]_text", pgoff=TEXT, build_id=KERNEL_ID, mode=KERNEL)
    made.mmap2(-1, MODULE_START, 0x4000, MODULE_PATH, build_id=MODULE_ID, mode=KERNEL)
    (box / "perf.data").write_bytes(made.sample(0, MODULE_START + 0x110, mode=KERNEL).file())


@pytest.mark.parametrize("packer", ["true", "gzip", "xz", "zstd"])
def test_a_module_is_matched_by_id_however_it_is_packed(box: Sandbox, packer: str) -> None:
    need(packer)
    record_module(box)
    for function, build_id, name in [("never_ran", "ef" * 20, "[unknown]"), ("ran", MODULE_ID, "ran")]:
        assemble(box, "module", function, build_id, "-r")
        box.shell(f"rm -rf root; install -D module root{MODULE_PATH}; {packer} -q root{MODULE_PATH}")
        if packer == "zstd":
            (box / f"root{MODULE_PATH}").unlink()
        assert script(box, "--symfs", "root")[0] == [name]
    [packed] = (box / "root").glob("**/*.ko*")
    os.truncate(packed, packed.stat().st_size // 2)
    assert script(box, "--symfs", "root")[0] == ["[unknown]"]


@pytest.mark.parametrize("start, name", [(MODULE_START, "ran"), (MODULE_START - 0x10000, "[unknown]")])
def test_a_module_in_perfs_kallsyms_counts_only_at_its_recorded_place(box: Sandbox, start: int, name: str) -> None:
    record_module(box)
    cache_kallsyms(box, f"{TEXT:x} T _text\n{start:x} t first\t[my_driver]\n{start + 0x100:x} t ran\t[my_driver]\n"
                        f"{start + 0x20000:x} t last\t[my_driver]\n")
    assert script(box)[0] == [name]


@pytest.mark.parametrize("flags", [["--buildid-mmap"], ["--no-buildid-mmap", "-B"]])
def test_this_boots_kernel_and_vdso_need_no_cache(box: Sandbox, reference_perf: str, flags: list[str]) -> None:
    need_root()
    (box / "app.c").write_text("#include <time.h>\nint main(void) { struct timespec t;\n"
                               "while (clock() < 100000)\n"
                               "for (int i = 0; i < 10; i++) clock_gettime(CLOCK_MONOTONIC, &t); }\n")
    box.compile("app", box / "app.c")
    box.record(*flags, "-N", "./app", tool=reference_perf)
    log = box.idperf("report", "--stdio", "-v").stderr
    assert "[vdso]: using '[vdso]'" in log and "[kernel.kallsyms]: using" in log


JIT_SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static void loop(long n) { while (n--) __asm__ volatile(""); }
int main(int argc, char **argv)
{
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, 64);
    __builtin___clear_cache(code, code + 64);
    FILE *about = fopen("about", "w");
    fprintf(about, "%d %lx", getpid(), (long)code);
    fclose(about);
    if (argc > 1 && system(argv[1]))
        return 1;
    do ((void (*)(long))code)(100000000); while (argc > 2);
}
"""
WRITE_MAP = 'read pid address < about; echo "$address 40 ran" > /tmp/perf-$pid.map'


@pytest.fixture
def jit(box: Sandbox) -> Iterator[Sandbox]:
    """`./jit [COMMAND [forever]]` runs anonymous code, and first the command."""
    (box / "jit.c").write_text(JIT_SOURCE)
    box.compile("jit", box / "jit.c")
    yield box
    if (box / "about").exists():
        map_of(box).unlink(missing_ok=True)


def map_of(box: Sandbox) -> Path:
    return Path(f"/tmp/perf-{(box / 'about').read_text().split()[0]}.map")


def test_a_jit_map_counts_only_if_written_while_its_process_lived(jit: Sandbox, reference_perf: str) -> None:
    jit.record("./jit", WRITE_MAP, tool=reference_perf)
    assert "ran" in script(jit)[0]
    written = map_of(jit).stat().st_mtime
    for shift, reason in [(-100, "an earlier one with that pid"), (100, "after the process had ended")]:
        os.utime(map_of(jit), (written + shift, written + shift))
        result = jit.idperf("report", "--stdio")
        assert " ran" not in result.stdout and reason in result.stderr


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_script_looks_ahead_for_the_end_of_a_jit_process(jit: Sandbox, reference_perf: str, options: list[str]) -> None:
    jit.record(*options, "./jit", WRITE_MAP, tool=reference_perf)
    # With this filter, the first sample is named before the replay has come to the exit.
    assert " ran" in jit.idperf("script", "--symbols", "ran").stdout
    later = map_of(jit).stat().st_mtime + 100
    os.utime(map_of(jit), (later, later))
    assert " ran" not in jit.idperf("script", "--symbols", "ran").stdout
    piped = jit.shell("cat perf.data | idperf script --symbols ran")
    assert " ran" not in piped.stdout or "unverified" in piped.stderr


def test_a_jit_map_may_be_written_after_the_recording_and_then_cached(jit: Sandbox, reference_perf: str) -> None:
    process = jit.start("./jit", "echo ready", "forever")
    assert process.stdout and process.stdout.readline()
    jit.record("-p", process.pid, "sleep", "0.3", tool=reference_perf)
    assert "jcmd" in jit.idperf("report", "--stdio").stderr
    jit.shell(WRITE_MAP)
    assert "ran" in script(jit)[0]
    jit.stop_background()
    jit.idperf("buildid-cache", "-a", "perf.data", status=None)
    map_of(jit).unlink()
    assert "ran" in script(jit)[0]


def test_another_machines_process_does_not_get_our_jit_map(box: Sandbox) -> None:
    pid = 5_000_000 + os.getpid()  # above any real one
    made = Recording().mmap2(pid, 0x10000, 0x1000, "//anon").sample(pid, 0x10010)
    (box / "perf.data").write_bytes(made.file())
    ours = Path(f"/tmp/perf-{pid}.map")
    try:
        ours.write_text("10000 40 ran\n")
        assert script(box)[0] == ["[unknown]"]
        box.run("cp", "--parents", ours, box.home)
        assert script(box, "--symfs", box.home)[0] == ["ran"]
    finally:
        ours.unlink()
