"""The recorder keeps the exact binaries that ran, whatever happens to them."""

import os
import shutil
import signal
import stat
from pathlib import Path

import pytest

from capturing import (LIBRARY, NO_ID, SHARED_ID, assert_named, cache_files, copies_of, need_namespaces, offset_of,
                       overwrite, pad)
from harness import IDPERF, Result, Sandbox, Word, need_root, wait_until
from recorder import finish, step_while_stopped

IDS = pytest.mark.parametrize("flag", ["-Wl,--build-id", NO_ID, SHARED_ID, "-Wl,--build-id=0x" + "c3" * 32],
                              ids=["own-id", "no-id", "shared-id", "long-id"])


@IDS
@pytest.mark.parametrize("replace", ["cp", "mv", "rm app; cp"])
def test_two_builds_at_one_path(box: Sandbox, flag: str, replace: str) -> None:
    for output, function in ("app", "first"), ("new", "second"), ("last", "never_ran"):
        box.spinner(output, function, flag)
    box.record("sh", "-c", f"./app 100; {replace} new app; ./app 100; {replace} last app")
    assert_named(box, "first", "second")


@pytest.mark.parametrize("options", ["-z -o perf.data", "-o - >perf.data", "-z -o - >perf.data", "--no-buildid-mmap -o perf.data"])
def test_every_form_of_output(box: Sandbox, options: str) -> None:
    box.spinner("app", "first", NO_ID)
    box.spinner("new", "second", NO_ID)
    box.shell(f"idperf record -e cpu-clock {options} sh -c './app 100; cp new app; ./app 100; rm app new'")
    assert_named(box, "first", "second")


def test_a_pipe_has_fingerprints_before_it_ends_a_round(box: Sandbox) -> None:
    box.spinner("app", "ran", NO_ID)
    script = box.shell("idperf record -e cpu-clock -o - sh -c '(sleep 0.1; rm app) & ./app 700' | "
                       "idperf script -i - -F ip,sym,dso").stdout
    in_app = [line for line in script.splitlines() if "/app" in line]
    assert in_app and sum(" ran " in line for line in in_app) > 0.9 * len(in_app)


def test_only_what_was_hit_is_cached(box: Sandbox) -> None:
    box.compile("host", "plugin_host.c")
    used, idle = (box.spinner(f"{name}.so", name, *LIBRARY).read_bytes() for name in ("used", "idle"))
    steps = "./host", "load:./idle.so", "load:./used.so", "run:100"
    box.record("-c", 20_000_000, *steps)
    assert copies_of(box, used) and not copies_of(box, idle)
    box.record("--buildid-all", *steps)
    assert len(copies_of(box, idle)) == 1


@pytest.mark.parametrize("mode", ["fp", "dwarf"])
def test_a_caller_is_a_hit(box: Sandbox, mode: str) -> None:
    box.spinner("libspin.so", "ran", *LIBRARY)
    (box / "caller.c").write_text("void spin(long); int main(void) { spin(100); return 0; }")
    omit = ["-fomit-frame-pointer"] if mode == "dwarf" else []
    caller = box.compile("caller", box / "caller.c", "-L.", "-lspin", "-Wl,-rpath,$ORIGIN", *omit)
    box.record("--call-graph", mode, "-c", 10_000_000, "./caller")
    assert copies_of(box, caller.read_bytes())


def test_entries_are_copies_that_perf_uses(box: Sandbox, perf: str) -> None:
    app = box.spinner("app", "ran")
    box.record("./app")
    [copy] = copies_of(box, app.read_bytes())
    assert not copy.samefile(app)
    overwrite(box.spinner("other", "never_ran"), app)
    assert box.shares(tool=perf)["ran"] > 50


def test_the_vdso_and_kallsyms_are_cached(box: Sandbox) -> None:
    need_root()
    box.record("true")
    assert {"vdso", "kallsyms"} <= {path.name for path in cache_files(box.cache)}


def test_a_vmlinux_is_cached_once_unless_that_is_turned_off(box: Sandbox) -> None:
    need_root()
    kernel_id = box.idperf("buildid-list", "-k").stdout.strip()
    vmlinux = box.spinner("vmlinux", "in_kernel", f"-Wl,--build-id=0x{kernel_id}").read_bytes()
    in_kernel = "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=300"
    (box.home / ".perfconfig").write_text("[symbol]\ncache_vmlinux = off\n")
    box.record(*in_kernel)
    assert not copies_of(box, vmlinux)
    (box.home / ".perfconfig").unlink()
    box.record(*in_kernel)
    [copy] = copies_of(box, vmlinux)
    inode = copy.stat().st_ino
    box.record(*in_kernel)
    assert copy.stat().st_ino == inode and (copy.parent / "kallsyms").exists()


