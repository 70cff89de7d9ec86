import contextlib
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("record", "world")

from world import CLIENTS, World  # noqa: E402


@pytest.fixture
def world():
    # The path must be short, since clients put Unix sockets under it.
    folder = Path(tempfile.mkdtemp(prefix="agents"))
    yield World(folder)
    # The spools of killed recorders would stay in shared memory for a day. Each names its ledger.
    for spool in Path("/dev/shm").glob("arcaeon-adapter-*.spool"):
        with contextlib.suppress(FileNotFoundError):
            if bytes(folder) in spool.read_bytes():
                spool.unlink()
    shutil.rmtree(folder)


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param
