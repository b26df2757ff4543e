"""podium as a user calls it: in this process, or in a subprocess that can be limited and killed."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

from podium.cli import main

PODIUM = Path(sys.executable).with_name("podium")


def run_podium(*arguments):
    return main([str(argument) for argument in arguments])


def start_process(*arguments, cwd=None, file_size=None, **variables):
    def limit_file_size():
        if file_size:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, file_size))

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [PODIUM, *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=cwd, env=environment, preexec_fn=limit_file_size, start_new_session=True, **pipes
    )


def run_process(*arguments, **settings):
    """The exit status, standard output and standard stderr."""
    with start_process(*arguments, **settings) as process:
        stdout, stderr = process.communicate(timeout=300)
    return process.returncode, stdout, stderr


def kill_process(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def read_files(directory):
    """The files that a user sees."""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    names = [path.relative_to(directory).as_posix() for path in paths]
    return {name: path.read_bytes() for name, path in zip(names, paths, strict=True) if "/." not in f"/{name}"}