@pytest.mark.parametrize("option", ["-N", "-B"])
def test_without_the_cache_fingerprints_still_refuse_another_build(box: Sandbox, option: str) -> None:
    app = box.spinner("app", "ran", SHARED_ID)
    box.record(option, "./app")
    assert not [path for path in cache_files(box.cache) if ".idperf" not in path.parts]
    assert_named(box, "ran")
    overwrite(box.spinner("other", "never_ran", SHARED_ID, "-O0"), app)
    assert not {"ran", "never_ran"} & set(box.shares())


def test_ids_go_into_the_header_without_buildid_mmap(box: Sandbox, perf: str) -> None:
    app = box.spinner("app", "ran")
    app_id = box.build_id(app)
    box.record("--no-buildid-mmap", "./app")
    app.unlink()
    assert f"{app_id} {app}" in box.run(perf, "buildid-list").stdout
    assert box.shares(tool=perf)["ran"] > 50


def test_a_removed_entry_is_cached_again(box: Sandbox) -> None:
    content = box.spinner("app", "ran").read_bytes()
    box.record("./app", 100)
    box.record("./app", 100)
    [copy] = copies_of(box, content)
    copy.unlink()
    box.record("./app", 100)
    assert copies_of(box, content)


@IDS
def test_two_plugins_at_one_path_and_address(box: Sandbox, flag: str) -> None:
    box.compile("host", "plugin_host.c")
    for output, function in ("plugin.so", "first"), ("new.so", "second"), ("last.so", "never_ran"):
        box.spinner(output, function, flag, *LIBRARY)
    cycle = "load:./plugin.so", "run:100", "unload"
    box.record("./host", *cycle, "shell:cp new.so plugin.so", *cycle, "shell:cp last.so plugin.so")
    assert_named(box, "first", "second")


def test_a_plugin_in_memory(box: Sandbox) -> None:
    box.compile("host", "plugin_host.c")
    box.spinner("plugin.so", "ran", NO_ID, *LIBRARY)
    box.record("./host", "memfd:plugin.so", "shell:rm plugin.so", "run:100")
    assert_named(box, "ran")


def record_attached(box: Sandbox, *steps: str) -> None:
    """Attaches to a plugin host that has taken these steps, while it runs its plugin."""
    host = box.start(box.compile("host", "plugin_host.c"), *steps, "wait", "run:60000")
    assert host.stdout and host.stdout.readline() == b"waiting\n"
    box.record("-p", host.pid, "--", "sh", "-c", f"echo >/proc/{host.pid}/fd/0; sleep 0.3")
    host.kill()


@IDS
def test_attaching_after_an_upgrade(box: Sandbox, flag: str) -> None:
    need_root()
    box.spinner("plugin.so", "ran", flag, *LIBRARY)
    box.spinner("new.so", "never_ran", flag, *LIBRARY)
    record_attached(box, "load:./plugin.so", "shell:mv new.so plugin.so")
    assert_named(box, "ran")


@pytest.mark.parametrize("protection", ["rx", "rwx"])
def test_moved_text_keeps_its_names(box: Sandbox, protection: str) -> None:
    box.compile("host", "plugin_host.c")
    box.spinner("plugin.so", "ran", *LIBRARY)
    box.record("./host", "load:./plugin.so", f"move:{protection}", "run:150", "shell:rm plugin.so")
    assert_named(box, "ran")


def test_text_moved_before_attaching_keeps_its_names(box: Sandbox) -> None:
    box.spinner("plugin.so", "ran", *LIBRARY)
    record_attached(box, "load:./plugin.so", "move:rx")
    assert_named(box, "ran")


def test_new_code_does_not_inherit_an_unloaded_librarys_names(box: Sandbox) -> None:
    box.compile("host", "plugin_host.c")
    box.spinner("plugin.so", "ran", *LIBRARY)
    box.record("./host", "load:./plugin.so", "run:50", "unload", "reuse:150")
    by_binary = box.shares(key="dso")
    assert by_binary["plugin.so"] < 40 < sum(share for name, share in by_binary.items() if "[JIT]" in name)


