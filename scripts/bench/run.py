"""Times idperf beside the newest perf, and prints Markdown tables. Documentation/performance.md has the method."""

import argparse
import os
import re
import shlex
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence

from measure import Cost, format_seconds, measure, run_once, seconds_to_screen
from workloads import BIG, BUILD, CHURN, DEEP, DWARF, GO, PROGRAMS, SHAPES, Workload

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = [DEEP, BUILD, CHURN, DWARF]
SMALL = 0.01
OUTPUT = "output.tmp"


@dataclass(frozen=True)
class Job:
    """A command that reads FILE, and what perf does for the same end if that differs."""

    ours: str
    target: float
    theirs: Optional[str] = None


JOBS = [
    Job("report --stat", 3),
    Job("report --stdio --no-children -g none", 10),
    Job("report --stdio", 25),
    Job("script", 15),
    Job("buildid-list --with-hits", 20),
    Job(f"inject -b -o {OUTPUT}", 15),
    Job(f"inject --buildid-mmap2 -o {OUTPUT}", 15, f"inject --mmap2-buildid-all -o {OUTPUT}"),
    Job("annotate --stdio SYMBOL", 10),
    Job(f"flamegraph -o {OUTPUT}", 20, "script"),
    Job("export --format folded", 20, "script"),
    Job("export --format pprof", 20, "script"),
    Job("diff FILE FILE", 10),
]

SHAPE_JOBS = [job for job in JOBS if job.ours.split()[0] in ("report", "script", "buildid-list") or "-b" in job.ours.split()]
FLAT = "report --stdio --no-children -g none"
MODES = [
    *(f"{FLAT} -s {key}" for key in "comm pid cpu dso sym symoff srcfile srcline".split()),
    *(f"report --stdio -g {mode}" for mode in "graph,callee flat fractal folded none".split()),
    *(f"report --stdio {words}" for words in ("-s parent", "--hierarchy", "--no-inline", "--max-stack 4", "--comms compile",
                                              "--dsos compile", "-S runtime.mallocgc", "--cpu 0", "--time 10%/2")),
    "report --header-only", "report -D", "script -G", "script -F +srcline", "script --show-mmap-events",
    "script --comms link", "buildid-list", "evlist -v", f"inject -o {OUTPUT}", f"inject -B -o {OUTPUT}",
    f"inject --buildid-all -o {OUTPUT}", "buildid-cache -M FILE",
]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def comparison(theirs: Cost, ours: Cost) -> str:
    return f"{format_seconds(theirs.seconds)} / {format_seconds(ours.seconds)} = **{theirs.seconds / ours.seconds:.1f}x**"


def title_of(words: str) -> str:
    return f"`{words.replace(f' -o {OUTPUT}', '')}`"


def evict(path: Path) -> None:
    remove_output()
    with open(path, "rb") as file:
        os.fdatasync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def remove_output() -> None:
    for path in Path().glob(OUTPUT + "*"):
        path.unlink()


