"""How records move threads and address spaces, on recordings made in code."""

import json
import random

import pytest

from harness import Sandbox
from perfdata import CONTEXT_KERNEL, CONTEXT_USER, KERNEL, USUAL_FIELDS, Event, Field, Recording, Type, terminated

PAGE = 0x1000
LBR_CALL_STACK = 1 << 11
KERNEL_TEXT = 0xFFFFFFFF81000000


def script(box: Sandbox, made: Recording, fields: str = "comm,ip,dsoff") -> list[str]:
    """Each line of script's output, without its padding."""
    (box / "perf.data").write_bytes(made.file())
    return [" ".join(line.split()) for line in box.idperf("script", "-F", fields).stdout.splitlines() if line]


@pytest.mark.parametrize("seed", range(3))
def test_processes_agree_with_a_naive_model(box: Sandbox, seed: int) -> None:
    choose = random.Random(seed)
    made = Recording().comm(1, "init")
    names = {1: "init"}
    pages: dict[int, dict[int, str]] = {1: {}}
    expected = []
    for step in range(3000):
        pid, action, page = choose.choice(list(pages)), choose.random(), choose.randrange(1, 40)
        if action < 0.03 and (child := choose.randrange(2, 9)) != pid:
            made.task(Type.FORK, child, pid)
            names[child], pages[child] = names[pid], dict(pages[pid])
        elif action < 0.05:
            names[pid], pages[pid] = f"exec{step}", {}
            made.comm(pid, names[pid], is_exec=True)
        elif action < 0.4:
            count, offset = choose.randrange(1, 9), choose.randrange(9)
            made.mmap2(pid, page * PAGE, count * PAGE, f"/lib/{step % 7}.so", pgoff=offset * PAGE)
            pages[pid].update({page + i: f"/lib/{step % 7}.so+{(offset + i) * PAGE + 8:#x}" for i in range(count)})
        else:
            made.sample(pid, page * PAGE + 8)
            expected.append(f"{names[pid]} {page * PAGE + 8:x} ({pages[pid].get(page, '[unknown]')})")
    assert script(box, made) == expected


def test_threads_share_mappings_and_keep_their_own_names(box: Sandbox) -> None:
    made = Recording().comm(1, "main").task(Type.FORK, 1, 1, tid=2).sample(1, PAGE, tid=2).comm(1, "worker", tid=2)
    made.mmap2(1, PAGE, PAGE, "/app").sample(1, PAGE, tid=2).task(Type.EXIT, 1, 1, tid=2).sample(1, PAGE, tid=2)
    made.sample(1, PAGE).sample(9, PAGE, tid=2).sample(5, PAGE, tid=0)
    assert script(box, made, "comm,ip,dso") == ["main 1000 ([unknown])", "worker 1000 (/app)", "worker 1000 (/app)",
                                                "main 1000 (/app)", ":2 1000 ([unknown])", "swapper 1000 ([unknown])"]


def test_a_process_keeps_its_mappings_while_any_thread_lives(box: Sandbox) -> None:
    made = Recording().mmap2(1, PAGE, PAGE, "/app").task(Type.FORK, 2, 1).task(Type.FORK, 2, 2, tid=3).task(Type.EXIT, 2, 1)
    made.task(Type.FORK, 4, 1).task(Type.EXIT, 4, 1).task(Type.FORK, 4, 1).task(Type.FORK, 1, 1, tid=5).task(Type.EXIT, 1, 1, tid=5)
    for pid in range(100, 1000):
        made.task(Type.FORK, pid, 1).task(Type.EXIT, pid, 1)
    made.sample(2, PAGE, tid=3).sample(4, PAGE).sample(1, PAGE).sample(990, PAGE)
    assert script(box, made, "ip,dso") == ["1000 (/app)"] * 4


def test_the_old_program_names_only_stacks_taken_inside_exec(box: Sandbox) -> None:
    made = Recording(Event(fields=USUAL_FIELDS | Field.CALLCHAIN))
    made.mmap2(1, PAGE, PAGE, "/old").comm(1, "new", is_exec=True).mmap2(1, 2 * PAGE, PAGE, "/new")
    made.sample(1, KERNEL_TEXT, mode=KERNEL, chain=[CONTEXT_KERNEL, KERNEL_TEXT, CONTEXT_USER, PAGE])
    made.sample(1, 2 * PAGE, chain=[CONTEXT_USER, 2 * PAGE, PAGE])
    assert script(box, made, "ip,dso") == ["ffffffff81000000 ([unknown])", "1000 (/old)", "2000 (/new)", "1000 ([unknown])"]


def test_anonymous_code_replaces_a_library_but_not_the_program(box: Sandbox) -> None:
    made = Recording().comm(1, "app", is_exec=True).mmap2(1, 2 * PAGE, PAGE, "/app").mmap2(1, 3 * PAGE, PAGE, "/lib.so")
    made.mmap2(1, PAGE, 3 * PAGE, "//anon").sample(1, PAGE).sample(1, 2 * PAGE).sample(1, 3 * PAGE)
    assert script(box, made, "ip,dso") == ["1000 (/tmp/perf-1.map)", "2000 (/app)", "3000 (/tmp/perf-1.map)"]


