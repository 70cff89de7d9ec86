"""Many files, servers and sessions: all are read, under caps on descriptors and memory, with linear work."""

import hashlib
import json
import resource

import pytest
from conftest import BIN

READERS = [["verify", "--complete"], ["report", "--html", "page.html"], ["log"], ["export", "--format", "csv"]]


def capped():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def session(name, server, calls):
    """Rows a minute apart from the same start, so that all sessions overlap."""
    rows = [{"evt": "session_begin"}]
    rows += [{"evt": "tool_call", "tool": "t", "status": "ok", "pad": "x" * 400}] * calls
    rows += [{"evt": "session_end", "reason": "child_exit"}]
    common = {"seam": "mcp-stdio", "session": name, "server": server}
    times = (f"2026-03-01T{minute // 60:02}:{minute % 60:02}:00Z" for minute in range(len(rows)))
    return [row | common | {"seq": seq, "ts": ts} for seq, (row, ts) in enumerate(zip(rows, times, strict=True), 1)]


def write(path, rows):
    chain, lines = "genesis", []
    for row in rows:
        chain = hashlib.sha256((chain + json.dumps(row, sort_keys=True)).encode()).hexdigest()[:32]
        lines.append(json.dumps(row | {"chain": chain}) + "\n")
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(lines))


def test_1100_ledgers_that_overlap_in_time_are_all_read(home):
    for number in range(1100):
        write(home.path / f"fleet/{number}.jsonl", session(f"s{number}", "shop", 80))
    assert home.run(BIN, "log", "--tool", "t", "fleet", preexec_fn=capped).count("\n") == 88_000
    assert home.run(BIN, "export", "--format", "csv", "fleet", preexec_fn=capped).count("\n") == 88_001


def test_20000_servers_and_sessions_are_all_counted(home):
    write(home.path / "many.jsonl", [row for number in range(20_000) for row in session(f"s{number}", f"v{number}", 1)])
    report = json.loads(home.run(BIN, "report", "--json", "--html", "page.html", "many.jsonl", preexec_fn=capped))
    assert (report["sessions"], [server["calls"] for server in report["servers"]]) == (20_000, [1] * 20_000)


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader[0])
def test_ten_times_the_files_take_at_most_ten_times_the_listing(home, reader):
    counts = []
    for files in [400, 4000]:
        for number in range(files):
            write(home.path / f"{files}/{number}.jsonl", session(f"s{number}", "shop", 1))
        traced = ["strace", "-f", "--seccomp-bpf", "-c", "-o", "calls", "-e", "trace=getdents64"]
        home.run(*traced, BIN, *reader, str(files), preexec_fn=capped)
        counts.append(int((home.path / "calls").read_text().splitlines()[-1].split()[3]))
    assert 0 < counts[1] <= 10 * counts[0], counts
