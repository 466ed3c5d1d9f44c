"""What the results of all studies have in common."""

from abc import ABC, abstractmethod
from html import escape
from textwrap import fill

import pandas as pd


def paragraph(text: str) -> str:
    """Text wrapped for a terminal, with models' names kept whole."""
    return fill(text, 100, break_on_hyphens=False)


class Study(ABC):
    """A result with named tables. ``br.study_figures`` draws its figures."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by name."""

    @abstractmethod
    def _sections(self) -> list[tuple[str, pd.DataFrame]]:
        """The main tables, each under a heading."""

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{paragraph(heading)}\n{table.to_string(float_format='{:.3f}'.format)}"
            for heading, table in self._sections()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(heading)}</p>{table.to_html(border=0, float_format='{:.3f}'.format)}"
            for heading, table in self._sections()
        )
