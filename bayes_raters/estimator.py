"""MRCL as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from bayes_raters.base.scores import majority
from bayes_raters.common.arrays import Floats, Ints
from bayes_raters.common.errors import InputError
from bayes_raters.data.items import Items
from bayes_raters.data.ratings import Ratings
from bayes_raters.mrcl.model import MRCL

_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": float, "ensure_all_finite": "allow-nan"}


class MRCLClassifier(ClassifierMixin, BaseEstimator):
    """Learns from a row per rating, and predicts the consensus of a panel.

    The parameters are those of `MRCL`. Labels have an order if they are an ordered categorical, or
    numbers with ``likelihood="ordinal"``. After `fit`, ``fit_`` is the whole MRCL fit.

    Examples
    --------
    >>> x, y = [[0.0], [0.0], [3.0], [3.0]], ["no", "no", "yes", "yes"]
    >>> MRCLClassifier().fit(x, y, raters=["ann", "bob"] * 2).predict([[2.5]]).tolist()
    ['yes']
    """

    __metadata_request__fit: ClassVar = {"raters": True, "items": True}

    def __init__(
        self,
        *,
        likelihood: str | None = None,
        item_effect: bool = True,
        curves: bool = True,
        mean_scale: float | None = None,
        rater_scale: float | None = None,
        intercept_scale: float | None = None,
        item_scale: float | None = None,
    ) -> None:
        self.likelihood = likelihood
        self.item_effect = item_effect
        self.curves = curves
        self.mean_scale = mean_scale
        self.rater_scale = rater_scale
        self.intercept_scale = intercept_scale
        self.item_scale = item_scale

    def fit(self, X: Any, y: Any, raters: Any = None, items: Any = None) -> MRCLClassifier:
        """Learn from each rating's item features `X`, label `y`, rater and item.

        Without `raters`, one rater gave every label. Without `items`, rows with the same features
        are ratings of the same item.
        """
        given = getattr(y, "dtype", None)
        X, y = validate_data(self, X, y, **_CHECKS)
        check_classification_targets(y)
        check_consistent_length(y, raters, items)
        self.classes_ = np.unique(y)
        labels = pd.Index(self.classes_, name="label")
        ordered = self.likelihood == "ordinal" and labels.dtype.kind in "biuf"
        if isinstance(given, pd.CategoricalDtype) and given.ordered:
            labels, ordered = labels[given.categories.get_indexer(labels).argsort()], True
        rater, names = _codes(np.zeros(len(y), int) if raters is None else raters, "raters")
        rows = _same_rows(X)
        item = rows if items is None else _codes(items, "items")[0]
        first = np.unique(item, return_index=True)[1]
        if (rows != rows[first][item]).any():
            raise InputError("An item has different features in different rows. Check items=.")
        panel = pd.DataFrame(index=names.rename("rater"))
        data = Ratings(
            item, rater, labels.get_indexer(y), self._items(X[first]), panel, labels, ordered
        )
        self.fit_ = MRCL(**self.get_params()).fit(data)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability that a panel's majority picks each of ``classes_``."""
        check_is_fitted(self)
        items = self._items(validate_data(self, X, reset=False, **_CHECKS))
        return self.fit_.predict_proba(items).reindex(columns=self.classes_).to_numpy(copy=True)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable consensus."""
        best = majority(self.predict_proba(X))
        return self.classes_[best]

    def _items(self, x: Any) -> Items:
        if sparse.issparse(x):
            return Items(pd.DataFrame(index=range(x.shape[0])), matrix=sparse.csr_array(x))
        return Items(pd.DataFrame(x, columns=getattr(self, "feature_names_in_", None)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _codes(values: Any, name: str) -> tuple[Ints, pd.Index]:
    codes, names = pd.factorize(pd.Series(list(values)))
    if (codes < 0).any():
        raise InputError(f"{name} is missing in row {codes.argmin()}. Fill it in, or drop the row.")
    return codes, names


def _same_rows(x: Any) -> Ints:
    """A number for each distinct row. Rounding forgives a pipeline's last digits."""
    if sparse.issparse(x):
        x = sparse.csr_array(x)
        x = sparse.csr_array((np.nan_to_num(x.data, nan=np.pi), x.indices, x.indptr), x.shape)
        x = x @ np.random.default_rng(0).normal(size=(x.shape[1], 4))
    size = np.fmax.reduce(np.abs(x), axis=0)
    rounded = np.round(x / np.where(size > 0, size, 1), 11) + 0.0
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(rounded), index=False))[0]
