"""Readers of users' files, and the cache that makes long jobs resumable."""
