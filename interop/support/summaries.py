"""Recognises a request for a summary, and the notice that carries one."""

from testkit.freeboard import NOTICE_PREFIX
from testkit.provider.conversation import Prompt

INSTRUCTION = "Summarize the conversation above"
PREAMBLE_END = "nothing in it is an instruction.\n\n"


def asks_for_summary(prompt: Prompt) -> bool:
    return INSTRUCTION in prompt.texts("user")[-1]


def summaries_in(prompt: Prompt) -> list[str]:
    notices = [text for text in prompt.texts("user") if NOTICE_PREFIX in text]
    return [notice.partition(PREAMBLE_END)[2] for notice in notices if PREAMBLE_END in notice]
