import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.sparse import csr_array
from sklearn import metrics

import bayes_raters as br

QUICK = ["majority-vote", br.Baseline(labels="per-rater")]


class Spy:
    """A user's model that votes, and keeps what it was shown."""

    def __init__(self):
        self.seen = []

    def fit(self, data):
        self.seen.append(data)
        return br.MajorityVote().fit(data)


class FirstFeature:
    """A user's model that predicts from a frame, and answers in an order of its own."""

    def fit(self, data):
        return self

    def predict_proba(self, items):
        p = 1 / (1 + np.exp(-items.set_index("item")["x1"]))
        return pd.DataFrame({1: p, 0: 1 - p}).iloc[::-1]


def long(rows, **tables):
    return br.Ratings.from_long(pd.DataFrame(rows, columns=["item", "rater", "label"]), **tables)


def with_items(data, **parts):
    return replace(data, item_table=replace(data.item_table, **parts))


@pytest.fixture(scope="module")
def data():
    return br.simulate(items=80, raters=6, features=3, ratings_per_item=3, random_seed=0)


@pytest.fixture(scope="module")
def result(data):
    return br.compare(data)


def test_by_default_every_model_is_compared_on_new_items(result):
    names = {"mrcl", "ensemble", "dawid-skene", "weighted-vote", "majority-vote", "commonest label"}
    assert (result.task, set(result.table.index)) == ("new_items", names)
    assert result.table.columns[0] == "consensus_loss"
    assert result.table["consensus_loss"].round(9).is_monotonic_increasing
    assert np.isfinite(result.table).all(axis=None)


def test_without_features_the_aggregators_are_compared_on_ratings_they_never_saw():
    result = br.compare(br.simulate_dawid_skene(random_seed=0))
    assert (result.task, "mrcl" in result.table.index) == ("rated_items", True)
    assert result.table.loc["majority-vote", "consensus_loss"] > 0.3


def test_scores_match_scikit_learn(result):
    rows = result.predictions.query("model == 'mrcl'")
    target, said, proba = rows["target"], rows["predicted"], result.proba("mrcl").to_numpy()
    expected = [
        metrics.zero_one_loss(target, said),
        metrics.f1_score(target, said, average="macro"),
        metrics.log_loss(target, proba),
        2 * metrics.brier_score_loss(target, proba[:, 1]),
    ]
    assert_allclose(result.table.loc["mrcl"].iloc[:4], expected)


def test_tied_targets_are_left_out_and_tied_predictions_share_the_credit():
    rows = [(i, r, x) for i, text in enumerate(["ab", "aa", "bb"]) for r, x in enumerate(text)]
    gold = pd.DataFrame({"item": [0, 1, 2], "label": list("aab")})
    data = long(rows, items=pd.DataFrame({"item": [0, 1, 2], "x": [1.0, 2, 3]}), gold=gold)
    on_gold = br.compare(data, "rated_items", models=["majority-vote"], target="gold")
    assert_allclose(on_gold.table.loc["majority-vote", "consensus_loss"], 0.5 / 3)
    assert set(br.compare(data, models=[]).predictions["item"]) == {1, 2}


def test_a_users_model_is_given_a_frame_and_is_read_by_id(data):
    result = br.compare(data, models={"mine": FirstFeature()})
    right = (data.item_table.table["x1"] > 0) == data.votes.argmax(axis=1)
    assert_allclose(result.table.loc["mine", "consensus_loss"], 1 - right.mean())


def test_a_users_aggregator_is_carried_to_new_items_by_the_same_logistic(data):
    table = br.compare(data, models=[Spy(), br.Baseline()]).table
    assert_allclose(table.loc["Spy"].iloc[:4], table.loc["majority logistic"].iloc[:4])


def test_a_frame_whose_ids_are_0_to_n_is_read_by_id_not_by_position(data):
    class Sorted:
        def fit(self, data):
            self.shares = br.MajorityVote().fit(data).consensus_proba().sort_index()
            return self

        def consensus_proba(self):
            return self.shares.reset_index(drop=True)

    backwards = with_items(data, table=pd.DataFrame(index=np.arange(80)[::-1]))
    result = br.compare(backwards, models=[Sorted(), "majority-vote"])
    assert result.proba("Sorted").equals(result.proba("majority-vote"))


