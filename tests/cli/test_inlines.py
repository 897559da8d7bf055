"""Inlined calls and lines, against llvm-symbolizer."""

import os
import re
import shutil
from pathlib import Path
from typing import Optional, Sequence

import pytest

from harness import IDPERF, WORKLOADS, Sandbox, need
from probing import LIBC, Chain, chains, installed_debug_file, llvm_chains, record_offsets, sections

ADDRESS_COUNT = 3000


def compile_units(box: Sandbox, compiler: str, *flags: str) -> None:
    for output, choice in (("first.o", "-USECOND_UNIT"), ("second.o", "-DSECOND_UNIT")):
        box.compile(output, "inlines.cc", "-O2", "-ffunction-sections", "-fPIE", "-c", choice, *flags,
                    compiler=compiler)


def link(box: Sandbox, compiler: str, linker: str, *flags: str, output: str = "app") -> Path:
    """Not a PIE by default: there llvm-symbolizer takes discarded code for the real one."""
    need(f"ld.{linker}")
    box.run(compiler, "-O2", "-g", f"-fuse-ld={linker}", "-Wl,--gc-sections,--build-id", "-no-pie", *flags, "second.o",
            "first.o", "-o", output)
    return box / output


def build(box: Sandbox, compiler: str = "g++", linker: str = "bfd", flags: Sequence[str] = ()) -> Path:
    compile_units(box, compiler, *flags)
    return link(box, compiler, linker, *flags)


def ours(box: Sandbox, binary: Path, warning: str = "") -> list[Chain]:
    text = sections(box, binary)[".text"]
    return chains(box, binary, [text.offset + at for at in text.sample(ADDRESS_COUNT)], warning)


def llvms(box: Sandbox, binary: Path, debug_file: Optional[Path] = None) -> list[Chain]:
    text = sections(box, binary)[".text"]
    expected = llvm_chains(box, debug_file or binary, [text.address + at for at in text.sample(ADDRESS_COUNT)])
    assert sum(len(chain) > 1 for chain in expected) > ADDRESS_COUNT / 10
    return expected


@pytest.mark.parametrize("compiler, linker, flags", [
    ("g++", "gold", "-gdwarf-4"),
    ("g++", "bfd", "-flto"),
    ("g++", "bfd", "-gdwarf64 -fdebug-types-section"),
    ("clang++", "lld", "-gdwarf-5"),
    ("clang++", "mold", "-gdwarf-4"),
    ("clang++", "lld", "-flto"),
])
def test_cxx(box: Sandbox, compiler: str, linker: str, flags: str) -> None:
    binary = build(box, compiler, linker, flags.split())
    assert ours(box, binary) == llvms(box, binary)


def test_libc_with_its_debug_file(box: Sandbox) -> None:
    debug_file = installed_debug_file(box, LIBC)
    if not debug_file:
        pytest.skip("needs libc6-dbg on x86-64")
    assert ours(box, LIBC) == llvms(box, LIBC, debug_file)


def test_rust(box: Sandbox) -> None:
    need("rustc")
    box.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    box.run("rustc", "-O", "-g", "-Clink-arg=-Wl,--build-id", WORKLOADS / "inlines.rs", "-o", "app")
    assert ours(box, box / "app") == llvms(box, box / "app")


@pytest.mark.parametrize("compiler, linker", [("g++", "bfd"), ("clang++", "lld")])
def test_discarded_code_does_not_shadow_real_code(box: Sandbox, compiler: str, linker: str) -> None:
    compile_units(box, compiler)
    high = "-Wl,--image-base=0x400000" if linker == "lld" else "-Wl,-Ttext-segment=0x400000"
    expected = llvms(box, link(box, compiler, linker, "-pie", high, output="high"))
    binary = link(box, compiler, linker, "-pie")
    assert sections(box, binary)[".text"].address < 0x10000
    assert ours(box, binary) == expected


