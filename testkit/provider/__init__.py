"""A strict mock LLM provider, for Anthropic Messages, OpenAI Chat, OpenAI Responses and Gemini.

It rejects what the hosted APIs are documented or reported to reject, and a script plays the model. Real local
servers accept broken conversations, so they show that a request fits but not that it is well-formed.
"""
