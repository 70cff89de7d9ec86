"""A server that notes each call it runs before it answers. A call of a tool named `…-kill` kills its recorder."""

import os
import signal
import sys

log = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
recorder = os.getppid()
for line in sys.stdin.buffer:
    if not line.endswith(b"\n"):
        break
    name = line.split(b'"', 4)[3]
    # A kill can cut a write short at the end of a page. The brackets tell a whole name from such a piece.
    os.write(log, b"<%s>" % name)
    if name.endswith(b"-kill"):
        os.kill(recorder, signal.SIGKILL)
    elif not name.endswith(b"-hang"):
        os.write(1, b'{"id":"%s","result":{}}\n' % name)
