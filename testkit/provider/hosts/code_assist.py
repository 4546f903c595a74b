"""Gemini Code Assist: Gemini's requests and responses, each in an envelope."""

import json
import re
from dataclasses import dataclass

from testkit.http.messages import Request, Response, json_response
from testkit.provider import gemini
from testkit.provider.events import data_event
from testkit.provider.hosts.inner import ask, stream_of
from testkit.provider.mock import API_KEY, NOT_FOUND, MockProvider

PROJECT = "dummy-project"
ROUTE = re.compile(r"/v1internal:(generateContent|streamGenerateContent\?alt=sse)")


@dataclass
class CodeAssist:
    provider: MockProvider

    def __call__(self, request: Request) -> Response:
        route = ROUTE.fullmatch(request.path)
        if not route or request.headers.get("authorization") != f"Bearer {API_KEY}":
            return NOT_FOUND
        envelope = json.loads(request.body)
        if set(envelope) != {"model", "project", "request"} or envelope["project"] != PROJECT:
            self.provider.validation_errors.append(f"The envelope has {list(envelope)}.")
            return json_response(400, gemini.error(self.provider.validation_errors[-1]))
        path = f"/v1/models/{envelope['model']}:{route[1]}"
        status, answers = ask(self.provider, path, envelope["request"])
        answers = [answer if "error" in answer else {"response": answer} for answer in answers]
        if status == 200 and route[1] != "generateContent":
            return stream_of("text/event-stream", map(data_event, answers))
        return json_response(status, answers[0])
