"""Mock servers, clients and process helpers for the suites in bench/, interop/, packaging/ and soak/.

It imports no suite, and no suite imports another. It needs only the standard library, except for
`mcp.sdk_client` and the mock provider's default token counter.
"""