def test_compressed_sections_and_a_debug_link(box: Sandbox) -> None:
    binary = build(box)
    expected = llvms(box, binary)
    offered = box.run("objcopy", "--help").stdout
    for method in (method for method in ("zlib", "zlib-gnu", "zstd") if method in offered):
        box.run("objcopy", "--only-keep-debug", f"--compress-debug-sections={method}", binary, f"{method}.debug")
        box.run("objcopy", "--strip-all", f"--add-gnu-debuglink={method}.debug", binary, method)
        assert ours(box, box / method) == expected


def test_dwz_and_its_shared_file(box: Sandbox) -> None:
    need("dwz")
    binary = build(box)
    expected = llvms(box, binary)
    shutil.copy(binary, box / "twin")
    box.run("dwz", "-m", box / "common.debug", binary, "twin")
    assert ours(box, binary) == expected
    (box / "common.debug").unlink()
    for chain, whole in zip(ours(box, binary, warning="the dwz file"), expected):
        assert set(chain) <= set(whole)


@pytest.mark.parametrize("compiler, version", [("g++", 4), ("g++", 5), ("clang++", 5)])
def test_split_dwarf(box: Sandbox, compiler: str, version: int) -> None:
    box.env["CCACHE_DISABLE"] = "1"  # a cached object would name the .dwo file of an earlier run
    binary = build(box, compiler, flags=("-gsplit-dwarf", f"-gdwarf-{version}"))
    expected = llvms(box, binary)
    assert ours(box, binary) == expected

    if compiler == "clang++" and shutil.which("llvm-dwp"):
        box.run("llvm-dwp", "-e", binary, "-o", "package")
    (box / "first.dwo").rename(box / "second.dwo")
    os.mkfifo(box / "first.dwo")
    only_lines = [[("", chain[0][1])] for chain in expected]
    assert ours(box, binary, warning=".dwo' ") == only_lines

    if (box / "package").exists():
        (box / "package").rename(box / "app.dwp")
        assert ours(box, binary) == expected


@pytest.mark.parametrize("mode, cgo", [("exe", False), ("pie", True)])
def test_stripped_go(box: Sandbox, mode: str, cgo: bool) -> None:
    need("go")
    shutil.copy(WORKLOADS / "inlines.go", box.path)
    (box / "c.go").write_text('package main\n// int one(void) { return 1; }\nimport "C"\nvar _ = C.one()\n')
    box.env["GOCACHE"] = box.run("env", f"HOME={Path.home()}", "go", "env", "GOCACHE").stdout.strip()
    box.run("go", "build", f"-buildmode={mode}", "-ldflags=-B 0x" + "ab" * 20, "-o", "full", "inlines.go",
            *["c.go"] * cgo)
    expected = llvms(box, box / "full")
    box.run("strip", "full", "-o", "app")
    # Go's DWARF leaves out the inlining in generated wrappers, and the table has no C code.
    differing = [pair for pair in zip(ours(box, box / "app"), expected) if pair[0] != pair[1]]
    assert len(differing) < ADDRESS_COUNT / 100, differing


def test_inlined_calls_are_named_as_by_perf(box: Sandbox, reference_perf: str) -> None:
    binary = build(box)
    text = sections(box, binary)[".text"]
    record_offsets(box, binary, [text.offset + at for at in text.sample(300)])
    scripts = (box.run(tool, "script", "-F", "ip,sym").stdout for tool in (IDPERF, reference_perf))
    ours_inlined, perfs_inlined = (re.findall(r"^\t +(\w+ .*) \(inlined\)$", script, re.M) for script in scripts)
    assert len(ours_inlined) == len(perfs_inlined) > 300
    for mine, theirs in zip(ours_inlined, perfs_inlined):
        address, name = mine.split(" ", 1)
        # How much of a constrained function's name can be read depends on the age of each tool's libiberty.
        is_constrained = " requires " in theirs and name in theirs or re.fullmatch(r"\w+ _Z\w+Q\w+", theirs)
        assert mine == theirs or (is_constrained and theirs.startswith(address) and not name.startswith("_Z"))
