"""What the tests of live capture share."""

import os
import re
import shutil
from pathlib import Path

import pytest

from harness import Sandbox, Word, need, need_root

NO_ID = "-Wl,--build-id=none"
SHARED_ID = "-Wl,--build-id=0x" + "5a" * 20
LIBRARY = ("-shared", "-fPIC")


def assert_named(box: Sandbox, *functions: str, words: tuple[Word, ...] = ()) -> None:
    """Each function has a fair part of the samples, and no function called never_ran has any."""
    shares = box.shares(*words)
    assert "never_ran" not in shares
    for function in functions:
        assert shares.get(function, 0) > 20 / len(functions), shares


def cache_files(cache: Path) -> list[Path]:
    return [Path(folder, name) for folder, _, names in os.walk(cache) for name in names
            if not Path(folder, name).is_symlink()]


def copies_of(box: Sandbox, content: bytes) -> list[Path]:
    return [path for path in cache_files(box.cache)
            if path.stat().st_size == len(content) and path.read_bytes() == content]


def need_namespaces(box: Sandbox) -> None:
    need_root()
    need("unshare")
    if box.run("unshare", "-mpf", "mount", "-t", "tmpfs", "none", box.path, status=None).status:
        pytest.skip("needs mount and pid namespaces")


def offset_of(box: Sandbox, library: Path, function: str) -> str:
    """In hex. The linker lays a small library's code out at the same place in the file as in memory."""
    [offset] = re.findall(rf"(\w+) t {function}$", box.run("nm", library).stdout, re.MULTILINE)
    return str(offset)


def pad(path: Path, megabytes: int) -> None:
    with path.open("ab") as file:
        file.truncate(megabytes << 20)


def overwrite(source: Path, target: Path) -> None:
    """In place, as cp does it."""
    shutil.copyfile(source, target)
