"""Tests of today's binary against release 1.1.0. Run them with tests/previous-release, which builds both."""

import pytest

pytest.register_assert_rewrite("support")

from support import Home  # noqa: E402


@pytest.fixture
def home(tmp_path):
    with Home(tmp_path / "home") as home:
        yield home


@pytest.fixture
def other_home(tmp_path):
    """For the same steps under the other binary."""
    with Home(tmp_path / "other") as home:
        yield home
