"""An upgrade leaves old recorders running, so both releases must be able to share a ledger."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import LEDGER, NEW, OLD, call, is_meaning, lost_rows, of

CALLS = 200
HOOKED_CALLS = 10


def test_recorders_and_hooks_of_both_releases_write_and_pin_one_ledger_at_once(home):
    vkey = home.keygen(OLD)
    pinning = ["--auto-pin", "50", "--key", "agent.key", "--witness", "pins.jsonl"]
    releases = {"old": OLD, "new": NEW}
    recorders = {}
    for name, binary in releases.items():
        recorders[name] = home.recorder(binary, "--server", name, *pinning)
        recorders[f"{name}-closed"] = home.recorder(binary, "--server", f"{name}-closed", "--fail-closed")

    def hook_session(name):
        flags = ["--server", f"{name}-hook"]
        for number, event in itertools.product(range(HOOKED_CALLS), ["PreToolUse", "PostToolUse"]):
            home.hook(releases[name], event, f"{name}-{number}", session=name, flags=flags)

    with ThreadPoolExecutor() as pool:
        hooks = pool.map(hook_session, releases)
        for number in range(CALLS):
            for recorder in recorders.values():
                recorder.send(call(number))
            for recorder in recorders.values():
                assert json.loads(recorder.process.stdout.readline())["id"] == number
        list(hooks)
    for name, binary in releases.items():
        home.hook(binary, "SessionEnd", session=name)
    for recorder in recorders.values():
        recorder.finish()
    # If the ledger was busy when a session ended, its last rows were left for the next recorder.
    home.record(NEW, *pinning)

    calls = of(home.rows(), "tool_call")
    expected = {name: CALLS for name in recorders} | {f"{name}-hook": HOOKED_CALLS for name in releases}
    assert sorted((row["server"], row["call"], row["status"]) for row in calls) == sorted(
        (name, number + 1, "ok") for name, count in expected.items() for number in range(count)
    )
    home.verify_with_both("--complete", "--vkey", vkey, "--witness", "pins.jsonl")


def inflight_version(home):
    [text] = home.inflight()
    return json.loads(text.splitlines()[0])["inflight"]


@pytest.mark.parametrize("killed, survivor", [(OLD, NEW), (NEW, OLD)], ids=["new recovers old", "old recovers new"])
def test_a_recorder_recovers_a_killed_one_of_the_other_release(home, other_home, killed, survivor):
    other_home.kill_a_busy_recorder(OLD)
    old_version = inflight_version(other_home)
    other_home.record(OLD)
    expected = [row for row in other_home.rows() if row["session"] == "killed"]

    home.kill_a_busy_recorder(killed)
    saved = home.inflight()
    if inflight_version(home) > old_version:
        # The old release must leave a newer file alone, for a recorder that understands all of it.
        home.record(OLD)
        assert home.inflight() == saved
        survivor = NEW
    home.record(survivor, stdin=call(1))

    recovered = [row for row in home.rows() if row["session"] == "killed"]
    assert lost_rows(expected, recovered, is_meaning) == []
    assert len(of(recovered, "tool_call")) == len(of(expected, "tool_call")) == 3
    assert home.inflight() == []
    home.verify_with_both()
    # The old release cannot say that it had saved every call when it was killed.
    home.verify_with_both("--complete", code=3 if killed == OLD else 0)


@pytest.mark.parametrize("live, visitor", [(OLD, NEW), (NEW, OLD)], ids=["old is live", "new is live"])
def test_a_live_session_is_not_taken_for_a_killed_one(home, live, visitor):
    recorder = home.recorder(live, "--fail-closed", "--session", "live")
    recorder.send(call(1, "hang"))
    recorder.ask(call(2))
    home.record(visitor)
    home.verify_with_both("--complete")
    assert all(row.get("tool") != "hang" for row in home.rows())
    recorder.finish()
    assert [row["reason"] for row in of(home.rows(), "session_end")] == ["child_exit", "child_exit"]
    home.verify_with_both("--complete")


HOOK_SESSION = [
    ["SessionStart"],
    ["PreToolUse", "a"],
    ["PostToolUse", "a"],
    ["PostToolUse", "a"],
    ["PreToolUse", "b"],
    ["PreToolUse", "c"],
    ["PreToolUse", "d"],
    ["PostToolUseFailure", "b"],
    ["PostToolUse", "c"],
    ["SessionEnd"],
]


@pytest.mark.parametrize("turns", [(OLD, NEW), (NEW, OLD)], ids=["old begins", "new begins"])
def test_hooks_of_both_releases_take_turns_in_one_session(home, other_home, turns):
    for binary, event in zip(itertools.cycle(turns), HOOK_SESSION):
        home.hook(binary, *event)
        other_home.hook(OLD, *event)
    rows, expected = home.rows(), other_home.rows()
    assert lost_rows(expected, rows, is_meaning) == []
    assert len(of(rows, "tool_call")) == len(of(expected, "tool_call")) == 4
    assert len({row["session"] for row in rows}) == 1
    assert home.inflight() == []
    home.verify_with_both("--complete")


def test_the_old_release_verifies_sealed_rows_and_erasures_and_leaves_their_sessions_alone(home):
    recipient = home.output(NEW, "keygen", "--seal", "--out", "payloads.key").strip()
    home.record(NEW, "--seal", recipient, stdin=call(1))
    home.run(NEW, "erase", LEDGER, "--identity", "payloads.key", "--yes")
    home.record(OLD, stdin=call(1))
    assert len(of(home.rows(), "erasure")) == 1
    home.verify_with_both("--complete")

    recorder = home.recorder(NEW, "--seal", recipient)
    recorder.send(call(1))
    recorder.process.stdout.readline()
    recorder.kill()
    saved = home.inflight()
    home.record(OLD)
    assert home.inflight() == saved != []


def test_an_old_ledger_is_rotated_with_its_key_and_pins_while_old_recorders_and_hooks_write_to_it(home):
    vkey = home.keygen(OLD)
    pin = ["pin", LEDGER, "--key", "agent.key", "--witness", "pins.jsonl"]
    home.record(OLD, stdin=call(1))
    home.run(OLD, *pin)
    recorders = [home.recorder(OLD), home.recorder(OLD, "--fail-closed")]

    def rotate():
        for _ in range(10):
            home.run(NEW, "rotate", LEDGER)

    calls = 0
    with ThreadPoolExecutor() as pool:
        rotating = pool.submit(rotate)
        while calls < HOOKED_CALLS or not rotating.done():
            home.hook(OLD, "PreToolUse", str(calls))
            for recorder in recorders:
                recorder.ask(call(calls))
            home.hook(OLD, "PostToolUse", str(calls))
            calls += 1
        rotating.result()
    home.run(NEW, "rotate", LEDGER)
    home.hook(OLD, "SessionEnd")
    for recorder in recorders:
        recorder.finish()
    home.record(NEW)
    home.run(NEW, *pin)

    verified = home.output(NEW, "verify", "--complete", LEDGER, "--vkey", vkey, "--witness", "pins.jsonl")
    assert "Intact and vouched for" in verified
    rows = [json.loads(line) for line in home.output(NEW, "log", "--json", LEDGER).splitlines()]
    assert len(of(rows, "tool_call")) == 1 + 3 * calls
    assert of(rows, "ledger_notice") == []
    home.verify_with_both("--complete")
