"""idperf annotate."""

import os
import platform
import re
import shutil
import time
from pathlib import Path

import pytest
from harness import IDPERF, WORKLOADS, Sandbox, need
from perfdata import KERNEL, Feature, Recording

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs compilers for x86-64")

HOT_LINE = "sum += scramble(i) / (counter | 1);"
HOT_LINE_NUMBER = [line.strip() for line in (WORKLOADS / "annotated.c").read_text().splitlines()].index(HOT_LINE) + 1
KERNEL_START, MODULE_START = 0xffffffff81000000, 0xffffffffc0000000


def build(box: Sandbox, *flags: str, compiler: str = "gcc") -> Path:
    source = shutil.copy(WORKLOADS / "annotated.c", box / "app.c")
    return box.compile("app", Path(source), "-Wl,--build-id", *flags, compiler=compiler)


def addresses(box: Sandbox, path: Path, symbol: str) -> list[int]:
    """Of a function's instructions."""
    listing = box.run("objdump", f"--disassemble={symbol}", "--no-show-raw-insn", path).stdout
    return [int(address, 16) for address in re.findall(r"^ *([0-9a-f]+):\t", listing, re.MULTILINE)]


def craft(box: Sandbox, path: Path, *offsets: int, arch: str = "x86_64") -> None:
    """A recording with one sample at each offset of a file."""
    made = Recording().mmap2(7, 1 << 32, 1 << 24, str(path), build_id=box.build_id(path))
    made.features[Feature.ARCH] = made.string(arch)
    for offset in offsets:
        made.sample(7, (1 << 32) + offset)
    (box / "perf.data").write_bytes(made.file())


@pytest.fixture
def app(box: Sandbox) -> Path:
    """A program, with three samples in hot_loop() and one in warm_loop()."""
    program = build(box)
    hot = addresses(box, program, "hot_loop")
    craft(box, program, hot[8], hot[8], hot[9], addresses(box, program, "warm_loop")[0])
    return program


def rows(listing: str) -> list[tuple[str, ...]]:
    """The counts, address and text of each instruction in the --stdio layout."""
    return re.findall(r"^([ 0-9.]*[0-9]) :( +[0-9a-f]+):   (.*)$", listing, re.MULTILINE)


def counts(listing: str) -> list[str]:
    return [count.strip() for count, _, _ in rows(listing) if count.strip(" 0.")]


def functions(listing: str) -> list[str]:
    return re.findall(r"[0-9a-f]{16} <(.*)>:", listing)


def edit_source(box: Sandbox) -> None:
    source = box / "app.c"
    source.write_text(source.read_text().replace(HOT_LINE, "edited();"))
    later = time.time() + 1
    os.utime(source, (later, later))


@pytest.mark.parametrize("events", ["cpu-clock", "cpu-clock,task-clock", "{cpu-clock,task-clock}"])
def test_listings_are_perfs(box: Sandbox, reference_perf: str, events: str) -> None:
    box.run(reference_perf, "record", "--no-bpf-event", "-o", "perf.data", "-e", events, build(box))

    def both(*flags: str) -> list[str]:
        return [box.run(tool, "annotate", *flags, "hot_loop").stdout for tool in (IDPERF, reference_perf)]

    variants: list[list[str]] = [[], ["-n"], ["--show-total-period"], ["-M", "intel"], ["--percent-type", "local-hits"]]
    for flags in variants if events == "cpu-clock" else variants[:1]:
        ours, theirs = both("--stdio", *flags)
        assert len(rows(ours)) > 10 and rows(ours) == rows(theirs)
        assert ours.splitlines()[:2] == theirs.splitlines()[:2]
    ours, theirs = both("--stdio2", "--no-source")
    assert ours.split() == theirs.split()


def test_source_lines_have_their_numbers(box: Sandbox, app: Path) -> None:
    for layout in ("--stdio", "--stdio2"):
        result = box.idperf("annotate", layout, "hot_loop")
        assert f" {HOT_LINE_NUMBER}   {HOT_LINE}\n" in result.stdout and result.stderr == ""
        assert HOT_LINE not in box.idperf("annotate", layout, "--no-source", "hot_loop").stdout
    summary = box.idperf("annotate", "-l", "-P", "-s", "warm_loop").stdout
    assert re.search(rf"^  100.00 {box / 'app.c'}:\d+$", summary, re.MULTILINE)


