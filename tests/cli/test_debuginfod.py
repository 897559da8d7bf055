"""Downloads: from the real server by the steps of Documentation/debuginfod.md, and from servers that misbehave."""

import http.server
import re
import shlex
import shutil
import signal
import threading
from pathlib import Path
from typing import Iterator

import pytest

from harness import ROOT, TIMEOUT_SECONDS, Sandbox, need, need_root, wait_until
from perfdata import Recording

MANUAL = (ROOT / "Documentation" / "debuginfod.md").read_text()
UNTIL_SCANNED = """
import time, urllib.request
wanted = {'thread_work_total{role="traverse"} 1', 'thread_work_pending{role="scan"} 0', 'thread_busy{role="scan"} 0'}
while True:
    try:
        if wanted <= set(urllib.request.urlopen("http://localhost:8002/metrics").read().decode().splitlines()):
            break
    except OSError:
        pass
    time.sleep(0.05)
"""


def manual_lines(pattern: str) -> str:
    lines = re.findall(rf"^    ({pattern}.*)$", MANUAL, re.MULTILINE)
    assert lines
    return "\n".join(lines)


@pytest.mark.parametrize("served", ["builds", "caches"])
def test_the_manuals_steps_work_with_the_real_server(box: Sandbox, served: str) -> None:
    need_root()
    need("debuginfod", "ip", "unshare")
    box.spinner("app", "ran")
    box.record("./app", "40")
    box.shell("mkdir builds caches; mv app builds; mv ~/.debug caches/host")
    shutil.rmtree(box / ("caches" if served == "builds" else "builds"))
    assert "ran" not in box.shares()
    # The server listens on every address, so it gets a network of its own, and ends with its pid namespace.
    steps = f"""set -e; ip link set lo up
        {manual_lines(f"debuginfod -F -d {served}")} >server.log 2>&1 &
        python3 -c {shlex.quote(UNTIL_SCANNED)}
        {manual_lines("export DEBUGINFOD_URLS")}
        {manual_lines("idperf report")}
        {manual_lines("idperf buildid-cache")}"""
    result = box.run("unshare", "--net", "--pid", "--kill-child", "--mount-proc", "bash", "-c", steps)
    assert re.search(r"\] ran\b", result.stdout)
    shutil.rmtree(box.home / ".cache")
    assert "ran" in box.shares()


