"""Turns a file's bytes into text, as editors and spreadsheets save it."""


def decode(content: bytes) -> str:
    """UTF-16 with its byte-order mark, UTF-8, or else Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
