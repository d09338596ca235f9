"""The tools that a model calls, the same through dsh and MCP. Their text is for models, so it stays English."""
