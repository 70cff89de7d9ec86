"""Makes the archives and the npm packages from the binaries in the wheels. Usage: repack.py DIST HOST

`./release` has left each wheel in DIST/TARGET. The binary for HOST is run, for its selftest and its manual.
"""

import io
import json
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from dataclasses import dataclass
from pathlib import Path

REPO = Path(__file__).parent.parent
CRATE = tomllib.loads((REPO / "Cargo.toml").read_text())["package"]
COMMAND, VERSION = CRATE["name"], CRATE["version"]
PACKAGE = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["name"]

# Node's names for each target's system and processor.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "x86_64-apple-darwin": ("darwin", "x64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "x64"),
}

# The contents of files, by their paths.
Files = dict[str, bytes]


@dataclass
class Binary:
    name: str
    content: bytes

    @staticmethod
    def in_wheel(path: Path) -> "Binary":
        with zipfile.ZipFile(path) as wheel:
            (entry,) = (entry for entry in wheel.namelist() if ".data/scripts/" in entry)
            return Binary(Path(entry).name, wheel.read(entry))


def from_repo(*names: str) -> Files:
    paths = [path for name in names for path in [REPO / name, *(REPO / name).rglob("*")] if path.is_file()]
    return {path.relative_to(REPO).as_posix(): path.read_bytes() for path in paths}


def write_tar(path: Path, folder: str, programs: Files, others: Files) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, content in sorted((programs | others).items()):
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size, entry.mode = len(content), 0o755 if name in programs else 0o644
            entry.mtime = int((REPO / "Cargo.toml").stat().st_mtime)
            archive.addfile(entry, io.BytesIO(content))


def tested_manual(binary: Binary) -> Files:
    """The man page and the completions, from a binary that passes its selftest."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, binary.name)
        program.write_bytes(binary.content)
        program.chmod(0o755)
        subprocess.check_output([program, "selftest"])
        arguments = {
            f"{COMMAND}.1": "--man",
            f"completions/{COMMAND}.bash": "bash",
            f"completions/_{COMMAND}": "zsh",
            f"completions/{COMMAND}.fish": "fish",
        }
        return {name: subprocess.check_output([program, "completions", word]) for name, word in arguments.items()}


def npm_name(target: str) -> str:
    return "-".join([PACKAGE, *PLATFORMS[target]])


def write_npm(dist: Path, name: str, programs: Files, **members: object) -> None:
    manifest = {"name": name, "version": VERSION, "description": CRATE["description"], "license": CRATE["license"]}
    others = from_repo("README.md", "LICENSE") | {"package.json": json.dumps(manifest | members, indent=2).encode()}
    write_tar(dist / f"{name}-{VERSION}.tgz", "package", programs, others)


def main(dist: Path, host: str) -> None:
    wheels = {wheel.parent.name: wheel for wheel in dist.glob("*/*.whl")}
    if host not in wheels:
        sys.exit(f"{host} must be among the targets, since its binary prints the manual")
    documents = tested_manual(Binary.in_wheel(wheels[host]))
    documents |= from_repo("README.md", "CHANGELOG.md", "LICENSE", "docs", "examples")
    for target, wheel in wheels.items():
        binary = Binary.in_wheel(wheel)
        program = {binary.name: binary.content}
        folder = f"{COMMAND}-{VERSION}-{target}"
        write_tar(dist / f"{folder}.tar.gz", folder, program, documents)
        system, processor = PLATFORMS[target]
        write_npm(dist, npm_name(target), program, os=[system], cpu=[processor])
        wheel.rename(dist / wheel.name)
        wheel.parent.rmdir()
    launcher = {"launcher.cjs": (REPO / "packaging/launcher.cjs").read_bytes()}
    binaries = {npm_name(target): VERSION for target in PLATFORMS}
    write_npm(dist, PACKAGE, launcher, bin={COMMAND: "launcher.cjs"}, optionalDependencies=binaries)
    print(*sorted(dist.iterdir()), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
