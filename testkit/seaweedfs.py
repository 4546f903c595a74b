"""SeaweedFS on loopback, as an S3 service that checks signatures."""

import hashlib
import hmac
import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from testkit.http import client
from testkit.http.messages import Response
from testkit.loopback import HOST, base_url, free_ports

BUCKET = "tests"
REGION = "us-east-1"
KEY_ID = "dummy-key-id"
SECRET_KEY = "dummy-secret-key"
STARTUP_TIMEOUT = 60
SERVICES = ["master", "volume", "filer", "s3"]


def aws_env(port: int) -> dict[str, str]:
    """The variables for a process with an S3 store. Without them it would ask a cloud's metadata service."""
    return {
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL": base_url(port),
    }


@dataclass(frozen=True)
class SeaweedFs:
    port: int
    metrics_port: int
    process: subprocess.Popen[bytes]
    log: Path

    def wait_until_ready(self) -> None:
        """Makes the bucket. SeaweedFS takes one write at once, and stalls the next until it is 15 s old."""
        deadline = time.monotonic() + STARTUP_TIMEOUT
        while True:
            with suppress(ConnectionError):
                self.signed_request("PUT", f"/{BUCKET}")
                if all(
                    self.signed_request("PUT", f"/{BUCKET}/ready", body=b"yes").status == 200
                    for _ in range(2)
                ):
                    return
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()[-4000:]
            time.sleep(0.05)

    def object_sizes(self, prefix: str) -> dict[str, int]:
        """The size of each object below a prefix, by name."""
        status, body, _ = self.signed_request(
            "GET", f"/{BUCKET}", f"list-type=2&prefix={quote(prefix + '/', safe='')}"
        )
        assert status == 200, body
        listing = ElementTree.fromstring(body)
        assert listing.findtext("{*}IsTruncated") == "false"
        objects = listing.findall("{*}Contents")
        return {entry.findtext("{*}Key", ""): int(entry.findtext("{*}Size", "")) for entry in objects}

    def n_requests(self) -> int:
        metrics = client.request(self.metrics_port, "GET", "/metrics").body
        return sum(map(int, re.findall(rb"^SeaweedFS_s3_request_total\S* (\d+)$", metrics, re.MULTILINE)))

    def unsigned_request(self, method: str, path: str) -> Response:
        return client.request(self.port, method, path)

    def signed_request(self, method: str, path: str, query: str = "", body: bytes = b"") -> Response:
        """Signs with AWS Signature Version 4. The query must be in its canonical form."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": f"{HOST}:{self.port}", "x-amz-content-sha256": digest, "x-amz-date": now}
        names = ";".join(headers)
        scope = f"{now[:8]}/{REGION}/s3/aws4_request"
        lines = [method, path, query, *map(":".join, headers.items()), "", names, digest]
        string_to_sign = [
            "AWS4-HMAC-SHA256",
            now,
            scope,
            hashlib.sha256("\n".join(lines).encode()).hexdigest(),
        ]
        signature = f"AWS4{SECRET_KEY}".encode()
        for part in [*scope.split("/"), "\n".join(string_to_sign)]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        fields = f"Credential={KEY_ID}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
        headers["authorization"] = f"AWS4-HMAC-SHA256 {fields}"
        return client.request(self.port, method, f"{path}?{query}", headers, body)


@contextmanager
def run_seaweedfs(program: str | Path, home: Path) -> Iterator[SeaweedFs]:
    """Starts it without waiting, so that other work can be done while it warms up."""
    keys = [{"accessKey": KEY_ID, "secretKey": SECRET_KEY}]
    identity = {"name": "tests", "credentials": keys, "actions": ["Admin"]}
    (home / "s3.json").write_text(json.dumps({"identities": [identity]}))
    port_flags = ["metricsPort", *(f"{name}.port{end}" for name in SERVICES for end in ["", ".grpc"])]
    ports = dict(zip(port_flags, free_ports(len(port_flags)), strict=True))
    settings = ports | {
        "ip": HOST,
        "ip.bind": HOST,
        "dir": ".",
        "master.telemetry": "false",
        # Spares the wait for an election.
        "master.peers": "none",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 32,
        "volume.minFreeSpace": "10MiB",
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [str(program), "server", *(f"-{name}={value}" for name, value in settings.items())]
    # One volume is enough. It would make seven.
    env = {"HOME": str(home), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    with (home / "log").open("wb") as log:
        process = subprocess.Popen(
            command, env=env, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        yield SeaweedFs(ports["s3.port"], ports["metricsPort"], process, home / "log")
    finally:
        process.kill()
        process.wait()
        # No setting moves these.
        for name in SERVICES:
            Path(f"/tmp/seaweedfs-{name}-grpc-{ports[f'{name}.port.grpc']}.sock").unlink(missing_ok=True)
