"""The comparisons notice what a release takes away, and let it add."""

import pytest
from support import is_meaning, lost_fields, lost_rows

BEFORE = {"ok": None, "rows": [{"evt": "a", "ms": 1}, {"evt": "b", "ms": 2}]}


@pytest.mark.parametrize(
    "after, lost",
    [
        ({"ok": True, "more": 1, "rows": [{"evt": "c"}, {"evt": "b", "ms": 0.5}, {"evt": "a", "ms": 3, "x": 1}]}, []),
        ({"rows": BEFORE["rows"]}, [".ok"]),
        ({"ok": None, "rows": [{"evt": "a", "ms": "1"}, {"evt": "b", "ms": 2}]}, [".rows[a].ms: number"]),
        ({"ok": None, "rows": [{"evt": "a", "ms": 1}, {"evt": "b"}]}, [".rows[b].ms", ".rows[b].ms: number"]),
    ],
)
def test_a_field_that_is_gone_or_has_another_type_is_lost(after, lost):
    assert lost_fields(BEFORE, after) == lost


def test_a_row_that_is_gone_or_says_something_else_is_lost():
    row = {"evt": "tool_call", "status": "ok"}
    assert lost_rows([row | {"ms": 1}], [{"evt": "new"}, row | {"ms": 2, "nonce": "n"}], is_meaning) == []
    assert lost_rows([row], [row | {"status": "error"}], is_meaning) == [row]
    assert lost_rows([row, row], [row], is_meaning) == [row]
