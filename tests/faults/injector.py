"""Carries out digline's commands on a disk that fails. A program, which `conftest.py` starts.

Each line of its input is a list of requests. It forks for each, so that no command pays for the
imports, and answers with a line of their results. A fault strikes at the request's `at`-th change
to the project's files, whatever that turns out to be.
"""

import builtins
import ctypes
import errno
import gc
import io
import json
import os
import random
import resource
import signal
import sys
import time
from importlib import import_module

from digline.cli import main
from digline.report.html.page import environment
from digline.store import journal

WARM = """cli.run cli.promote cli.register cli.maintain cli.report cli.init cli.compare cli.history
    host.commands.report core.checks.text core.checks.judged store.promotion"""
AUDITED = {"open": "create", "os.mkdir": "mkdir", "os.chmod": "chmod", "os.rename": "rename"}
AUDITED |= {"os.remove": "unlink", "os.rmdir": "rmdir"}
TAKES_ROOM = ("create", "mkdir", "write", "sync", "rename")


class Disk:
    """Reports each change to `trace` before it is made, and lets the fault strike."""

    def __init__(self, trace, fault, at):
        self.trace, self.fault, self.at = trace, fault, at
        self.count, self.last, self.paths = -1, None, {}
        self.random = random.Random(at)

    def change(self, kind, path, size=None):
        """True if a write is to get only half way."""
        self.count += 1
        self.last = kind, path
        os.write(self.trace, json.dumps([kind, os.path.relpath(path), size]).encode() + b"\n")
        now = self.count == self.at
        if self.fault == "kill" and now:
            signal.raise_signal(signal.SIGKILL)
        if self.fault == "ctrl-c" and now:
            signal.raise_signal(signal.SIGINT)
        if self.fault == "slow":
            time.sleep(self.random.choice([0, 0, 0.001, 0.01]))
        if now and kind == "write" and self.fault in ("tear", "full"):
            return True
        if self.fault == "full" and self.count >= self.at and kind in TAKES_ROOM:
            named = () if kind in ("write", "sync") else (path,)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), *named)
        return False

    def audit(self, event, arguments):
        if event not in AUDITED or not (path := in_project(arguments[0])):
            return
        kind = AUDITED[event]
        if kind == "create" and (not arguments[2] & os.O_CREAT or self.last == (kind, path)):
            return
        if os.path.lexists(path) != (kind in ("create", "mkdir")):
            self.change(kind, path)

    def install(self):
        disk, real_open, real_os_open = self, io.open, os.open

        class File(io.FileIO):
            def write(self, data):
                half = len(data) // 2
                if not disk.change("write", disk.paths[self.fileno()], self.tell() + half):
                    return super().write(data)
                super().write(data[:half])
                if disk.fault == "tear":
                    signal.raise_signal(signal.SIGKILL)
                return half

        def open_file(file, mode="r", buffering=-1, *rest, **options):
            if not (set(mode) & set("wxa+") and (path := in_project(file))):
                return real_open(file, mode, buffering, *rest, **options)
            assert "b" in mode, "a text file's writes would go unseen"
            raw = File(file, mode, opener=options.get("opener"))
            self.paths[raw.fileno()] = path
            return raw if buffering == 0 else io.BufferedWriter(raw)

        def open_descriptor(path, *rest, **options):
            descriptor = real_os_open(path, *rest, **options)
            self.paths[descriptor] = in_project(path)
            return descriptor

        def sync(descriptor):
            self.change("sync", self.paths[descriptor])  # no power is cut, so none need be made

        builtins.open = io.open = open_file
        os.open, os.fsync = open_descriptor, sync
        sys.addaudithook(self.audit)


def in_project(file):
    path = "" if isinstance(file, int) else os.path.abspath(file)
    return path if (path + os.sep).startswith(os.getcwd() + os.sep) else None


def heed_permissions():
    """Give up the capabilities with which root writes whatever a file's mode says."""
    if os.geteuid() == 0:
        version_3 = (ctypes.c_uint32 * 2)(0x20080522, 0)
        assert ctypes.CDLL(None).capset(version_3, (ctypes.c_uint32 * 6)()) == 0


def carry_out(trace, folder, words, fault=None, at=0):
    os.chdir(folder)
    os.environ.update(DIGLINE_SUITE="suite.py", GIT_CEILING_DIRECTORIES=os.path.dirname(folder))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.alarm(100)
    if fault == "quota":
        resource.setrlimit(resource.RLIMIT_FSIZE, (at, at))
    if fault == "read-only":
        heed_permissions()
    Disk(trace, fault, at).install()
    return main(words)


def start(request):
    out, err, trace = pipes = [os.pipe() for _ in range(3)]
    if (pid := os.fork()) == 0:
        code = 99
        try:
            os.dup2(out[1], 1)
            os.dup2(err[1], 2)
            code = carry_out(trace[1], **request)
        finally:
            os._exit(code)
    for _, theirs in pipes:
        os.close(theirs)
    return pid, [ours for ours, _ in pipes]


def result(pid, pipes):
    texts = []
    for pipe in pipes:
        with open(pipe, encoding="utf-8") as stream:
            texts.append(stream.read())
    out, err, trace = texts
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    changes = [json.loads(line) for line in trace.splitlines()]
    return {"code": code, "out": out, "err": err, "changes": changes}


if __name__ == "__main__":
    for name in ["filelock", *(f"digline.{name}" for name in WARM.split())]:
        import_module(name)
    for name in environment("en").list_templates(["html"]):
        environment("en").get_template(name)
    journal.SYNC_SECONDS = 0  # or the changes that a run makes would depend on the clock
    sys.dont_write_bytecode = True
    gc.freeze()
    for line in sys.stdin:
        started = [start(request) for request in json.loads(line)]
        print(json.dumps([result(*child) for child in started]), flush=True)
