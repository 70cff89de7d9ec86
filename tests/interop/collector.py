"""A real OpenTelemetry Collector takes the spans of `export`. Building one takes minutes, so this is run by name:

tests/interop/install collector && tests/interop/run tests/interop/collector.py
"""

import json
import shutil
import subprocess

import pytest
from conftest import BIN, BUILT_IN, REPO, call, free_port, program, wait_for_port

LIMIT = 1 << 20
PROTOCOLS = ["http/json", "http/protobuf"]
MODEL_CALLS = REPO / "tests/data/stored/1.1.0/model.jsonl"
EXPORT = [BIN, "export", "--format", "otlp", "--payloads"]


class Collector:
    """Listens on loopback, and takes requests of up to LIMIT bytes."""

    def __init__(self, home):
        self.home, self.output, port = home, home.path / "collected", free_port()
        receiver = {"endpoint": f"127.0.0.1:{port}", "max_request_body_size": LIMIT}
        config = {
            "receivers": {"otlp": {"protocols": {"http": receiver}}},
            "exporters": {"stdout": {}},
            "service": {"pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["stdout"]}}},
        }
        with self.output.open("w") as output:
            home.start(program("collector", "otelcol"), "--config", "yaml:" + json.dumps(config), stdout=output)
        wait_for_port(port)
        self.url = f"http://127.0.0.1:{port}"

    def export(self, *ledgers):
        command = [*EXPORT, "--endpoint", self.url, *ledgers]
        return subprocess.run(command, env=self.home.env, capture_output=True, text=True, timeout=300)

    def spans(self):
        return spans_in(self.output.read_text())


def spans_in(requests):
    """Each span, with its resource and scope."""
    return [
        span | {"resource": group["resource"], "scope": scoped["scope"]}
        for line in requests.splitlines()
        for group in json.loads(line)["resourceSpans"]
        for scoped in group["scopeSpans"]
        for span in scoped["spans"]
    ]


def record(home, calls):
    home.run(*home.recorder("--raw"), *BUILT_IN, stdin="".join(calls))


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_collector_decodes_every_field_and_takes_more_than_its_limit_in_parts(home, protocol, compression):
    traced = json.loads(call(1, "no such tool é"))
    traced["params"]["_meta"] = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    record(home, [json.dumps(traced) + "\n", *(call(n, "echo", {"text": "word " * 1000}) for n in range(2, 200))])
    home.env["OTEL_RESOURCE_ATTRIBUTES"] = "team=a%20b"
    ledgers = [home.ledger, shutil.copy(MODEL_CALLS, home.path)]
    printed = home.run(*EXPORT, *ledgers)
    assert len(printed.splitlines()[0]) > 1.5 * LIMIT
    assert all(f'"{member}"' in printed for member in ["parentSpanId", "code", "arrayValue", "boolValue", "team"])

    home.env |= {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": protocol, "OTEL_EXPORTER_OTLP_COMPRESSION": compression}
    collector = Collector(home)
    done = collector.export(*ledgers)
    assert (done.returncode, done.stderr) == (0, f"arcaeon-adapter: sent {len(spans_in(printed))} spans\n")
    assert collector.spans() == spans_in(printed)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_span_over_the_collectors_limit_arrives_without_its_payloads_and_holds_up_no_other(home, protocol):
    record(home, [call(1, "echo"), call(2, "echo", {"text": "word " * (LIMIT // 4)}), call(3, "echo")])
    home.env["OTEL_EXPORTER_OTLP_PROTOCOL"] = protocol
    collector = Collector(home)
    done = collector.export(home.ledger)
    assert done.returncode == 1, done.stderr
    assert ["too_large_to_send" in json.dumps(span) for span in collector.spans()] == [False, True, False]
    assert collector.spans()[1]["spanId"] in done.stderr
