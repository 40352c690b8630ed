"""Starts `python -m mb_dynamics...` by forking an interpreter that has loaded the package already.

A node spends most of its start on imports and on loading compiled code, and these tests start about
a hundred. A fork is otherwise like a fresh process: it is the test's child, with its own arguments,
environment and log, and it ends through the interpreter's normal exit.
"""

import ctypes
import gc
import inspect
import json
import os
import runpy
import signal
import subprocess
import sys
from importlib import import_module

# From Linux's prctl.h.
SET_PARENT_DEATH_SIGNAL, SET_CHILD_SUBREAPER = 1, 36
prctl = ctypes.CDLL(None).prctl


class Fork(subprocess.Popen):
    def __init__(self, server, arguments, log, environment):
        self._server = server
        self._request = json.dumps([arguments, str(log), environment, os.getcwd()])
        super().__init__(arguments)

    def _execute_child(self, *_):
        # The server leaves the fork an orphan, which this process adopts.
        prctl(SET_CHILD_SUBREAPER, 1)
        try:
            print(self._request, file=self._server.stdin, flush=True)
            self.pid, self._child_created = int(self._server.stdout.readline()), True
        finally:
            prctl(SET_CHILD_SUBREAPER, 0)


def load_package():
    import mb_dynamics as mb
    from mb_dynamics.ros.feedforward.precompiling import compile_node
    from mb_dynamics.ros.transport import conversions

    # Many tests wait for the next diagnostics, which otherwise come once a second.
    conversions.DIAGNOSTICS_PERIOD = 0.1
    interfaces = "rcl_interfaces.srv", "sensor_msgs.msg", "std_srvs.srv"
    for name in ("mb_dynamics.cli.main", "scipy.interpolate", *interfaces):
        import_module(name)
    inspect.stack()  # rclpy's logger indexes all modules in this way, for its first message.
    compile_node(robot := mb.load("delta"), 0.0)
    mb.Simulator(robot).step([0, 0, 0], 1e-3)
    assert "rclpy" not in sys.modules, "it starts tracing threads, which a fork would lack"


def serve():
    """Return only in a fork, with the arguments that it is to run."""
    for request in sys.stdin:
        arguments, log, environment, directory = json.loads(request)
        reader, writer = os.pipe()
        if middle := os.fork():
            os.close(writer)
            os.waitpid(middle, 0)
            with open(reader) as pid:
                print(pid.read())
            continue
        middle = os.getpid()
        if os.fork():
            os._exit(0)
        while os.getppid() == middle:
            os.sched_yield()
        prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)
        os.setsid()
        os.chdir(directory)
        os.environ.clear()
        os.environ.update(environment)
        with open(os.devnull) as nothing, open(log, "w") as output:
            for number, file in enumerate((nothing, output, output)):
                os.dup2(file.fileno(), number)
        os.close(reader)
        with open(writer, "w") as pid:
            pid.write(str(os.getpid()))
        return arguments
    raise SystemExit


if __name__ == "__main__":
    load_package()
    gc.freeze()
    sys.argv = serve()
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
