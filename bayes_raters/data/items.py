"""What is known about items apart from their ratings."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_raters.common.arrays import Ints
from bayes_raters.common.errors import InputError, listing, option, setting
from bayes_raters.io.frames import items_from

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Items:
    """Items with their features, text and groups, all in the order of ``table.index``.

    Attributes
    ----------
    table
        Feature columns (numbers or categories, possibly none), indexed by item id.
    text
        A text per item, or None.
    group
        The group (subject, site) of each item, or None. Folds keep groups whole.
    matrix
        Sparse features, a row per item, or None.
    """

    table: pd.DataFrame
    text: pd.Series | None = None
    group: pd.Series | None = None
    matrix: csr_array | None = None

    @classmethod
    def from_frame(cls, frame: Any, *, features: Any = None, **options: Any) -> Items:
        """Read a pandas, Polars or Arrow frame shaped like the items table.

        Parameters
        ----------
        frame
            Ids in an ``item`` column or the index, optionally ``group`` and ``text``, then
            features. A bare matrix has its rows numbered from 0. `Items` pass through unchanged.
        features
            A dense or sparse matrix, such as embeddings, with a row per row of `frame`.
        **options
            `item`, `group`, `text` and `feature_columns`, as in `read_ratings`.

        Examples
        --------
        >>> Items.from_frame(pd.DataFrame({"item": ["a", "b"], "size": [3, 5]})).ids.tolist()
        ['a', 'b']
        """
        if isinstance(frame, Items):
            if features is not None:
                raise InputError(
                    "Items are complete: give features= with a frame or a list of ids."
                )
            return frame
        return Items(*items_from(frame, features, options))

    @property
    def ids(self) -> pd.Index:
        """The items' ids, as the user wrote them."""
        return self.table.index

    @property
    def has_features(self) -> bool:
        """Whether there is anything to predict an item's label from."""
        return self.table.shape[1] > 0 or self.text is not None or self.matrix is not None

    def column(self, name: Hashable) -> pd.Series:
        """A column of the table by its name, or the groups."""
        known: dict[Hashable, pd.Series] = dict(self.table.items())
        if self.group is not None:
            known |= {self.group.name or "group": self.group, "group": self.group}
        if not isinstance(name, Hashable) or name not in known:
            others = f" They have {listing(known, 12)}." if known else ""
            raise InputError(
                f"The items have no column {name!r}.{others} Put it in {option('items')} or, if it "
                f"is beside the ratings, read them with {setting(feature_columns=[str(name)])}."
            )
        return known[name]

    def take(self, rows: Ints) -> Items:
        """The items at these positions."""
        return Items(
            self.table.iloc[rows],
            None if self.text is None else self.text.iloc[rows],
            None if self.group is None else self.group.iloc[rows],
            None if self.matrix is None else self.matrix[rows],
        )

    def describe(self, most: int = 4) -> str:
        """What there is to predict from, in a few words that name at `most` so many."""
        columns = self.table.columns
        parts = [f"{len(columns):,} ({listing(columns, most)})"] if len(columns) else []
        if self.matrix is not None:
            parts.append(f"{self.matrix.shape[1]:,} sparse")
        if self.text is not None:
            parts.append("text")
        return " and ".join(parts) or "none"

    def __repr__(self) -> str:
        return f"Items: {len(self):,}; features: {self.describe()}"

    def __len__(self) -> int:
        return len(self.table)