def test_bpf_programs_are_named_while_they_are_loaded(box: Sandbox) -> None:
    made = Recording()
    for name, removed in ("bpf_prog_1_first", 0), ("bpf_prog_1_first", 1), ("bpf_prog_2_second", 0):
        made.add_kernel(Type.KSYMBOL, made.pack("QIHH", KERNEL_TEXT, 64, 1, removed) + terminated(name), 1)
        made.sample(1, KERNEL_TEXT + 8, mode=KERNEL)
    assert [line.split()[1] for line in script(box, made, "ip,sym,symoff")] == [
        "bpf_prog_1_first+0x8", "[unknown]", "bpf_prog_2_second+0x8"]


def test_a_module_whose_size_reaches_over_a_bpf_program_leaves_it_its_name(box: Sandbox) -> None:
    def ksymbol(address: int, size: int, removed: int, name: str) -> None:
        made.add_kernel(Type.KSYMBOL, made.pack("QIHH", address, size, 1, removed) + terminated(name), 1)

    def sample_both() -> None:
        made.sample(1, module + 8, mode=KERNEL).sample(1, program + 8, mode=KERNEL)

    made, module = Recording(), KERNEL_TEXT + (1 << 30)
    program = module + 2 * PAGE
    ksymbol(program, 64, 0, "bpf_prog_1_near")
    made.mmap(-1, module, 4 * PAGE, "/lib/modules/wide.ko", mode=KERNEL)
    sample_both()
    ksymbol(module, 4 * PAGE, 1, "wide")
    sample_both()
    assert [line.split()[1] for line in script(box, made, "ip,dso")] == [
        "(/lib/modules/wide.ko)", "(bpf_prog_1_near)", "([unknown])", "(bpf_prog_1_near)"]


def test_lbr_call_stacks_follow_the_kernels_frames(box: Sandbox, reference_perf: str) -> None:
    made = Recording(Event(fields=USUAL_FIELDS | Field.CALLCHAIN | Field.BRANCH_STACK, branch_sample_type=LBR_CALL_STACK | 1))
    calls = made.words(2, 0x1200, 0x1100, 0, 0x1300, 0x1180, 0)
    made.comm(1, "app").mmap2(1, PAGE, PAGE, "/app")
    made.sample(1, KERNEL_TEXT, mode=KERNEL, chain=[CONTEXT_KERNEL, KERNEL_TEXT, CONTEXT_USER, 0x1100, 0x9999], rest=calls)
    assert script(box, made, "ip") == ["ffffffff81000000", "1100", "1200", "1300"]
    made.records.pop()
    made.sample(1, 0x1108, chain=[CONTEXT_USER, 0x1108, 0x9999], rest=calls)
    assert script(box, made, "ip") == box.run(reference_perf, "script", "-F", "ip").stdout.split() == ["1108", "1200", "1300"]


def test_branches_print_as_in_perf(box: Sandbox, reference_perf: str) -> None:
    made = Recording(Event(fields=USUAL_FIELDS | Field.BRANCH_STACK, branch_sample_type=8))
    made.comm(1, "app").mmap2(1, PAGE, PAGE, "/app", pgoff=3 * PAGE)
    made.sample(1, 0x1100, rest=made.words(2, 0x1200, 0x1100, 0x400072, 0x1300, 0x9000, 0x10000D))
    for fields in "pid,brstack", "ip,brstack,dso", "ip,brstackoff":
        assert "/P/-/-/7/CALL/" in script(box, made, fields)[0]
        assert box.run(reference_perf, "script", "-F", fields).stdout == box.idperf("script", "-F", fields).stdout


@pytest.mark.parametrize("command", ["report --stdio", "script", "export --format folded", "export --format pprof", "flamegraph -o -"])
def test_output_does_not_depend_on_the_number_of_threads(box: Sandbox, command: str) -> None:
    box.compile("app", "two_paths.c")
    box.record("-g", "-c", 20000, "sh", "-c", "./app one & ./app two; ls -R /usr/include >/dev/null; wait")
    outputs = {box.run("env", f"IDPERF_THREADS={threads}", "idperf", *command.split()).raw for threads in (1, 2, 7)}
    assert len(outputs) == 1 and len(outputs.pop()) > 1000


def test_a_page_with_too_many_paths_merges_the_narrow_ones_and_keeps_self_time(box: Sandbox) -> None:
    choose = random.Random(1)
    made = Recording(Event(fields=USUAL_FIELDS | Field.CALLCHAIN))
    for index in range(50):
        made.mmap2(1, (index + 1) * PAGE, PAGE, f"/{index}.so")
    for _ in range(8000):
        made.sample(1, PAGE, chain=[CONTEXT_USER, PAGE, *(choose.randrange(2, 51) * PAGE for _ in range(60))])
    (box / "perf.data").write_bytes(made.file())
    page = box.idperf("flamegraph", "-o", "-").stdout
    data = json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])
    assert 0.1 < data["mergedShare"] < 1 and data["widestMergedShare"] == 1 / 8000 and len(data["nodes"]) < 2 * 270000
    leaves = {data["strings"][data["labels"][6 * data["nodes"][2 * node + 1]]] for node in data["weights"][::5]}
    assert leaves == {"[0.so]"} and sum(data["weights"][3::5]) == 8000
