"""Changing topics."""