@pytest.mark.parametrize("names", [[False, True], [-1, 1], ["no", "yes"], [2, 10]])
def test_labels_come_back_as_the_user_wrote_them(data, names):
    rows = zip(data.item, data.rater, np.array(names)[data.label], strict=True)
    result = br.compare(long(list(rows)), models=["majority-vote"])
    assert sorted(set(result.predictions["predicted"])) == names


def test_probabilities_that_are_not_probabilities_are_refused(data):
    class Broken(FirstFeature):
        def predict_proba(self, items):
            return np.full((len(items), 2), np.nan)

    with pytest.raises(br.InputError, match=r"Broken.*sum to 1"):
        br.compare(data, models=[Broken()])
    with pytest.raises(br.InputError, match=r"FirstFeature.*no consensus_proba"):
        br.compare(data, "rated_items", models=[FirstFeature()])


@pytest.mark.parametrize("task", ["new_items", "rated_items"])
@pytest.mark.parametrize("target", ["majority", "gold"])
def test_models_never_see_gold(data, task, target):
    spy = Spy()
    br.compare(replace(data, related={"other": data}), task, models=[spy], target=target)
    for seen in spy.seen:
        assert (seen.gold, seen.related["other"].gold, hasattr(seen, "truth")) == (
            None,
            None,
            False,
        )
    assert spy.seen


@pytest.mark.parametrize("target", ["majority", "ratings"])
def test_a_folds_labels_and_other_features_do_not_reach_its_predictions(data, target):
    models = ["mrcl", "dawid-skene", br.Baseline(labels="pooled"), *QUICK]
    before = br.compare(data, folds=3, models=models, target=target)
    held_out = np.unique(before.cases.item[before.cases.fold == 0])
    table = data.item_table.table.copy()
    table.iloc[held_out[1:]] *= 50
    flipped = np.where(np.isin(data.item, held_out), 1 - data.label, data.label)
    changed = with_items(replace(data, label=flipped), table=table)
    after = br.compare(changed, folds=3, models=models, target=target)
    item = data.items[held_out[0]]
    for name in before.answers:
        assert_allclose(after.proba(name).loc[item], before.proba(name).loc[item], atol=1e-12)
    assert not np.allclose(after.proba("mrcl"), before.proba("mrcl"))


def test_held_out_ratings_do_not_reach_the_predictions_that_they_score(data):
    spy, models = Spy(), ["mrcl", "dawid-skene", "weighted-vote"]
    numbered = replace(data, seconds=np.arange(len(data), dtype=float))
    before = br.compare(numbered, "rated_items", 3, models=[spy, *models])
    flipped = np.where(np.isin(numbered.seconds, spy.seen[0].seconds), data.label, 1 - data.label)
    after = br.compare(replace(numbered, label=flipped), "rated_items", 3, models=models)
    first = before.cases.fold == 0
    assert (after.cases.truth[first] != before.cases.truth[first]).all()
    for name in after.answers:
        assert_allclose(after.proba(name)[first], before.proba(name)[first])


def test_a_held_out_raters_answer_to_a_related_question_is_hidden_too(data):
    spy, twice = Spy(), replace(data, related={"again": data}, gold=None)
    br.compare(twice, "rated_items", models=[spy])
    for seen in [*spy.seen, br.thin(twice, 1)]:
        assert len(seen) < len(data)
        assert_frame_equal(seen.related["again"].to_frame(), seen.to_frame())


def test_gold_on_unrated_items_is_scored(data):
    rated = data.take(data.item < 60)
    result = br.compare(
        replace(rated, gold=np.where(np.arange(80) < 60, -1, data.gold)),
        models=QUICK,
        target="gold",
    )
    assert sorted(result.cases.item) == list(range(60, 80))


def test_single_ratings_are_scored_against_pooled_and_per_rater_logistic(data):
    result = br.compare(data, target="ratings")
    assert {"mrcl", "pooled logistic", "per-rater logistic"} < set(result.table.index)
    rows = result.predictions.query("model == 'mrcl'")
    given = zip(data.items[data.item], data.raters[data.rater], data.label, strict=True)
    assert set(zip(rows["item"], rows["rater"], rows["target"], strict=True)) == set(given)


