"""The web chat, the audit page and the command line."""
