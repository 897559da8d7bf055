"""Which file names a binary's code: each rule of Documentation/identity.md, with perf's recordings and with ours."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import IDPERF, Sandbox, need, need_root, wait_until
from perfdata import Feature, Recording

BRIEFLY = "40"  # milliseconds
SHARED_ID = "-Wl,--build-id=0x00112233445566778899aabbccddeeff00112233"
NO_ID = "-Wl,--build-id=none"
# How perf is told to leave each kind of evidence.
MAPPED_ID, LATE_ID, INODE = ["--buildid-mmap"], ["--no-buildid-mmap"], ["--no-buildid-mmap", "-B"]


def named(box: Sandbox, *words: "str | Path") -> tuple[set[str], str]:
    """The test programs' functions that a report names, and its warnings."""
    result = box.idperf("report", "--stdio", "--no-children", "-g", "none", "--sort", "symbol", *words)
    return set(re.findall(r"\b(?:never_)?ran(?:_\w+)?\b", result.stdout)), result.stderr


def assert_verified(box: Sandbox, *words: "str | Path") -> None:
    names, warnings = named(box, *words)
    assert names == {"ran"} and "unverified" not in warnings, warnings


def assert_unverified(box: Sandbox, *words: "str | Path") -> None:
    names, warnings = named(box, *words)
    assert names == {"ran"} and "unverified" in warnings, warnings


def assert_refused(box: Sandbox, reason: str, *words: "str | Path") -> None:
    names, warnings = named(box, *words)
    assert not names and reason in warnings, warnings


def build_pair(box: Sandbox, *flags: str) -> None:
    box.spinner("app", "ran", *flags)
    box.spinner("new", "never_ran", *flags)


@pytest.mark.parametrize("evidence", [MAPPED_ID, LATE_ID, INODE])
def test_a_file_built_just_before_is_verified(box: Sandbox, reference_perf: str, evidence: list[str]) -> None:
    box.spinner("app", "ran")
    box.record(*evidence, "./app", BRIEFLY, tool=reference_perf)
    os.link(box / "app", box / "link")  # which changes its ctime, and proves nothing
    assert_verified(box)


@pytest.mark.parametrize("evidence", [LATE_ID, INODE])
@pytest.mark.parametrize("change", ["cp new app", "mv new app", "rm app; cp -p new app"])
def test_a_file_changed_during_perfs_recording_names_nothing(box: Sandbox, reference_perf: str, evidence: list[str],
                                                             change: str) -> None:
    build_pair(box)
    box.record(*evidence, "sh", "-c", f"./app {BRIEFLY}; {change}", tool=reference_perf)
    reason = "overwritten after it was mapped" if change == "cp new app" else "was refused"
    assert_refused(box, reason)
    box.run("cp", "perf.data", "copy.data")
    assert_refused(box, reason, "-i", "copy.data")
    (box / "app").unlink()  # perf's cache still has the wrong file
    assert named(box)[0] == named(box, "-i", "copy.data")[0] == set()


@pytest.mark.parametrize("evidence", [LATE_ID, INODE])
@pytest.mark.parametrize("larger", ["app", "new"])
def test_a_backdated_overwrite_is_told_by_the_size_of_its_code(box: Sandbox, reference_perf: str, evidence: list[str],
                                                               larger: str) -> None:
    (box / "more.c").write_text('void more(void) { __asm__(".skip 200000"); }')
    for name, function in ("new", "never_ran"), ("app", "ran"):
        box.spinner(name, function, "-Wl,-z,separate-code", *(["more.c"] if name == larger else []))
    box.record(*evidence, "sh", "-c", f"./app {BRIEFLY}; cp -p new app", tool=reference_perf)
    assert_refused(box, "not of the size that was mapped")


@pytest.mark.parametrize("evidence", [LATE_ID, INODE])
def test_a_file_made_during_perfs_recording_is_verified(box: Sandbox, reference_perf: str, evidence: list[str]) -> None:
    box.spinner("built", "ran")
    box.record(*evidence, "sh", "-c", f"cp built app; sleep 0.05; ./app {BRIEFLY}", tool=reference_perf)
    assert_verified(box)