class Bench:
    def __init__(self, idperf: str, perf: str, pattern: str) -> None:
        self.idperf, self.perf, self.pattern = idperf, perf, pattern
        self.peer_costs: dict[tuple[str, Path], Cost] = {}

    def wants(self, name: str) -> bool:
        return bool(re.search(self.pattern, name))

    def recording(self, workload: Workload, scale: float = 1) -> Path:
        return workload.recording(self.perf, Path.cwd(), scale)

    def output(self, *words: object) -> str:
        return subprocess.run([self.idperf, *map(str, words)], check=True, capture_output=True, text=True).stdout

    def hottest_symbol(self, path: Path) -> str:
        """The hottest C function of a program or library."""
        table = self.output("report", "-i", path, "--stdio", "--no-children", "-g", "none", "-s", "sym")
        return str(re.findall(r"\[\.\] (?!0x)(\w+) *(?:- +- *)?$", table, re.MULTILINE)[0])

    def time(self, tool: str, words: str, path: Path) -> Cost:
        if "SYMBOL" in words:
            words = words.replace("SYMBOL", self.hottest_symbol(path))
        if path.is_file():
            run_once(["cat", str(path)])
        words = words.replace("FILE", path.name) if "FILE" in words else f"{words} -i {path.name}"
        return measure([tool, *shlex.split(words)], remove_output)

    def time_perf(self, words: str, path: Path) -> Cost:
        if (words, path) not in self.peer_costs:
            self.peer_costs[words, path] = self.time(self.perf, words, path)
        return self.peer_costs[words, path]

    def compare(self, job: Job, path: Path) -> tuple[Cost, Cost]:
        return self.time_perf(job.theirs or job.ours, path), self.time(self.idperf, job.ours, path)

    def reading(self, title: str, scale: float, workloads: list[Workload]) -> None:
        jobs = [job for job in JOBS if self.wants(f"{title} {job.ours}")]
        if not jobs or not workloads:
            return
        paths = [self.recording(workload, scale) for workload in workloads]
        names = [f"{workload.name} ({path.stat().st_size / 2**20:.3g} MB)" for workload, path in zip(workloads, paths)]
        # The large C++ program stays out of the mean: perf is so slow on it that it would hide the others.
        count = len(workloads) - (BIG in workloads)
        print_heading(f"{title} recordings", "Command", "Target", "Mean", *names)
        for job in jobs:
            pairs = [self.compare(job, path) for path in paths]
            mean = statistics.geometric_mean(theirs.seconds / ours.seconds for theirs, ours in pairs[:count])
            print_row(title_of(job.ours), f"{job.target:g}x" if scale == 1 else "2x", f"**{mean:.1f}x**", *(
                comparison(theirs, ours) + (f"; {theirs.megabytes:.0f} / {ours.megabytes:.0f} MB" if scale == 1 else "")
                for theirs, ours in pairs))

    def shapes(self) -> None:
        paths = [self.recording(workload) for workload in SHAPES]
        print_heading("Other shapes of input", "Input", *(title_of(job.ours) for job in SHAPE_JOBS))
        for workload, path in zip(SHAPES, paths):
            # perf's inject copies compressed records unread, and fails on a directory.
            print_row(workload.name, *("perf cannot" if "inject" in job.ours and workload.name in ("go-zstd", "go-directory")
                                       else comparison(*self.compare(job, path)) for job in SHAPE_JOBS))
        path = self.recording(GO)
        print_row("go, not in the page cache", *(comparison(*(
            measure([tool, *job.ours.split(), "-i", path.name], lambda: evict(path))
            for tool in (self.perf, self.idperf))) for job in SHAPE_JOBS))

    def modes(self) -> None:
        print_heading("Other modes, on go", "Command", "perf / idperf")
        for words in MODES:
            print_row(title_of(words), comparison(*self.compare(Job(words, 2), self.recording(GO))))

    def record_costs(self, tool: str, workload: Workload, scale: float) -> list[float]:
        """The workload's time, the wait after it, the recorder's CPU time, and its LOST records."""
        timed = ["bash", "-c", f'start=$EPOCHREALTIME; "$@"; echo $start $EPOCHREALTIME >{OUTPUT}.times', "bash",
                 *workload.command(Path.cwd(), scale)]
        rate = re.findall(r"-F (\d+)", workload.flags)[0]
        remove_output()
        cost = run_once([tool, "record", "--no-bpf-event", "-e", "cpu-clock", "-F", rate, "-g", "-o", OUTPUT, *timed])
        start, end = map(float, Path(f"{OUTPUT}.times").read_text().split())
        lost = re.findall(r" LOST events: +(\d+)", self.output("report", "--stat", "-i", OUTPUT)) or [0]
        return [end - start, cost.ended - end, cost.own_cpu_seconds, float(lost[0])]

    def recording_costs(self) -> None:
        print_heading("Recording: perf / idperf", "Program", "Pairs of runs", "Time over perf's", "Its time",
                      "Wait after it", "Recorder's CPU time", "LOST records")
        for workload, scale, count in (DEEP, 0.01, 31), (DEEP, 0.1, 21), (CHURN, 0.02, 41):
            # In turns, and mostly in many short runs, so that a slow spell of the machine falls on both.
            rounds = [[self.record_costs(tool, workload, scale) for tool in (self.perf, self.idperf)] for _ in range(count)]
            excess = statistics.median(ours[0] / theirs[0] - 1 for theirs, ours in rounds)
            medians = [[statistics.median(costs[tool][column] for costs in rounds) for tool in (0, 1)]
                       for column in range(4)]
            print_row(f"{workload.name} x {scale}", count, f"{excess:+.1%}",
                      *(" / ".join(map(format_seconds, pair)) for pair in medians[:3]),
                      " / ".join(f"{count:.0f}" for count in medians[3]))

    def pair(self, name: str, target: str, theirs: Sequence[object], ours: Sequence[object]) -> None:
        costs = [measure(list(map(str, command)), remove_output) for command in (theirs, ours)]
        print_row(name, *(format_seconds(cost.seconds) for cost in costs),
                  f"**{costs[0].seconds / costs[1].seconds:.1f}x**", target)

    def record_true(self) -> None:
        words = ["record", "--no-bpf-event", "-o", OUTPUT, "true"]
        self.pair("`record true`", "4x", [self.perf, *words], [self.idperf, *words])

    def samply(self) -> None:
        name, path = "dwarf: `samply import` / `script --no-inline`", self.recording(DWARF)
        if shutil.which("samply"):
            self.pair(name, "2x", ["samply", "import", "--save-only", "-o", OUTPUT, path],
                      [self.idperf, "script", "--no-inline", "-i", path])
        else:
            print_row(name, "skipped: samply is not installed", "", "", "2x")

    def browser(self) -> None:
        for workload in WORKLOADS:
            path = self.recording(workload)
            text = self.time(self.idperf, "report --stdio", path).seconds
            screen = statistics.median(seconds_to_screen([self.idperf, "report", "-i", path.name], b"%") for _ in range(5))
            print_row(f"{workload.name}, idperf alone: `report --stdio` / the browser's first screen",
                      format_seconds(text), format_seconds(screen), f"**{text / screen:.1f}x**", "1x")

    def scaling(self) -> None:
        for words in "report --stdio", "script":
            large, usual = (self.time(self.idperf, words, self.recording(DEEP, scale)) for scale in (10, 1))
            print_row(f"`{words}`, idperf alone: deep x 10 / deep",
                      *(f"{format_seconds(cost.seconds)}, {cost.megabytes:.0f} MB" for cost in (large, usual)),
                      f"**{large.seconds / usual.seconds:.1f}x**", "at most 11x")

    def archive(self) -> None:
        # perf archive is a shell script that calls perf, and Debian ships it apart from the program.
        script = next(Path(self.perf).parent.glob("root/usr/lib*/perf-core/perf-archive"))
        environment = ["env", f"PATH={Path(self.perf).parent}:{os.environ['PATH']}", f"PERF_BUILDID_DIR={Path.home()}/.debug"]
        for workload in DWARF, BUILD:
            path = self.recording(workload, SMALL)
            self.pair(f"{workload.name} x {SMALL}: `archive`, ours to `.tar.zst`", "5x", [*environment, "bash", script, path],
                      [self.idperf, "archive", "-o", f"{OUTPUT}.tar.zst", path])

    def cache_list(self) -> None:
        cache = Path("large-cache").resolve()
        if not cache.exists():
            program = Path("/bin/true").read_bytes()
            original = bytes.fromhex(self.output("buildid-list", "-i", "/bin/true").strip())
            for index in range(10000):
                build_id = (index * 0x9E3779B97F4A7C15F39CC0605CEDC8341082276B + 1) % 2**160
                name = f"{build_id:040x}"
                folder = cache / f"usr/bin/program{index}" / name
                folder.mkdir(parents=True)
                (folder / "elf").write_bytes(program.replace(original, bytes.fromhex(name)))
                (cache / ".build-id" / name[:2]).mkdir(parents=True, exist_ok=True)
                (cache / ".build-id" / name[:2] / name[2:]).symlink_to(Path("../..") / folder.relative_to(cache))
        words = ["--buildid-dir", str(cache), "buildid-cache", "-l"]
        self.pair("`buildid-cache -l`, 10,000 entries", "2x", [self.perf, *words], [self.idperf, *words])

    def version(self) -> None:
        self.pair("`version`", "under 3 ms", [self.perf, "version"], [self.idperf, "version"])

    def run(self) -> None:
        self.reading("Large", 1, [*WORKLOADS, BIG])
        self.reading("Small", SMALL, WORKLOADS)
        self.reading("Other programs'", 1, [workload for program, workload in PROGRAMS.items() if shutil.which(program)])
        for program in PROGRAMS:
            if not shutil.which(program) and self.wants("Other programs'"):
                print(f"\n{program} is skipped: it is not installed")
        if self.wants("shapes"):
            self.shapes()
        if self.wants("modes"):
            self.modes()
        if self.wants("recording"):
            self.recording_costs()
        others: list[Callable[[], None]] = [self.record_true, self.samply, self.browser, self.scaling, self.archive,
                                            self.cache_list, self.version]
        if chosen := [other for other in others if self.wants(f"other {other.__name__}")]:
            print_heading("Other commands", "What", "Peer", "idperf", "Ratio", "Target")
            for other in chosen:
                other()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("idperf", type=Path)
    parser.add_argument("pattern", nargs="?", default="",
                        help='only rows whose names match: "Large script", "modes", "recording", "other archive"')
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "bench", help="where the recordings are kept")
    arguments = parser.parse_args()
    perf = os.environ.get("REFERENCE_PERF") or subprocess.run(
        [ROOT / "scripts" / "fetch-perf"], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    bench = Bench(str(arguments.idperf.resolve()), perf, arguments.pattern)

    (arguments.folder / "home").mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    os.environ.update(HOME=str(Path("home").resolve()), DEBUGINFOD_URLS="", LC_ALL="C.UTF-8")
    bench.run()
    remove_output()


if __name__ == "__main__":
    main()
