"""A server that notes each call it runs, with the time, before it answers."""

import os
import sys
import time

log = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
for line in sys.stdin.buffer:
    if not line.endswith(b"\n"):
        break
    name = line.split(b'"')[3]
    os.write(log, b"%s %.6f\n" % (name, time.monotonic()))
    if not name.endswith(b"-hang"):
        os.write(1, b'{"id":"%s","result":{}}\n' % name)
