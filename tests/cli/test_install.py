"""The manual, the completions and the packages."""

import re
import shutil
from pathlib import Path

import pytest

from harness import IDPERF, ROOT, Sandbox, need, need_plain_build

COMMANDS = re.findall(r'^\t\{ "([a-z-]+)", cmd_(?!help|version)', (ROOT / "builtin" / "main.c").read_text(), re.MULTILINE)
OPTION = r"(?<![\w-])(--[\w-]+|-\w)\b"


def make(box: Sandbox, *words: str) -> None:
    need("lowdown")
    box.run("make", "-C", ROOT, f"PROGRAM={IDPERF}", f"BUILD={box / 'build'}", *words)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_page_name_the_same_options(box: Sandbox, command: str) -> None:
    shown = box.idperf(command, "-h").stdout
    assert shown.startswith(f"usage: idperf {command}") and shown == box.idperf("help", command).stdout
    helped = {name for names in re.findall(r"^ {2,6}(-\w(?:, --[\w-]+)?|--[\w-]+)", shown, re.MULTILINE) for name in names.split(", ")}
    page = (ROOT / "Documentation" / f"{command}.md").read_text()
    cells = " ".join(re.findall(r"^\| (`-.*?) \|", page.partition("\n## Options\n")[2].partition("\n## ")[0], re.MULTILINE))
    documented = set(re.findall(OPTION, cells))
    opposites = {f"--no-{name[2:]}" for name in helped} | {name.replace("--no-", "--") for name in helped}
    assert helped - documented == set()
    assert documented - helped - opposites == set()


def test_links_between_pages_lead_somewhere() -> None:
    for page in ROOT / "README.md", *(ROOT / "Documentation").glob("*.md"):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_install_and_uninstall(box: Sandbox) -> None:
    need("man")
    place = [f"DESTDIR={box / 'stage'}", "PREFIX=/opt/x"]
    make(box, "install", *place)
    prefix = box / "stage/opt/x"
    assert box.run(prefix / "bin/idperf", "version").stdout.startswith("idperf version")
    for command in COMMANDS:
        page = box.run("man", "--warnings", "-l", prefix / f"share/man/man1/idperf-{command}.1")
        assert re.search(rf"NAME\n +idperf-{command} +- +\w", page.stdout) and "OPTIONS" in page.stdout and page.stderr == ""
    make(box, "uninstall", *place)
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


def test_package_runs_the_main_job(box: Sandbox) -> None:
    need("dpkg-deb", "dpkg-shlibdeps")
    need_plain_build("a sanitizer's runtime comes with the compiler, which need not be a package to depend on")
    make(box, "deb")
    package, = (box / "build").glob("idperf_*.deb")
    depends = box.run("dpkg-deb", "--field", package, "Depends").stdout
    for name in "libc6", "libelf1", "libzstd1", "libarchive13", "libdebuginfod1", "binutils":
        assert name in depends
    box.run("dpkg-deb", "--extract", package, "root")
    shutil.rmtree(box / "build")
    installed = str(box / "root/usr/bin/idperf")
    box.spinner("app", "ran")
    box.record("./app", tool=installed)
    assert box.shares(tool=installed)["ran"] > 50


@pytest.mark.parametrize("words, expected", [("idperf bu", "buildid-cache buildid-list"), ("idperf --no-pager rep", "report"),
                                             ("idperf script --show-m", "--show-mmap-events")])
def test_bash_completion(box: Sandbox, words: str, expected: str) -> None:
    script = f"""source {ROOT / "scripts/completion/idperf.bash"}
        COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _idperf; echo "${{COMPREPLY[*]}}" """
    assert box.shell(script).stdout.strip() == expected


def test_zsh_completion(box: Sandbox) -> None:
    need("zsh")
    script = f"""_describe() {{ print -l -- ${{(P)2}} }}; _files() {{ }}
        words=(idperf script --); CURRENT=3; source {Path(ROOT, "scripts/completion/_idperf")}"""
    assert "--ns:print times to the nanosecond" in box.run("zsh", "-fc", script).stdout.splitlines()