@pytest.mark.parametrize("task", ["new_items", "rated_items"])
def test_row_order_label_names_and_units_change_nothing(data, task):
    table = data.item_table.table * [1e6, 1e-6, -1] + 3
    changed = with_items(replace(data, label=1 - data.label), table=table)
    changed = changed.take(np.random.default_rng(0).permutation(len(data)))
    before, after = (br.compare(d, task, models=["majority-vote"]).table for d in (data, changed))
    assert_frame_equal(before, after, atol=1e-6)


def test_a_seed_repeats_and_another_differs(data):
    a, b, c = (br.compare(data, "rated_items", 2, s, QUICK).table for s in (1, 1, 2))
    assert a.equals(b)
    assert not a.equals(c)


def test_a_model_can_fit_all_folds_at_once(data):
    class Sharing:
        calls = 0

        def fit(self, data):
            return br.Baseline().fit(data)

        def fit_folds(self, data, held_out, n_jobs=None):
            assert data.gold is None
            self.calls += 1
            return [self.fit(data.take(~np.isin(data.item, items))) for items in held_out]

    model = Sharing()
    result = br.compare(data, models=[model, br.Baseline()])
    assert result.proba("Sharing").equals(result.proba("majority logistic"))
    br.compare(data, "rated_items", models=[model])
    assert model.calls == 1


def test_a_dask_cluster_gives_the_same_numbers(data):
    distributed = pytest.importorskip("distributed")
    import joblib

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        table = br.compare(data, models=QUICK, n_jobs=-1).table
        worked = client.run(lambda: "bayes_raters.evaluation.rivals.learners" in sys.modules)
    assert any(worked.values())
    assert table.equals(br.compare(data, models=QUICK).table)


def test_a_script_without_a_main_guard_runs_in_parallel_with_the_same_numbers(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, bayes_raters as br\n"
        "multiprocessing.set_start_method('spawn')\n"
        "class Mine:\n"
        "    def fit(self, data): return br.MajorityVote().fit(data)\n"
        "data = br.simulate(items=60, random_seed=0)\n"
        "one, two = (br.compare(data, models=[Mine()], n_jobs=n).table for n in (1, 2))\n"
        "print(one.equals(two))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=100)
    assert done.stdout == "True\n", done.stderr


AWKWARD = {
    "a single rater": lambda d: d.take(d.rater == 0),
    "one rating an item": lambda d: d.take(np.arange(0, len(d), 3)),
    "a rater with one rating": lambda d: d.take((d.rater > 0) | (np.cumsum(d.rater == 0) == 1)),
    "a rater who never varies": lambda d: replace(d, label=np.where(d.rater == 0, 1, d.label)),
    "separate panels": lambda d: d.take((d.rater < 3) == (d.item < 40)),
    "unanimous items": lambda d: replace(d, label=d.gold[d.item]),
    "one label only": lambda d: replace(d, label=0 * d.label),
    "a class on one item": lambda d: replace(d, label=(d.item == 0).astype(np.intp)),
    "an unused label": lambda d: replace(d, labels=pd.Index([0, 1, 7])),
    "repeated rows": lambda d: d.take(np.arange(2 * len(d)) // 2),
    "three items": lambda d: d.take(d.item < 3),
    "one group": lambda d: with_items(d, group=pd.Series("a", d.items)),
    "two groups": lambda d: with_items(d, group=pd.Series(np.arange(80) < 3, d.items)),
    "constant features": lambda d: with_items(d, table=d.item_table.table * 0),
    "separable": lambda d: with_items(d, table=pd.DataFrame({"x": d.votes.argmax(1)}, d.items)),
    "a category on one item": lambda d: with_items(
        d, table=pd.DataFrame({"kind": ["rare", *"ab" * 39, None]}, d.items)
    ),
    "wide": lambda d: with_items(
        d, table=br.simulate(80, features=400, random_seed=1).item_table.table
    ),
    "sparse": lambda d: with_items(d, matrix=csr_array(np.eye(80))),
    "text": lambda d: with_items(d, text=pd.Series([f"a {n % 30}" for n in range(80)], d.items)),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("task", ["new_items", "rated_items"])
def test_awkward_data_gives_finite_scores_inside_their_intervals(data, kind, task):
    models = [*QUICK, br.Baseline("forest", settings={"n_estimators": 2})]
    if task == "rated_items" and kind in ("a single rater", "one rating an item"):
        with pytest.raises(br.InputError, match="two raters"):
            br.compare(AWKWARD[kind](data), task, models=models)
        return
    result = br.compare(AWKWARD[kind](data), task, 3, models=models)
    table = result.table
    assert np.isfinite(table).all(axis=None)
    for score in ("consensus_loss", "macro_f1", "log_loss", "brier", "difference"):
        assert table[score].between(table[f"{score}_lower"], table[f"{score}_upper"]).all()
    assert result.best in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "new"}, "task"),
        ({"target": "truth"}, "target"),
        ({"folds": 1}, "folds"),
        ({"folds": None, "task": "rated_items"}, "folds"),
        ({"random_seed": -1}, "random_seed"),
        ({"models": [br.MajorityVote]}, "not a model"),
        ({"models": ["vote"]}, "no model"),
        ({"models": [br.MajorityVote(), br.MajorityVote()]}, "Two models"),
        ({"task": "rated_items", "target": "ratings"}, "new items only"),
    ],
)
def test_bad_arguments_are_named(data, options, message):
    with pytest.raises(br.InputError, match=message):
        br.compare(data, **options)


