"""Make an Obsidian vault an AI agent's long-term memory."""
