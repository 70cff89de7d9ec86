"""Compares a script with what `log`, `export` and `report` say."""

import csv
import json
import re
from collections import Counter

COUNTED_AS = {
    "ok": "succeeded",
    "error": "errors",
    "unknown": "outcome_unknown",
    "cancelled": "cancelled",
    "unanswered": "unanswered",
    "open": "open_calls",
}
REASON = re.compile(r"permission_denied|interrupted|rejected|no_end_event|session_ended:\w+")
# A tool's line in `log`. The lines of other requests have a slash in their name.
LOG_LINE = re.compile(rf"^\S+ \S+ +\w+ +\S+ +([\w-]+) +({'|'.join(COUNTED_AS)})\b(.*)$", re.M)


def calls_of(scripts):
    return [call for script in scripts.values() for step in script for call in step]


def reason_in(text):
    return "".join(REASON.findall(text))


def exported(world, *filters):
    records = csv.DictReader(world.adapter("export", "--format", "csv", *filters).splitlines())
    return [record for record in records if record["evt"] == "tool_call"]


def assert_each_call_once(world, scripts, spelled=lambda name: name):
    """`spelled` is applied to the names on both sides."""
    made = Counter((spelled(call.name), *call.outcome) for call in calls_of(scripts))

    logged = LOG_LINE.findall(world.adapter("log"))
    assert Counter((spelled(name), status, reason_in(rest)) for name, status, rest in logged) == made

    records = exported(world)
    assert Counter((spelled(call["tool"]), call["status"], reason_in(call["note"])) for call in records) == made

    report = json.loads(world.adapter("report", "--json"))
    counted = Counter()
    for tool in report["tools"]:
        counted.update({(spelled(tool["tool"]), status): tool[field] for status, field in COUNTED_AS.items()})
    assert +counted == Counter((name, status) for name, status, _ in made.elements())
    assert report["calls"] == made.total()
