"""Text that can be printed anywhere."""

import sys

_SPELLED_OUT = str.maketrans(
    {
        "−": "-",
        "×": "*",
        "·": "*",
        "²": "^2",
        "≤": "<=",
        "≥": ">=",
        "∝": "is proportional to",
        "√": "sqrt ",
        "Σ": "sum ",
        "‖": "|",
        "\N{COMBINING MACRON}": "_mean",
        "β": "beta",
    }
)


def printable(text: str) -> str:
    """The text as stdout can take it. On Windows, redirected output has no mathematical signs.

    Those are then spelled out, and any other character that is lacking is escaped.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        return text.translate(_SPELLED_OUT).encode(encoding, "backslashreplace").decode(encoding)
    return text
