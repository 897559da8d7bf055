"""record: running processes and threads, CPUs, cgroups, and ordinary users."""

import collections
import os
import pwd
import re
from pathlib import Path
from typing import Iterator

import pytest

from capturing import need_namespaces
from harness import IDPERF, TIMEOUT_SECONDS, Sandbox, need_root, wait_until
from perfdata import Parsed
from recorder import finish, first_line, lines, setting, start_recorder

AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups")
RECORD_AS_NOBODY = (*AS_NOBODY, "prlimit", "--memlock=0", "./idperf", "record", "-o", "perf.data")


def start_spinner(box: Sandbox, name: str) -> int:
    process = box.start(box.spinner(name, f"in_{name}"), 1000000)
    wait_until(lambda: "libc" in Path(f"/proc/{process.pid}/maps").read_text(), "it has started")
    return process.pid


def let_run(box: Sandbox, *words: "str | int") -> None:
    """Records until the samples amount to something."""
    box.record(*words, "--max-size", "20K", "-g", "--", "sleep", TIMEOUT_SECONDS)


@pytest.mark.parametrize("option", ["-p", "-t"])
def test_attaching(box: Sandbox, perf: str, option: str) -> None:
    start_spinner(box, "other")
    let_run(box, option, start_spinner(box, "chosen"))
    assert box.shares("-i", "perf.data", key="comm", tool=perf) == {"chosen": 100}
    assert box.shares("-i", "perf.data", tool=perf)["in_chosen"] > 80
    parsed = Parsed(box / "perf.data")
    assert parsed.mapped_ids(box / "chosen") == [box.build_id("chosen")]
    assert all(parsed.mapped_ids("[vdso]")) and not parsed.mapped_ids(box / "other")


