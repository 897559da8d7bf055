"""record: events, options, output, the workload and signals; and list."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import IDPERF, Sandbox, need, need_root, wait_until
from perfdata import Parsed, Type
from recorder import finish, first_line, go_on, lines, samples_written, setting, start_recorder, step_while_stopped

# The bits that ask for tracking records are on an event of their own here, and perf leaves the clock alone.
OWN_FIELDS = {"size", "use_clockid", "clockid"}
TRACKING_FIELDS = {"mmap", "mmap2", "mmap_data", "comm", "comm_exec", "task", "ksymbol", "build_id"}


@pytest.mark.parametrize("options", ["", "-g -z", "--call-graph dwarf,1024", "-e {cpu-clock,faults}:S -e cs -d",
                                     "-F 999 --switch-events --sample-cpu -s", "--no-buildid-mmap -k raw"])
@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_perf_reads_it_without_a_warning(box: Sandbox, perf: str, options: str, output: str) -> None:
    box.spinner("spin", "busy")
    made = box.idperf("record", "-o", output, *options.split(), "./spin", 40)
    stdin = made.raw if output == "-" else None
    report = box.run(perf, "report", "-i", output, "--stdio", "--no-children", "-g", "none", stdin=stdin)
    assert report.stderr == ""
    assert re.search(r"\d\d\.\d\d% .* spin +spin +\[\.\] busy", report.stdout)
    assert "dummy" not in report.stdout
    if ":S" not in options:
        script = box.run(perf, "script", "-i", output, "-G", "-F", "comm,tid", stdin=stdin)
        assert (len(script.stdout.splitlines()), script.stderr) == (samples_written(made.stderr), "")


@pytest.mark.parametrize("options", [
    "-e cpu-clock", "-e cpu-clock -c 100000 -g -i", "-e cpu-clock:u,task-clock/freq=99/,faults:H --call-graph dwarf -g",
    "-e {cpu-clock,faults}:S", "-e cs -c 1 -P -R -d -s --switch-events", "-e cpu-clock -g --user-callchains --all-user",
    "-e cpu-clock -n", "-e cpu-clock --call-graph fp,20 -F 99 -T -W --sample-identifier"])
def test_attrs_are_perfs(box: Sandbox, reference_perf: str, options: str) -> None:
    def attrs(tool: str) -> list[list[str]]:
        box.run(tool, "record", "--no-bpf-event", "-B", "-o", "perf.data", *options.split(), "true")
        listed = box.run(reference_perf, "evlist", "-v", "-i", "perf.data").stdout
        return [[field for field in line.split(", ") if field.split(":")[0] not in OWN_FIELDS]
                for line in listed.splitlines() if not line.startswith("#")]
    assert attrs(IDPERF) == attrs(reference_perf)


@pytest.mark.parametrize("options", ["-b", "-j any_call,u,save_type", "-j cond,ind_jmp,no_flags,k",
                                     "--call-graph lbr -g"])
def test_branch_attrs_are_perfs(box: Sandbox, reference_perf: str, options: str) -> None:
    def first_attr(tool: str) -> list[str]:
        shown = box.run(tool, "record", "-vv", "--no-bpf-event", "-B", "-o", "perf.data", "-e", "cycles",
                        *options.split(), "true", status=None).stderr
        blocks = re.findall(r"perf_event_attr:\n(.*?)\n---", shown, re.S)
        block = next(block for block in blocks if "BRANCH_STACK" in block)
        return [line for line in block.splitlines() if line.split()[0] not in OWN_FIELDS | TRACKING_FIELDS]
    assert first_attr(IDPERF) == first_attr(reference_perf)


@pytest.mark.parametrize("options, status, message", [
    ("-e sched:sched_switch", 1, "tracepoints are not supported"),
    ("-e nonesuch", 1, "no event or PMU 'nonesuch'"),
    ("-e cpu-clock -b", 1, "cannot sample branch stacks"),
    ("-F 99 -c 5", 129, "at the same time"),
    ("-F 0", 129, "1 or more"),
    ("-F 100000000 --strict-freq", 1, "sudo sysctl kernel.perf_event_max_sample_rate=100000000"),
    ("--call-graph dwarf,70000", 129, "1 to 65528"),
    ("--call-graph fp,defer", 129, "not supported"),
    ("--call-graph fp,60000", 1, "kernel.perf_event_max_stack is"),
    ("-m 0", 129, "number of pages"),
    ("-z23", 129, "1 to 22"),
    ("-D -1", 129, "milliseconds"),
    ("-k sundial", 129, "monotonic"),
    ("-C 60000", 1, "CPU 60000 does not exist"),
    ("-p 0x7fffffff", 1, "there is no process"),
    ("-p self", 129, "not the number of a process"),
    ("-G nonesuch/at/all", 1, "cannot open the cgroup"),
    ("--fixup-buildids=end -o -", 129, "for a pipe use live"),
    ("--owner=nobody-at-all", 1, "there is no user"),
    ("--threads", 129, "not supported"),
    ("-o nowhere/perf.data", 1, "nowhere/perf.data"),
])
def test_refusals_run_nothing_and_keep_the_earlier_file(box: Sandbox, options: str, status: int, message: str) -> None:
    (box / "perf.data").write_text("earlier")
    assert message in box.idperf("record", "-o", "perf.data", *options.split(), "touch", "ran", status=status).stderr
    assert [(path.name, path.read_text()) for path in box.path.iterdir()] == [("perf.data", "earlier")]


def test_closing_lines_and_the_earlier_file(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    (box / "perf.data").write_text("earlier")
    messages = box.shell("idperf record ./spin 20 >/dev/null").stderr
    assert "Woken up" in messages.splitlines()[-2]
    assert samples_written(messages) == len(Parsed(box / "perf.data").of_type(Type.SAMPLE))
    assert (box / "perf.data.old").read_text() == "earlier"
    assert box.record("-q", "true").stderr == ""


def test_a_sample_is_as_small_as_perfs(box: Sandbox) -> None:
    box.record(box.spinner("spin", "busy"), 20)
    assert {len(sample.body) for sample in Parsed(box / "perf.data").of_type(Type.SAMPLE)} == {32}


def test_the_header_describes_the_machine_as_perf_does(box: Sandbox, reference_perf: str) -> None:
    def header(tool: str) -> set[str]:
        box.record("-B", "-k", "mono", "true", tool=tool)
        shown = box.run(reference_perf, "report", "--header-only", "-I", "-i", "perf.data").stdout
        starts = r"hostname|os |arch|nrcpus|cpudesc|cpuid|total|sibling|CPU \d+:|node\d cpu|clockid"
        return set(re.findall(f"^# (?:{starts}).*", shown, re.M))
    ours = header(IDPERF)
    assert ours == header(reference_perf) and len(ours) > 10


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", -signal.SIGSEGV)])
def test_it_ends_as_the_workload_did(box: Sandbox, script: str, status: int) -> None:
    assert "Captured and wrote" in box.idperf("record", "-o", "perf.data", "sh", "-c", script, status=status).stderr


@pytest.mark.parametrize("words, message", [
    ("./nonesuch", "cannot run './nonesuch': No such file"), ("nonesuch", "cannot run 'nonesuch': No such file"),
    ("./a", "Permission denied"), ("/", "Permission denied"), ("-g dwarf true", "use --call-graph dwarf"),
    ("-g dwarf,512 true", "use --call-graph dwarf,512"), ("dwarfish", "idperf: cannot run 'dwarfish'")])
def test_a_program_that_cannot_run_leaves_earlier_recordings_alone(box: Sandbox, words: str, message: str) -> None:
    for name in "a", "a.old":
        (box / name).write_text(name)
    assert message in box.idperf("record", "-o", "a", *words.split(), status=1).stderr
    assert [(box / name).read_text() for name in ("a", "a.old")] == ["a", "a.old"]


def test_a_program_whose_interpreter_is_missing(box: Sandbox) -> None:
    (box / "script").write_text("#!/nonesuch\n")
    (box / "script").chmod(0o755)
    assert "cannot run './script': No such file" in box.idperf("record", "-o", "a", "./script", status=1).stderr


@pytest.mark.parametrize("start", ["ulimit -Sn 200; ulimit -Sl 64", "trap '' CHLD HUP; exec 0<&- 2>&-"])
def test_the_workload_inherits_nothing_of_ours(box: Sandbox, start: str) -> None:
    need("chrt")
    (box / "probe").write_text("grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; cat /proc/self/limits\n"
                               "chrt -p $$ | cut -d: -f2; env | grep -v ^_= | sort")
    alone = box.shell(f"{start}; exec bash probe").stdout
    assert box.shell(f"{start}; exec idperf record -o perf.data bash probe").stdout == alone


@pytest.mark.parametrize("output", ["-o -", "", "-o /dev/stdout"])
def test_the_workloads_output_stays_out_of_a_pipe(box: Sandbox, output: str) -> None:
    made = box.shell(f"idperf record {output} echo noise | cat")
    assert "noise\n" in made.stderr
    assert Parsed(made.raw).is_pipe


def test_it_stops_quietly_when_its_reader_goes_away(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    assert "idperf:" not in box.shell("idperf record -e cpu-clock:u -o - ./spin 1000000 | head -c 10").stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_the_file_and_ends_the_workload(box: Sandbox, perf: str, number: signal.Signals) -> None:
    box.spinner("spin", "busy")
    recorder = box.start("env", "--default-signal", IDPERF, "record", "-o", "perf.data", "sh", "-c",
                         "./spin 40; echo $$; exec sleep 1000")
    workload = first_line(recorder)
    recorder.send_signal(number)
    assert samples_written(finish(recorder, -number)[1]) > 0
    assert not Path("/proc", workload).exists()
    assert box.shares("-i", "perf.data", tool=perf)["busy"] > 40


def test_the_file_is_finished_though_the_workload_will_not_end(box: Sandbox) -> None:
    recorder = box.start(IDPERF, "record", "-e", "cpu-clock:u", "-o", "perf.data", "sh", "-c",
                         "trap '' TERM; echo ready; cat")
    first_line(recorder)
    recorder.terminate()
    assert recorder.stderr and b"Woken up" in recorder.stderr.readline()
    assert Parsed(box / "perf.data").of_type(Type.COMM)
    finish(recorder, -signal.SIGTERM)


def test_samples_reach_the_file_without_filling_a_ring(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    recorder = box.start(IDPERF, "record", "-o", "perf.data", "sh", "-c", "./spin 40; echo ready; cat")
    first_line(recorder)
    wait_until(lambda: box.record_counts("-i", "perf.data").get("EXIT"), "the samples are written")
    recorder.kill()
    assert box.shares("-i", "perf.data")["busy"] > 40


@pytest.mark.parametrize("limit, options", [(64, ""), (16, "-z"), (2500, "--call-graph dwarf")])
def test_a_full_disk_stops_it_and_leaves_a_readable_file(box: Sandbox, perf: str, limit: int, options: str) -> None:
    box.spinner("spin", "busy")
    box.record("./spin", 20)
    failed = box.shell(f"ulimit -f {limit}; idperf record -N -g {options} -o perf.data ./spin 1000000", status=1)
    assert re.search(r"cannot write.*perf\.data.*File too large", failed.stderr)
    assert box.shares("-i", "perf.data")["busy"] > 40
    script = box.run(perf, "script", "-i", "perf.data", "-G", "-F", "tid")
    assert (len(script.stdout.split()), script.stderr) == (box.record_counts("-i", "perf.data")["SAMPLE"], "")


def test_max_size(box: Sandbox) -> None:
    assert "size limit reached" in box.record("--max-size", "10K", box.spinner("spin", "busy"), 1000000).stderr
    assert (box / "perf.data").stat().st_size > 10240


def test_a_delay_skips_samples_but_no_mappings(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    assert "Events disabled" in box.record("-D", 1000000, "./spin", 20).stderr
    parsed = Parsed(box / "perf.data")
    assert not parsed.of_type(Type.SAMPLE) and parsed.mapped_ids(box / "spin") == [box.build_id("spin")]
    assert "Events enabled" in box.record("-D", 20, "./spin", 150).stderr
    assert box.shares("-i", "perf.data")["busy"] > 80


def test_no_inherit(box: Sandbox) -> None:
    box.spinner("child", "busy")
    box.spinner("parent", "busy")
    box.record("-i", "sh", "-c", "./child 20; exec ./parent 20")
    comms = {comm for comm, in lines(box, "comm")}
    assert "parent" in comms and "child" not in comms


def test_lost_samples_are_counted_and_cost_no_mappings(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    recorder = box.start(IDPERF, "record", "-o", "perf.data", "-m", 1, "-g", "sh", "-c",
                         "echo ready; read go; ./spin 60; ./spin 1; echo done; cat")
    step_while_stopped(recorder)
    messages = finish(recorder)[1]
    assert re.search(r"lost \d+ samples", messages) and "mapping" not in messages
    assert len(Parsed(box / "perf.data").mapped_ids(box / "spin")) == 2


FLOOD = """
import ctypes, mmap
print("ready", flush=True)
input()
for _ in range(60000):
    mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC).close()
