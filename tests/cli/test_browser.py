"""report's terminal browser, driven through a tmux server of the test's own."""

import os
import re
import signal
from typing import Iterator

import pytest

from harness import IDPERF, Sandbox, need, wait_until
from profiles import Profile, Program, known_profile, tree_program


class Terminal:
    def __init__(self, box: Sandbox) -> None:
        self.box = box

    def tmux(self, *words: str) -> str:
        return self.box.run("tmux", "-u", "-f", "/dev/null", "-S", "socket", *words).stdout

    def start(self, arguments: str = "", columns: int = 100, before: str = "") -> None:
        """The shell outlives idperf, and then tells its status and whether the terminal's modes are as they were."""
        (self.box / "session.sh").write_text(
            f"trap : INT; modes=$(stty -g); sh -c 'echo $$ >pid; {before} exec {IDPERF} report {arguments}'; status=$?\n"
            '[ "$modes" = "$(stty -g)" ] && echo "status $status, modes restored"; exec cat\n')
        self.tmux("new-session", "-d", "-x", str(columns), "-y", "24", "sh session.sh")

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern: str, absent: str = r"(?!)") -> None:
        def shown() -> bool:
            screen = self.screen()
            return bool(re.search(pattern, screen)) and not re.search(absent, screen)
        try:
            wait_until(shown, f"the screen shows {pattern}")
        except AssertionError as failure:
            raise AssertionError(self.screen()) from failure

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def expect_restored(self, status: int) -> None:
        self.expect(f"status {status}, modes restored")
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}").split() == ["0", "1", "0"]


@pytest.fixture
def terminal(box: Sandbox) -> Iterator[Terminal]:
    need("tmux")
    made = Terminal(box)
    yield made
    made.tmux("kill-server")


@pytest.fixture
def tree(box: Sandbox) -> Program:
    """With a recording of it."""
    program = tree_program(box)
    known_profile(program).save(box / "perf.data")
    return program


@pytest.mark.usefixtures("tree")
def test_callees_and_callers_unfold(terminal: Terminal) -> None:
    terminal.start()
    terminal.expect(r"Samples: 6  of event 'cpu-clock'.*\n +Children +Self +Command.*\n\+ +100.00% +0.00% +tree +tree +\[.\] main")
    terminal.press("Enter")
    terminal.expect(r"- main\n +\+ 45.00% left\n +\+ 32.00% right\n +\+ 15.00% descend\n +8.00% wrapper\n")
    terminal.press("Down", "Down", "+")
    terminal.expect(r"- 45.00% left\n +\+ 40.00% shared\n")
    terminal.press("C", "Down", "Down", "G", "Enter")
    terminal.expect(r"\[.\] shared\n +- shared\n +\+ 40.00% left\n +\+ 32.00% right\n")
    terminal.press("E")
    terminal.expect(r"- 15.00% descend\n +descend\n +main\n")
    terminal.press("?")
    terminal.expect("annotate this function")
    terminal.press("q", "q")
    terminal.expect_restored(0)


@pytest.mark.usefixtures("tree")
def test_a_row_under_the_threshold_unfolds_too(terminal: Terminal) -> None:
    terminal.start("--no-children -g graph,30")
    terminal.expect("wrapper")
    terminal.press("End", "Enter")
    terminal.expect(r"\[.\] left\n +- left\n +main\n")


def test_filter_zooms_and_events(box: Sandbox, terminal: Terminal, tree: Program) -> None:
    other = tree_program(box, "other", "-O0", base=0x700000)
    made = known_profile(tree, "cpu-clock", "page-faults").run(9, "lodger", tree, other)
    made.calls(9, other, "descend", 200).calls(9, tree, "right", 100).calls(9, tree, "wrapper", 1, event=1).save(box / "perf.data")
    terminal.start("--no-children")
    terminal.expect(r"\(1 of 2\).*\n.*\n\+ +50.00% +lodger +other +\[.\] descend")
    terminal.press("t")
    terminal.expect(r"Thread: lodger\(9\)(.*\n)+.*right", absent="leaf")
    terminal.press("d")
    terminal.expect("DSO: other", absent="right")
    terminal.press("d", "t", "/", "l", "e", "x", "BSpace", "Enter")
    terminal.expect(r"Filter: le,.*\n.*\n.*leaf\n.*left\n\n", absent="Thread")
    terminal.press("Escape")
    terminal.expect("descend", absent="Filter")
    terminal.press("Tab")
    terminal.expect(r"'page-faults' \(2 of 2\).*\n.*\n.*100.00%.*wrapper\n\n")


def test_annotation_opens_at_the_hottest_instruction(box: Sandbox, terminal: Terminal) -> None:
    need("objdump")
    tree = tree_program(box, "tree", "-O0")
    code = box.run("objdump", "--disassemble=main", tree.path).stdout
    last = int(re.findall(r"^ +(\w+):.*\tret", code, re.MULTILINE)[-1], 16)
    made = Profile().run(7, "tree", tree).hit(7, [tree.base + last], 9).hit(7, [tree.at("main", 0)], 1)
    made.hit(7, [tree.base + 0x10], 1).save(box / "perf.data")
    terminal.start()
    terminal.expect("main")
    terminal.press("a")
    terminal.expect(r"90.00% .*ret", absent="10.00%")
    terminal.press("Tab")
    terminal.expect(r"10.00% .*push")
    terminal.press("q", "Down", "a")
    terminal.expect("Only a line that names a function")


def test_odd_names_and_sizes(box: Sandbox, terminal: Terminal, tree: Program) -> None:
    made = Profile().run(7, "漢字のアプリ", tree).calls(7, tree, "leaf", 2)
    made.run(8, "a\x1b]2;x\x07", tree).calls(8, tree, "left", 1).save(box / "perf.data")
    terminal.start("--no-children -s comm,sym")
    terminal.expect(r"漢字のアプリ {8}\[.\] leaf\n.*a\\x1b\]2;x\\x07 {7}\[.\] left")
    for columns, lines in ((1, 1), (3, 2), (15, 5)):
        terminal.tmux("resize-window", "-x", str(columns), "-y", str(lines))
        terminal.press("E", "End", "?", "x", "C", "Home")
    terminal.expect(r"66.67%  漢\n")
    terminal.press("Right", "Right", "Right", "Right")
    terminal.expect(r"\n\] leaf\n")
    terminal.tmux("resize-window", "-x", "90", "-y", "20")
    terminal.expect(r"Event count \(approx.\): 3\n")
    terminal.press("q")
    terminal.expect_restored(0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.usefixtures("tree")
def test_a_signal_restores_the_terminal(box: Sandbox, terminal: Terminal, number: int) -> None:
    terminal.start()
    terminal.expect("Press . for help")
    os.kill(int((box / "pid").read_text()), number)
    terminal.expect_restored(128 + number)


def test_warnings_are_at_hand_and_outlast_the_browser(terminal: Terminal, tree: Program) -> None:
    tree.path.unlink()
    terminal.start(columns=200)
    terminal.expect(r"1 warning \(w\)")
    terminal.press("w")
    terminal.expect("Warnings\n.*/tree")
    terminal.press("q", "q")
    terminal.expect("warning: .*/tree")


@pytest.mark.parametrize("before, arguments", [("PAGER=cat", "--stdio -g none"), ("PAGER=cat TERM=dumb", "-g none")])
@pytest.mark.usefixtures("tree")
def test_text_is_printed_when_there_is_to_be_no_browser(terminal: Terminal, before: str, arguments: str) -> None:
    terminal.start(arguments, before=before)
    terminal.expect(r"# Children +Self(.*\n)+status 0")