def test_of_two_builds_at_one_path_a_late_id_names_the_second(box: Sandbox, reference_perf: str) -> None:
    box.spinner("app", "never_ran")  # it does run, but nothing is left of it
    box.spinner("new", "ran")
    box.record(*LATE_ID, "sh", "-c", f"./app {BRIEFLY}; mv new app; ./app {BRIEFLY}", tool=reference_perf)
    assert named(box)[0] == {"ran"}
    assert box.shares()["ran"] < 70


@pytest.mark.parametrize("evidence", [MAPPED_ID, LATE_ID])
def test_perfs_cache_serves_until_its_link_goes_bad(box: Sandbox, reference_perf: str, evidence: list[str]) -> None:
    build_pair(box)
    box.record(*evidence, "./app", BRIEFLY, tool=reference_perf)
    box.run("mv", "app", "old")
    box.run("cp", "new", "app")
    assert_verified(box)
    box.run("cp", "new", "old")
    assert_refused(box, "another build")


def test_a_file_overwritten_before_the_recording_was_copied_is_refused(box: Sandbox, reference_perf: str) -> None:
    build_pair(box)
    box.record(*INODE, "./app", BRIEFLY, tool=reference_perf)
    box.run("cp", "perf.data", "copy.data")
    assert_verified(box, "-i", "copy.data")
    box.shell("cp new app; cp perf.data later.data")
    assert_refused(box, "overwritten", "-i", "later.data")


def test_an_id_that_perf_injected_after_a_change_is_dropped(box: Sandbox, reference_perf: str) -> None:
    build_pair(box)
    box.record(*INODE, "./app", "10", tool=reference_perf)
    box.run("cp", "new", "app")
    box.run(reference_perf, "inject", "-b", "-i", "perf.data", "-o", "injected.data")
    assert_refused(box, "overwritten", "-i", "injected.data")


def test_an_id_that_two_cached_programs_share_names_neither(box: Sandbox, reference_perf: str) -> None:
    box.spinner("app", "ran", SHARED_ID)
    box.record(*MAPPED_ID, "-N", "./app", BRIEFLY, tool=reference_perf)
    box.idperf("buildid-cache", "-a", "app")
    box.spinner("app", "never_ran", SHARED_ID, "-O0")
    assert_verified(box)
    box.idperf("buildid-cache", "-a", "app")
    assert_refused(box, "nothing tells which ran; record with idperf")


def test_the_file_at_the_path_outranks_another_program_with_its_id(box: Sandbox, reference_perf: str) -> None:
    box.spinner("other", "never_ran", SHARED_ID, "-O0")
    box.spinner("app", "ran", SHARED_ID)
    box.record(*MAPPED_ID, "./other", BRIEFLY, tool=reference_perf)
    box.record(*MAPPED_ID, "./app", BRIEFLY, tool=reference_perf)
    assert_verified(box)


@pytest.mark.parametrize("mount", ["-t tmpfs none", "-t overlay none -o lowerdir=lower,upperdir=upper,workdir=work"])
def test_inodes_are_matched_on_tmpfs_and_overlays(box: Sandbox, reference_perf: str, mount: str) -> None:
    need_root()
    build_pair(box)
    report = "idperf report --stdio --sort symbol"
    result = box.run("unshare", "-m", "sh", "-ec", f"""mkdir lower upper work mnt; mount -t tmpfs none lower
        cp app lower; mount {mount} mnt; [ -e mnt/app ] || cp app mnt
        {reference_perf} record --no-bpf-event -e cpu-clock -o perf.data {" ".join(INODE)} mnt/app {BRIEFLY}
        {report}; cp new mnt/app; {report}""")
    assert re.findall(r"\b(?:never_)?ran\b", result.stdout) == ["ran"]
    assert "unverified" not in result.stderr and "was refused" in result.stderr


def test_a_live_pipe_from_perf_is_judged_by_this_boots_clock(box: Sandbox, reference_perf: str) -> None:
    box.spinner("app", "ran")
    result = box.shell(f"{reference_perf} record --no-bpf-event -e cpu-clock --no-buildid-mmap -o - ./app {BRIEFLY} | "
                       "idperf report --stdio -i -")
    assert "] ran" in result.stdout and "unverified" not in result.stderr


