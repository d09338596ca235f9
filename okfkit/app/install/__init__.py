"""Registering okfkit with an agent, and taking it out again."""