class Server(http.server.ThreadingHTTPServer):
    """Serves `files` on the loopback address, or with `silent` keeps every client waiting."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.files: dict[str, bytes] = {}
        self.requests: list[str] = []
        self.silent = False
        self.ending = threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self.server.requests.append(self.path)
        if self.server.silent:
            self.server.ending.wait()
        elif body := self.server.files.get(self.path):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        else:
            self.send_error(404)


@pytest.fixture
def server(box: Sandbox) -> Iterator[Server]:
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        box.env["DEBUGINFOD_URLS"] = running.url
        yield running
        running.ending.set()
        running.shutdown()


def record_elsewhere(box: Sandbox, hit: list[str], unhit: str = "ee" * 20) -> None:
    made = Recording().mmap2(7, 0x1000, 0x1000, "/gone/unhit", build_id=unhit)
    for number, build_id in enumerate(hit, 1):
        made.mmap2(7, number << 20, 0x8000, f"/gone/lib{number}.so", build_id=build_id)
        for offset in range(0, 0x2000, 16):
            made.sample(7, (number << 20) + offset)
    (box / "perf.data").write_bytes(made.file())


def test_only_what_the_samples_need_is_fetched(box: Sandbox, server: Server) -> None:
    build_id = box.build_id(box.spinner("app", "ran"))
    box.shell("objcopy --only-keep-debug app app.dbg; strip app")
    server.files = {f"/buildid/{build_id}/executable": (box / "app").read_bytes(),
                    f"/buildid/{build_id}/debuginfo": (box / "app.dbg").read_bytes()}
    record_elsewhere(box, [build_id])
    assert "ran" not in box.shares("--no-debuginfod") and not server.requests
    assert "ran" in box.shares()
    assert sorted(server.requests) == sorted(server.files)


@pytest.mark.parametrize("impostor", ["other", "text"])
def test_a_download_is_verified(box: Sandbox, server: Server, impostor: str) -> None:
    build_id = box.build_id(box.spinner("app", "ran"))
    box.spinner("other", "never_ran")
    (box / "text").write_text("hello")
    server.files = {f"/buildid/{build_id}/{kind}": (box / impostor).read_bytes()
                    for kind in ("executable", "debuginfo")}
    record_elsewhere(box, [build_id])
    assert "never_ran" not in box.shares()
    box.idperf("buildid-cache", "-a", "perf.data", status=1)
    assert not list(box.cache.glob("**/elf")) and not list(box.cache.glob("**/debug"))
    server.files[f"/buildid/{build_id}/executable"] = (box / "app").read_bytes()
    assert "ran" in box.shares()


def test_a_silent_server_is_waited_for_once(box: Sandbox, server: Server) -> None:
    server.silent = True
    box.env.update(DEBUGINFOD_TIMEOUT="1", IDPERF_THREADS="1")
    record_elsewhere(box, [f"{number:02x}" * 20 for number in range(1, 21)])
    assert box.idperf("report", "--stdio").stderr.count("cannot download") == 1
    assert len(server.requests) == 1
    box.idperf("diff", "perf.data", "perf.data")
    assert len(server.requests) == 2


def test_a_silent_server_does_not_hide_a_live_one(box: Sandbox, server: Server) -> None:
    server.silent = True
    build_id = box.build_id(box.spinner("app", "ran"))
    box.run("install", "-D", "app", f"served/buildid/{build_id}/executable")
    box.env.update(DEBUGINFOD_TIMEOUT="1", IDPERF_THREADS="1", DEBUGINFOD_URLS=f"{server.url} file://{box / 'served'}")
    record_elsewhere(box, [*(f"{number:02x}" * 20 for number in range(1, 9)), build_id])
    result = box.idperf("report", "--stdio")
    assert "] ran" in result.stdout and result.stderr.count(f"cannot download from '{server.url}'") == 1
    assert len(server.requests) == 2


def test_ctrl_c_ends_a_download(box: Sandbox, server: Server) -> None:
    server.silent = True
    box.env["DEBUGINFOD_TIMEOUT"] = str(10 * TIMEOUT_SECONDS)
    record_elsewhere(box, ["ab" * 20])
    process = box.start("env", "--default-signal=INT", "idperf", "report", "--stdio", "-i", "perf.data")
    wait_until(lambda: server.requests, "it asks")
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT


def test_the_client_is_not_even_loaded_without_a_server(box: Sandbox, tmp_path: Path) -> None:
    record_elsewhere(box, ["ab" * 20])
    box.env["LD_DEBUG"] = "files"
    assert "libdebuginfod" not in box.idperf("report", "--stdio").stderr
    assert "libdebuginfod" in box.idperf("report", "--stdio", f"--debuginfod=file://{tmp_path}").stderr


def test_caching_a_recording_fetches_the_lines_of_a_local_binary(box: Sandbox, server: Server) -> None:
    need("objdump")
    build_id = box.build_id(box.spinner("app", "ran"))
    box.shell("objcopy --only-keep-debug app app.dbg; strip --strip-debug app")
    server.files = {f"/buildid/{build_id}/debuginfo": (box / "app.dbg").read_bytes()}
    box.record("./app", "40")
    box.idperf("buildid-cache", "-a", "perf.data")
    assert f"/buildid/{build_id}/executable" not in server.requests
    assert "sum++" in box.idperf("annotate", "--no-debuginfod", "ran").stdout


@pytest.mark.parametrize("word", ["system", "off", "False", "true"])
def test_a_setting_is_not_taken_for_a_host(box: Sandbox, word: str) -> None:
    need_root()
    record_elsewhere(box, ["ab" * 20])
    (box.home / ".perfconfig").write_text(f"[buildid-cache]\ndebuginfod = {word}\n")
    for option in list[str](), [f"--debuginfod={word}"]:
        result = box.run("unshare", "--net", "env", "LD_DEBUG=files", "idperf", "report", "--stdio", *option)
        assert "libdebuginfod" not in result.stderr