def by_path_alone(box: Sandbox, hostname: str) -> None:
    """Writes a recording, as old kernels made them, with a sample at each offset of a small program."""
    made = Recording()
    made.features[Feature.HOSTNAME] = made.string(hostname)
    made.features[Feature.ARCH] = made.string(os.uname().machine)
    made.comm(7, "app").mmap(7, 0x10000, 0x8000, str(box / "app"))
    for offset in range(0, 0x2000, 8):
        made.sample(7, 0x10000 + offset)
    (box / "perf.data").write_bytes(made.file())


def test_a_path_alone_gives_unverified_names_and_only_on_its_machine(box: Sandbox) -> None:
    build_pair(box)
    by_path_alone(box, "elsewhere")
    assert_refused(box, "another machine")
    box.run("cp", "--parents", box / "app", box.home)
    assert_unverified(box, "--symfs", box.home)
    assert_refused(box, "cannot look for binaries under", "--symfs", "missing")

    by_path_alone(box, os.uname().nodename)
    future = (box / "app").stat().st_mtime + 60
    os.utime(box / "perf.data", (future, future))
    assert_unverified(box)
    os.utime(box / "perf.data", (future - 120, future - 120))
    assert_refused(box, "overwritten")


def test_a_fifo_at_the_path_does_not_block(box: Sandbox) -> None:
    os.mkfifo(box / "app")
    by_path_alone(box, os.uname().nodename)
    assert_refused(box, "not a regular file")


def test_symfs_is_checked_by_id_and_cannot_be_left(box: Sandbox, reference_perf: str) -> None:
    build_pair(box)
    box.record(*MAPPED_ID, "-N", "./app", BRIEFLY, tool=reference_perf)
    inside = box.home / str(box / "app").lstrip("/")
    box.run("install", "-D", "new", inside)
    assert_refused(box, "another build", "--symfs", box.home)
    box.run("cp", "app", "outside")
    box.run("ln", "-sf", box / "outside", inside)
    assert_refused(box, "no file with build id", "--symfs", box.home)
    box.run("cp", "--remove-destination", "app", inside)
    assert_verified(box, "--symfs", box.home)


@pytest.mark.parametrize("evidence", [MAPPED_ID, INODE])
@pytest.mark.parametrize("start", ["exec ./app 100000",
                                   "exec unshare -m sh -c 'mount --bind app new; exec ./new 100000'"])
def test_a_live_process_has_its_file(box: Sandbox, reference_perf: str, evidence: list[str], start: str) -> None:
    need_root()
    build_pair(box)
    process = box.start("sh", "-c", start)
    wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text().strip() in ("app", "new"), "it runs")
    box.record(*evidence, "-N", "-p", process.pid, "sleep", "0.3", tool=reference_perf)
    (box / "app").unlink()
    assert_verified(box)


def split_debug_file(box: Sandbox, program: str) -> None:
    box.shell(f"objcopy --only-keep-debug {program} {program}.dbg && strip {program} && "
              f"objcopy --add-gnu-debuglink={program}.dbg {program}")


@pytest.mark.parametrize("flag", [NO_ID, "-Wl,--build-id"])
def test_a_debuglink_leads_only_to_its_own_file(box: Sandbox, reference_perf: str, flag: str) -> None:
    build_pair(box, flag)
    split_debug_file(box, "app")
    split_debug_file(box, "new")
    box.record(*MAPPED_ID, "./app", BRIEFLY, tool=reference_perf)
    box.shell("mkdir .debug; mv app.dbg .debug")
    assert_verified(box)
    box.run("cp", "new.dbg", ".debug/app.dbg")
    assert_refused(box, "it belongs to another build", "-v")


def test_a_debug_file_by_id_must_fit_and_may_stand_alone(box: Sandbox, reference_perf: str) -> None:
    box.spinner("app", "ran", SHARED_ID)
    box.spinner("new", "never_ran", SHARED_ID, "-O0")
    box.shell("for f in app new; do objcopy --only-keep-debug $f $f.dbg; done; strip app")
    box.record(*MAPPED_ID, "./app", BRIEFLY, tool=reference_perf)
    build_id = box.build_id("app")
    place = box / f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    box.run("install", "-D", "new.dbg", place)
    assert_refused(box, "sections do not fit", "--symfs", "root", "-v")
    box.run("cp", "app.dbg", place)
    assert_verified(box, "--symfs", "root")  # the stripped copy in the cache does not hide it
    shutil.rmtree(box.cache)
    assert_verified(box, "--symfs", "root")


