"""Carrying a vault between devices through git without losing a word."""
