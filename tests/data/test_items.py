import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import bayes_raters as br

FRAME = pd.DataFrame({"x": [1.5, np.nan], "case": [7, 8]}, index=["a", "b"])


def test_ids_come_from_the_item_column_or_the_index():
    for frame in (FRAME, FRAME.reset_index(names="Item"), FRAME.rename_axis("scan")):
        pd.testing.assert_frame_equal(br.Items.from_frame(frame).table, FRAME.rename_axis("item"))


def test_without_ids_a_feature_is_not_mistaken_for_them():
    items = br.Items.from_frame(FRAME.reset_index(drop=True))
    assert (items.ids.tolist(), list(items.table)) == ([0, 1], ["x", "case"])


def test_text_and_group_are_not_features():
    items = br.Items.from_frame(FRAME.assign(Text=["hello", None], Group=["s1", "s2"]))
    assert list(items.table) == ["x", "case"]
    assert items.text.tolist() == ["hello", ""]
    assert items.group.tolist() == ["s1", "s2"]


def test_columns_become_numbers_booleans_or_categories():
    columns = {"n": [1, None, 3], "b": [True, None, False], "c": ["Flat", "flat ", "flat"]}
    table = br.Items.from_frame(pl.DataFrame({**columns, "s": ["1", "NA", "2.5"]})).table
    expected = [[1, 1, 1], [np.nan] * 3, [3, 0, 2.5]]
    np.testing.assert_array_equal(table[["n", "b", "s"]].to_numpy(), expected)
    assert table["c"].tolist() == ["flat"] * 3


def test_embeddings_come_as_a_matrix_or_a_column_of_lists():
    values = np.arange(6.0).reshape(2, 3)
    for items in (
        br.Items.from_frame(["a", "b"], features=values),
        br.Items.from_frame(pl.DataFrame({"item": ["a", "b"], "e": values})),
        br.Items.from_frame(values),
    ):
        np.testing.assert_array_equal(items.table, values)


def test_sparse_features_stay_sparse():
    matrix = sparse.random_array((2, 10**7), density=1e-6, rng=0)
    items = br.Items.from_frame(FRAME, features=matrix)
    assert isinstance(items.matrix, sparse.csr_array)
    assert (items.matrix != matrix).nnz == 0
    assert items.table.shape == (2, 2)


def test_sparse_columns_stay_sparse_in_any_order():
    frame = pd.DataFrame.sparse.from_spmatrix(
        sparse.csr_array([[0, 2.0], [3, 0]]), None, ["p", "q"]
    )
    for columns in (["p", "q"], ["q", "p"]):
        assert br.Items.from_frame(frame[columns]).matrix.toarray().tolist() == [[0, 2], [3, 0]]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (sparse.csr_array([[0, 1], [np.inf, 0]]), "item 'b' hold an infinite"),
        (np.array([[np.inf], [0]]), "item 'a' has an infinite"),
        (np.ones(2), "a matrix with a row for each"),
        ([["p"], ["q"]], "matrix of numbers"),
        (FRAME[::-1].add_prefix("e"), "not the items' ids in order"),
    ],
)
def test_a_bad_matrix_names_its_cause(features, message):
    with pytest.raises(br.InputError, match=message):
        br.Items.from_frame(FRAME, features=features)
