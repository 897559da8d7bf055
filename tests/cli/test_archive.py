"""archive: a profile that travels to a machine with none of its binaries, and archives that cannot be trusted."""

import io
import os
import shutil
import signal
import tarfile
from pathlib import Path
from typing import Iterable, Union

import pytest

from harness import IDPERF, Sandbox, need, need_root, wait_until
from perfdata import KERNEL, Recording

# Runs a copy of a loop from anonymous memory, and takes its map file away when it is done.
JIT_SOURCE = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
[[gnu::noinline]] void warm_up(void) { for (volatile int i = 0; i < 1000000; i++); }
int main(void)
{
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
    memcpy(code, warm_up, 128);
    __builtin___clear_cache(code, code + 128);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 80 generated\n", (long)code);
    fclose(map);
    while (clock() < CLOCKS_PER_SEC / 2) { warm_up(); ((void (*)(void))code)(); }
    return unlink(path);
}
"""


def move_to_other_machine(box: Sandbox, *binaries: str) -> None:
    """Deletes the binaries and empties HOME."""
    for binary in binaries:
        (box / binary).unlink()
    shutil.rmtree(box.home)
    box.home.mkdir()


def hottest(box: Sandbox, *words: str, tool: str = IDPERF) -> str:
    shares = box.shares(*words, tool=tool)
    return max(shares, key=lambda name: shares[name])


def record_spinner(box: Sandbox, *flags: str) -> str:
    """Records ./spin, whose time goes to travelling(), and returns its id."""
    box.spinner("spin", "travelling")
    box.record(*flags, "./spin", "60")
    return box.build_id("spin")


def members(box: Sandbox, archive: str) -> list[str]:
    return box.run("tar", "tf", archive).stdout.splitlines()


def write_tar(path: Path, items: Iterable[tuple[str, Union[bytes, tuple[bytes, str]]]]) -> None:
    """Each item is a name, and either content or a member type with a link's target."""
    with tarfile.open(path, "w:gz", format=tarfile.GNU_FORMAT) as archive:
        for name, content in items:
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                archive.addfile(member)


def use_own_temporary_folder(box: Sandbox) -> Path:
    (box / "tmp").mkdir()
    box.env["TMPDIR"] = str(box / "tmp")
    return box / "tmp"


def test_every_reading_command_takes_the_one_file(box: Sandbox) -> None:
    need("objdump")
    build_id = record_spinner(box, "-g", "-N")
    box.idperf("archive", "--all", "-o", "trip.tar.zst")
    move_to_other_machine(box, "spin", "perf.data")
    temporary = use_own_temporary_folder(box)
    trip = ("-i", "trip.tar.zst")
    assert hottest(box, *trip) == "travelling"
    assert "sum++" in box.idperf("annotate", "--stdio", *trip, "travelling").stdout
    assert "travelling" in box.idperf("script", *trip).stdout
    assert "PERF_RECORD_SAMPLE" in box.idperf("annotate", "-D", *trip).stdout
    assert "cpu-clock" in box.idperf("evlist", *trip).stdout
    assert build_id in box.idperf("buildid-list", *trip).stdout
    assert "travelling" in box.idperf("diff", "trip.tar.zst", "trip.tar.zst").stdout
    box.idperf("export", "--format", "folded", *trip, "-o", "folded")
    box.idperf("flamegraph", *trip, "-o", "graph.svg")
    assert "travelling" in (box / "folded").read_text() and "travelling" in (box / "graph.svg").read_text()
    box.idperf("inject", *trip, "-o", "out.data")
    assert box.record_counts("-i", "out.data")["SAMPLE"] == box.record_counts(*trip)["SAMPLE"]
    assert not list(box.home.iterdir()) and not list(temporary.iterdir())
    del box.env["HOME"]
    assert hottest(box, *trip) == "travelling"


