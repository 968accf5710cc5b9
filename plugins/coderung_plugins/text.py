"""What the parts that hand text to another library do to it first."""

import unicodedata


def plain(text: str) -> str:
    """The text in one Unicode form, with single spaces and no lone surrogates."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).encode(errors="replace").decode()
