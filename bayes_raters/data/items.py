"""What is known about items apart from their ratings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayes_raters.data.arrays import Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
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
    def from_frame(cls, frame: Any) -> Items:
        """Read a frame shaped like the items table. `Items` pass through unchanged."""
        if isinstance(frame, Items):
            return frame
        table = frame.set_index("item") if "item" in frame else frame.rename_axis("item")
        features = table.drop(columns=["text", "group"], errors="ignore")
        return cls(features, table.get("text"), table.get("group"))

    @property
    def ids(self) -> pd.Index:
        """The items' ids, as the user wrote them."""
        return self.table.index

    @property
    def has_features(self) -> bool:
        """Whether there is anything to predict an item's label from."""
        return self.table.shape[1] > 0 or self.text is not None or self.matrix is not None

    def take(self, rows: Ints) -> Items:
        """The items at these positions."""
        return Items(
            self.table.iloc[rows],
            None if self.text is None else self.text.iloc[rows],
            None if self.group is None else self.group.iloc[rows],
            None if self.matrix is None else self.matrix[rows],
        )

    def __len__(self) -> int:
        return len(self.table)
