"""The server, the model and the chat template of the tests against llama.cpp."""
