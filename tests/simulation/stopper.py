"""Run the command in a process of its own, and send it a signal on the way.

Run as a script, this forks a process for each request, which saves a start of Python for each.
"""

import atexit
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

CALLS = {"execute": {"execute", "executemany"}, "publish": {"commit", "rename", "replace", "link", "fsync", "publish"}}
"""The names of the functions, in any library, before and after which a signal may come."""


@cache
def _server():
    server = subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(server.kill)
    return server


def stopped(words, signal, calls, nth):
    """The exit code, and what the command printed."""
    request = {"words": words, "signal": signal, "calls": calls, "nth": nth, "folder": str(Path.cwd())}
    print(json.dumps(request | {"variables": dict(os.environ)}), file=_server().stdin, flush=True)
    return int(_server().stdout.readline()), Path("stdout").read_text(), Path("stderr").read_text()


def _run(words, signal, calls, nth, folder, variables):
    from rowmill.cli import run

    def count(frame, event, function):
        nonlocal nth
        is_builtin = event.startswith("c_")
        name = function.__name__ if is_builtin else frame.f_code.co_name
        is_other = name == "replace" and function is not os.replace
        if name in CALLS[calls] and not is_other and (nth := nth - 1) == 0:
            sys.setprofile(None)
            os.kill(os.getpid(), signal)

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for number, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    sys.argv[1:] = words
    sys.setprofile(count)
    code = run()
    sys.stdout.flush()
    os._exit(code)


if __name__ == "__main__":
    import pyarrow.compute
    import pyarrow.parquet  # noqa: F401

    import rowmill.cli.program  # noqa: F401

    for line in sys.stdin:
        if not (child := os.fork()):
            _run(**json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
