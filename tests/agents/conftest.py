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
    shutil.rmtree(folder)


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param
