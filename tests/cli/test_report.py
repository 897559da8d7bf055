"""report --stdio: byte for byte against perf where that is right, and by known figures where it is not."""

import random
import re
import shutil

import pytest

from harness import IDPERF, Sandbox, need
from perfdata import USUAL_FIELDS, Event, Feature, Field, Recording, Type, terminated
from profiles import Profile, Program, known_profile, random_profile, rows, tree_program, without_tip

FLAT_FORMS = """
    | -n --show-total-period | -q | -t , -n | -w 9,4,6,8 | --show-cpu-utilization | --percent-limit 3 |
    -s sym | -s dso | -s comm | -s pid,dso | -s cpu,sym | -s sym,dso | -s +cpu | -s dso,overhead |
    -s sym,symoff | -F overhead,sample,sym | -F comm,period | -F +period | -F sample,dso -s comm |
    -c first | -c first,third -d tree | -d other | -S leaf,left | -S leaf --percentage relative -s comm,sym |
    --pid 12 | --tid 11,13 -s pid | -C 0,2 | --time 0.0011,0.0012 | -S nothing |
    --hierarchy | -H -n -s dso,sym | -H --percent-limit 4 | -H -s pid,cpu | -H -t , | -H -c first
"""
GRAPH_FORMS = """
    | --no-children | -g none | -G --no-children | -g callee | -g graph,3 | -g graph,0.5,2 | -g graph,0,caller,count |
    -g period --no-children | -g fractal | -g fractal,15,callee | -g fractal,10,3,caller --no-children |
    -g fractal,20,count | -g flat | -g flat,0.2,2,callee,period | -g folded | -g folded,0,count --no-children -t : |
    -s dso | -s comm | -s sym -g callee | -s sym --no-children | --percent-limit 5 | -n --show-total-period |
    --max-stack 3 --no-children | -F overhead,sym -g none | -c third | -p left|right --no-children |
    -p ^left -x -g none | --ignore-callees left --no-children | --no-call-graph --no-children | --stdio-color always
"""


def forms(table: str) -> list[list[str]]:
    return [form.split() for form in re.split(r"\s\|(?=\s)", table)]


def report(box: Sandbox, *words: str) -> str:
    return box.idperf("report", "--stdio", *words).stdout


def assert_as_perf(box: Sandbox, perf: str, *words: str) -> None:
    theirs = without_tip(box.run(perf, "report", "--stdio", *words).stdout)
    # perf reads that mark from memory that it never set.
    assert report(box, *words) == theirs.replace("[...] (inlined)", "[...]"), words


@pytest.fixture
def tree(box: Sandbox) -> Program:
    return tree_program(box)


@pytest.fixture
def programs(box: Sandbox, tree: Program) -> list[Program]:
    return [tree, tree_program(box, "other", "-O0", base=0x700000)]


def test_flat_tables_are_perfs(box: Sandbox, reference_perf: str, programs: list[Program]) -> None:
    random_profile(programs, 1, stacks=False).save(box / "perf.data")
    for words in forms(FLAT_FORMS):
        assert_as_perf(box, reference_perf, *words)


def test_call_graphs_are_perfs(box: Sandbox, reference_perf: str, programs: list[Program]) -> None:
    random_profile(programs, 2).save(box / "perf.data")
    for words in forms(GRAPH_FORMS):
        assert_as_perf(box, reference_perf, "--no-inline", *words)


@pytest.mark.parametrize("grouped", [False, True])
def test_several_events_are_as_in_perf(box: Sandbox, reference_perf: str, programs: list[Program], grouped: bool) -> None:
    made = random_profile(programs, 3, "cpu-clock", "task-clock", "page-faults")
    if grouped:
        made.features[Feature.GROUP_DESC] = made.pack("I", 1) + made.string("{anon_group}") + made.pack("II", 0, 2)
    made.save(box / "perf.data")
    for words in forms("-g none | --group -n -g none | --group --no-children | --group -t , -g none"):
        assert_as_perf(box, reference_perf, "--no-inline", *words)
    assert report(box, "--no-group").count("# Samples: ") == 3
    second = [float(row[1][:-1]) for row in rows(report(box, "--group", "--group-sort-idx", "1", "-g", "none", "-c", "first"))]
    assert second[:10] == sorted(second[:10], reverse=True)


