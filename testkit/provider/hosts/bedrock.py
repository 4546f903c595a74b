"""Amazon Bedrock: Converse and InvokeModel, whole or as an event stream, with a signature or a bearer key."""

import base64
import json
import re
import struct
import zlib
from dataclasses import dataclass
from urllib.parse import unquote

from testkit.http.messages import JSON_HEADERS, Request, Response, json_response
from testkit.provider.conversation import InvalidRequest, Json, reject_unless
from testkit.provider.hosts import converse
from testkit.provider.hosts.inner import ask, stream_of
from testkit.provider.hosts.sigv4 import Keys, is_signed
from testkit.provider.mock import API_KEY, MockProvider

KEYS = Keys("DUMMYKEYIDOFTHETESTS", "dummy/secret+of/the/tests", "dummy-session-token")
REGION = "eu-west-1"
ROUTE = re.compile(r"/model/([^/]+)/(converse|invoke)(-stream|-with-response-stream)?")
EVENT_STREAM = "application/vnd.amazon.eventstream"


@dataclass
class Bedrock:
    provider: MockProvider

    def __call__(self, request: Request) -> Response:
        has_key = request.headers.get("authorization") == f"Bearer {API_KEY}"
        if not has_key and not is_signed(request, KEYS, REGION, "bedrock"):
            return _error(403, "InvalidSignatureException", "The request signature does not match.")
        route = ROUTE.fullmatch(request.path)
        if not route:
            return _error(404, "UnknownOperationException", "There is no such route.")
        model, is_converse, streams = unquote(route[1]), route[2] == "converse", bool(route[3])
        try:
            body = (converse.to_messages if is_converse else _to_messages)(json.loads(request.body))
        except InvalidRequest as error:
            self.provider.validation_errors.append(str(error))
            return _error(400, "ValidationException", str(error))
        body |= {"model": model.rpartition("anthropic.")[2], "stream": streams and not is_converse}
        status, answers = ask(self.provider, "/v1/messages", body)
        if status != 200 or answers[0]["type"] == "error":
            return self._rejection(answers[0]["error"]["message"], streams)
        if is_converse:
            response = converse.from_message(answers[0])
            events = list(converse.events(response))
        else:
            response = answers[0]
            events = [("chunk", {"bytes": _base64(answer)}) for answer in answers]
        if not streams:
            return json_response(200, response)
        return stream_of(EVENT_STREAM, (_message("event", name, payload) for name, payload in events))

    def _rejection(self, message: str, streams: bool) -> Response:
        message = f"The model returned the following errors: {message}"
        if streams and self.provider.overflows_inside_streams:
            exception = _message("exception", "validationException", {"message": message})
            return stream_of(EVENT_STREAM, [exception])
        return _error(400, "ValidationException", message)


def _to_messages(request: Json) -> Json:
    reject_unless(request.get("anthropic_version"), "anthropic_version is required")
    reject_unless(not {"model", "stream"} & set(request), "model, stream: Extra inputs are not permitted")
    return request


def _error(status: int, name: str, message: str) -> Response:
    body = json.dumps({"message": message}).encode()
    return Response(status, body, JSON_HEADERS | {"x-amzn-errortype": name})


def _base64(event: Json) -> str:
    return base64.b64encode(json.dumps(event).encode()).decode()


def _message(kind: str, name: str, payload: Json) -> bytes:
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    content = headers + json.dumps(payload).encode()
    return _with_checksum(_with_checksum(struct.pack(">II", len(content) + 16, len(headers))) + content)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
