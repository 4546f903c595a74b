"""HTTP/1.1 on loopback: one server for all mocks, a blocking client, and an asyncio client."""
