"""The guard inside other frameworks."""