@pytest.mark.parametrize("suffix", ["tar.bz2", "tar.zst", "tar.gz", "tar.xz", "tar"])
def test_each_compression_is_read_by_tar_and_by_unpack(box: Sandbox, suffix: str) -> None:
    need(*{"tar.bz2": ["bzip2"], "tar.zst": ["zstd"], "tar.xz": ["xz"]}.get(suffix, []))
    build_id = record_spinner(box)
    box.idperf("archive", "-o", f"trip.{suffix}")
    assert f"{str(box / 'spin')[1:]}/{build_id}/elf" in members(box, f"trip.{suffix}")
    move_to_other_machine(box, "spin")
    assert "--all" in box.idperf("report", "-i", f"trip.{suffix}", status=1).stderr
    box.idperf("archive", "--unpack", f"trip.{suffix}")
    assert hottest(box) == "travelling"
    box.idperf("buildid-cache", "--verify")


def test_perf_reads_our_archive(box: Sandbox, perf: str) -> None:
    need("bzip2")
    record_spinner(box, "-N")
    box.idperf("archive")
    move_to_other_machine(box, "spin")
    box.cache.mkdir()
    assert box.run("tar", "xf", "perf.data.tar.bz2", "-C", box.cache).stderr == ""
    assert hottest(box, tool=perf) == "travelling"


def test_we_read_perfs_archive_in_both_forms(box: Sandbox, perf: str) -> None:
    need("bzip2")
    build_id = box.build_id(box.spinner("spin", "travelling"))
    box.record("./spin", "60", tool=perf)
    link = Path(".build-id", build_id[:2], build_id[2:])
    entry = (box.cache / link).resolve().relative_to(box.cache)
    box.run("tar", "cjf", "perf.symbols.tar.bz2", "-C", box.cache, link, entry)
    box.run("tar", "cjf", "perf.all-host-1.tar.bz2", "perf.data", "perf.symbols.tar.bz2")
    move_to_other_machine(box, "spin")
    assert hottest(box, "-i", "perf.all-host-1.tar.bz2") == "travelling"
    assert "2 archives" in box.idperf("archive", "--unpack", status=1).stderr
    (box / "perf.symbols.tar.bz2").unlink()
    before = sorted(box.path.iterdir())
    box.idperf("archive", "--unpack")
    assert hottest(box) == "travelling" and sorted(box.path.iterdir()) == before


def test_perfs_name_for_all_gets_perfs_nested_form(box: Sandbox) -> None:
    need("bzip2")
    record_spinner(box)
    box.idperf("archive", "--all", "-o", "perf.all-here.tar.bz2")
    assert members(box, "perf.all-here.tar.bz2") == ["perf.data", "perf.symbols.tar.bz2"]
    move_to_other_machine(box, "spin")
    assert hottest(box, "-i", "perf.all-here.tar.bz2") == "travelling"


def test_binaries_that_an_id_cannot_tell_apart_travel(box: Sandbox) -> None:
    shared = "-Wl,--build-id=0x" + "ab" * 20
    names = {"bare": "-Wl,--build-id=none", "long": "-Wl,--build-id=0x" + "cd" * 32, "twin_a": shared, "twin_b": shared}
    for name, flag in names.items():
        box.spinner(name, f"in_{name}", flag)
    box.record("sh", "-c", "; ".join(f"./{name} 40" for name in names))
    box.idperf("archive", "--all", "-o", "trip.tar.zst")
    move_to_other_machine(box, *names)
    assert {f"in_{name}" for name in names} <= set(box.shares("-i", "trip.tar.zst"))
    box.idperf("archive", "--unpack", "trip.tar.zst")
    assert {f"in_{name}" for name in names} <= set(box.shares())


