"""Tables of text for the terminal, Markdown and LaTeX. A graph's name stays text in each."""

import re
from collections.abc import Callable, Collection, Sequence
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
    """
    Attributes:
        body: the rows after this many sum them up.
        best: the (row, column) of each figure to mark.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    body: int
    best: Collection[tuple[int, int]] = ()
    note: str = ""

    def transposed(self, corner: str) -> "Sheet":
        header, *rows = zip([corner, *self.header[1:]], *self.rows, strict=True)
        best = {(column - 1, row + 1) for row, column in self.best}
        return self._replace(header=header, rows=rows, body=len(rows), best=best)

    def cells(self, escape: Callable[[str], str], mark: str) -> list[list[str]]:
        """The header and the rows. `mark` is a format for the best figures."""
        return [
            [
                mark.format(escape(text)) if (row, column) in self.best else escape(text)
                for column, text in enumerate(texts)
            ]
            for row, texts in enumerate([self.header, *self.rows], start=-1)
        ]


def plain(sheet: Sheet) -> str:
    rows = sheet.cells(str, "*{}")
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    lines += filter(None, [sheet.note])
    return "\n".join([sheet.title, *(f"  {line}".rstrip() for line in lines), ""])


def markdown(sheet: Sheet) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text).replace("\n", " ")

    header, *rows = (f"| {' | '.join(row)} |" for row in sheet.cells(escape, "**{}**"))
    rule = "|---" + "|--:" * (len(sheet.header) - 1) + "|"
    note = ["", escape(sheet.note)] if sheet.note else []
    return "\n".join([f"**{escape(sheet.title)}**", "", header, rule, *rows, *note, ""])


def latex(sheet: Sheet) -> str:
    def escape(text: str) -> str:
        return text.translate(LATEX_ESCAPES)

    header, *rows = (" & ".join(row) + r" \\" for row in sheet.cells(escape, r"\textbf{{{}}}"))
    body, footer = rows[: sheet.body], rows[sheet.body :]
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{escape('. '.join(filter(None, [sheet.title, sheet.note])))}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(sheet.header) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *body, *[r"\midrule"] * bool(footer), *footer),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])
