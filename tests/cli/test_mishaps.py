"""Every command ends in a clear message or a working run when its surroundings fail it."""

import os
import subprocess

import pytest

from harness import IDPERF, TIMEOUT_SECONDS, Sandbox, need
from perfdata import Recording

RECORD = "record -e cpu-clock:u -o {} ./app 30"
# Each with the place for its output.
WRITERS = [RECORD, "inject -b -i perf.data -o {}", "flamegraph -o {}", "export --format folded -o {}",
           "export --format pprof -o {}"]
PRINTERS = ["report --stdio", "report --stat", "report -D", "report --header-only", "script", "annotate ran",
            "diff perf.data perf.data", "buildid-list", "buildid-cache -l", "evlist", "list", "help", "version", "report -h"]
ARCHIVE = "archive --all -o {}.tar"
TO_STANDARD_OUTPUT = PRINTERS + [command.format("-") for command in WRITERS]
TO_FILES = [*WRITERS, ARCHIVE]


@pytest.fixture(autouse=True)
def recording(box: Sandbox) -> None:
    box.spinner("app", "ran")
    box.shell("idperf " + RECORD.format("perf.data"))


def with_mount(box: Sandbox, mount: str, script: str) -> tuple[int, str, str]:
    need("unshare")
    if box.run("unshare", "-m", "true", status=None).status:
        pytest.skip("needs a mount namespace")
    result = box.run("unshare", "-m", "sh", "-c", f"{mount} || exit 77; {script}", status=None)
    assert result.status != 77, result.stderr
    return result.status, result.stdout, result.stderr


def test_a_closed_pipe_ends_a_command_quietly(box: Sandbox) -> None:
    for command in TO_STANDARD_OUTPUT:
        reading, writing = os.pipe()
        os.close(reading)
        done = subprocess.run([IDPERF, *command.split()], cwd=box.path, env=box.env, stdin=subprocess.DEVNULL,
                              stdout=writing, stderr=subprocess.PIPE, timeout=TIMEOUT_SECONDS)
        os.close(writing)
        assert done.returncode == 0 and b"pipe" not in done.stderr, command


def test_a_full_standard_output_is_an_error(box: Sandbox) -> None:
    for command in TO_STANDARD_OUTPUT:
        result = box.shell(f"idperf {command} >/dev/full", status=None)
        assert result.status == 1 and "No space left on device" in result.stderr, command


def test_a_full_disk_is_an_error_and_leaves_no_partial_output(box: Sandbox) -> None:
    fill = "mkdir -p disk && mount -t tmpfs -o size=4k none disk && head -c 4096 /dev/zero >disk/filler"
    for command in TO_FILES:
        status, left, message = with_mount(box, fill, f"idperf {command.format('disk/out')}; s=$?; ls -A disk; exit $s")
        assert status == 1 and "disk/out" in message and "No space left on device" in message, command
        assert left.split() == ["filler"] or command == RECORD, command


@pytest.mark.parametrize("home", ["unset", "missing", "read-only"])
def test_commands_work_without_a_home_to_write_to(box: Sandbox, home: str) -> None:
    prepare = {"unset": "unset HOME", "missing": "HOME=/dev/null/home",
               "read-only": "mount -t tmpfs -o ro none $HOME"}[home]

    def run(command: str) -> tuple[int, str, str]:
        if home == "read-only":
            return with_mount(box, prepare, f"idperf {command}")
        result = box.shell(f"{prepare}; idperf {command}", status=None)
        return result.status, result.stdout, result.stderr

    for command in [command.format("out" if command == ARCHIVE else command.split()[0]) for command in TO_FILES] + PRINTERS:
        status, _, message = run(command)
        assert status == 0 or command == "buildid-cache -l" and "cache" in message, (command, message)
    assert " ran" in run("report --stdio -i out.tar")[1]
    for command in "buildid-cache -a app", "archive --unpack out.tar":
        status, _, message = run(command)
        assert status != 0 and "home" in message.lower(), (command, message)


@pytest.mark.parametrize("command", ["script", "report -D", "inject -o -"])
def test_a_recording_that_shrinks_while_it_is_read_is_named(box: Sandbox, command: str) -> None:
    made = Recording()
    made.sample(7, 0x1000).finish_round()
    made.records *= 400_000
    (box / "long.data").write_bytes(made.file())
    process = box.start(IDPERF, *command.split(), "-i", "long.data")
    assert process.stdout and process.stdout.read(1)  # it now waits for room in the pipe
    os.truncate(box / "long.data", 0)
    message = process.communicate(timeout=TIMEOUT_SECONDS)[1].decode()
    assert process.returncode == 1 and message.count("long.data") == message.count("shrank") == 1
