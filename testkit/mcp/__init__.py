"""A scriptable MCP server, and MCP clients."""
