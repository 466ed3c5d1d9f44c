"""Everything that MRCL decides from the training data before it solves or samples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayes_raters.base.resources import require_memory
from bayes_raters.data.encoding import Encoder
from bayes_raters.data.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.design import Design, build_designs, rated_by_any
from bayes_raters.mrcl.features import Features, learn_attributes
from bayes_raters.mrcl.likelihoods import Link, choose_link

MAX_CLASSES = 50


@dataclass(frozen=True, eq=False)
class Regression:
    """The link for the labels, and the rules that encode item features and rater attributes."""

    link: Link
    features: Features
    attributes: Encoder | None
    item_effect: bool

    @classmethod
    def learn(
        cls,
        data: Ratings,
        likelihood: str | None,
        attributes: tuple[str, ...] | None = (),
        item_effect: bool = False,
        curves: bool = False,
        robust: bool = False,
    ) -> Regression:
        """Learn the rules from the items and raters that have ratings."""
        if not data.item_table.has_features:
            raise InputError(
                "MRCL needs item features. Give an items table with feature or text columns "
                "(items=, --items), or use Dawid-Skene, which needs none."
            )
        if len(data.labels) > MAX_CLASSES:
            raise InputError(
                f"There are {len(data.labels)} labels, and MRCL takes up to {MAX_CLASSES}. "
                "Merge rare labels, or round scores to a few levels."
            )
        items = _training_items(data)
        encoder = None
        if attributes or (attributes is None and data.rater_table.shape[1]):
            encoder = learn_attributes(data.rater_table[data.rater_counts > 0], attributes)
        features = Features.learn(items, robust, curves=curves and item_effect, groups=item_effect)
        return cls(choose_link(likelihood, data), features, encoder, item_effect)

    @classmethod
    def restore(cls, state: Mapping[str, Any], data: Ratings) -> Regression:
        """The inverse of `state`."""
        attributes = state["attributes"] and Encoder(**state["attributes"])
        features = Features.restore(state["features"])
        return cls(choose_link(state["link"], data), features, attributes, state["item_effect"])

    def state(self) -> dict[str, Any]:
        """Arrays and plain values, for saving."""
        return {
            "link": self.link.name,
            "features": self.features.state(),
            "attributes": self.attributes and vars(self.attributes),
            "item_effect": self.item_effect,
        }

    @property
    def attribute_names(self) -> list[Any]:
        """The names of the encoded attributes."""
        return self.attributes.dense_names if self.attributes else []

    def coords(self, data: Ratings) -> dict[str, pd.Index]:
        """The names along each dimension of the parameters."""
        groups = self.features.groups
        names = {
            "item": data.items[data.rated],
            "rater": data.raters,
            "label": data.labels,
            "inner_label": data.labels[1:-1],
            "feature": self.features.names,
            "attribute": self.attribute_names,
            "word": self.features.encoder.sparse_names,
            "group": [] if groups is None else groups.index,
            "curve": range(self.features.curves.components.shape[1] if self.features.curves else 0),
        }
        return {dim: pd.Index(ids, name=dim, tupleize_cols=False) for dim, ids in names.items()}

    def designs(self, data: Ratings) -> list[Design]:
        """The ratings as one regression, or as one for each label if the link is one-vs-all."""
        x, columns = self.features.encode(_training_items(data))
        width, classes = min(x.shape) + 1, len(data.labels)
        size = (
            8 * len(data) * (2 * width + 4 * classes**2) + 400 * len(data.raters) * width * classes
        )
        if size > 1e9:
            job = f"MRCL on {len(data):,} ratings with {width - 1:,} features and {classes} labels"
            require_memory(size, job, "Use fewer features, such as their principal components.")
        attributes = self.attributes.dense(Items(data.rater_table)) if self.attributes else None
        return build_designs(data, self.link, x, columns, attributes, self.item_effect)


def _training_items(data: Ratings) -> Items:
    rows = rated_by_any(data)
    return data.item_table if len(rows) == len(data.items) else data.item_table.take(rows)
