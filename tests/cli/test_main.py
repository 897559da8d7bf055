"""The command table, option parsing and configuration files."""

import pytest

from harness import Sandbox
from perfdata import Recording


@pytest.mark.parametrize("command", ["stat", "top", "trace", "sched"])
def test_perfs_other_commands_point_to_perf(box: Sandbox, command: str) -> None:
    assert box.idperf(command, "true", status=1).stderr.splitlines() == [
        f"idperf: '{command}' is not an idperf command: use 'perf {command}'"]


def test_mistyped_command_gets_a_suggestion(box: Sandbox) -> None:
    assert "did you mean 'report'?" in box.idperf("reprot", status=1).stderr


def test_unknown_option_is_a_usage_error(box: Sandbox) -> None:
    assert "--frobnicate is unknown or not supported" in box.idperf("version", "--frobnicate=1", status=129).stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_bad_configuration_value_names_its_file_and_line(box: Sandbox, newline: str) -> None:
    lines = ["\ufeff# comment", "[colors]", "\ttop = red, default", "", "[Symbol]", "\tcache_vmlinux = maybe ; why"]
    (box.home / ".perfconfig").write_bytes(newline.join(lines).encode())
    assert ".perfconfig:6: bad value for symbol.cache_vmlinux: 'maybe'" in box.idperf("version", status=129).stderr


@pytest.mark.parametrize("text", ["report.children = false", "children = false", "[report]\nchildren false"])
def test_a_misshapen_setting_is_not_taken_for_an_unknown_key(box: Sandbox, text: str) -> None:
    (box.home / ".perfconfig").write_text(text)
    assert f".perfconfig:{len(text.splitlines())}: expected" in box.idperf("version", status=1).stderr


def test_a_key_may_have_dashes_or_underscores(box: Sandbox) -> None:
    (box.home / ".perfconfig").write_text("[symbol]\ncache-vmlinux = maybe\n")
    assert "bad value" in box.idperf("version", status=129).stderr


@pytest.mark.parametrize("name, folder", [("~/kept", "kept"), ("$HOME/kept", "kept"), ("", ".debug")])
@pytest.mark.parametrize("place", ["setting", "before", "after"])
def test_the_cache_may_be_named_from_home(box: Sandbox, name: str, folder: str, place: str) -> None:
    box.spinner("app", "ran")
    if place == "setting":
        (box.home / ".perfconfig").write_text(f"[buildid]\ndir = {name}\n")
    option = {place: [f"--buildid-dir={name}"]}
    box.idperf(*option.get("before", []), "buildid-cache", *option.get("after", []), "-a", "app")
    assert (box.home / folder / ".build-id").is_dir()
    assert [path.name for path in box.path.iterdir()] == ["app"]


def test_help_may_come_before_the_command(box: Sandbox) -> None:
    assert box.idperf("--help", "record").stdout == box.idperf("record", "-h").stdout
    assert box.idperf("-h").stdout == box.idperf("help").stdout


@pytest.mark.parametrize("command", ["report", "annotate", "script", "flamegraph", "evlist"])
def test_a_recording_given_without_its_option_is_refused(box: Sandbox, command: str) -> None:
    for name in "perf.data", "other.data":
        (box / name).write_bytes(Recording().sample(7, 0x1000).file())
    assert " -i" in box.idperf(command, "other.data", status=129).stderr
