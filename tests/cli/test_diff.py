"""diff: perf's columns, with each recording named from its own build."""

from harness import Sandbox
from profiles import Profile, Program, random_profile, rows, tree_program


def save(box: Sandbox, name: str, program: Program, event: str = "cpu-clock", **periods: int) -> None:
    made = Profile(event).run(7, "tree", program)
    for function, period in periods.items():
        made.calls(7, program, function, period)
    made.save(box / name)


def test_tables_are_perfs(box: Sandbox, reference_perf: str) -> None:
    programs = [tree_program(box), tree_program(box, "other", "-O0", base=0x700000)]
    for seed, name in enumerate(("perf.data.old", "perf.data", "third.data")):
        random_profile(programs, seed, "cpu-clock", "task-clock", stacks=False).save(box / name)
    for form in ("", "-c delta", "-c ratio -d tree", "-p", "-s comm", "-s comm,dso -c wdiff:1,2", "-o 0 -d tree", "-q", "-t ,",
                 "-C first -d tree", "-S leaf,left --percentage relative", "third.data",
                 "-s dso -o 2 perf.data.old perf.data third.data"):
        assert box.idperf("diff", *form.split()).stdout == box.run(reference_perf, "diff", *form.split()).stdout, form


def test_functions_match_by_name_across_builds(box: Sandbox) -> None:
    old = tree_program(box)
    box.idperf("buildid-cache", "-a", old.path)
    save(box, "old.data", old, leaf=60, left=30, right=10)
    new = tree_program(box, "tree", "-O0", "-Dright=renamed")
    assert new.at("left") != old.at("left")
    save(box, "new.data", new, leaf=10, left=25, renamed=15)

    def diff(*words: str) -> list[list[str]]:
        return rows(box.idperf("diff", "-s", "sym", *words, "old.data", "new.data").stdout)

    assert diff() == [["60.00%", "-40.00%", "[.] leaf"], ["+30.00%", "[.] renamed"], ["30.00%", "+20.00%", "[.] left"],
                      ["10.00%", "[.] right"]]
    assert diff("-b", "-c", "ratio") == [["30.00%", "0.833333", "[.] left"], ["60.00%", "0.166667", "[.] leaf"]]


def test_nameless_addresses_match_only_within_one_build(box: Sandbox) -> None:
    for name, flag in (("a.data", "-O1"), ("b.data", "-O0")):
        program = tree_program(box, "tree", flag)
        Profile().run(7, "tree", program).hit(7, [program.base + 0x10]).save(box / name)
    assert [row[:-2] for row in rows(box.idperf("diff", "a.data", "a.data").stdout)] == [["100.00%", "+0.00%"]]
    assert [row[:-2] for row in rows(box.idperf("diff", "a.data", "b.data").stdout)] == [["+100.00%"], ["100.00%"]]


def test_faults_name_their_recording(box: Sandbox) -> None:
    tree = tree_program(box)
    save(box, "old.data", tree, leaf=1)
    assert "absent.data" in box.idperf("diff", "old.data", "absent.data", status=1).stderr
    Profile().save(box / "empty.data")
    assert "'empty.data' has no samples" in box.idperf("diff", "empty.data", "old.data", status=1).stderr
    assert "'empty.data' has no samples of the event 'cpu-clock'" in box.idperf("diff", "old.data", "empty.data").stderr
    assert "wdiff:1,2" in box.idperf("diff", "-c", "wdiff:1", status=129).stderr
    assert "0 to 1" in box.idperf("diff", "-o", "2", status=129).stderr
    tree.path.unlink()
    assert "in 'old.data'" in box.idperf("diff", "old.data", "old.data").stderr
