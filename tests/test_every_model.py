"""What must hold for every model: invariances, no use of gold, and awkward data."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayes_raters as br

pytestmark = pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")

MODELS = {
    "mrcl": br.MRCL(),
    "one-vs-all": br.MRCL(likelihood="one-vs-all", item_effect=False),
    "paper": br.MRCL.paper(0.1, 0.01, min_ratings=1),
    "dawid-skene": br.DawidSkene(),
    "ensemble": br.Ensemble(),
    "classic": br.DawidSkene.classic(),
    "weighted": br.WeightedVote(),
    "majority": br.MajorityVote(),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
seeds, few = st.integers(0, 10_000), settings(max_examples=4)


def tables(seed, classes=None, items=30):
    data = br.simulate(items, 5, 3, 3, classes=classes or 2 + seed % 2, groups=3, random_seed=seed)
    ratings = data.to_frame()[["item", "rater", "label"]]
    features = data.item_table.table.assign(group=data.item_table.group).reset_index()
    return ratings.assign(timestamp=1.6e9 + 20 * np.arange(len(data))), features


def answers(model, ratings, items, **options):
    fit = model.fit(br.Ratings.from_long(ratings, items=items, **options))
    found = [fit.consensus_proba(), *([fit.predict_proba(items)] if model.uses_features else [])]
    for proba in found:
        assert (proba.to_numpy() >= 0).all()
        assert proba.sum(axis=1).to_numpy() == pytest.approx(1)
    return found


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert one.loc[other.index, other.columns].to_numpy() == pytest.approx(
            other.to_numpy(), abs=1e-5
        )


@every_model
@few
@given(seeds)
def test_row_order_changes_nothing(model, seed):
    ratings, items = tables(seed)
    shuffled = (table.sample(frac=1, random_state=seed) for table in (ratings, items))
    assert_same(answers(model, *shuffled), answers(model, ratings, items))


@every_model
@few
@given(seeds)
def test_names_change_nothing(model, seed):
    ratings, items = tables(seed)
    rng = np.random.default_rng(seed)
    names = {}
    for kind in ("item", "rater", "label"):
        old = ratings[kind].unique()
        names[kind] = dict(zip(old, [f"n{n}" for n in rng.permutation(len(old))], strict=True))
    renamed = ratings.assign(**{kind: ratings[kind].map(new) for kind, new in names.items()})
    found = answers(model, renamed, items.assign(item=items["item"].map(names["item"])))
    expected = answers(model, ratings, items)
    assert_same(found, [p.rename(index=names["item"], columns=names["label"]) for p in expected])


@pytest.mark.parametrize("model", list(MODELS.values())[:3], ids=list(MODELS)[:3])
@few
@given(seeds, st.sampled_from([1e-6, -3.0, 1e7]))
def test_a_features_units_change_nothing(model, seed, factor):
    ratings, items = tables(seed)
    converted = items.assign(x1=factor * (items["x1"] + 40))
    assert_same(answers(model, ratings, converted), answers(model, ratings, items))


@pytest.mark.parametrize("model", [br.MRCL(), br.DawidSkene()], ids=["mrcl", "dawid-skene"])
def test_reversing_the_order_of_labels_changes_nothing(model):
    ratings, items = tables(0, classes=4)
    assert_same(*(answers(model, ratings, items, order=o) for o in ([0, 1, 2, 3], [3, 2, 1, 0])))


def test_names_and_order_change_nothing_with_many_items_and_raters():
    data = br.simulate(700, 130, 3, 4, random_seed=0)
    ratings, items = (
        data.to_frame()[["item", "rater", "label"]],
        data.item_table.table.reset_index(),
    )
    flipped = ratings.assign(label=1 - ratings["label"], rater=ratings["rater"].str[::-1])[::-1]
    found = [p.rename(columns={0: 1, 1: 0}) for p in answers(br.MRCL(), flipped, items[::-1])]
    assert_same(found, answers(br.MRCL(), ratings, items))


@every_model
def test_gold_and_unrated_items_change_nothing_that_is_learned(model):
    data = br.simulate(40, 5, 3, 3, groups=4, random_seed=0)
    data = data.take(data.item < 30)
    table = data.item_table.table.copy()
    table.iloc[30:] = 1e6
    changed = replace(data, gold=1 - data.gold, item_table=replace(data.item_table, table=table))
    first, second = model.fit(data), model.fit(changed)
    assert all(
        np.array_equal(values, second.posterior[name]) for name, values in first.posterior.items()
    )
    assert first.consensus_proba().equals(second.consensus_proba())


def awkward():
    """Designs in which every rater of an item agrees, so that the right answer is known."""
    rng = np.random.default_rng(0)
    truth = np.arange(24) % 2
    x = pd.DataFrame(
        {"item": range(24), "x": truth + rng.normal(0, 0.1, 24), "z": rng.normal(size=24)}
    )
    full = pd.DataFrame(
        [(i, r, truth[i]) for i in range(24) for r in "abc"], columns=["item", "rater", "label"]
    )
    one = pd.DataFrame({"item": [0], "rater": ["d"], "label": [0]})
    rare = np.arange(100) == 7
    return {
        "separable and unanimous": (full, x, {}),
        "a rater with no ratings": (
            full,
            x,
            {"raters": pd.DataFrame({"rater": list("abcz"), "age": [20, 30, 40, 50]})},
        ),
        "a rater with one rating": (pd.concat([full, one]), x, {}),
        "a rater who always says the same": (
            pd.concat([full, full[::3].assign(rater="d", label=1)]),
            x,
            {},
        ),
        "a single rater": (full[::3], x, {}),
        "one rating an item": (full.iloc[3 * np.arange(24) + np.arange(24) % 3], x, {}),
        "panels that share no item": (
            full.assign(rater=full["rater"] + (full["item"] // 12).astype(str)),
            x,
            {},
        ),
        "a class nobody used": (full, x, {"order": [0, 1, 2]}),
        "repeated rows": (pd.concat([full, full]), x, {}),
        "constant features": (full, x.assign(x=1.0, z=2.0), {}),
        "far more features than items": (
            full,
            x.join(pd.DataFrame(rng.normal(size=(24, 500)) + truth[:, None]).add_prefix("f")),
            {},
        ),
        "a group for each item": (full, x.assign(group=range(24)), {}),
        "two items": (full[:6], x, {}),
        "a 1% class": (
            pd.DataFrame(
                [(i, r, int(rare[i])) for i in range(100) for r in "abcde"], columns=full.columns
            ),
            pd.DataFrame({"item": range(100), "x": rng.normal(size=100) + 8 * rare}),
            {},
        ),
    }


@every_model
@pytest.mark.parametrize("case", awkward())
def test_awkward_designs_get_the_obvious_answer(model, case):
    ratings, items, options = awkward()[case]
    found = answers(model, ratings, items, **options)[0].idxmax(axis=1)
    fit = model.fit(br.Ratings.from_long(ratings, items=items, **options))
    assert fit.raters()["count"].sum() == len(ratings)
    if case != "constant features" or model not in (MODELS["one-vs-all"], MODELS["paper"]):
        assert found.to_dict() == ratings.groupby("item")["label"].min().to_dict()


@pytest.mark.parametrize("model", [br.MRCL(), br.DawidSkene()], ids=["mrcl", "dawid-skene"])
@pytest.mark.parametrize("case", awkward())
def test_awkward_designs_can_be_sampled(model, case):
    ratings, items, options = awkward()[case]
    data = br.Ratings.from_long(ratings, items=items, **options)
    fit = model.sample(data, draws=60, tune=100, chains=2, random_seed=0)
    assert fit.consensus().to_dict() == ratings.groupby("item")["label"].min().to_dict()
    assert np.isfinite(fit.idata.log_likelihood["ratings"]).all()
    assert np.isfinite(fit.idata_by_item.log_likelihood["items"]).all()
    assert np.isfinite(fit.raters().query("count > 0")["skill_lower"]).all()


@pytest.mark.parametrize("case", awkward())
def test_awkward_designs_get_finite_intervals_from_mrcl(case):
    ratings, items, options = awkward()[case]
    fit = br.MRCL().fit(br.Ratings.from_long(ratings, items=items, **options))
    for table in (
        fit.importance(),
        fit.disagreement(),
        fit.variation(),
        fit.panel_agreement(items, 2),
    ):
        assert np.isfinite(table.drop(columns="interval").to_numpy(float)).all()
    assert np.isfinite(fit.new_rater({0: 1}).predict_proba(items).to_numpy()).all()


@every_model
@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [-1, 1],
        ["no", "yes"],
        [10, 40],
        [0.5, 2.5],
        pd.Categorical(["low", "high"], ["low", "high"], True),
    ],
    ids=["booleans", "signs", "words", "gaps", "decimals", "categorical"],
)
def test_labels_come_back_as_they_were_given(model, labels):
    ratings, items, _ = awkward()["separable and unanimous"]
    spelled = ratings.assign(label=pd.Series(labels).iloc[ratings["label"]].array)
    found = model.fit(br.Ratings.from_long(spelled, items=items)).consensus().tolist()
    assert found == list(labels) * 12
    assert type(found[0]) is type(next(iter(labels)))


@every_model
def test_an_exact_tie_goes_to_the_earliest_label(model):
    ratings = pd.DataFrame(
        {"item": [1, 1, 2, 2], "rater": list("abab"), "label": ["y", "x", "x", "y"]}
    )
    items = pd.DataFrame({"item": [1, 2], "size": [1.0, 1.0]})
    assert model.fit(br.Ratings.from_long(ratings, items=items)).consensus().tolist() == ["x", "x"]


@every_model
def test_models_and_fits_display_in_a_notebook_with_users_text_as_text(model):
    ratings, items, _ = awkward()["separable and unanimous"]
    fit = model.fit(br.Ratings.from_long(ratings, items=items.assign(**{"<script>": 1.0})))
    assert "72 ratings of 24 items" in fit._repr_html_()
    assert "<script>" not in fit._repr_html_()
    assert ("&lt;script&gt;" in fit._repr_html_()) == model.uses_features
    assert "<li>" in model._repr_html_()


# The paper's consensus is a vote of every rater's own model, and most never saw the rare label.
@pytest.mark.parametrize("name", [name for name in MODELS if name != "paper"])
@pytest.mark.parametrize("raters", [1, 5, 60])
def test_a_rare_label_survives_one_rating_an_item(name, raters):
    rng = np.random.default_rng(0)
    rare = np.arange(200) % 20 == 0
    ratings = pd.DataFrame(
        {"item": range(200), "rater": np.arange(200) // 3 % raters, "label": rare}
    )
    items = pd.DataFrame({"item": range(200), "x": rng.normal(size=200) + 8 * rare})
    found = answers(MODELS[name], ratings, items)[0].idxmax(axis=1)
    assert found.tolist() == rare.tolist()


@every_model
def test_a_class_that_one_rater_never_sees_does_no_harm(model):
    truth = np.arange(36) % 3
    rows = [(i, r, truth[i]) for i in range(36) for r in "abcd" if r != "d" or truth[i] < 2]
    ratings = pd.DataFrame(rows, columns=["item", "rater", "label"])
    items = pd.DataFrame(np.eye(3)[truth], columns=list("xyz")).assign(item=range(36))
    assert answers(model, ratings, items)[0].idxmax(axis=1).tolist() == truth.tolist()


@every_model
def test_fitting_twice_gives_the_same_bits(model):
    first, second = (answers(model, *tables(1)) for _ in range(2))
    assert all(one.equals(other) for one, other in zip(first, second, strict=True))


@pytest.mark.parametrize("model", [br.MRCL(), br.DawidSkene()], ids=["mrcl", "dawid-skene"])
def test_a_seed_gives_the_same_draws_on_one_core_or_several(model, monkeypatch):
    import nutpie

    data, sample, found = br.simulate(30, 4, 2, random_seed=0), nutpie.sample, []
    for cores in (1, 3):
        monkeypatch.setattr(nutpie, "sample", partial(sample, cores=cores))
        found.append(model.sample(data, draws=20, tune=30, chains=3, random_seed=1).posterior)
    np.testing.assert_equal(*found)


@pytest.fixture(scope="module", params=[name for name in MODELS if MODELS[name].uses_features])
def predictor(request):
    """A fit to items that have groups and a category, and those items."""
    ratings, items = tables(0)
    if request.param != "paper":
        items = items.assign(kind=list("ab") * 15)
    return MODELS[request.param].fit(br.Ratings.from_long(ratings, items=items)), items


def test_feature_columns_may_be_reordered_or_added(predictor):
    fit, items = predictor
    changed = items.iloc[:, ::-1].assign(extra=7.0, remark="fine")
    assert_same([fit.predict_proba(changed)], [fit.predict_proba(items)])


def test_an_unseen_group_or_category_gets_probabilities(predictor):
    fit, items = predictor
    proba = fit.predict_proba(items.assign(group="unseen", kind="unseen"))
    assert proba.sum(axis=1).to_numpy() == pytest.approx(1)


def test_a_missing_or_infinite_feature_is_named_at_prediction(predictor):
    fit, items = predictor
    for changed in (items.drop(columns="x1"), items.assign(x1=np.inf)):
        with pytest.raises(br.InputError, match="x1"):
            fit.predict_proba(changed)


@pytest.mark.parametrize(
    ("ratings_have", "items_have", "named"),
    [
        ({"label": [[0, 1], [1]] * 45}, {}, "label"),
        ({"label": [0, np.inf] * 45}, {}, "label"),
        ({"seconds": np.inf}, {}, "seconds"),
        ({}, {"x1": [0, -np.inf] * 15}, "x1"),
    ],
    ids=["several labels in a cell", "infinite label", "infinite time", "infinite feature"],
)
def test_cells_that_no_model_can_use_are_named_on_reading(ratings_have, items_have, named):
    ratings, items = tables(0)
    with pytest.raises(br.InputError, match=named):
        br.Ratings.from_long(ratings.assign(**ratings_have), items=items.assign(**items_have))


@every_model
def test_a_plain_frame_or_no_ratings_are_refused(model):
    data = br.simulate(20, random_seed=0)
    with pytest.raises(br.InputError, match="from_long"):
        model.fit(data.to_frame())
    with pytest.raises(br.InputError, match="ratings"):
        model.fit(data.take(data.item < 0))


@every_model
def test_one_label_alone_is_refused(model):
    ratings, items, _ = awkward()["separable and unanimous"]
    with pytest.raises(br.InputError, match="label"):
        model.fit(br.Ratings.from_long(ratings.assign(label="yes"), items=items))