def test_what_the_data_cannot_support_is_explained(data):
    with pytest.raises(br.InputError, match="features"):
        br.compare(br.simulate_dawid_skene(random_seed=0), "new_items")
    with pytest.raises(br.InputError, match="gold"):
        br.compare(replace(data, gold=None), target="gold")
    with pytest.raises(br.InputError, match="from_long"):
        br.compare(pd.DataFrame())
    with pytest.raises(br.InputError, match="no ratings"):
        br.compare(data.take(data.item < 0))
    tied = replace(data, label=np.arange(len(data)) % 3, labels=pd.Index([0, 1, 2]))
    with pytest.raises(br.InputError, match="tied"):
        br.compare(tied)


def test_the_verdict_tells_a_real_lead_from_chance(data):
    strong = br.simulate(300, features=3, mean_scale=3, random_seed=0)
    assert "clearly better than the commonest" in br.compare(strong, models=QUICK[:1]).verdict
    noise = br.simulate(300, features=3, mean_scale=0, rater_scale=0, random_seed=0)
    verdict = br.compare(noise, models=QUICK).verdict
    assert "No model is shown to beat" in verdict
    assert "clearly" not in verdict


def test_a_guess_does_not_beat_a_commonest_label_that_the_folds_turn_into_the_rarest(data):
    class Guess(FirstFeature):
        def predict_proba(self, items):
            return np.eye(2)[data.items.get_indexer(items["item"]) // 2 % 2]

    result = br.compare(replace(data, label=data.item % 2), folds=None, models=[Guess()])
    commonest = result.table.loc["commonest label"]
    assert (commonest["consensus_loss"], commonest["difference"]) == (1, 0.5)
    assert commonest["consensus_loss_lower"] < 0.5 and commonest["difference_lower"] < 0
    assert "No model is shown to beat" in result.verdict


def test_more_folds_than_ratings_hold_out_one_at_a_time(data):
    result = br.compare(data.take(data.item < 5), "rated_items", 10**30, models=[])
    assert len(set(result.cases.fold)) == 15


def test_calibration_accounts_for_every_case(result):
    bands = result.calibration().query("model == 'mrcl'")
    right = np.average(bands["correct"], weights=bands["cases"])
    assert_allclose(1 - right, result.table.loc["mrcl", "consensus_loss"])


def test_names_stay_text_in_a_notebook(data):
    page = br.compare(data, models={"<b>x</b>": "majority-vote"})._repr_html_()
    assert "mathjax_ignore" in page and "<b>" not in page
    assert "&lt;b&gt;" in page
