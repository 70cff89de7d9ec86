"""Each way to install gives a program that passes its selftest, and configs that outlast upgrades and caches."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

REPO = Path(__file__).parent.parent.parent
DIST = REPO / "target/dist"
INSTALLED = REPO / "target/interop"
VERSION = tomllib.loads((REPO / "Cargo.toml").read_text())["package"]["version"]
LATER = "99.0.0"
COMMAND = "arcaeon-adapter"
WHEEL = next(DIST.glob("*manylinux*x86_64.whl"))
NPM = [DIST / f"arcaeon-adapter-rs{platform}-{VERSION}.tgz" for platform in ["", "-linux-x64"]]
SERVER = INSTALLED / "node/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class User:
    """A home with one server in a config. The user has uv and Node, but neither Rust nor a network."""

    def __init__(self, home):
        self.home = home
        self.config = home / ".cursor/mcp.json"
        self.config.parent.mkdir()
        self.config.write_text(json.dumps({"mcpServers": {"real": {"command": "node", "args": [str(SERVER)]}}}))
        (home / "tools").mkdir()
        for tool in [INSTALLED / "uv/bin/uv", INSTALLED / "uv/bin/uvx", *map(shutil.which, ["node", "npm", "npx"])]:
            (home / "tools" / Path(tool).name).symlink_to(tool)
        path = f"{home}/.local/bin:{home}/tools:/usr/bin:/bin"
        assert shutil.which("cargo", path=path) is None
        self.env = {"HOME": str(home), "PATH": path, "npm_config_prefix": f"{home}/.local", "UV_OFFLINE": "1"}
        self.calls = 0

    def start(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        return subprocess.Popen(["unshare", "--net", *command], cwd=self.home, env=self.env, **pipes)

    def run(self, *command):
        process = self.start(*command)
        output = process.communicate()[0]
        assert process.returncode == 0, output
        return output

    def wraps_with(self, *program):
        assert VERSION in self.run(*program, "--version")
        assert ", 0 failed" in self.run(*program, "selftest")
        self.run(*program, "setup", "--yes")
        self.has_a_call_recorded()

    def has_a_call_recorded(self):
        entry = json.loads(self.config.read_text())["mcpServers"]["real"]
        assert Path(entry["command"]).read_bytes().startswith(b"\x7fELF")
        server = self.start(entry["command"], *entry["args"])
        for method, params in [("initialize", HELLO), ("tools/call", {"name": "echo", "arguments": {"message": "hi"}})]:
            print(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), file=server.stdin)
            answer = next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == method)
        server.communicate()
        assert answer["result"]["content"][0]["text"] == "Echo: hi"
        self.calls += 1
        assert json.loads(self.run(entry["command"], "report", "--json"))["calls"] == self.calls


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


def later_wheel(folder):
    """The same wheel, under a later version."""
    path = folder / WHEEL.name.replace(VERSION, LATER)
    with zipfile.ZipFile(WHEEL) as old, zipfile.ZipFile(path, "w") as new:
        for entry in old.infolist():
            content = old.read(entry)
            is_metadata = ".dist-info/" in entry.filename
            entry.filename = entry.filename.replace(VERSION, LATER)
            new.writestr(entry, content.replace(VERSION.encode(), LATER.encode()) if is_metadata else content)
    return path


def later_npm_package(path, folder):
    with tarfile.open(path) as archive:
        archive.extractall(folder / path.stem)
    manifest = folder / path.stem / "package/package.json"
    manifest.write_text(manifest.read_text().replace(VERSION, LATER))
    return shutil.make_archive(folder / path.stem, "gztar", folder / path.stem, "package")


def test_uv_tool_install(user):
    user.run("uv", "tool", "install", WHEEL)
    user.wraps_with(COMMAND)
    user.run("uv", "tool", "install", later_wheel(user.home))
    assert LATER in user.run("uv", "tool", "list")
    user.run("uv", "cache", "clean")
    user.has_a_call_recorded()


def test_the_guides_commands_work_from_the_wheel(user):
    user.run("uv", "tool", "install", WHEEL)
    tests = [f"tests/interop/test_{name}.py" for name in ["guide", "fleet"]]
    installed = os.environ | {"ADAPTER": str((user.home / ".local/bin" / COMMAND).resolve())}
    subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider", *tests], cwd=REPO, env=installed, check=True
    )


def test_uvx(user):
    user.wraps_with("uvx", "--from", WHEEL, COMMAND)
    user.run("uv", "cache", "clean")
    user.has_a_call_recorded()
    user.run("uvx", "--from", later_wheel(user.home), COMMAND, "wrap")
    user.run("uv", "cache", "clean")
    user.has_a_call_recorded()


def test_npm_install(user):
    user.run("npm", "install", "--global", "--offline", *NPM)
    user.wraps_with(COMMAND)
    user.run("npm", "install", "--global", "--offline", *(later_npm_package(path, user.home) for path in NPM))
    assert user.run("npm", "list", "--global").count(LATER) == 2
    user.run("npm", "cache", "clean", "--force")
    user.has_a_call_recorded()


def test_npx(user):
    user.wraps_with("npx", "--yes", "--offline", *(f"--package={path}" for path in NPM), "--", COMMAND)
    shutil.rmtree(user.home / ".npm")
    user.has_a_call_recorded()


@pytest.mark.parametrize("node", ["node", INSTALLED / "node22/bin/node"], ids=["spawn", "execve"])
def test_the_launcher_passes_a_signal_on_and_ends_as_the_binary_does(user, node):
    user.run("npm", "install", "--global", "--offline", *NPM)
    recorder = [node, user.home / ".local/bin" / COMMAND, "--"]
    assert user.start(*recorder, "sh", "-c", "exit 7").wait() == 7
    running = user.start(*recorder, "cat")
    print(file=running.stdin)
    running.stdout.readline()
    running.terminate()
    assert running.wait() == -signal.SIGTERM
    assert user.run(COMMAND, "log", "--json").count('"session_end"') == 2


@pytest.mark.parametrize(
    "processor, npm, emulator",
    [("x86_64", "x64", []), ("aarch64", "arm64", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"])],
)
def test_the_three_packages_hold_one_binary_and_it_records(user, processor, npm, emulator):
    user.run("tar", "xf", *DIST.glob(f"*-{processor}-unknown-linux-gnu.tar.gz"), "--strip-components=1")
    binary = user.home / COMMAND
    with zipfile.ZipFile(*DIST.glob(f"*manylinux*{processor}.whl")) as wheel:
        assert wheel.read(f"arcaeon_adapter_rs-{VERSION}.data/scripts/{COMMAND}") == binary.read_bytes()
    with tarfile.open(*DIST.glob(f"*-linux-{npm}-*.tgz")) as package:
        assert package.extractfile(f"package/{COMMAND}").read() == binary.read_bytes()
    recorder = user.start(*emulator, binary, "--", "cat")
    recorder.communicate('{"id":1,"method":"tools/call","params":{"name":"a"}}\n')
    assert "OK" in user.run(*emulator, binary, "verify", "--complete")
    assert '"tool": "a"' in user.run(*emulator, binary, "log", "--json")


@pytest.mark.parametrize("source", ["git", "crate"])
def test_cargo_install(user, source):
    def cargo(*words):
        subprocess.run(["cargo", *words], cwd=REPO, env=os.environ | {"CARGO_TARGET_DIR": str(build)}, check=True)

    build = REPO / "target/packaging/installs"
    where = ["--git", REPO.as_uri()]
    if source == "crate":
        cargo("package", "--locked", "--no-verify")
        user.run("tar", "xf", build / f"package/{COMMAND}-{VERSION}.crate")
        where = ["--path", user.home / f"{COMMAND}-{VERSION}"]
    install = ["install", "--locked", "--force", "--root", user.home / ".local", *where]
    cargo(*install)
    user.wraps_with(COMMAND)
    cargo(*install)
    user.has_a_call_recorded()