library = ctypes.CDLL("./late.so")
print("loaded", flush=True)
input()
library.spin(300)
"""


def test_after_lost_mappings_they_are_read_again(box: Sandbox) -> None:
    need("python3", "taskset")
    box.spinner("late.so", "busy", "-shared", "-fPIC")
    recorder = box.start(IDPERF, "record", "-o", "perf.data", "taskset", "-c", min(os.sched_getaffinity(0)),
                         "python3", "-c", FLOOD)
    step_while_stopped(recorder)
    wait_until(lambda: b"late.so" in (box / "perf.data").read_bytes().replace(b'"./late.so"', b""), "/proc is read")
    go_on(recorder)
    lost = re.search(r"lost (\d+) mapping and task records", finish(recorder)[1])
    assert lost and 50000 < int(lost[1]) < 60100
    assert f"LOST {lost[1]}," in box.idperf("report", "--header-only", "-i", "perf.data").stdout
    assert box.shares("-i", "perf.data")["busy"] > 5


def test_on_a_kernel_without_ids_the_recorder_supplies_them(box: Sandbox) -> None:
    box.spinner("spin", "busy")
    box.env["LD_PRELOAD"] = str(box.compile("old.so", "old_kernel.c", "-shared", "-fPIC"))
    box.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    messages = box.idperf("record", "-o", "perf.data", "-e", "{cpu-clock,faults}:S", "./spin", 20).stderr
    assert "Failed to parse" not in messages and "cannot follow new threads" in messages
    assert Parsed(box / "perf.data").mapped_ids(box / "spin") == [box.build_id("spin")]
    assert "LOST" not in box.idperf("evlist", "-v", "-i", "perf.data").stdout


def test_configuration_keys(box: Sandbox) -> None:
    (box.home / ".perfconfig").write_text("[call-graph]\nrecord-mode = dwarf\ndump-size = 512\n"
                                          "[record]\nbuild-id = no-cache\nfixup-buildids = end\n")
    box.record("-g", box.spinner("spin", "busy"), 20)
    assert "sample_stack_user: 512" in box.idperf("evlist", "-v", "-i", "perf.data").stdout
    assert not list(box.cache.rglob("elf"))
    assert Parsed(box.idperf("record", "-o", "-", "true").raw).is_pipe
    (box.home / ".perfconfig").write_text("[record]\n\ncall-graph = sideways\n")
    assert ".perfconfig:3" in box.idperf("record", "true", status=129).stderr


def test_the_kernels_bounds_are_kept_for_one_boot(box: Sandbox) -> None:
    need_root()
    if setting("kptr_restrict") > 1:
        pytest.skip("needs the kernel's addresses")

    def kernel_place() -> bytes:
        box.record("true")
        return Parsed(box / "perf.data").of_type(Type.MMAP2)[0].body[:32]
    place = kernel_place()
    saved = box.cache / ".idperf" / "kernel-bounds"
    inode = saved.stat().st_ino
    assert kernel_place() == place and saved.stat().st_ino == inode and saved.stat().st_mode & 0o77 == 0
    saved.write_bytes(b"\1" * 16 + bytes(8) + b"\1" * 8 + b"\2" * 8)
    assert kernel_place() == place


def test_a_bpf_program_that_was_loaded_earlier_has_its_name(box: Sandbox, perf: str) -> None:
    need_root()
    loader = box.start(box.compile("bpf_spin", "bpf_spin.c"))
    if first_line(loader) != "ready" or "bpf_prog_" not in Path("/proc/kallsyms").read_text():
        pytest.skip("needs compiled BPF programs")
    names = re.findall(r"bpf_prog_\w+_a_name_longer\w+", Path("/proc/kallsyms").read_text())
    recorder = start_recorder(box, "-p", loader.pid)
    finish(loader)
    finish(recorder)
    for tool in IDPERF, perf:
        assert box.shares("-i", "perf.data", tool=tool)[names[0]] > 50


def test_list_shows_events_that_can_be_recorded(box: Sandbox) -> None:
    assert re.search(r"^  page-faults OR faults +\[Software event\]$", box.idperf("list").stdout, re.M)
    assert box.idperf("list", "--raw-dump", "*-clock").stdout.split() == ["cpu-clock", "task-clock"]
    software = box.idperf("list", "--raw-dump", "sw").stdout.split()
    box.idperf("record", "-o", "perf.data", "-e", ",".join(name + ":u" for name in software), "true")
    assert box.idperf("evlist", "-i", "perf.data").stdout.split() == [name + ":u" for name in software]
    assert "not supported" in box.idperf("list", "tracepoint", status=1).stderr