def test_a_real_recording_has_perfs_figures(box: Sandbox, perf: str, tree: Program) -> None:
    box.record("--all-user", "-g", "-F", 5000, tree.path, 20, tool=perf)
    for words in (["--children", "-g", "none"], ["--no-children", "-g", "folded,0,caller,count"]):
        ours, theirs = (box.run(tool, "report", "--stdio", "--no-inline", "-n", "-d", "tree", "-s", "sym", *words).stdout
                        for tool in (IDPERF, perf))
        wanted = r"^ +([\d. %]+?) +\[.\] (main|left|right|shared|leaf|descend|wrapper)\b|^(\d+) \S*?\b(main;\S+)$"
        found = sorted(re.findall(wanted, ours, re.MULTILINE))
        assert len(found) >= 3
        assert found == sorted(re.findall(wanted, theirs, re.MULTILINE))


def test_recursion_counts_once(box: Sandbox, tree: Program) -> None:
    known_profile(tree).save(box / "perf.data")
    assert rows(report(box, "-s", "sym", "-g", "none", "--no-inline")) == [
        ["100.00%", "0.00%", "[.] main"], ["75.00%", "75.00%", "[.] leaf"], ["72.00%", "12.00%", "[.] shared"],
        ["45.00%", "5.00%", "[.] left"], ["32.00%", "0.00%", "[.] right"], ["15.00%", "0.00%", "[.] descend"],
        ["8.00%", "8.00%", "[.] wrapper"]]


def test_sorting_by_symbol_keeps_the_outermost_caller(box: Sandbox, tree: Program) -> None:
    known_profile(tree).save(box / "perf.data")
    assert "[.] wrapper\n            |\n            ---main\n               wrapper\n" in report(box, "-s", "sym")


def test_a_filter_keeps_the_column_that_callers_need(box: Sandbox, tree: Program) -> None:
    known_profile(tree).save(box / "perf.data")
    assert [row[-1] for row in rows(report(box, "-S", "wrapper", "-g", "none"))] == ["[.] wrapper", "[.] main"]


def test_symbols_are_filtered_by_a_part_of_their_name(box: Sandbox, tree: Program) -> None:
    known_profile(tree).save(box / "perf.data")
    for words in (["--symbol-filter", "le"], ["le"]):
        assert [row[-1] for row in rows(report(box, *words))] == ["[.] leaf", "[.] left"]


def test_a_hierarchy_has_children_at_every_level(box: Sandbox, tree: Program) -> None:
    known_profile(tree).save(box / "perf.data")
    assert rows(report(box, "-H", "-s", "dso,sym", "-g", "none"))[:3] == [
        ["100.00%", "100.00%", "tree"], ["100.00%", "0.00%", "[.] main"], ["75.00%", "75.00%", "[.] leaf"]]
    assert "[.] wrapper\n8.00% wrapper;main\n" in report(box, "-H", "--no-children", "-g", "folded")


def address_of_line(box: Sandbox, program: Program, function: str, inlined: str) -> tuple[int, str]:
    """An address in `function` that addr2line places in `inlined`, and its line there."""
    need("addr2line")
    for offset in range(8, 64):
        name, place = box.run("addr2line", "-fse", program.path, hex(program.at(function, offset) - program.base)).stdout.split()[:2]
        if name == inlined:
            return program.at(function, offset), place
    raise AssertionError(f"{inlined} was not inlined")


def test_inlined_calls_have_rows_frames_and_lines(box: Sandbox, tree: Program) -> None:
    address, line = address_of_line(box, tree, "wrapper", "folded")
    Profile().run(7, "tree", tree).hit(7, [tree.at("main"), address]).save(box / "perf.data")
    assert rows(report(box, "-s", "sym", "-g", "none")) == [
        ["100.00%", "100.00%", "[.] wrapper"], ["100.00%", "0.00%", "[.] folded (inlined)"], ["100.00%", "0.00%", "[.] main"]]
    assert "\n100.00% folded (inlined);wrapper;main\n" in report(box, "--no-children", "-g", "folded")
    assert "folded" not in report(box, "--no-inline")
    assert f"\n100.00% folded {line} (inlined);wrapper call_tree.c:" in report(box, "--no-children", "-g", "folded,srcline")
    assert rows(report(box, "--no-children", "-s", "srcline,srcfile,sym")) == [["100.00%", line, "call_tree.c", "[.] wrapper"]]
    assert f"/tests/workloads/{line}" in report(box, "--no-children", "-s", "srcline", "--full-source-path")