def test_shares_are_of_the_function_or_of_the_recording(box: Sandbox, app: Path) -> None:
    assert counts(box.idperf("annotate", "hot_loop").stdout) == ["66.67", "33.33"]
    assert counts(box.idperf("annotate", "--percent-type=global-period", "hot_loop").stdout) == ["50.00", "25.00"]
    assert "\033[31m   66.67\033[m" in box.idperf("annotate", "--stdio-color", "always", "hot_loop").stdout
    assert re.search(r":   c3 +ret$", box.idperf("annotate", "--asm-raw", "hot_loop").stdout, re.MULTILINE)
    assert "PERF_RECORD_SAMPLE" in box.idperf("annotate", "-D").stdout
    (box.home / ".perfconfig").write_text("[annotate]\nshow_nr_samples = true\nhide_src_code = true\n")
    configured = box.idperf("annotate", "hot_loop").stdout
    assert counts(configured) == ["2", "1"] and HOT_LINE not in configured


def test_without_a_symbol_the_hottest_come_first(box: Sandbox, app: Path) -> None:
    assert functions(box.idperf("annotate").stdout) == ["hot_loop", "warm_loop"]
    assert len(functions(box.idperf("annotate", "--percent-limit", "30").stdout)) == 1
    assert "no function" in box.idperf("annotate", "--percent-limit", "90", status=1).stderr


def test_any_alias_will_do(box: Sandbox) -> None:
    program = build(box, "-DALIAS")
    craft(box, program, addresses(box, program, "also")[0])
    assert box.idperf("annotate", "also").stdout == box.idperf("annotate", "hot_loop").stdout


def test_a_long_recording_is_sifted_without_loss(box: Sandbox) -> None:
    program = build(box, "-DALIAS")
    hot, warm = addresses(box, program, "also")[0], addresses(box, program, "warm_loop")[0]
    craft(box, program, *[hot, hot, hot, warm] * 20000)
    assert counts(box.idperf("annotate", "--percent-type=global-hits", "warm_loop").stdout) == ["25.00"]
    for name in ("also", "hot_loop"):
        assert counts(box.idperf("annotate", "-n", name).stdout) == ["60000"]
    assert "'warm_loop'" in box.shell("idperf annotate -i - warm_lop < perf.data", status=1).stderr
    assert counts(box.shell("cat perf.data | idperf inject -o - | idperf annotate -n also").stdout) == ["60000"]


def test_it_says_why_there_is_nothing_to_show(box: Sandbox, app: Path) -> None:
    unknown = box.idperf("annotate", "warm_lop", status=1).stderr
    assert re.search("unknown symbol 'warm_lop'.*near.*'warm_loop'", unknown)
    assert f"'never_called' of '{app}' has no samples" in box.idperf("annotate", "never_called", status=1).stderr
    assert "pass the filters" in box.idperf("annotate", "-d", "other", "warm_loop", status=1).stderr
    assert "binutils" in box.idperf("annotate", "--objdump", "absent", "warm_loop", status=1).stderr
    build_id = box.build_id(app)
    build(box, "-O0")
    for argument in ("--stdio", "warm_loop"):
        result = box.idperf("annotate", argument, status=1)
        assert result.stdout == "" and build_id in result.stderr and str(app) in result.stderr


def test_the_code_is_what_ran_and_an_edited_source_is_not_shown(box: Sandbox) -> None:
    box.record(build(box))
    before = box.idperf("annotate", "hot_loop").stdout
    edit_source(box)
    box.compile("app", "spin.c")
    after = box.idperf("annotate", "hot_loop")
    assert rows(after.stdout) == rows(before) and HOT_LINE in before
    assert "edited" not in after.stdout and f"// app.c:{HOT_LINE_NUMBER}" in after.stdout
    assert "app.c' has changed since the build" in after.stderr
    assert f" {HOT_LINE_NUMBER}?  edited();" in box.idperf("annotate", "--trust-source", "hot_loop").stdout


def test_an_edit_before_the_recording_is_seen_from_the_cache(box: Sandbox) -> None:
    program = build(box)
    edit_source(box)
    for age, path in ((20, program), (10, box / "app.c")):
        os.utime(path, (time.time() - age,) * 2)
    box.record(program)
    program.unlink()
    result = box.idperf("annotate", "hot_loop")
    assert "edited" not in result.stdout and "has changed" in result.stderr


