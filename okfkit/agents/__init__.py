"""One tool table and one session logic, with thin adapters for dsh, hooks and MCP."""
