"""The programs that the benchmark profiles, and their recordings, made by perf."""

import os
import random
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

BUILD_ID = "-Wl,--build-id"  # not every GCC asks for one itself
LAYERS = 20
FUNCTIONS_PER_LAYER = 145
CALL_PATHS = 6000

DEEP_MAIN = """
static void *work(void *seconds)
{
	unsigned seed = 1;
	for (long rounds = *(double *)seconds * 2.9e5; rounds > 0; rounds--) {
		seed = seed * 1103515245 + 12345;
		unsigned path = (seed >> 8) %% %(paths)d;
		entries[path %% %(width)d](path * 2654435761u);
	}
	return nullptr;
}

int main(int argc, char **argv)
{
	double seconds = atof(argv[1]);
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], nullptr, work, &seconds);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], nullptr);
}
"""

REGEX_SOURCE = """
#include <regex>
bool matches(const std::string &text) { return std::regex_search(text, std::regex("a(b|c)+d")); }
"""

PYTHON_SOURCE = """
import json, re, sys, time
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    text = json.dumps([{"key": i, "value": str(i) * 3} for i in range(2000)])
    sorted(json.loads(text), key=lambda row: row["value"])
    re.findall(r"[0-9]+", text)
    fib(18)
"""

NODE_SOURCE = """
const zlib = require("zlib"), end = Date.now() + 1000 * process.argv[1];
while (Date.now() < end) {
	const rows = Array.from({ length: 5000 }, (_, index) => ({ key: index * 7919 % 5000, text: "row " + index }));
	const text = JSON.stringify(rows.sort((a, b) => a.key - b.key));
	JSON.parse(zlib.inflateSync(zlib.deflateSync(text)).toString().replace(/row (\\d+)/g, "$1 row"));
}
"""

CROWD_SOURCE = """
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
static void *work(void *unused)
{
	for (int i = 0; i < 300000; i++)
		__asm__ volatile("");
	return unused;
}
int main(int argc, char **argv)
{
	int self = open(argv[0], O_RDONLY);
	for (long i = atol(argv[2]); i > 0; i--) {
		pthread_t thread;
		if (argv[1][0] == 't' && !pthread_create(&thread, nullptr, work, nullptr))
			pthread_join(thread, nullptr);
		else /* munmap leaves no record, so to a reader all of these stay */
			munmap(mmap((char *)(1L << 40) + i * 8192, 4096, PROT_EXEC, MAP_PRIVATE, self, 0), 4096);
	}
}
"""

BIG_UNITS = 120
BIG_UNIT = """
#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>
namespace UNIT {
template <int N> struct Key {
	long value;
	bool operator<(const Key &other) const { return value < other.value; }
};
template <int N> [[gnu::noinline]] long run(long seed)
{
	std::map<Key<N>, std::string> names;
	std::vector<Key<N>> keys;
	for (long i = 0; i < 200; i++)
		keys.push_back({ (seed + i) * 2654435761 % 1009 });
	std::sort(keys.begin(), keys.end());
	for (const auto &key : keys)
		names[key] += std::to_string(key.value);
	if constexpr (N > 0)
		return names.size() + run<N - 1>(seed + 1) + 1;
	return names.size();
}
}
extern "C" long UNIT_run(long seed) { return UNIT::run<11>(seed); }
"""


def deep_source() -> str:
    """A program whose functions call each other in layers, along a fixed set of paths."""
    choose = random.Random(1)
    lines = ["#include <pthread.h>", "#include <stdlib.h>"]
    for layer in reversed(range(LAYERS)):
        for index in range(FUNCTIONS_PER_LAYER):
            if layer == LAYERS - 1:
                body = 'for (int i = 0; i < 4000; i++) __asm__ volatile("");'
            else:
                left, right = (f"f{layer + 1}_{choose.randrange(FUNCTIONS_PER_LAYER)}" for _ in range(2))
                body = f'if (path >> {layer} & 1) {left}(path); else {right}(path); __asm__ volatile("");'
            lines.append(f"[[gnu::noinline]] void f{layer}_{index}(unsigned path) {{ {body} }}")
    entries = ", ".join(f"f0_{index}" for index in range(FUNCTIONS_PER_LAYER))
    lines.append(f"static void (*const entries[])(unsigned) = {{ {entries} }};")
    return "\n".join(lines) + DEEP_MAIN % {"paths": CALL_PATHS, "width": FUNCTIONS_PER_LAYER}


