"""Real clients call an OAuth-protected server through the config that `wrap --remote` wrote."""

import json
import shlex
import sys

from record import assert_each_call_once
from scripts import TOOLS
from world import BIN, REPO

PEERS = REPO / "tests/interop/peers"
PORT = 3001


def test_each_call_through_a_login_is_one_action(world, client):
    world.use_remote_server("shop", f"http://127.0.0.1:{PORT}/mcp")
    browser = shlex.join([sys.executable, str(PEERS / "browser.py")])
    world.environment["BROWSER"] = browser
    scripts = {"main": [[TOOLS[client].mcp("shop", "add", a=number, b=2)] for number in range(3)]}
    server = [str(REPO / "target/interop/mcp1/bin/python"), str(PEERS / "shop_oauth.py"), str(PORT)]
    expire = [sys.executable, "-c", f"import urllib.request as u; u.urlopen('http://127.0.0.1:{PORT}/expire', b'')"]
    # The token has expired by the time that the client starts, so the bridge refreshes it in the client's environment.
    first = [[BIN, "login", "shop"], [BIN, "wrap", client, "--remote", "--hooks"], expire]
    world.run(client, scripts, beside=(server, PORT), first=first)

    assert_each_call_once(world, scripts)
    world.adapter("verify", "--complete")
    [shop] = [entry for entry in json.loads(world.adapter("status", client, "--json"))["servers"] if not entry["hooks"]]
    assert (shop["state"], shop["via"]) == ("recorded", "connect")
    assert "hush" not in world.ledger.read_text() + world.client_output()
