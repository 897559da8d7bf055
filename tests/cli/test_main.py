"""The command table, option parsing and configuration files."""

import pytest

from harness import Sandbox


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
