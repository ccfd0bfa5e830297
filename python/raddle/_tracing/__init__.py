"""Runs a function's syntax tree: Python computes what it can, and the rest becomes operations of the kernel."""
