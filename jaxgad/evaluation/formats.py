"""Tables of text for the terminal, Markdown and LaTeX. A graph's name stays text in each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # After a line break, these would be its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


class Sheet(NamedTuple):
    """The rows after the first `body` ones sum them up."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    body: int


def plain(sheet: Sheet) -> str:
    rows = [sheet.header, *sheet.rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return "\n".join([sheet.title, *(f"  {line}".rstrip() for line in lines), ""])


def markdown(sheet: Sheet) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")

    header, *rows = (f"| {' | '.join(map(escape, row))} |" for row in [sheet.header, *sheet.rows])
    rule = "|---" + "|--:" * (len(sheet.header) - 1) + "|"
    return "\n".join([f"**{escape(sheet.title)}**", "", header, rule, *rows, ""])


def latex(sheet: Sheet) -> str:
    header, *rows = (
        " & ".join(cell.translate(LATEX_ESCAPES) for cell in row) + r" \\"
        for row in [sheet.header, *sheet.rows]
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{sheet.title.translate(LATEX_ESCAPES)}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(sheet.header) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows[: sheet.body], r"\midrule", *rows[sheet.body :]),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])
