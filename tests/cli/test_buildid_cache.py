"""buildid-cache: adding, listing, checking and removing, on a cache shared with perf."""

import contextlib
import fcntl
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from harness import IDPERF, Sandbox, need, need_root, wait_until

DAY = 24 * 3600


def cached(box: Sandbox, *words: str) -> list[tuple[str, str]]:
    lines = box.idperf("buildid-cache", "-l", *words).stdout.splitlines()
    return [(line.split()[0], line.split(maxsplit=1)[1]) for line in lines]


def cached_names(box: Sandbox) -> list[str]:
    return sorted(Path(path).name for _, path in cached(box))


def entry_of(box: Sandbox, build_id: str) -> Path:
    return (box.cache / ".build-id" / build_id[:2] / build_id[2:]).resolve()


def verdicts(stderr: str) -> dict[str, tuple[str, str]]:
    """(verdict, id) by the name of the file."""
    return {Path(path).name: (verdict.strip(), build_id)
            for verdict, build_id, path in re.findall(r"^(OK  |FAIL) ([0-9a-f]+) (.*)$", stderr, re.MULTILINE)}


def add_programs(box: Sandbox, *names: str) -> list[str]:
    ids = [box.build_id(box.spinner(name, f"in_{name}")) for name in names]
    box.idperf("buildid-cache", "-a", ",".join(names))
    return ids


def make_older(box: Sandbox, build_id: str, days: int) -> None:
    then = time.time() - days * DAY
    for path in entry_of(box, build_id).iterdir():
        os.utime(path, (then, then))