def test_debug_files_and_their_dwz_supplement_travel(box: Sandbox) -> None:
    need("dwz", "objcopy")
    box.spinner("spin", "travelling")
    box.spinner("sibling", "travelling", "-O2")
    box.run("dwz", "-m", "common.dwz", "-M", box / "common.dwz", "spin", "sibling")
    box.run("objcopy", "--only-keep-debug", "spin", "spin.debug")
    box.run("objcopy", "--strip-all", "--add-gnu-debuglink=spin.debug", "spin")
    box.record("./spin", "60")
    box.idperf("archive", "--all", "-o", "trip.tar.zst")
    assert any(box.build_id("common.dwz") in name for name in members(box, "trip.tar.zst"))
    move_to_other_machine(box, "spin", "spin.debug", "common.dwz")
    assert hottest(box, "-i", "trip.tar.zst") == "travelling"
    assert any(line.startswith("spin.c:") for line in box.shares("-i", "trip.tar.zst", key="srcline"))


def test_jit_names_and_odd_paths_travel(box: Sandbox) -> None:
    folder = box / ("d\u00e9j\u00e0 vu " + "long" * 40)
    folder.mkdir()
    (box / "jit.c").write_text(JIT_SOURCE)
    program = box.compile(f"{folder.name}/jit", box / "jit.c")
    box.record(program)
    assert {"generated", "warm_up"} <= set(box.shares())
    box.idperf("archive", "--all", "-o", "trip.tar.zst")
    move_to_other_machine(box, str(program))
    assert {"generated", "warm_up"} <= set(box.shares("-i", "trip.tar.zst"))