@pytest.mark.parametrize("flag", [NO_ID, SHARED_ID, "-Wl,--build-id=0x" + "a1" * 32])
def test_a_fingerprint_tells_files_apart_when_an_id_cannot(box: Sandbox, flag: str) -> None:
    box.spinner("app", "ran", flag)
    box.spinner("new", "never_ran", flag, "-O0")
    box.record("./new", BRIEFLY)
    box.record("./app", BRIEFLY)
    box.shell("cp app old; cp new app")
    assert_verified(box)
    shutil.rmtree(box.cache)
    assert_refused(box, "its content is not what was recorded" if flag == NO_ID else "but other code")
    box.run("cp", "old", "app")
    assert_verified(box)


def test_a_stripped_file_takes_names_from_its_twin(box: Sandbox) -> None:
    box.spinner("full", "ran")
    box.shell("strip full -o app")
    box.record("./app", BRIEFLY)
    assert named(box)[0] == set()
    box.idperf("buildid-cache", "-a", "full")
    (box / "full").unlink()
    assert_verified(box)


def test_a_cache_entry_that_was_tampered_with_is_not_believed(box: Sandbox) -> None:
    box.spinner("app", "ran_______", NO_ID)
    box.spinner("new", "never_ran_", NO_ID)
    box.record("./app", BRIEFLY)
    (box / "app").unlink()
    [entry] = box.cache.glob("**/app/none.*/elf")
    assert entry.stat().st_size == (box / "new").stat().st_size
    box.run("cp", "new", entry)
    assert_refused(box, "its content is not what was recorded")


@pytest.mark.parametrize("stripped", [False, True])
def test_a_containers_file_cannot_rename_the_hosts(box: Sandbox, perf: str, stripped: bool) -> None:
    need_root()
    box.spinner("app", "ran")
    box.shell("mkdir inside; objcopy --redefine-sym ran=never_ran app impostor")
    if stripped:
        box.run("strip", "app")
    box.record("unshare", "-m", "sh", "-c",
               f"mount -t tmpfs none inside; cp impostor inside; inside/impostor {BRIEFLY}")
    box.record("./app", BRIEFLY)
    (box / "app").unlink()
    assert named(box)[0] == (set() if stripped else {"ran"})
    assert "never_ran" not in box.shares(tool=perf)


def test_dwz_files_are_found_and_cached(box: Sandbox, reference_perf: str) -> None:
    need("dwz")
    (box / "app.c").write_text("[[gnu::always_inline]] static inline void ran_inline(void)\n"
                               '{ for (long i = 0; i < 100000000; i++) __asm__ volatile(""); }\n'
                               "int main(void) { ran_inline(); return 0; }\n")
    box.compile("app", box / "app.c")
    box.shell("cp app twin; dwz -m shared.dwz -M shared.dwz app twin")
    box.record(*MAPPED_ID, "-g", "./app", tool=reference_perf)
    assert "ran_inline" in box.idperf("script").stdout
    box.idperf("buildid-cache", "-a", "perf.data", status=None)
    box.shell("rm app shared.dwz")
    assert "ran_inline" in box.idperf("script").stdout


def test_another_user_is_told_that_the_cache_is_roots(box: Sandbox) -> None:
    need_root()
    need("setpriv")
    box.spinner("app", "ran")
    box.record("./app", BRIEFLY)
    box.shell(f"rm app; cp {IDPERF} .; chmod 755 .; chmod 644 perf.data")
    result = box.run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "HOME=/nonexistent",
                     "./idperf", "report", "--stdio")
    assert re.search(r"/app'.*record with --owner", result.stderr), result.stderr


def test_fault_statistics_are_known_before_any_record_is_read(box: Sandbox) -> None:
    box.record("true")
    assert "# build id mmap stats: FAULTS" in box.idperf("script", "--header").stdout