def snapshot(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_each_tool_uses_what_the_other_added(box: Sandbox, perf: str) -> None:
    box.spinner("ours", "in_ours")
    box.spinner("theirs", "in_theirs")
    box.record("-N", "sh", "-c", "./ours 40; ./theirs 40")
    box.idperf("buildid-cache", "-a", "ours")
    box.run(perf, "buildid-cache", "-a", "theirs")
    assert box.idperf("buildid-cache", "-l").stdout == box.run(perf, "buildid-cache", "-l").stdout != ""
    for name in ("ours", "theirs"):
        (box / name).rename(box / f"{name}.moved")
    for tool in (IDPERF, perf):
        assert {"in_ours", "in_theirs"} <= set(box.shares(tool=tool))
    box.idperf("buildid-cache", "-r", "theirs.moved")
    box.run(perf, "buildid-cache", "-r", "ours.moved")
    assert cached(box) == []


def test_a_bad_file_fails_and_the_others_are_added(box: Sandbox) -> None:
    program = box.spinner("spin", "hot")
    (box / "text").write_text("not a program")
    (box / "alias").symlink_to("spin")
    os.mkfifo(box / "fifo")
    result = box.idperf("buildid-cache", "-v", "-a", "text,absent,fifo,alias", status=1)
    assert all(f"'{name}'" in result.stderr for name in ("text", "absent", "fifo"))
    assert f"Adding {box.build_id(program)} alias: Ok" in result.stderr
    assert cached(box) == [(box.build_id(program), str(program))]


def test_a_recording_adds_its_hits_or_all(box: Sandbox) -> None:
    (box / "idle.c").write_text("void idle(void) {}\n")
    library = box.compile("libidle.so", box / "idle.c", "-shared", "-nostdlib")
    program = box.spinner("spin", "hot", "-Wl,--no-as-needed", str(library))
    box.record("-N", "-o", "any.name", "./spin", "40")
    assert f"{box.build_id(program)} {program}\n" in box.idperf("buildid-cache", "-M", "any.name").stdout
    result = box.idperf("buildid-cache", "-a", "any.name")
    assert verdicts(result.stderr)["spin"] == ("OK", box.build_id(program)) and result.stdout == ""
    assert "spin" in cached_names(box) and "libidle.so" not in cached_names(box)
    assert box.idperf("buildid-cache", "-M", "any.name").stdout == ""
    assert verdicts(box.idperf("buildid-cache", "-a", "any.name,all").stderr)["libidle.so"][0] == "OK"
    assert "libidle.so" in cached_names(box)
    program.unlink()
    assert verdicts(box.shell("cat any.name | idperf buildid-cache -a -").stderr)["spin"][0] == "OK"


@pytest.mark.parametrize("files", ["perf.data,spin", "spin,perf.data", "perf.data,all,spin", "all,perf.data",
                                   "perf.data,perf.data"])
def test_a_file_beside_a_recording_is_a_syntax_error(box: Sandbox, files: str) -> None:
    box.spinner("spin", "hot")
    box.record("-N", "./spin", "1")
    assert "syntax" in box.idperf("buildid-cache", "-a", files, status=129).stderr
    assert cached(box) == []


def test_a_rebuilt_file_fails_until_debuginfod_has_the_original(box: Sandbox) -> None:
    build_id = box.build_id(box.spinner("spin", "original"))
    served = box / "server" / "buildid" / build_id
    served.mkdir(parents=True)
    box.run("objcopy", "--only-keep-debug", "spin", served / "debuginfo")
    box.run("strip", "spin")
    shutil.copy(box / "spin", served / "executable")
    box.record("-N", "./spin", "40")
    box.spinner("spin", "rebuilt")
    assert verdicts(box.idperf("buildid-cache", "-a", "perf.data", status=1).stderr)["spin"] == ("FAIL", build_id)
    assert "spin" not in cached_names(box)
    result = box.idperf("buildid-cache", "-a", "perf.data", f"--debuginfod=file://{box / 'server'}")
    assert verdicts(result.stderr)["spin"] == ("OK", build_id)
    assert {"elf", "debug"} <= {path.name for path in entry_of(box, build_id).iterdir()}
    assert "original" in box.shares()


def test_remove_update_and_purge(box: Sandbox) -> None:
    old, other = add_programs(box, "app", "other")
    new = box.build_id(box.spinner("app", "rebuilt"))
    assert "not in the cache" in box.idperf("buildid-cache", "-r", "app", status=1).stderr
    box.idperf("buildid-cache", "-u", "app")
    assert sorted(build_id for build_id, _ in cached(box)) == sorted([old, new, other])
    box.run("strip", "app")
    box.idperf("buildid-cache", "-u", "app")
    assert (entry_of(box, new) / "elf").read_bytes() == (box / "app").read_bytes()
    (box / "app").unlink()
    assert len(box.idperf("buildid-cache", "--dry-run", "-p", "app").stdout.splitlines()) == 2
    assert cached_names(box) == ["app", "app", "other"]
    box.idperf("buildid-cache", "-p", "./app")
    assert cached_names(box) == ["other"]
    box.idperf("buildid-cache", "-r", other)
    assert cached(box) == []


def test_a_file_without_an_id_is_kept_by_its_content(box: Sandbox) -> None:
    box.spinner("bare", "in_bare", "-Wl,--build-id=none")
    box.record("-N", "./bare", "40")
    box.idperf("buildid-cache", "-a", "bare")
    (box / "bare").rename(box / "moved")
    assert "in_bare" in box.shares() and cached_names(box) == ["bare"]
    box.idperf("buildid-cache", "--verify")
    box.idperf("buildid-cache", "-r", "moved")
    assert "in_bare" not in box.shares()


def test_removal_spares_everything_else_in_the_folder(box: Sandbox) -> None:
    elsewhere, hexname = box / "elsewhere", "ab" * 20
    for path in (box.cache / "notes.txt", box.cache / "project" / hexname / "debug", box.cache / "data" / hexname,
                 elsewhere / hexname / "elf", elsewhere / "app" / ("cd" * 20) / "elf"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("precious")
    (box.cache / "empty").mkdir()
    (box.cache / "door").symlink_to(elsewhere)
    for build_id, target in ((hexname, f"../../../../work/elsewhere/{hexname}"), ("ef" * 20, "../../notes.txt"),
                             ("cd" * 20, f"../../door/app/{'cd' * 20}")):
        (box.cache / ".build-id" / build_id[:2]).mkdir(parents=True)
        (box.cache / ".build-id" / build_id[:2] / build_id[2:]).symlink_to(target)

    def precious() -> list[Path]:
        return sorted(path for path in box.path.parent.rglob("*")
                      if path.is_file() and not path.is_symlink() and path.read_bytes() == b"precious")

    for removal in (["-P"], ["--prune", "--max-size", "0"]):
        entry = entry_of(box, add_programs(box, "app")[0])
        (entry / "mine").write_text("precious")
        before = precious()
        box.idperf("buildid-cache", *removal)
        assert precious() == before and (box.cache / "empty").is_dir() and (box.cache / "door").is_symlink()
        assert [path.name for path in entry.iterdir()] == ["mine"]


def test_purge_all_leaves_no_file_of_either_tool(box: Sandbox, perf: str) -> None:
    box.spinner("app", "hot")
    box.spinner("bare", "hot", "-Wl,--build-id=none")
    shutil.copy(box / "app", box / "copy")
    box.run(perf, "buildid-cache", "-a", "app,copy")
    box.record("sh", "-c", "./app 20; ./bare 20")
    box.idperf("buildid-cache", "-P")
    assert [name for name in snapshot(box.cache) if not name.startswith(".")] == []
    assert not [path for path in box.cache.rglob("*") if path.is_symlink()]


def test_verify_finds_an_overwritten_hard_link_and_a_dangling_link(box: Sandbox, perf: str) -> None:
    _, lost = add_programs(box, "sound", "lost")
    overwritten = box.build_id(box.spinner("app", "hot"))
    box.run(perf, "buildid-cache", "-a", "app")
    assert box.idperf("buildid-cache", "--verify").stdout == ""
    (box / "app").write_bytes(box.spinner("next", "cold").read_bytes())
    shutil.rmtree(entry_of(box, lost))
    before = snapshot(box.cache)
    lines = box.idperf("buildid-cache", "--verify", status=1).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [overwritten, lost]
    assert box.build_id("next") in lines[0] and "dangling" in lines[1] and snapshot(box.cache) == before
    box.idperf("buildid-cache", "--verify", "--prune")
    assert cached_names(box) == ["sound"]
    box.idperf("buildid-cache", "--verify")


def test_stats_group_by_program(box: Sandbox) -> None:
    add_programs(box, "app", "tool")
    box.spinner("app", "rebuilt")
    box.idperf("buildid-cache", "-a", "app")
    rows = [line.split() for line in box.idperf("buildid-cache", "--stats").stdout.splitlines()[1:]]
    assert [(row[2], row[-1]) for row in rows[:2]] == [("2", str(box / "app")), ("1", str(box / "tool"))]
    assert rows[1][1] == "KB" and float(rows[1][0]) == pytest.approx((box / "tool").stat().st_size / 1024, abs=0.3)
    assert rows[-1][2] == "3" and "total" in rows[-1]


def test_prune_takes_the_least_recently_used_first(box: Sandbox) -> None:
    names = ["kept", "oldest", "middle", "recent"]
    ids = add_programs(box, *names)
    box.record("-N", "./kept", "40")
    for build_id, days in zip(ids, (90, 60, 20, 1)):
        make_older(box, build_id, days)
    box.idperf("buildid-cache", "--verify", "--stats")
    before = snapshot(box.cache)
    plan = box.idperf("buildid-cache", "--prune", "--older-than", "4w", "--dry-run").stdout
    assert [line.split()[2] for line in plan.splitlines()] == ids[:2] and snapshot(box.cache) == before
    box.idperf("buildid-cache", "--prune", "--max-size", int((box / "kept").stat().st_size * 2.5), "--keep", "perf.data")
    assert cached_names(box) == ["kept", "recent"]
    box.idperf("buildid-cache", "--prune", "--max-size", "0", "--keep", "absent.data", status=1)
    assert cached_names(box) == ["kept", "recent"]
    assert "--keep" in box.idperf("buildid-cache", "--prune", "--max-size", "0", "--keep", "perf.data").stderr
    assert cached_names(box) == ["kept"]


@pytest.mark.parametrize("words", [[], ["--prune"], ["--max-size", "1G"], ["--prune", "--older-than", "soon"],
                                   ["--prune", "--max-size", "-1"], ["-l", "-P"], ["--prune", "--keep", "perf.data"],
                                   ["--dry-run", "-u", "app"], ["-k", "/proc/kcore"], ["-P", "app"]])
def test_bad_usage_removes_nothing(box: Sandbox, words: list[str]) -> None:
    add_programs(box, "app")
    box.idperf("buildid-cache", *words, status=129)
    assert cached_names(box) == ["app"]


def test_buildid_dir_before_or_after_the_command(box: Sandbox) -> None:
    program = box.spinner("app", "hot")
    box.idperf("--buildid-dir", "elsewhere", "buildid-cache", "-a", "app")
    assert cached(box, "--buildid-dir", "elsewhere") == [(box.build_id(program), str(program))]
    assert cached(box) == [] and not box.cache.exists()
    del box.env["HOME"]
    assert "--buildid-dir" in box.idperf("buildid-cache", "-a", "app", status=1).stderr


def test_target_ns_takes_the_file_of_that_namespace(box: Sandbox) -> None:
    need_root()
    need("unshare")
    if box.run("unshare", "-m", "true", status=None).status:
        pytest.skip("needs mount namespaces")
    inner = box.build_id(box.spinner("inner", "in_container"))
    (box / "mount").mkdir()
    path = str(box.spinner("mount/app", "on_host"))
    container = box.start("unshare", "-m", "sh", "-c",
                          "mount -t tmpfs none mount && cp inner mount/app && touch ready && exec mount/app 600000")
    wait_until(lambda: os.readlink(f"/proc/{container.pid}/exe") == path, "the container runs")
    box.record("-N", "-p", container.pid, "--", "sleep", "0.3")
    for what in (path, "perf.data"):
        box.idperf("buildid-cache", "-P")
        box.idperf("buildid-cache", "--target-ns", container.pid, "-a", what)
        assert (inner, path) in cached(box)


def test_pruning_beside_writers_leaves_a_sound_cache(box: Sandbox) -> None:
    names = [f"app{number}" for number in range(4)]
    add_programs(box, *names)
    writers = [box.start("sh", "-ec", f"for i in $(seq 15); do idperf buildid-cache -a {name}; done") for name in names]
    while any(writer.poll() is None for writer in writers):
        box.idperf("buildid-cache", "--prune", "--max-size", "0")
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [(b"", 0)] * len(names)
    box.idperf("buildid-cache", "--verify")


def test_links_written_while_a_prune_waits_go_with_their_entry(box: Sandbox) -> None:
    add_programs(box, "app")
    links = {path: path.readlink() for path in box.cache.rglob("*") if path.is_symlink()}
    assert len(links) == 2
    writer_lock = os.open(box.cache, os.O_RDONLY)
    fcntl.flock(writer_lock, fcntl.LOCK_EX)
    for link in links:
        link.unlink()
    prune = box.start(IDPERF, "buildid-cache", "--prune", "--max-size", "0")

    def has_listed_the_links() -> bool:
        """From then on it has the cache open twice: to search it, and later to wait for the lock."""
        with contextlib.suppress(FileNotFoundError):
            return [fd.readlink() for fd in Path(f"/proc/{prune.pid}/fd").iterdir()].count(box.cache) == 2
        return False

    wait_until(has_listed_the_links, "the prune has listed the links")
    for link, target in links.items():
        link.symlink_to(target)
    os.close(writer_lock)
    assert b"Removed 1 entry" in prune.communicate()[1]
    assert not any(link.is_symlink() for link in links)


def test_entries_behind_a_symbolic_link_are_not_taken_for_dangling(box: Sandbox) -> None:
    add_programs(box, "app")
    top = box.cache / box.path.parts[1]
    top.rename(box / "other-disk")
    top.symlink_to(box / "other-disk")
    box.idperf("buildid-cache", "--verify")
    box.idperf("buildid-cache", "--prune", "--max-size", "0")
    assert cached_names(box) == ["app"]


def test_record_notices_many_small_entries_and_their_removal(box: Sandbox) -> None:
    for number in range(512):
        build_id = f"{number % 256:02x}{number:038x}"
        entry, link = box.cache / "bin" / build_id, box.cache / ".build-id" / build_id[:2] / build_id[2:]
        entry.mkdir(parents=True)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../bin/{build_id}")
        with open(entry / "elf", "wb") as sparse:
            sparse.truncate(30 << 20)
    for _ in range(8):
        assert "--prune" in box.record("true").stderr
    box.idperf("buildid-cache", "--prune", "--max-size", "4G")
    assert "--prune" not in box.record("true").stderr


def test_record_says_when_the_cache_is_large(box: Sandbox) -> None:
    entry = entry_of(box, add_programs(box, "app")[0])
    assert "--prune" not in box.record("./app", "1").stderr
    with open(entry / "debug", "wb") as sparse:
        sparse.truncate(11 << 30)
    assert len([line for line in box.record("./app", "1").stderr.splitlines() if "--prune" in line]) == 1
