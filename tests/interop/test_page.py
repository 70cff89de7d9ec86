"""The report's page in a real browser."""

import json
import shutil

from conftest import BIN, BUILT_IN, PEERS, call


def test_names_stay_text_and_the_filters_work_by_keyboard(home):
    names = ["</script><script>alert(1)</script>", '"><img src=x onerror=alert(2)>', "echo", "hang"]
    calls = "".join(call(number, name) for number, name in enumerate(names))
    home.run(*home.recorder("--server", "<svg onload=alert(3)>"), *BUILT_IN, stdin=calls)
    home.run(BIN, "report", "--html", "page.html", home.ledger)
    seen = json.loads(
        home.run("node", str(PEERS / "browse.cjs"), shutil.which("chromium"), str(home.path / "page.html"))
    )
    assert (seen["trouble"], seen["verdict"], seen["width"]) == ([], "Chain intact; nothing vouches for it", 375)
    assert (seen["all"], seen["byWords"], seen["byStatus"]) == (names[::-1], names[:1], ["hang"])
    light, dark, printed = seen["backgrounds"]
    assert light == printed != dark
