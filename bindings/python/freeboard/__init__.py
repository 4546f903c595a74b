"""Keeps an LLM agent's tool results and context window within budget.

The integrations are imported by name: `freeboard.langchain`, `freeboard.pydantic_ai`,
`freeboard.openai_agents` and `freeboard.http`.
"""

from ._capper import Capper, View, read_tool
from ._errors import (
    Error,
    InternalError,
    NotARequestError,
    PromptError,
    ReadError,
    SettingError,
    TooLargeError,
    UnknownWindowError,
)
from ._fitter import Edit, Fit, Fitter, Message, Report, Source
from ._options import Options, Summarizer, ToolPolicy
from ._prompts import Rendered, arender, render
from ._tokens import acount_tokens, count_tokens

__all__ = [
    "Capper",
    "Edit",
    "Error",
    "Fit",
    "Fitter",
    "InternalError",
    "Message",
    "NotARequestError",
    "Options",
    "PromptError",
    "ReadError",
    "Rendered",
    "Report",
    "SettingError",
    "Source",
    "Summarizer",
    "TooLargeError",
    "ToolPolicy",
    "UnknownWindowError",
    "View",
    "acount_tokens",
    "arender",
    "count_tokens",
    "read_tool",
    "render",
]
