"""Whole jobs that the command line and `/topics` share."""
