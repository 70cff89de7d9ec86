"""Reads the commands of a guide, with the output that it shows for each."""

import re

from conftest import REPO


def steps(name):
    """Each block's script, with the lines that it shows as output, by the heading that it stands under."""
    text = (REPO / f"docs/guides/{name}.md").read_text()
    found = []
    for section in re.split(r"^##+ ", text, flags=re.M)[1:]:
        for kind, block in re.findall(r"```(sh|console)\n(.*?)```", section, re.S):
            lines = block.splitlines()
            script = block if kind == "sh" else "\n".join(line[2:] for line in lines if line.startswith("$ "))
            shown = [line for line in lines if kind == "console" and not line.startswith("$ ")]
            found.append((section.split("\n")[0], script, shown))
    return found


def words(line):
    """The words of a line that are the same in every run, up to where a terminal may have cut it."""
    return [word for word in re.sub(r"\S*….*", "", line).split() if not re.search(r"\d|/", word)]


def assert_shows(output, shown):
    for line in shown:
        assert any(words(line) == words(real)[: len(words(line))] for real in output.splitlines()), (line, output)