@pytest.mark.parametrize("name", [b"a b", b"two\nlines", b"\xff\xfe", b"[vdso]", b"x (deleted)", b"jit-1.dump",
                                  b"/".join([b"d" * 250] * 15), b"elf", b"..."],
                         ids=lambda name: ascii(name[:12]))
def test_odd_paths(box: Sandbox, name: bytes) -> None:
    path = box / os.fsdecode(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    box.spinner("app", "ran").rename(path)
    box.record("sh", "-c", '"$0" 80; rm "$0"', path)
    assert_named(box, "ran")


def test_a_path_too_long_for_the_kernel_to_tell(box: Sandbox) -> None:
    need_root()
    box.spinner("app", "ran", NO_ID)
    box.record("bash", "-c", 'exec 3<app; for i in {1..18}; do mkdir "$0"; cd -P "$0"; done; '
               "cat <&3 >app; chmod +x app; ./app 200; rm app", "d" * 250)
    assert_named(box, "ran")


def test_short_lived_programs(box: Sandbox) -> None:
    names = [f"brief{i}" for i in range(6)]
    for name in names:
        box.spinner(name, name, NO_ID)
    box.record("sh", "-c", 'for name; do mv "$name" app; ./app 30; done; rm app', "sh", *names)
    assert_named(box, *names)


def test_a_library_too_large_to_stage(box: Sandbox) -> None:
    box.compile("host", "plugin_host.c")
    pad(box.spinner("plugin.so", "ran", *LIBRARY), 20)
    box.spinner("other.so", "never_ran", *LIBRARY)
    box.record("./host", "load:./plugin.so", "run:400", "unload", "shell:cp other.so plugin.so")
    assert_named(box, "ran")


def test_a_large_program(box: Sandbox) -> None:
    pad(box.spinner("app", "ran"), 20)
    box.spinner("other", "never_ran")
    box.record("sh", "-c", "./app 300; cp other app")
    assert_named(box, "ran")


def test_a_32_bit_program_and_its_vdso(box: Sandbox) -> None:
    if os.uname().machine != "x86_64":
        pytest.skip("needs x86-64")
    app = box.compile("app", "bare_i386.c", "-m32", "-nostdlib", "-static", "-fno-pie", "-fno-stack-protector")
    if box.run("sh", "-c", "./app", status=None).status:
        pytest.skip("needs a kernel that runs 32-bit programs")
    box.record("sh", "-c", "./app; rm app")
    assert not app.exists()
    assert {"ran_in_32_bits", "__kernel_vsyscall"} <= set(box.shares())


CONTAINERS = {
    "tmpfs": "mount -t tmpfs none box; mv inner box/app; box/app 100; umount box",
    "bind": "mount --bind inner box/app; box/app 100; umount box/app; rm inner",
    "chroot": "mount -t tmpfs none box; mkdir -p box$PWD/box; mv inner box$PWD/box/app; chroot box $PWD/box/app 100",
    "overlay": "mount -t tmpfs none layers; cd layers; mkdir low up work; mv ../inner low/app; "
               "mount -t overlay none -o lowerdir=low,upperdir=up,workdir=work ../box; ../box/app 100",
}


@pytest.mark.parametrize("flag", [NO_ID, SHARED_ID], ids=["no-id", "shared-id"])
@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_container_that_exits_first(box: Sandbox, kind: str, flag: str) -> None:
    need_namespaces(box)
    if kind == "overlay" and "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("needs overlayfs")
    (box / "box").mkdir()
    (box / "layers").mkdir()
    box.spinner("box/app", "never_ran", flag)
    box.spinner("inner", "ran", flag, "-static")
    box.record("unshare", "-mpf", "sh", "-ec", CONTAINERS[kind])
    assert_named(box, "ran")


def test_a_container_cannot_take_a_host_files_id(box: Sandbox, perf: str) -> None:
    need_namespaces(box)
    box.spinner("app", "ran", SHARED_ID)
    box.spinner("impostor", "never_ran", SHARED_ID)
    box.record("unshare", "-m", "sh", "-c", "mount --bind impostor app; ./app 100")
    box.record("./app")
    assert_named(box, "ran")
    assert box.shares(tool=perf)["ran"] > 50


def test_a_copy_is_no_more_readable_than_its_original(box: Sandbox) -> None:
    (box / "private").mkdir(mode=0o700)
    content = box.spinner("private/app", "ran").read_bytes()
    box.record("private/app", 100)
    [copy] = copies_of(box, content)
    assert stat.S_IMODE(copy.stat().st_mode) & 0o077 == 0


def test_data_mappings(box: Sandbox) -> None:
    (box / "table.c").write_text("const int table[1000] = { 1 };")
    table = box.compile("table.so", box / "table.c", "-nostdlib", *LIBRARY)
    secret = b"not a binary\n" * 1000
    (box / "secret").write_bytes(secret)
    (box / "reader.c").write_text("""#include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            while (--argc) mmap(0, 4096, PROT_READ, MAP_PRIVATE, open(argv[argc], O_RDONLY), 0);
            return usleep(100000);
        }""")
    box.compile("reader", box / "reader.c")
    assert "Failed to parse" not in box.record("-d", "./reader", "table.so", "secret").stderr
    assert copies_of(box, table.read_bytes()) and not copies_of(box, secret)
    assert box.build_id(table) in box.idperf("report", "-D").stdout
    assert "BUILD_ID fails" not in box.idperf("report", "--stat").stdout


def test_scratch_files_that_are_gone_at_once_are_no_faults(box: Sandbox) -> None:
    (box / "scratch.c").write_text("""#include <stdio.h>
        #include <sys/mman.h>
        int main(void) {
            for (int i = 0; i < 200; i++) {
                FILE *file = tmpfile();
                munmap(mmap(0, 4096, PROT_READ, MAP_SHARED, fileno(file), 0), 4096);
                fclose(file);
            }
        }""")
    assert "Failed to parse" not in box.record("-d", box.compile("scratch", box / "scratch.c")).stderr
    assert "BUILD_ID fails" not in box.idperf("report", "--stat").stdout
    assert "Nothing to fix" in box.idperf("inject", "--buildid-mmap2", "-i", "perf.data", "-o", "out.data").stderr


@pytest.mark.parametrize("change, names", [("cp new app", set()), ("cp -p new app", set()), ("ln app link", {"ran"})])
def test_a_late_recorder_takes_no_later_file_for_the_one_that_ran(box: Sandbox, change: str, names: set[str]) -> None:
    box.spinner("new", "never_ran", NO_ID)
    box.spinner("app", "ran", NO_ID)
    recorder = box.start(IDPERF, "record", "-o", "perf.data", "sh", "-c", f"echo; read go; ./app 50; {change}; echo")
    step_while_stopped(recorder)
    assert ("it was overwritten before it could be read" in finish(recorder)[1]) == (not names)
    assert {"ran", "never_ran"} & set(box.shares()) == names


def test_a_killed_recorder_leaves_names(box: Sandbox) -> None:
    app = box.spinner("app", "ran", NO_ID)
    content = app.read_bytes()
    recorder = box.start(IDPERF, "record", "-e", "cpu-clock", "-o", "perf.data", "./app", 60000)
    wait_until(lambda: copies_of(box, content), "the program is cached")
    size = (box / "perf.data").stat().st_size
    wait_until(lambda: (box / "perf.data").stat().st_size > size + 20000, "more samples are written")
    os.killpg(recorder.pid, signal.SIGKILL)
    recorder.wait()
    app.unlink()
    assert_named(box, "ran")


def test_concurrent_recorders_share_a_cache(box: Sandbox) -> None:
    app = box.spinner("app", "ran")
    recorders = [box.start(IDPERF, "record", "-e", "cpu-clock", "-o", f"{i}.data", "./app", 80) for i in range(4)]
    for recorder in recorders:
        assert b"warning" not in recorder.communicate()[1] and recorder.returncode == 0
    assert len(copies_of(box, app.read_bytes())) == 1
    app.unlink()
    for i in range(len(recorders)):
        assert_named(box, "ran", words=("-i", f"{i}.data"))


def test_few_descriptors_lose_no_binary(box: Sandbox) -> None:
    box.compile("host", "plugin_host.c")
    plugin = box.spinner("plugin.so", "ran", NO_ID, *LIBRARY).read_bytes()
    limit = 32 + 4 * (os.cpu_count() or 1)
    for i in range(limit):
        (box / f"{i}.so").write_bytes(plugin + bytes(i))
    steps = " ".join(f"load:./{i}.so" for i in range(limit))
    box.shell(f"ulimit -n {limit}; idperf record -e cpu-clock -o perf.data ./host {steps} run:300; rm *.so")
    assert_named(box, "ran")


def test_a_file_that_was_forgotten_among_thousands_is_told_from_its_successor(box: Sandbox) -> None:
    box.spinner("app", "first", SHARED_ID)
    box.spinner("new", "second", SHARED_ID)
    (box / "many.c").write_text("""#include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            for (int i = 0; i < 2500; i++) {
                int fd = memfd_create("file", 0);
                mmap((void *)0x7000000, 4096, PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
                usleep(50);
                close(fd);
            }
        }""")
    box.compile("many", box / "many.c", "-D_GNU_SOURCE")
    box.record("sh", "-c", "./app 100; ./many; sleep 1.8; cp new app; ./app 100; rm app new")
    assert_named(box, "first", "second")


def test_a_debug_file_is_kept_with_its_stripped_binary(box: Sandbox) -> None:
    box.spinner("app", "ran")
    box.shell("objcopy --only-keep-debug app app.debug && strip app && objcopy --add-gnu-debuglink=app.debug app")
    box.record("./app", 100)
    box.shell("rm app app.debug")
    assert_named(box, "ran")


def test_a_debug_file_is_downloaded_only_on_request(box: Sandbox) -> None:
    app = box.spinner("app", "ran")
    served = box / "server" / "buildid" / box.build_id(app) / "debuginfo"
    served.parent.mkdir(parents=True)
    box.shell(f"objcopy --only-keep-debug app {served} && strip app")
    box.env["DEBUGINFOD_URLS"] = f"file://{box / 'server'}"
    box.record("./app", 100)
    assert not copies_of(box, served.read_bytes())
    box.record("--debuginfod", "./app", 100)
    box.env["DEBUGINFOD_URLS"] = ""
    assert_named(box, "ran")


def test_descriptors_are_given_back(box: Sandbox) -> None:
    need_namespaces(box)
    (box / "box").mkdir()
    # Loaded as a library that never runs, it is held open until its process has gone.
    box.compile("host", "plugin_host.c")
    pad(box.spinner("idle.so", "idle", "-nostartfiles", *LIBRARY), 20)
    box.record("unshare", "-m", "sh", "-ec", "mount -t tmpfs none box; cp idle.so box; "
               "./host load:box/idle.so 'shell:sleep 0.1'; "
               "for i in $(seq 100); do umount box && exit; sleep 0.02; done; exit 1")


def test_a_full_cache_is_told_and_harms_nothing(box: Sandbox) -> None:
    need_namespaces(box)
    pad(box.spinner("app", "ran"), 2)
    box.cache.mkdir()
    recorded = box.run("unshare", "-m", "sh", "-c", "mount -t tmpfs -o size=1m none ~/.debug; "
                       "idperf record -e cpu-clock:u -o perf.data ./app && find ~/.debug -name elf -size +500k")
    assert recorded.stderr.count("cannot cache") == 1 and "space" in recorded.stderr
    assert recorded.stdout == ""
    assert_named(box, "ran")


def record_as_nobody(box: Sandbox, *command: Word) -> Result:
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs perf_event_paranoid of 2 or less")
    return box.run("setpriv", "--reuid=nobody", "--clear-groups", "--regid=65534", box / "idperf", "record", "-e",
                   "cpu-clock", "-o", "perf.data", *command)


@pytest.mark.usefixtures("public")
@pytest.mark.parametrize("load", ["load:./plugin.so", "memfd:plugin.so"])
def test_an_ordinary_user(box: Sandbox, load: str) -> None:
    box.compile("host", "plugin_host.c")
    box.spinner("plugin.so", "ran", NO_ID, *LIBRARY)
    record_as_nobody(box, "./host", load, "run:150", "shell:rm plugin.so host")
    assert_named(box, "ran", words=("-f",))


@pytest.mark.usefixtures("public")
def test_a_binary_that_cannot_be_kept_is_told_of(box: Sandbox) -> None:
    library = box.spinner("secret.so", "ran", *LIBRARY)
    shutil.chown(library, "nobody")
    (box / "locker.c").write_text("""#include <fcntl.h>
        #include <stdlib.h>
        #include <sys/mman.h>
        #include <sys/stat.h>
        int main(int argc, char **argv) {
            int fd = open(argv[1], O_RDONLY);
            fchmod(fd, 0);
            char *function = mmap(0, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) + strtol(argv[2], 0, 16);
            for (int i = 0; i < 100; i++) ((void (*)(void))function)();
        }""")
    box.compile("locker", box / "locker.c")
    recorded = record_as_nobody(box, "./locker", library, offset_of(box, library, "ran"))
    assert f"cannot keep '{library}', which has samples: Permission denied" in recorded.stderr