def test_addresses_without_names(box: Sandbox, tree: Program) -> None:
    made = Profile().run(7, "tree", tree).hit(7, [0xdead0000, tree.at("main"), tree.base + 0x10], 3)
    made.hit(7, [0xdead0000, tree.at("main")], 1).save(box / "perf.data")
    assert rows(report(box, "-s", "dso,sym", "-g", "none")) == [
        ["100.00%", "25.00%", "tree", "[.] main"], ["100.00%", "0.00%", "[unknown]", "[.] 0x00000000dead0000"],
        ["75.00%", "75.00%", "tree", "[.] 0x0000000000000010"]]
    assert "\n75.00% 0xdead0000;main;0x10\n" in report(box, "-g", "folded")
    assert report(box, "-U", "-q", "-s", "sym", "-g", "folded").split() == "100.00% 100.00% [.] main 100.00% main".split()


def test_two_builds_of_one_path_can_be_told_apart(box: Sandbox, tree: Program) -> None:
    box.idperf("buildid-cache", "-a", tree.path)
    rebuilt = tree_program(box, "tree", "-O0")
    made = Profile(stacks=False).run(7, "tree", tree).calls(7, tree, "leaf", 3)
    made.run(8, "tree", rebuilt).calls(8, rebuilt, "leaf", 1).save(box / "perf.data")
    old, new = tree.build_id[:8], rebuilt.build_id[:8]
    assert rows(report(box, "-s", "dso,sym")) == [["75.00%", f"tree ({old})", "[.] leaf"], ["25.00%", f"tree ({new})", "[.] leaf"]]
    assert rows(report(box, "-s", "sym")) == [["75.00%", f"[.] leaf ({old})"], ["25.00%", f"[.] leaf ({new})"]]
    assert f"tree ({new})" in report(box, "-d", "tree")


def test_one_name_in_two_directories_can_be_told_apart(box: Sandbox, tree: Program) -> None:
    (box / "lib").mkdir()
    other = tree_program(box, "lib/tree", "-O0", base=0x700000)
    Profile().run(7, "x", tree, other).calls(7, tree, "leaf", 3).calls(7, other, "leaf", 1).save(box / "perf.data")
    assert [row[-1] for row in rows(report(box, "-s", "dso"))] == [f"tree ({box.path})", f"tree ({box.path}/lib)"]


def test_static_functions_of_one_name_can_be_told_apart(box: Sandbox) -> None:
    box.compile("twin.o", "call_tree.c", "-c", "-fPIE", "-Dmain=twin")
    both = tree_program(box, "both", "twin.o")
    made = Profile(stacks=False).run(7, "both", both).hit(7, [both.at("leaf")], 5).hit(7, [both.at("leaf", which=1)], 3)
    made.calls(7, both, "left", 2).save(box / "perf.data")
    first, second = both.functions["leaf"]
    assert rows(report(box, "-s", "sym")) == [
        ["50.00%", f"[.] leaf ({first:#x})"], ["30.00%", f"[.] leaf ({second:#x})"], ["20.00%", "[.] left"]]


def test_threads_and_cgroups_are_keys(box: Sandbox) -> None:
    made = Recording(Event(fields=USUAL_FIELDS | Field.CGROUP)).comm(7, "boss").comm(7, "worker", tid=8)
    for number, path, tid, period in ((5, "/system.slice/db", 8, 3), (6, "/", 7, 1)):
        made.add_kernel(Type.CGROUP, made.words(number) + terminated(path), 7)
        made.sample(7, 0x1000, tid=tid, period=period, rest=made.words(number))
    (box / "perf.data").write_bytes(made.file())
    assert rows(report(box, "-s", "cgroup,tid,tgid")) == [
        ["75.00%", "/system.slice/db", "8:worker", "7:boss"], ["25.00%", "/", "7:boss", "7:boss"]]