def test_kernel_names_and_the_vmlinux_travel_unless_turned_off(box: Sandbox) -> None:
    need_root()
    kernel = box.idperf("buildid-list", "-k").stdout.strip()
    (box / "kernel.c").write_text("void _text(void) {}\n")
    box.compile("image", box / "kernel.c", "-nostdlib", "-static", "-Wl,-e,_text", f"-Wl,--build-id=0x{kernel}")
    box.record("-N", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000")

    def kernel_files(*flags: str) -> set[str]:
        box.idperf("archive", "-o", "trip.tar", *flags)
        return {Path(name).name for name in members(box, "trip.tar") if name.startswith("[kernel.kallsyms]")}

    assert kernel_files() == {"kallsyms"}
    assert {"kallsyms", "elf"} <= kernel_files("-k", "image")
    assert {"kallsyms", "elf"} <= kernel_files()
    assert kernel_files("--ignore-vmlinux") == {"kallsyms"}
    (box.home / ".perfconfig").write_text("[symbol]\ncache_vmlinux = off\n")
    assert kernel_files() == {"kallsyms"}


def test_a_vdso_without_an_id_travels_with_its_kernel(box: Sandbox) -> None:
    def record_on(kernel: str, name: str) -> None:
        made = Recording().mmap2(-1, 0xffffffff81000000, 1 << 20, "[kernel.kallsyms]_text", pgoff=0xffffffff81000000,
                                 build_id=kernel, mode=KERNEL).mmap2(7, 1 << 40, 0x2000, "[vdso]")
        for offset in range(0, 0x2000, 8):
            made.sample(7, (1 << 40) + offset)
        (box / name).write_bytes(made.file())

    running, other = box.idperf("buildid-list", "-k").stdout.strip(), "ab" * 20
    record_on(running, "perf.data")
    names = box.shares()
    assert any("clock_gettime" in name for name in names)
    assert "warning" not in box.idperf("archive", "-o", "here.tar").stderr
    move_to_other_machine(box)
    # No other kernel can be booted here, so the archive is made out to be from one.
    with tarfile.open(box / "here.tar") as packed:
        write_tar(box / "there.tar", [(member.name.replace(running, other), content.read()) for member in packed
                                      if member.isfile() and (content := packed.extractfile(member))])
    record_on(other, "perf.data")
    assert box.shares() != names
    box.idperf("archive", "--unpack", "there.tar")
    assert box.shares() == names
    box.idperf("buildid-cache", "--verify")


def test_directory_recording_travels(box: Sandbox, reference_perf: str) -> None:
    box.spinner("spin", "travelling")
    box.record("--threads", "./spin", "60", tool=reference_perf)
    box.idperf("archive", "--all", "-o", "trip.tar.zst", "perf.data/")
    move_to_other_machine(box, "spin")
    assert hottest(box, "-i", "trip.tar.zst") == "travelling"


def test_what_is_missing_is_named_and_no_empty_archive_is_left(box: Sandbox) -> None:
    box.spinner("gone", "hot", "-static")
    box.spinner("kept", "hot", "-static")
    gone, kept = box.build_id("gone"), box.build_id("kept")
    box.record("-N", "sh", "-c", "./gone 40; ./kept 40")
    (box / "gone").unlink()
    assert gone in box.idperf("archive", "-o", "some.tar").stderr
    assert any(kept in name for name in members(box, "some.tar"))

    every = box.idperf("buildid-list").stdout
    for line_end in "\r\n\r\n", "\r":
        (box / "skip").write_bytes(every.upper().replace("\n", line_end).encode())
        assert "nothing" in box.idperf("archive", "--exclude-buildids", "skip", "-o", "none.tar", status=1).stderr
    assert not (box / "none.tar").exists()
    (box / "skip").write_text("libc\n")
    assert "line 1" in box.idperf("archive", "--exclude-buildids", "skip", status=1).stderr


def test_output_destroys_nothing_and_is_as_private_as_its_content(box: Sandbox) -> None:
    record_spinner(box)
    (box / "trip.tar").write_text("earlier")
    box.idperf("archive", "--all", "-o", "trip.tar")
    assert (box / "trip.tar.old").read_text() == "earlier"
    assert (box / "trip.tar").stat().st_mode & 0o077 == 0
    box.idperf("export", "--format", "folded", "-i", "trip.tar", "-o", "trip.tar", status=129)
    shutil.copy(box / "perf.data", box / "input.tar")
    box.idperf("archive", "input.tar", "-o", "input.tar", status=129)
    assert ".tar.zst" in box.idperf("archive", "-o", "trip.zip", status=129).stderr


def test_a_binary_that_is_gone_is_packed_from_debuginfod(box: Sandbox) -> None:
    served = box / "server" / "buildid" / record_spinner(box, "-N")
    served.mkdir(parents=True)
    (box / "spin").rename(served / "executable")
    box.idperf("archive", "--all", "-o", "trip.tar.zst", f"--debuginfod=file://{box / 'server'}")
    move_to_other_machine(box, str(served / "executable"))
    assert hottest(box, "-i", "trip.tar.zst") == "travelling"


def test_archiving_needs_no_cache(box: Sandbox) -> None:
    record_spinner(box, "-N")
    del box.env["HOME"]
    box.idperf("archive", "--all", "-o", "trip.tar.zst")
    (box / "spin").unlink()
    assert hottest(box, "-i", "trip.tar.zst") == "travelling"


def test_unpack_stays_inside_the_cache_and_verifies(box: Sandbox) -> None:
    good, other = box.spinner("good", "hot"), box.spinner("other", "cold")
    good_id, other_id, claimed = box.build_id(good), box.build_id(other), "12" * 20
    outside = box / "outside"
    outside.mkdir()
    (outside / "secret").write_bytes(other.read_bytes())
    write_tar(box / "bad.tar.gz", [
        ("door", (tarfile.SYMTYPE, str(outside))),
        ("door/planted", b"text"),
        (f"door/app/{good_id}/elf", good.read_bytes()),
        (f"../../work/outside/{other_id}/elf", other.read_bytes()),
        (f"{outside}/absolute", b"text"),
        (f".build-id/{claimed[:2]}/{claimed[2:]}", (tarfile.SYMTYPE, str(outside))),
        (f"bin/liar/{claimed}/elf", good.read_bytes()),
        (f"bin/text/{'34' * 20}/elf", b"not a program"),
        (f"bin/stolen/{other_id}/debug", (tarfile.LNKTYPE, str(outside / "secret"))),
        (f"bin/fifo/{'56' * 20}/elf", (tarfile.FIFOTYPE, "")),
    ])
    result = box.idperf("archive", "--unpack", "bad.tar.gz", status=1)
    assert all(name in result.stderr for name in ("bin/liar", "bin/text", "bin/stolen", "../../work"))
    assert [path.name for path in outside.iterdir()] == ["secret"] and list(box.home.iterdir()) == [box.cache]
    assert box.idperf("buildid-cache", "-l").stdout == f"{good_id} /door/app\n"
    assert all(box.cache in path.resolve().parents for path in box.cache.rglob("*"))


def test_unpack_takes_a_cache_that_tar_packed_from_outside_with_links_followed(box: Sandbox) -> None:
    record_spinner(box)
    entries = box.idperf("buildid-cache", "-l").stdout
    box.run("tar", "-C", box.home, "--sort=name", "--exclude=fingerprints", "-chf", "by-hand.tar", ".debug")
    move_to_other_machine(box, "spin")
    assert "refusing" not in box.idperf("archive", "--unpack", "by-hand.tar").stderr
    assert box.idperf("buildid-cache", "-l").stdout == entries
    assert hottest(box) == "travelling"


def test_unpack_takes_hard_links_and_the_old_layout(box: Sandbox) -> None:
    new, old = box.spinner("new", "hot"), box.spinner("old", "cold")
    new_id, old_id = box.build_id(new), box.build_id(old)
    write_tar(box / "perf.tar.gz", [(f"./bin/new/{new_id}/debug", new.read_bytes()),
                                    (f"./bin/new/{new_id}/elf", (tarfile.LNKTYPE, f"./bin/new/{new_id}/debug")),
                                    (f"./bin/new/{new_id}/probes", b""), (f"bin/old/{old_id}", old.read_bytes())])
    box.idperf("archive", "--unpack", "perf.tar.gz")
    assert (box.cache / f"bin/new/{new_id}/elf").read_bytes() == new.read_bytes()
    assert (box.cache / f"bin/old/{old_id}/elf").read_bytes() == old.read_bytes()


@pytest.mark.parametrize("suffix", ["tar.zst", "tar.bz2"])
@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_archive_adds_nothing(box: Sandbox, suffix: str, damage: str) -> None:
    record_spinner(box)
    archive = box / f"trip.{suffix}"
    box.idperf("archive", "--all", "-o", archive)
    move_to_other_machine(box)
    data = bytearray(archive.read_bytes())
    if damage == "cut":
        del data[-40:]
    else:
        data[-40] ^= 0x10
    archive.write_bytes(data)
    assert archive.name in box.idperf("archive", "--unpack", archive, status=1).stderr
    assert not [path for path in box.home.rglob("*") if path.is_file()]


def test_a_bomb_is_refused_before_it_goes_off(box: Sandbox) -> None:
    member = tarfile.TarInfo("perf.data")
    member.size = 1 << 40
    (box / "bomb.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT) + b"PERFILE2" + bytes(4096))
    for words in (["archive", "--unpack"], ["report", "-i"]):
        assert "expands past the limit" in box.idperf(*words, "bomb.tar", status=1).stderr


def test_the_private_copy_goes_when_the_reader_is_killed(box: Sandbox) -> None:
    record_spinner(box, "-g", "-F", "20000")
    box.idperf("archive", "--all", "-o", "trip.tar.zst")
    temporary = use_own_temporary_folder(box)
    reader = box.start(IDPERF, "report", "-D", "-i", "trip.tar.zst")
    assert reader.stdout and reader.stdout.read(1)
    assert [path.stat().st_mode & 0o777 for path in temporary.iterdir()] == [0o700]
    os.killpg(reader.pid, signal.SIGKILL)
    wait_until(lambda: not list(temporary.iterdir()), "the private copy is gone")
