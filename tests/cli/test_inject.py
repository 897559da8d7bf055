"""inject: repairs that are proved, refusals that are named, and records that all survive."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from harness import IDPERF, Sandbox, wait_until
from perfdata import CONTEXT_USER_DEFERRED, USUAL_FIELDS, Event, Feature, Field, Parsed, Record, Recording, Type
from test_data import ID, deferred, simple

MODES = ["--buildid-mmap2", "-b", "--buildid-all", "--mmap2-buildid-all"]
BY_INODE = "--no-buildid-mmap", "-B"


def faulty_program(box: Sandbox, name: str = "app", function: str = "work") -> Path:
    program = box.spinner(name, function)
    box.hide_notes(program)
    return program


def inject(box: Sandbox, *words: str, source: str = "perf.data") -> tuple[Parsed, str]:
    said = box.idperf("inject", *words, "-i", source, "-o", "out.data").stderr
    return Parsed(box / "out.data"), said


def stats_line(box: Sandbox, name: str) -> str:
    header = box.idperf("report", "--header-only", "-i", name).stdout
    return header.split("# build id mmap stats: ")[1].splitlines()[0]


def without_ids(recording: Parsed) -> list[Record]:
    """The records, less what describes the container and what inject may add or change."""
    kept = []
    for record in recording.records:
        if record.type == Type.MMAP2:
            record = Record(record.type, record.misc & 7, record.body[:32] + record.body[56:])
        is_note = record.type == Type.EVENT_UPDATE and int.from_bytes(record.body[:8], "little") > 3
        if record.type not in (Type.BUILD_ID, Type.ATTR, Type.FEATURE) and not is_note:
            kept.append(record)
    return kept


def assert_perf_reads_quietly(box: Sandbox, perf: str, name: str, samples: int) -> None:
    result = box.run(perf, "script", "-G", "-F", "tid", "-i", name)
    assert (len(result.stdout.split()), result.stderr) == (samples, "")


def test_a_kernel_fault_in_perfs_recording_is_repaired(box: Sandbox, reference_perf: str, perf: str) -> None:
    program = faulty_program(box)
    box.record("--buildid-mmap", "-N", program, tool=reference_perf)
    assert re.search(r"BUILD_ID fails: +1  \(", box.idperf("report", "--stat").stdout)

    fixed, said = inject(box, "--buildid-mmap2")
    assert said == "[ idperf inject: Fixed 1 build id, 0 remain ]\n"
    assert fixed.mapped_ids(program) == [box.build_id(program)]
    assert without_ids(fixed) == without_ids(Parsed(box / "perf.data"))
    assert stats_line(box, "out.data") == "FAULTS 1, LOST 0, FIXED(1)"
    assert "BUILD_ID fails" not in box.idperf("report", "--stat", "-i", "out.data").stdout
    assert box.shares("-i", "out.data", tool=perf)["work"] > 50
    assert "Nothing to fix" in box.idperf("inject", "--buildid-mmap2", "-i", "out.data", "-o", "again.data").stderr


@pytest.mark.parametrize("change", ["mv other app", "cp other app", "rm app"])
@pytest.mark.parametrize("flags", [BY_INODE, ("--no-buildid-mmap", "-N")], ids=["inode", "late-id"])
def test_a_changed_file_is_refused_by_name(box: Sandbox, reference_perf: str, change: str,
                                           flags: tuple[str, ...]) -> None:
    program = box.spinner("app", "work")
    box.record(*flags, program, 40, tool=reference_perf)
    other_id = box.build_id(box.spinner("other", "never_ran"))
    box.shell(change)

    fixed, said = inject(box, "--buildid-mmap2")
    assert f"no build id for '{program}'" in said and re.search(r"Fixed \d+ build ids, 1 remains", said)
    assert fixed.mapped_ids(program) == [""]
    assert inject(box, "--buildid-all")[0].late_ids().get(str(program)) != other_id
    # A rewrite must not make the recording look younger than the file.
    box.idperf("inject", "-i", "perf.data", "-o", "copy.data")
    assert inject(box, "--buildid-mmap2", source="copy.data")[0].mapped_ids(program) == [""]


def test_a_backdated_overwrite_is_told_by_the_late_id(box: Sandbox, reference_perf: str) -> None:
    box.spinner("other", "never_ran")
    program = box.spinner("app", "work")
    box.record("--no-buildid-mmap", "-N", program, 40, tool=reference_perf)
    box.shell("cp -p other app")
    fixed, said = inject(box, "--buildid-mmap2")
    assert fixed.mapped_ids(program) == [""] and f"'{program}': its build id is not the one" in said


def test_a_path_or_a_late_id_is_no_proof(box: Sandbox) -> None:
    program = box.spinner("app", "work")
    made = Recording().mmap2(7, 0x1000, 0x1000, str(program)).mmap(7, 0x3000, 0x1000, str(program)).sample(7, 0x1010)
    made.features[Feature.HOSTNAME] = made.string(os.uname().nodename)
    (box / "perf.data").write_bytes(made.late_id(str(program), box.build_id(program)).file())
    fixed, said = inject(box, "--mmap2-buildid-all")
    assert fixed.mapped_ids(program) == ["", ""] and "Fixed 0 build ids, 2 remain" in said
    assert fixed.late_ids() == {str(program): box.build_id(program)}


def test_files_without_an_id_to_give_do_not_remain(box: Sandbox, reference_perf: str) -> None:
    box.spinner("none", "work", "-Wl,--build-id=none")
    box.spinner("long", "work", "-Wl,--build-id=0x" + "5a" * 32)
    box.record("-d", "-N", "sh", "-c", "./none 5; ./long 5", tool=reference_perf)
    fixed, said = inject(box, "--buildid-mmap2")
    assert said == "[ idperf inject: Nothing to fix ]\n" and set(fixed.mapped_ids(box / "long")) == {""}


@pytest.mark.parametrize("flags", ["-z -o perf.data", "--threads -o perf.data", "-o - >perf.data"])
def test_any_container_is_repaired(box: Sandbox, reference_perf: str, perf: str, flags: str) -> None:
    program = faulty_program(box)
    box.shell(f"{reference_perf} record --no-bpf-event -e cpu-clock -N {flags} ./app 60")
    fixed, said = inject(box, "--buildid-mmap2")
    assert "Fixed 1 build id," in said and bool(fixed.of_type(Type.COMPRESSED)) == ("-z" in flags)
    assert_perf_reads_quietly(box, perf, "out.data", box.record_counts()["SAMPLE"])
    assert f"<{box.build_id(program)}>" in box.run(perf, "report", "-D", "-i", "out.data").stdout


def test_a_live_pipe_is_repaired(box: Sandbox, reference_perf: str, perf: str) -> None:
    program = faulty_program(box)
    box.shell(f"{reference_perf} record --no-bpf-event -e cpu-clock -o - ./app 60 | idperf inject --buildid-mmap2 >out")
    assert Parsed(box / "out").mapped_ids(program) == [box.build_id(program)]
    assert stats_line(box, "out") == "FAULTS 1, LOST 0, FIXED(1)"
    assert_perf_reads_quietly(box, perf, "out", box.record_counts("-i", "out")["SAMPLE"])


def test_id_records_go_to_hit_files_or_to_all(box: Sandbox, reference_perf: str, perf: str) -> None:
    idle = box.compile("idle.so", "spin.c", "-shared", "-fPIC", "-nostartfiles", "-DHOT=unused", "-Dmain=other")
    program = box.spinner("app", "work")
    box.record(*BY_INODE, "env", f"LD_PRELOAD={idle}", program, tool=reference_perf)
    hit, said = inject(box, "-b")
    assert hit.late_ids()[str(program)] == box.build_id(program) and str(idle) not in hit.late_ids() and not said
    assert {record.name: record.build_id for record in hit.of_type(Type.BUILD_ID)} == hit.late_ids()
    assert f"{box.build_id(program)} {program}" in box.run(perf, "buildid-list", "-i", "out.data").stdout
    assert inject(box, "--buildid-all")[0].late_ids()[str(idle)] == box.build_id(idle)

    kept, _ = inject(box, "-B")
    assert kept.mapped_ids(program) == [box.build_id(program)] and not kept.mapped_ids(idle)
    assert box.shares("-i", "out.data") == box.shares()
    assert box.shares("-i", "out.data", tool=perf)["work"] == box.shares()["work"]


def test_a_mapping_with_an_id_needs_no_record_and_is_kept(box: Sandbox, reference_perf: str) -> None:
    box.shell(f"{reference_perf} record --no-bpf-event -e cpu-clock -o - true | tee before | "
              "idperf inject -b --buildid-all | tee after | idperf report --stat -i -")
    before, after = Parsed(box / "before"), Parsed(box / "after")
    assert without_ids(after) == without_ids(before) and after.of_type(Type.MMAP2) == before.of_type(Type.MMAP2)
    assert not [record for record in after.of_type(Type.BUILD_ID) if record.name.startswith("/")]


def test_a_path_with_two_builds_gets_no_id_record(box: Sandbox, reference_perf: str) -> None:
    box.spinner("app", "first")
    second = box.build_id(box.spinner("next", "second"))
    box.record(*BY_INODE, "sh", "-c", "./app 40; mv next app; ./app 40", tool=reference_perf)
    listed, said = inject(box, "-b")
    assert str(box / "app") not in listed.late_ids() and "more than one file" in said
    assert sorted(inject(box, "--buildid-mmap2")[0].mapped_ids(box / "app")) == ["", second]


def test_known_ids_are_taken_whole(box: Sandbox) -> None:
    (box / "perf.data").write_bytes(simple().file())
    (box / "list").write_bytes(f"\r\n{'CD' * 20}  /lib/a.so\r\n{ID} /not/mapped\r\n".encode())
    for known in f"{'cd' * 20} /lib/a.so", "file://list":
        assert inject(box, "-b", "--known-build-ids", known)[0].late_ids() == {"/lib/a.so": "cd" * 20}
    assert "'nonsense'" in box.idperf("inject", "-b", "--known-build-ids=nonsense", status=129).stderr
    assert "needs -b" in box.idperf("inject", f"--known-build-ids={ID} /a", status=129).stderr


def test_the_recorders_notes_follow_a_repair(box: Sandbox) -> None:
    """Two programs share a path and an id, so only the notes tell them apart."""
    for name in "first", "second":
        box.hide_notes(box.spinner(name, name + "_work", f"-Wl,--build-id=0x{ID}"))
    box.record("--fixup-buildids=off", "sh", "-c", "mv first app; ./app; mv second app; ./app; rm app")
    before = box.shares()
    fixed, _ = inject(box, "--buildid-mmap2")
    assert fixed.mapped_ids(box / "app") == [ID, ID]
    assert stats_line(box, "perf.data") == "FAULTS 2, LOST 0, NOT FIXED"
    assert stats_line(box, "out.data") == "FAULTS 2, LOST 0, FIXED(2)"
    assert box.shares("-i", "out.data") == before and min(before["first_work"], before["second_work"]) > 20


def random_recording(seed: int) -> Recording:
    """Records of every kind, with rounds that are out of order."""
    chance = random.Random(seed)
    made = Recording(Event(fields=USUAL_FIELDS | Field.CALLCHAIN), Event("other", ids=[2], config=1))
    made.features[Feature.HOSTNAME] = made.string(os.uname().nodename)
    made.features[200] = chance.randbytes(21)
    for _ in range(400):
        time, pid, start = chance.randrange(1, 10**6), chance.randrange(1, 4), chance.randrange(1, 9) << 12
        chance.choice([
            lambda: made.sample(pid, start, time=time, event=chance.randrange(2), chain=[start, start + 0x1000]),
            lambda: made.mmap2(pid, start, 0x1000, chance.choice(["/gone", "//anon", "[vdso]", "/bin/sh"]), time=time),
            lambda: made.mmap2(pid, start, 0x1000, "/known", build_id=ID, time=time),
            lambda: made.comm(pid, "name", time=time),
            lambda: made.add_kernel(60, chance.randbytes(16), pid, time=time),
            lambda: made.add(99, chance.randbytes(8)),
            lambda: made.add(Type.AUXTRACE, made.words(24, 0, 0, 0, 0), payload=chance.randbytes(24)),
            made.finish_round,
        ])()
    return made


@pytest.mark.parametrize("mode", MODES)
def test_only_ids_change_and_twice_equals_once(box: Sandbox, reference_perf: str, mode: str) -> None:
    box.record(*BY_INODE, "-g", "-o", "real.data", box.spinner("app", "work"), 30, tool=reference_perf)
    for seed in range(3):
        (box / f"{seed}.data").write_bytes(random_recording(seed).file())
    for name in "real.data", "0.data", "1.data", "2.data":
        original = Parsed(box / name)
        once, _ = inject(box, mode, source=name)
        piped = Parsed(box.idperf("inject", mode, "-i", name).raw)
        if name != "real.data" or mode != "--mmap2-buildid-all":  # which gives the kernel an MMAP2 for its MMAP
            assert without_ids(once) == without_ids(piped) == without_ids(original)
        assert once.features.get(200) == original.features.get(200)
        box.idperf("inject", mode, "-i", "out.data", "-o", "twice.data")
        assert (box / "twice.data").read_bytes() == (box / "out.data").read_bytes()


def test_aux_data_is_indexed_where_it_now_lies(box: Sandbox) -> None:
    made = simple()
    (box / "perf.data").write_bytes(made.add(Type.AUXTRACE, made.words(8, 0, 0, 0, 0), payload=b"the data").pipe())
    written, _ = inject(box)
    assert written.features[Feature.AUXTRACE] == made.words(1, written.of_type(Type.AUXTRACE)[0].offset, 48)


def test_what_only_a_file_or_only_a_pipe_holds_is_carried_over(box: Sandbox) -> None:
    made = simple().late_id("/lib/a.so", "cd" * 20)
    made.features[Feature.TRACING_DATA] = b"formats!"
    piped = box.idperf("inject", stdin=made.file()).raw
    (box / "perf.data").write_bytes(piped)
    written, _ = inject(box)
    assert Parsed(piped).is_pipe and not written.is_pipe and written.late_ids() == {"/lib/a.so": "cd" * 20}
    assert written.features[Feature.TRACING_DATA] == b"formats!"
    assert written.features[Feature.HOSTNAME] == made.string("elsewhere")


@pytest.mark.parametrize("data, samples", [
    (simple().file(killed=True)[:-20], 49), (simple(order=">").pipe(), 50), (simple(Event(size=144)).file(), 50),
    (simple().compress(Type.COMPRESSED2).file(), 50), (deferred().add(Type.BPF_METADATA, bytes(8)).file(), 5),
], ids=["killed", "big-endian", "long-attr", "compressed2", "deferred"])
def test_both_perfs_open_the_output(box: Sandbox, perf: str, data: bytes, samples: int) -> None:
    (box / "perf.data").write_bytes(data)
    assert inject(box)[1].count("warning") <= 1
    assert_perf_reads_quietly(box, perf, "out.data", samples)
    after, before = (sorted(box.idperf("script", "-i", name).stdout.split("\n\n")) for name in ("out.data", "perf.data"))
    assert after == before


def test_no_earlier_file_is_destroyed(box: Sandbox) -> None:
    original = simple().pipe()
    (box / "perf.data").write_bytes(original)
    box.idperf("inject", "--jit", "-i", "perf.data", "-o", "perf.data")
    assert (box / "perf.data.old").read_bytes() == original and box.record_counts()["SAMPLE"] == 50
    assert (box / "perf.data").stat().st_mode & 0o777 == 0o600

    written = (box / "perf.data").read_bytes()
    box.idperf("inject", "-i", "perf.data.old", "-o", "perf.data")
    assert (box / "perf.data.old").read_bytes() == original and (box / "perf.data.old.old").read_bytes() == written
    assert "its own input" in box.shell("idperf inject -i perf.data >>perf.data", status=1).stderr


def test_a_failure_leaves_the_output_as_it_was(box: Sandbox) -> None:
    (box / "out.data").write_text("earlier")
    (box / "bad.data").write_bytes(simple().add(Type.COMM).file())
    (box / "good.data").write_bytes(simple().file())
    assert "COMM record at offset" in box.idperf("inject", "-i", "bad.data", "-o", "out.data", status=1).stderr
    assert "cannot write 'out.data'" in box.shell("ulimit -f 1; idperf inject -i good.data -o out.data", status=1).stderr
    assert "No space left" in box.idperf("inject", "-i", "good.data", "-o", "/dev/full", status=1).stderr
    assert (box / "out.data").read_text() == "earlier" and len(list(box.path.iterdir())) == 3


def test_standard_input_is_the_default_even_when_it_is_a_file(box: Sandbox) -> None:
    (box / "perf.data").write_bytes(Recording().sample(7, 1).file())
    (box / "meant").write_bytes(simple().pipe())
    box.shell("idperf inject -o out.data <meant")
    assert box.record_counts("-i", "out.data")["SAMPLE"] == 50


@pytest.mark.parametrize("mode", ["-b", "--buildid-mmap2"])
def test_the_ctrl_c_that_ends_a_recorder_does_not_lose_its_pipe(box: Sandbox, mode: str) -> None:
    data = simple().pipe()
    process = box.start(IDPERF, "inject", mode, "-o", "out.data")
    assert process.stdin
    process.stdin.write(data[:-100])
    process.stdin.flush()
    status = Path(f"/proc/{process.pid}/status")
    wait_until(lambda: int(status.read_text().split("SigCgt:")[1].split()[0], 16) >> signal.SIGINT - 1 & 1, "it reads")
    process.send_signal(signal.SIGINT)
    process.communicate(data[-100:])
    assert process.returncode == 0 and box.record_counts("-i", "out.data")["SAMPLE"] == 50


def test_the_kernels_deferred_callchains_are_joined_as_perf_joins_them(box: Sandbox, reference_perf: str) -> None:
    workload = "dd", "if=/dev/zero", "of=/dev/null", "count=200000"
    box.record("--call-graph", "fp,defer", *workload, tool=reference_perf)
    if "CALLCHAIN_DEFERRED" not in box.record_counts():
        pytest.skip("needs a kernel that defers callchains")
    assert inject(box, "--buildid-mmap2")[0].of_type(Type.CALLCHAIN_DEFERRED)
    assert not inject(box)[0].of_type(Type.CALLCHAIN_DEFERRED)
    # perf shows the cookie as a frame when no user frames follow a sample, as for one taken just after they were written.
    cookies = set(re.findall(rf"{CONTEXT_USER_DEFERRED:x}\n.*: 0*(\w+)", box.idperf("report", "-D").stdout))
    before, after = (sorted(sample.split() for sample in box.run(
        reference_perf, "script", "-F", "time,ip", "-i", name).stdout.split("\n\n")) for name in ("perf.data", "out.data"))
    assert cookies and [[word for word in sample if word not in cookies] for sample in before] == after


def test_perf_still_names_a_vdso_that_has_got_an_id(box: Sandbox, reference_perf: str) -> None:
    box.run(reference_perf, "record", "--no-bpf-event", "-N", "-o", "perf.data", "--", "python3", "-c",
            "import time\nwhile time.process_time() < 0.2: [time.monotonic() for _ in range(10000)]")
    inject(box, "-b")
    before, after = (box.shares("-i", name, "--dsos", "[vdso]", tool=reference_perf) for name in ("perf.data", "out.data"))
    assert after == before and before