def test_each_of_many_rows_has_its_own_graph(box: Sandbox, tree: Program) -> None:
    made = Profile().run(7, "tree", tree)
    numbers = list(range(1, 1300))
    for number in random.Random(5).sample(numbers, len(numbers)):
        made.hit(7, [0xa0000000 + number, 0xb0000000 + number], number)
    made.save(box / "perf.data")
    graphs = re.findall(r"0x0+(b\w+)\n(\d+) (.*)", report(box, "--no-children", "-g", "folded,0,period"))
    assert graphs == [(f"b{n:07x}", str(n), f"0xb{n:07x};0xa{n:07x}") for n in reversed(numbers)]


def test_output_does_not_depend_on_threads(box: Sandbox, programs: list[Program]) -> None:
    random_profile(programs, 4).save(box / "perf.data")
    outputs = {box.run("env", f"IDPERF_THREADS={count}", IDPERF, "report", "-g", "fractal,0").stdout for count in (1, 2, 7)}
    assert len(outputs) == 1 and "--" in outputs.pop()


def test_configuration_sets_defaults(box: Sandbox, tree: Program) -> None:
    known_profile(tree).save(box / "perf.data")
    wanted, with_children = report(box, "--no-children", "-g", "fractal,20,2,caller", "-s", "dso,sym"), report(box, "-g", "none")
    (box.home / ".perfconfig").write_text("[report]\nchildren = false\nsort_order = dso,sym\n[call-graph]\n"
                                          "print-type = fractal\nthreshold = 20\nprint-limit = 2\norder = caller\n")
    assert report(box) == wanted
    assert report(box, "--children", "-g", "none", "-s", "comm,dso,sym") == with_children
    (box.home / ".perfconfig").write_text("[call-graph]\nthreshold = lots\n")
    assert re.search(r"\.perfconfig.*2.*'lots'", box.idperf("report", status=None).stderr)


def test_a_pipe_gives_the_same_table_and_its_header(box: Sandbox, tree: Program) -> None:
    made = known_profile(tree)
    made.save(box / "perf.data")
    piped = box.idperf("report", "--header", stdin=made.pipe()).stdout
    assert "# hostname : elsewhere" in piped and rows(piped) == rows(report(box))
    assert re.search(r"(?s)# hostname : elsewhere.*SAMPLE events", report(box, "--header", "--stat"))
    assert "save the pipe" in box.idperf("report", "--header", "--stat", stdin=made.pipe(), status=129).stderr


def test_control_characters_stay_text(box: Sandbox, tree: Program) -> None:
    Profile("ev\x1bent").run(7, "a\x1b[2Jb", tree).calls(7, tree, "main", 1).save(box / "perf.data")
    output = report(box, "-s", "comm,pid")
    assert "\x1b" not in output and output.count(r"a\x1b[2Jb") == 2


def test_a_missing_binary_is_explained_after_the_table(box: Sandbox, tree: Program) -> None:
    known_profile(tree).save(box / "perf.data")
    shutil.move(tree.path, box / "elsewhere")
    result = box.idperf("report", "--no-children", "-g", "none")
    assert "0x0000" in result.stdout and str(tree.path) in result.stderr


@pytest.mark.parametrize("words", ["--comms nosuch", "--symbols nosuch", "--time 5000,6000"])
def test_filters_that_leave_nothing_are_said_to(box: Sandbox, tree: Program, words: str) -> None:
    known_profile(tree).save(box / "perf.data")
    for command, status in ("report", 0), ("export --format folded", 1):
        errors = box.idperf(*command.split(), *words.split(), status=status).stderr
        assert "no sample of 'perf.data' passes the filters" in errors and "has no samples" not in errors


def test_no_samples_is_said(box: Sandbox) -> None:
    Profile().save(box / "perf.data")
    assert "The perf.data data has no samples!" in box.idperf("report").stderr


@pytest.mark.parametrize("words, message", [
    ("-s weight", "'weight' is unknown or not supported"), ("-F ,", "no key"), ("-g sideways", "'sideways' is not"),
    ("-g graph,1,x2", "'x2' is not"), ("-b", "perf report -b"), ("-p (", "not a regular expression"),
    ("-w 3,wide", "'wide' is not a width"), ("-t .", "cannot be the separator"), ("--percent-limit -1", "percentage"),
    ("--percentage some", "absolute, relative")])
def test_bad_options_are_named(box: Sandbox, words: str, message: str) -> None:
    Profile().save(box / "perf.data")
    assert message in box.idperf("report", *words.split(), status=129).stderr