def deep_command(folder: Path, scale: float) -> list[str]:
    program = folder / "deep"
    if not program.exists():
        (folder / "deep.c").write_text(deep_source())
        subprocess.run(["gcc", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread", BUILD_ID, "deep.c", "-o", "deep"],
                       cwd=folder, check=True)
    return [str(program), str(24 * scale)]


def build_command(folder: Path, scale: float) -> list[str]:
    source = folder / "regex.cc"
    source.write_text(REGEX_SOURCE)
    loop = f"while $0 -O2 -pipe -c {shlex.quote(str(source))} -o /dev/null; do :; done"
    compilers = (f"timeout {25 * scale} sh -c {shlex.quote(loop)} {name} &" for name in ("g++", "clang++-22"))
    return ["sh", "-c", " ".join(compilers) + " wait"]


def churn_command(folder: Path, scale: float) -> list[str]:
    return ["sh", "-c", f"for i in $(seq {int(12000 * scale)}); do ls / | sort; done >/dev/null"]


def dwarf_command(folder: Path, scale: float) -> list[str]:
    return ["/usr/bin/python3", "-c", PYTHON_SOURCE, str(10 * scale)]


def big_command(folder: Path, scale: float) -> list[str]:
    """A C++ program with over 100 MB of DWARF: one template-heavy object, linked many times under other names."""
    program = folder / "big"
    if not program.exists():
        (folder / "unit.cc").write_text(BIG_UNIT.replace("UNIT", "unit000"))
        subprocess.run(["g++", "-O2", "-g", "-fno-omit-frame-pointer", "-c", "unit.cc"], cwd=folder, check=True)
        template = (folder / "unit.o").read_bytes()
        units = [f"unit{index:03}" for index in range(BIG_UNITS)]
        for unit in units:
            (folder / f"{unit}.o").write_bytes(template.replace(b"unit000", unit.encode()))
        declarations = "".join(f'extern "C" long {unit}_run(long);\n' for unit in units)
        calls = " ".join(f"{unit}_run(i);" for unit in units)
        (folder / "big.cc").write_text(
            f"#include <cstdlib>\n#include <ctime>\n{declarations}int main(int, char **argv) {{\n"
            f"for (long i = 0; clock() < atof(argv[1]) * CLOCKS_PER_SEC; i++) {{ {calls} }} }}\n")
        subprocess.run(["g++", "-O1", "-g", "-fno-omit-frame-pointer", BUILD_ID, "big.cc", "-o", "big",
                        *(f"{unit}.o" for unit in units)], cwd=folder, check=True)
        for unit in units:
            (folder / f"{unit}.o").unlink()
    return [str(program), str(scale)]


def go_command(folder: Path, scale: float) -> list[str]:
    return ["env", f"GOCACHE={folder / 'go-cache'}", "go", "build", "-a", "fmt"]


def node_command(folder: Path, scale: float) -> list[str]:
    return ["node", "-e", NODE_SOURCE, str(10 * scale)]


def gdb_command(folder: Path, scale: float) -> list[str]:
    reading = "gdb -nx -batch -readnow -ex 'info functions' -ex 'info types' /usr/bin/python3"
    return ["sh", "-c", f"for i in $(seq {int(3 * scale)}); do {reading}; done >/dev/null"]


def crowd_command(folder: Path, kind: str, count: float) -> list[str]:
    (folder / "crowd.c").write_text(CROWD_SOURCE)
    subprocess.run(["gcc", "-O1", "-g", "-fno-omit-frame-pointer", "-pthread", BUILD_ID, "crowd.c", "-o", "crowd"],
                   cwd=folder, check=True)
    return [str(folder / "crowd"), kind, str(int(count))]


@dataclass(frozen=True)
class Workload:
    name: str
    flags: str
    command: Callable[[Path, float], list[str]]
    piped: bool = False

    def recording(self, perf: str, folder: Path, scale: float) -> Path:
        """Records the workload at `scale` times its usual length, unless that is already done."""
        path = folder / (f"{self.name}.data" if scale == 1 else f"{self.name}-x{scale}.data")
        if not path.exists():
            partial = path.with_suffix(".partial")
            words = [perf, "record", "-q", "--no-bpf-event", "-m", "2048", "-e", "cpu-clock", *self.flags.split(),
                     "-o", "-" if self.piped else str(partial), "--", *self.command(folder, scale)]
            with open(partial if self.piped else os.devnull, "wb") as output:
                subprocess.run(words, check=True, stdout=output)
            partial.rename(path)
        return path


DEEP = Workload("deep", "-F 25000 -g", deep_command)
BUILD = Workload("build", "-a -F 20000 -g", build_command)
CHURN = Workload("churn", "--no-buildid-mmap -B -F 10000 -g", churn_command)
DWARF = Workload("dwarf", "-F 2000 --call-graph dwarf", dwarf_command)
BIG = Workload("big", "-F 10000 -g", big_command)

GO = Workload("go", "-F 5000 -g --sample-cpu", go_command)
# Each needs the program of its name.
PROGRAMS = {
    "go": Workload("go-long", "-F 20000 -g", lambda folder, scale: [*go_command(folder, scale), "net/http"]),
    "node": Workload("node", "-F 20000 -g", node_command),
    "gdb": Workload("gdb", "-F 20000 -g", gdb_command),
}
SHAPES = [
    Workload("go-pipe", GO.flags, go_command, piped=True),
    Workload("go-zstd", f"{GO.flags} -z", go_command),
    Workload("go-directory", f"{GO.flags} --threads", go_command),
    Workload("100000-mappings", "-F 10000 -g", lambda folder, scale: crowd_command(folder, "mappings", 1e5 * scale)),
    Workload("10000-threads", "-F 10000 -g", lambda folder, scale: crowd_command(folder, "threads", 1e4 * scale)),
    Workload("tiny", "-g", lambda folder, scale: ["ls", "-R", "/etc"]),
]