def test_a_checksum_outranks_times(box: Sandbox) -> None:
    program = build(box, "-gdwarf-5", compiler="clang")
    craft(box, program, addresses(box, program, "hot_loop")[0])
    os.utime(program, (0, 0))
    assert HOT_LINE in box.idperf("annotate").stdout
    edit_source(box)
    os.utime(program)
    os.utime(box / "app.c", (0, 0))
    result = box.idperf("annotate", "--trust-source")
    assert "edited" not in result.stdout and "checksum differs" in result.stderr


def test_a_binary_without_debug_info(box: Sandbox, app: Path) -> None:
    box.run("strip", "--strip-debug", app)
    result = box.idperf("annotate", "hot_loop")
    assert counts(result.stdout) == ["66.67", "33.33"] and "no debug info" in result.stderr


def test_source_that_moved(box: Sandbox, app: Path) -> None:
    (box / "elsewhere").mkdir()
    (box / "app.c").rename(box / "elsewhere" / "app.c")
    assert "source not shown" in box.idperf("annotate").stderr
    assert HOT_LINE in box.idperf("annotate", "--prefix", "elsewhere", "--prefix-strip", 99).stdout


def test_everything_can_come_from_debuginfod(box: Sandbox, app: Path) -> None:
    served = box / "server" / "buildid" / box.build_id(app)
    source = served / "source" / (box / "app.c").relative_to("/")
    source.parent.mkdir(parents=True)
    box.run("objcopy", "--only-keep-debug", app, served / "debuginfo")
    box.run("objcopy", "--strip-debug", app, served / "executable")
    app.unlink()
    (box / "app.c").rename(source)
    listing = box.idperf("annotate", f"--debuginfod=file://{box / 'server'}", "hot_loop").stdout
    assert counts(listing) == ["66.67", "33.33"] and HOT_LINE in listing


def test_source_is_only_ever_text(box: Sandbox, app: Path) -> None:
    source = box / "app.c"
    text = source.read_text()
    source.write_text(text.replace(HOT_LINE, "\033[2J").replace("\n", "\r\n"), newline="")
    listing = box.idperf("annotate", "--trust-source").stdout
    assert "\\x1b[2J\n" in listing and "\033" not in listing and "\\x0d" not in listing
    source.write_text("one line\n")
    os.utime(source, (0, 0))
    assert "it has no line" in box.idperf("annotate").stderr
    source.unlink()
    os.mkfifo(source)
    assert "source not shown" in box.idperf("annotate").stderr


def test_cxx_names(box: Sandbox) -> None:
    program = build(box, "-fno-plt",  compiler="g++")
    craft(box, program, addresses(box, program, "_Z8hot_loopl")[0])
    for name in ("hot_loop", "hot_loop(long)", "_Z8hot_loopl"):
        listing = box.idperf("annotate", name).stdout
        assert functions(listing) == ["hot_loop(long)"]
        assert "<never_called(long)>" in listing and "<rand@got>" in listing


def test_the_vdso_and_libraries_are_annotated_though_the_kernel_is_not(box: Sandbox) -> None:
    box.record(box.compile("frames", "frames.c"), 300)
    result = box.idperf("annotate", "--ignore-vmlinux", "--percent-limit", "0")
    assert "of libc.so.6 for" in result.stdout and "leaf" in functions(result.stdout)
    if any(share for name, share in box.shares("-d", "[vdso]").items() if not name.startswith("0x")):
        assert "of [vdso] for" in result.stdout
    if "[kernel.kallsyms]" in box.shares(key="dso"):
        assert re.search("only kallsyms is at hand.*vmlinux with build id", result.stderr)


