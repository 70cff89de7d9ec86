"""Starts an agent or a program on an SDK in a scratch home, on the network of `network.py`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import network
from world import HERE


def make_certificates(folder):
    """Makes `ca.pem`, and with it a certificate for all of the network's hosts."""

    def openssl(*arguments):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        subprocess.run(["openssl", "req", "-x509", *key, *arguments], cwd=folder, check=True, capture_output=True)

    openssl("-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem", "-addext", "keyUsage=keyCertSign")
    names = ",".join(f"DNS:{host}" for host in network.HOSTS)
    openssl(
        *["-subj", "/CN=mock", "-keyout", "server.key", "-out", "server.pem", "-CA", "ca.pem", "-CAkey", "ca.key"],
        *["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"],
    )


def start(folder, certificates, command, variables, files, answers, is_recorded):
    """Runs `command` in a new `folder`, and returns what `network.py` reports.

    `files` has each file's content by its path from `folder`, where `home`, `home/project` and `etc` are. In paths,
    contents and values `{folder}` stands for that folder, and `{tls}` for that of the certificates.
    A variable or a file whose value is None is left out.
    """
    shutil.rmtree(folder, ignore_errors=True)

    def filled(text):
        return str(text).replace("{folder}", str(folder)).replace("{tls}", str(certificates))

    for name in ["home/project/.git", "etc", "tmp"]:
        (folder / name).mkdir(parents=True)
    for name, content in files.items():
        if content is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(filled(content if isinstance(content, str) else json.dumps(content)))
            (folder / name).chmod(0o600)
    environment = {
        "PATH": f"{Path(shutil.which('node')).parent}:/usr/bin:/bin",
        "HOME": "{folder}/home",
        "TMPDIR": "{folder}/tmp",
        "SSL_CERT_FILE": "{tls}/ca.pem",
        "NODE_EXTRA_CA_CERTS": "{tls}/ca.pem",
    } | variables
    job = {
        "folder": str(folder),
        "cwd": str(folder / "home/project"),
        "certificates": str(certificates),
        "command": [filled(word) for word in command],
        "environment": {name: filled(value) for name, value in environment.items() if value is not None},
        "answers": answers,
        "is_recorded": is_recorded,
    }
    (folder / "job.json").write_text(json.dumps(job))
    namespaces = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    ran = subprocess.run(
        [*namespaces, sys.executable, "-B", HERE / "network.py", folder / "job.json"],
        env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)
