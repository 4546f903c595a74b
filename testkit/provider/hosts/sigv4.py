"""Checks AWS's signature version 4, with no code of an AWS library."""

import hashlib
import hmac
import re
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from testkit.http.messages import Request

AUTHORIZATION = re.compile(
    r"AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)"
)


class Keys(NamedTuple):
    id: str
    secret: str
    session_token: str

    @property
    def env(self) -> dict[str, str]:
        return {
            "AWS_ACCESS_KEY_ID": self.id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_SESSION_TOKEN": self.session_token,
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def is_signed(request: Request, keys: Keys, region: str, service: str) -> bool:
    match = AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))
    if not match:
        return False
    key_id, scope, header_names, signature = match.groups()
    time = request.headers.get("x-amz-date", "")
    names = header_names.split(";")
    body_hash = hashlib.sha256(request.body).hexdigest()
    url = urlsplit(request.path)
    canonical_request = [
        request.method,
        # The path is encoded once more than it is on the wire.
        quote(url.path),
        "&".join(sorted(url.query.split("&"))),
        "".join(f"{name}:{' '.join(request.headers.get(name, '').split())}\n" for name in names),
        header_names,
        body_hash,
    ]
    request_hash = hashlib.sha256("\n".join(canonical_request).encode()).hexdigest()
    digest = f"AWS4{keys.secret}".encode()
    for text in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{request_hash}"]:
        digest = hmac.digest(digest, text.encode(), "sha256")
    return (
        (key_id, request.headers.get("x-amz-security-token")) == (keys.id, keys.session_token)
        and scope == f"{time[:8]}/{region}/{service}/aws4_request"
        and {"host", "x-amz-date", "x-amz-security-token"} <= set(names) <= set(request.headers)
        and request.headers.get("x-amz-content-sha256", body_hash) == body_hash
        and signature == digest.hex()
    )
