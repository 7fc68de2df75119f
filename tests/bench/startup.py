"""Times a process from its start to its first output, and takes its peak memory."""

import os
import subprocess
import time
from collections.abc import Sequence

from results import Samples


def launch(command: Sequence[object]) -> Samples:
    arguments = list(map(str, command))
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.read(1)
        seconds = time.perf_counter() - start
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), arguments)
    return {"seconds": [seconds], "peak_bytes": [1024 * usage.ru_maxrss]}