def test_vmlinux_and_modules(box: Sandbox) -> None:
    source = Path(shutil.copy(WORKLOADS / "annotated.c", box / "app.c"))
    flags = ("-mcmodel=kernel", "-fno-pie", "-no-pie", "-nostdlib", "-Wl,--build-id")
    vmlinux = box.compile("vmlinux", source, *flags, f"-Wl,-Ttext={KERNEL_START:#x},--defsym=_text={KERNEL_START:#x}",
                          "-Wl,-emain,--unresolved-symbols=ignore-all")
    module = box.compile("demo.ko", source, *flags, "-r", "-Dwarm_loop=in_module")
    shift = 0x200000
    made = Recording().mmap2(-1, KERNEL_START + shift, 1 << 20, "[kernel.kallsyms]_text", pgoff=KERNEL_START + shift,
                             build_id=box.build_id(vmlinux), mode=KERNEL)
    made.mmap2(-1, MODULE_START, 1 << 12, str(module), build_id=box.build_id(module), mode=KERNEL)
    made.sample(7, addresses(box, vmlinux, "warm_loop")[1] + shift, mode=KERNEL)
    made.sample(7, MODULE_START + addresses(box, module, "hot_loop")[2], mode=KERNEL)
    (box / "perf.data").write_bytes(made.file())

    kernel = box.idperf("annotate", "-k", vmlinux, "warm_loop").stdout
    assert [count.strip() for count, _, _ in rows(kernel)][:2] == ["0.00", "100.00"] and "counter ^= rounds;" in kernel
    listing = box.idperf("annotate", "hot_loop").stdout
    assert rows(listing)[2][0].strip() == "100.00" and HOT_LINE in listing
    assert re.search(r"call +<rand>", listing) and "# <counter>" in listing

    # As on a laptop that has only the names, from an archive.
    kallsyms = box.cache / "[kernel.kallsyms]" / box.build_id(vmlinux) / "kallsyms"
    link = box.cache / ".build-id" / box.build_id(vmlinux)[:2] / box.build_id(vmlinux)[2:]
    for folder in kallsyms.parent, link.parent:
        folder.mkdir(parents=True)
    link.symlink_to(Path("../..") / kallsyms.parent.relative_to(box.cache))
    kallsyms.write_text(box.run("nm", "-n", "--defined-only", vmlinux).stdout)
    box.run("install", "-D", vmlinux, f"served/buildid/{box.build_id(vmlinux)}/debuginfo")
    vmlinux.unlink()
    assert "only kallsyms is at hand" in box.idperf("annotate", "warm_loop", status=1).stderr
    assert rows(box.idperf("annotate", f"--debuginfod=file://{box / 'served'}", "warm_loop").stdout) == rows(kernel)


@pytest.mark.parametrize("symbol", [["hot_loop"], []])
def test_it_says_where_it_looked_for_a_binary(box: Sandbox, app: Path, symbol: list[str]) -> None:
    build_id = box.build_id(app)
    app.unlink()
    complaint = box.idperf("annotate", *symbol, status=1).stderr
    assert re.search(f"with build id {build_id} was not found; tried .*'{app}'.*/usr/lib/debug", complaint)


def test_llvm_objdump(box: Sandbox, app: Path) -> None:
    need("llvm-objdump")
    listing = box.idperf("annotate", "--objdump", "llvm-objdump", "hot_loop").stdout
    assert counts(listing) == ["66.67", "33.33"] and "<never_called>" in listing and "<counter>" in listing


def test_another_architecture(box: Sandbox) -> None:
    need("ld.lld", "aarch64-linux-gnu-objdump", "x86_64-linux-gnu-objdump")
    (box / "arm.c").write_text("void callee(void);\nvoid hot(long n)\n{\n\twhile (n--)\n\t\tcallee();\n}\n")
    library = box.compile("arm.so", box / "arm.c", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-shared", "-nostdlib",
                          "-Wl,--build-id", compiler="clang")
    text = re.search(r"\.text +PROGBITS +\S+ (\S+)", box.run("readelf", "-SW", library).stdout)
    assert text
    craft(box, library, int(text[1], 16), arch="aarch64")
    listing = box.idperf("annotate", "--stdio2", "--objdump", "aarch64-linux-gnu-objdump").stdout
    assert re.search(r"→ bl +callee@plt\n", listing)
    assert re.search(r"↑ (b\.ne|cbnz) ", listing) and "← ret" in listing
    refusal = box.idperf("annotate", "--objdump", "x86_64-linux-gnu-objdump", status=1).stderr
    assert "--objdump aarch64-linux-gnu-objdump" in refusal


def test_jit_code_comes_from_its_jitdump(box: Sandbox) -> None:
    box.record(box.compile("jit", "jit_frame.c"))
    listing = box.idperf("annotate", "generated").stdout
    assert [text for _, _, text in rows(listing)][:2] == ["sub    $0x18,%rsp", "call   *%rdi"]
    assert sum(map(float, counts(listing))) == pytest.approx(100, abs=0.1)
