"""A deployment to test: replicas on one bucket, nginx in front of them, and an MCP server behind."""