def test_it_ends_with_the_last_descendant_of_its_target(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    target = box.start("sh", "-c", "read go; ./spin 60 & exit")
    recorder = start_recorder(box, "-p", target.pid)
    finish(target)
    recorder.wait(TIMEOUT_SECONDS)
    assert recorder.returncode == 0
    assert box.shares("-i", "perf.data")["busy"] > 60


def test_one_thread_of_a_process(box: Sandbox) -> None:
    crowd = box.start(box.compile("crowd", "thread_crowd.c", "-pthread"), 3)
    first_line(crowd)
    tid = os.listdir(f"/proc/{crowd.pid}/task")[1]
    recorder = start_recorder(box, "-e", "faults", "-c", 1, "-t", tid)
    finish(crowd)
    finish(recorder)
    assert [line[0] for line in lines(box, "tid,ip,sym") if line[-1] == "touch_page"] == [tid]


@pytest.mark.parametrize("threads", [20, 2000])
def test_each_thread_of_a_changing_crowd_counts_once(box: Sandbox, threads: int) -> None:
    crowd = box.start(box.compile("crowd", "thread_crowd.c", "-pthread"), threads)
    first_line(crowd)
    recorder = start_recorder(box, "-e", "faults", "-c", 1, "-p", crowd.pid, prefix=("prlimit", "--nofile=64:"))
    parked = int(finish(crowd)[0])
    finish(recorder)
    counts = collections.Counter(line[0] for line in lines(box, "tid,ip,sym") if line[-1] == "touch_page")
    # One that starts in the very microseconds in which its parent is attached can go either way.
    assert parked - 1 <= sum(count == 1 for count in counts.values()) <= parked
    assert {comm for comm, in lines(box, "comm")} == {"crowd"}


def test_few_descriptors_do_or_name_the_limit(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    crowd = box.start("sh", "-c", "read go; exec ./spin 60")
    others = [box.start("cat").pid for _ in range(30)]
    pids = ",".join(map(str, [crowd.pid, *others]))
    unprivileged = ("setpriv", "--bounding-set=-sys_resource") if os.geteuid() == 0 else ()
    cpus = os.cpu_count() or 1
    refused = box.run(*unprivileged, "prlimit", f"--nofile={30 * cpus}", IDPERF, "record", "-p", pids, status=1)
    assert f"(ulimit -n) is {30 * cpus}" in refused.stderr
    recorder = start_recorder(box, "-p", pids, prefix=(*unprivileged, "prlimit", f"--nofile={70 * cpus + 60}"))
    finish(crowd)
    finish(recorder)
    assert Parsed(box / "perf.data").mapped_ids(box / "spin") == [box.build_id("spin")]


def test_whole_cpus(box: Sandbox, perf: str) -> None:
    need_root()
    cpu = max(os.sched_getaffinity(0))
    os.sched_setaffinity(start_spinner(box, "earlier"), {cpu})
    box.spinner("later", "in_later")
    box.record("-C", cpu, "taskset", "-c", cpu, "./later", 60)
    assert box.run(perf, "report", "-i", "perf.data", "--stdio").stderr == ""
    samples = lines(box, "cpu,ip,sym", tool=perf)
    assert {line[0] for line in samples} == {f"[{cpu:03}]"}
    assert {"in_earlier", "in_later"} <= {line[-1] for line in samples}


def test_in_a_pid_namespace_outsiders_get_no_ones_names(box: Sandbox) -> None:
    need_namespaces(box)
    box.spinner("outsider", "busy")
    recorder = start_recorder(box, "-a", prefix=("unshare", "-pf", "--mount-proc"))
    box.run("./outsider", 20)
    finish(recorder)
    assert not Parsed(box / "perf.data").mapped_ids(box / "outsider")


def test_with_another_namespaces_proc_only_a_command_is_recorded(box: Sandbox) -> None:
    need_namespaces(box)
    box.run("unshare", "-pf", IDPERF, "record", "-o", "perf.data", box.spinner("spin", "busy"), 40)
    assert box.shares("-i", "perf.data")["busy"] > 60
    assert "another pid namespace" in box.run("unshare", "-pf", IDPERF, "record", "-a", "true", status=1).stderr


@pytest.fixture
def cgroup(box: Sandbox) -> Iterator[Path]:
    need_root()
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if "perf_event" in mount[3]] or [m[1] for m in mounts if m[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("needs a writable cgroup hierarchy")
    path = Path(roots[0], f"idperf-test-{os.getpid()}")
    path.mkdir()
    yield path
    box.stop_background()
    wait_until(lambda: not (path / "cgroup.procs").read_text(), "the cgroup is empty")
    path.rmdir()


def test_one_cgroup(box: Sandbox, cgroup: Path) -> None:
    start_spinner(box, "outside")
    box.spinner("inside", "in_inside")
    box.record("-a", "-G", cgroup.name, "sh", "-c", f"echo $$ >{cgroup}/cgroup.procs; ./inside 60")
    shares = box.shares("-i", "perf.data")
    assert shares["in_inside"] > 60 and "in_outside" not in shares


def test_all_cgroups(box: Sandbox, cgroup: Path, perf: str) -> None:
    box.spinner("spin", "busy")
    script = "; ".join(f"mkdir -p {path}; echo $$ >{path}/cgroup.procs; ./spin 40" for path in (cgroup, cgroup / "new"))
    box.record("--all-cgroups", "sh", "-c", script)
    (cgroup / "new").rmdir()
    shares = box.shares("-i", "perf.data", key="cgroup", tool=perf)
    assert shares[f"/{cgroup.name}"] > 20 and shares[f"/{cgroup.name}/new"] > 20


@pytest.fixture
def paranoid(public: Path) -> None:
    if setting("perf_event_paranoid") != 2:
        pytest.skip("needs perf_event_paranoid of 2")


@pytest.mark.usefixtures("paranoid")
def test_an_ordinary_user_gets_user_space_within_their_memory_limit(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    made = box.run(*RECORD_AS_NOBODY, "--call-graph", "dwarf", "-F", 200, "./spin", 100)
    assert made.stderr.splitlines()[0].startswith("[ idperf record: user space only")
    assert made.stderr.count("kernel.perf_event_paranoid is 2") == 1
    assert box.shares("-f", "-i", "perf.data")["busy"] > 80


@pytest.mark.usefixtures("paranoid")
@pytest.mark.parametrize("event", ["cpu-clock", "cpu-clock:u", "{task-clock,faults}:S"])
def test_an_ordinary_user_gets_stacks(box: Sandbox, event: str) -> None:
    box.spinner("spin", "busy")
    box.run(*RECORD_AS_NOBODY, "-e", event, "-g", "./spin", 30)
    assert " main\n" in box.idperf("script", "-f", "-i", "perf.data", "-F", "ip,sym").stdout


@pytest.mark.usefixtures("paranoid")
@pytest.mark.parametrize("options, message", [
    ("-a", r"perf_event_paranoid is 2.*sudo sysctl kernel.perf_event_paranoid=0"),
    ("-e cpu-clock:k", r"perf_event_paranoid is 2.*sudo sysctl kernel.perf_event_paranoid=1"),
    ("-m 256M", r"perf_event_mlock_kb is \d+.*ulimit -l is 0.*sudo sysctl kernel.perf_event_mlock_kb=\d+"),
    ("-p {pid}", r"belongs to another user.*sudo"),
    ("--owner=root", r"only root can")])
def test_an_ordinary_user_is_told_what_to_change(box: Sandbox, options: str, message: str) -> None:
    refused = box.run(*RECORD_AS_NOBODY, *options.format(pid=os.getpid()).split(), "true", status=1)
    assert re.search(message, refused.stderr)


@pytest.mark.parametrize("option", ["--owner", "--owner=nobody"])
def test_the_owner_gets_the_recording_and_every_name(box: Sandbox, public: Path, option: str) -> None:
    box.env["SUDO_USER"] = "nobody" if option == "--owner" else "root"
    box.spinner("spin", "busy")
    assert box.record(option, "sh", "-c", "id -u; ./spin 40; head -c 300M /dev/zero >/dev/null").stdout == "0\n"
    (box / "spin").unlink()
    made = [box / "perf.data", box.cache, *box.cache.rglob("*")]
    assert {path.lstat().st_uid for path in made} == {pwd.getpwnam("nobody").pw_uid}
    report = box.run(*AS_NOBODY, "./idperf", "report", "--stdio", "-i", "perf.data").stdout
    assert "[.] busy" in report and re.search(r"\[k\] [a-z_]{4}", report)


def test_an_owner_who_has_only_a_number(box: Sandbox, public: Path) -> None:
    os.chown(public, 54321, 54321)
    box.env.update(SUDO_UID="54321", SUDO_GID="54322")
    box.record("--owner", box.spinner("spin", "busy"), 20)
    assert {(path.stat().st_uid, path.stat().st_gid) for path in (box / "perf.data", box.cache)} == {(54321, 54322)}


def test_without_owner_nothing_changes_hands(box: Sandbox, public: Path) -> None:
    box.env["SUDO_USER"] = "nobody"
    box.record("true")
    assert (box / "perf.data").stat().st_uid == 0


def test_the_owners_links_lead_nowhere_privileged(box: Sandbox, public: Path) -> None:
    guarded = box / "guarded"
    guarded.mkdir()
    (guarded / "empty").touch()
    box.spinner("spin", "busy")
    box.run(*AS_NOBODY, "ln", "-s", guarded / "empty", "linked.data")
    box.run(*AS_NOBODY, "ln", "-s", guarded, ".debug")
    box.idperf("record", "--owner=nobody", "-o", "linked.data", "./spin", 20, status=None)
    assert "Permission denied" in box.idperf("record", "--owner=nobody", "-o", "guarded/new", "true", status=1).stderr
    box.record("--owner=nobody", "./spin", 20)
    assert [(path.name, path.stat().st_size) for path in guarded.iterdir()] == [("empty", 0)]


def test_the_owners_cache_is_in_their_home(box: Sandbox, public: Path) -> None:
    need_namespaces(box)
    (box / "passwd").write_text(f"root:x:0:0::/:\nsomeone:x:{public.stat().st_uid}:65534::{public}:\n")
    (box / "roots").mkdir()
    box.spinner("spin", "busy")
    box.run("unshare", "-m", "sh", "-c", "mount --bind passwd /etc/passwd && "
            "HOME=$PWD/roots SUDO_USER=someone ./idperf record --owner -o perf.data ./spin 20")
    assert list(box.cache.rglob("spin/*/elf")) and not list((box / "roots").iterdir())


def test_a_users_processes(box: Sandbox, public: Path) -> None:
    start_spinner(box, "roots")
    uid = 54321
    theirs = box.start("setpriv", f"--reuid={uid}", box.spinner("theirs", "busy"), 1000000)
    wait_until(lambda: Path(f"/proc/{theirs.pid}/comm").read_text() == "theirs\n", "it has started")
    let_run(box, "-u", uid)
    assert box.shares("-i", "perf.data", key="comm") == {"theirs": 100}
