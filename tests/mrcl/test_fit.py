from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats

import bayes_raters as br
from bayes_raters.data.curves import Curves
from benchmarks import plain


def with_labels(data, score, seed=0):
    """The same design, with binary labels drawn from these log odds."""
    return replace(data, label=(np.random.default_rng(seed).logistic(size=len(data)) < score) * 1)


def log_loss(proba, label):
    return -np.log(np.asarray(proba)[np.arange(len(label)), label]).mean()


@pytest.fixture(scope="module")
def data():
    return br.simulate(200, 8, 4, 5, rater_scale=0.5, random_seed=0)


@pytest.fixture(scope="module")
def fit(data):
    return br.MRCL(curves=False).fit(data)


def test_predictions_integrate_the_item_effect_and_the_panels_vote(fit, data):
    score = plain.features(data)[:5] @ fit.weights.T.to_numpy() + fit.intercepts.to_numpy()
    effects = fit.draws("item_scale") * stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    p = special.expit(score[..., None] + effects)
    items = data.item_table.take(np.arange(5))
    assert fit.predict_raters(items).sel(label=1).to_numpy() == pytest.approx(p.mean(2), abs=1e-3)
    share = np.average(p, axis=1, weights=data.rater_counts)
    assert fit.predict_proba(items)[1].to_numpy() == pytest.approx(
        stats.binom.sf(2, 5, share).mean(1), abs=1e-3
    )
    unanimous = (share**3 + (1 - share) ** 3).mean(axis=1)
    assert fit.panel_agreement(items, 3)["agreement"].to_numpy() == pytest.approx(
        unanimous, abs=0.05
    )


@pytest.mark.parametrize("labels", [{}, {"classes": 3}, {"classes": 4, "ordered": True}])
def test_predicting_pairs_equals_predicting_everyone(labels):
    data = br.simulate(30, 4, 2, 2, random_seed=0, **labels)
    fit = br.MRCL().fit(data)
    everyone = fit.predict_raters(data.item_table).to_numpy()
    assert fit.predict_ratings(data) == pytest.approx(everyone[data.item, data.rater])


def test_predicted_majorities_are_calibrated_on_new_items():
    data = br.simulate(3000, 10, 4, 5, random_seed=1)
    p = br.MRCL().fit(data.take(data.item < 600)).predict_proba(data.item_table)[1].to_numpy()[600:]
    won = data.votes[600:].argmax(axis=1)
    for rows in np.array_split(np.argsort(p), 4):
        assert won[rows].mean() == pytest.approx(p[rows].mean(), abs=0.06)


def test_a_few_much_rated_items_do_not_choose_the_panel():
    usual = [(item, rater, int(item % 10 == rater)) for item in range(90) for rater in range(3)]
    crowd = [(item, rater, int(rater % 10 > 0)) for item in range(10) for rater in range(3, 90)]
    ratings = pd.DataFrame(usual + crowd, columns=["item", "rater", "label"])
    items = pd.DataFrame({"item": range(90), "x": np.random.default_rng(0).normal(size=90)})
    fit = br.MRCL().fit(br.Ratings.from_long(ratings, items=items))
    assert (fit.predict(items) == 0).all()


def test_a_large_crowd_is_represented_closely(monkeypatch):
    data = br.simulate(300, 150, 2, 5, random_seed=0)
    fit = br.MRCL().fit(data)
    some = fit.predict_proba(data.item_table)
    monkeypatch.setattr("bayes_raters.base.plurality.MAX_RATERS", 1000)
    assert np.abs(some - fit.predict_proba(data.item_table)).max().max() < 0.02


def test_an_items_own_ratings_count_in_its_consensus(fit, data):
    assert (fit.consensus() == data.gold).mean() > (
        fit.predict(data.item_table) == data.gold
    ).mean()


def test_columns_are_matched_by_name_and_missing_ones_are_named(fit, data):
    table = data.item_table.table.reset_index()
    shuffled = table[table.columns[::-1]].assign(note=1.5)
    pd.testing.assert_frame_equal(fit.predict_proba(shuffled), fit.predict_proba(table))
    with pytest.raises(br.InputError, match="x2"):
        fit.predict(table.drop(columns="x2"))
    with pytest.raises(br.InputError, match="x3"):
        fit.predict(table.assign(x3=np.inf))


def test_curves_find_what_is_not_linear_and_leave_linear_weights_alone():
    data = br.simulate(500, 6, 2, 4, correlation=0, random_seed=0)
    x = plain.features(data)[data.item]
    data = with_labels(data, 1.5 * x[:, 0] + 2 * np.cos(1.5 * x[:, 1]))
    train, test = data.take(data.item < 300), data.take(data.item >= 300)
    curved, straight = (br.MRCL(curves=curves).fit(train) for curves in (True, False))
    assert (
        log_loss(curved.predict_ratings(test), test.label)
        < log_loss(straight.predict_ratings(test), test.label) - 0.05
    )
    assert curved.weights["x1"].mean() == pytest.approx(1.5, abs=0.4)
    assert curved.variation().loc["curves", "share"] > 0.15


def test_a_known_group_shifts_predictions_and_an_unseen_one_does_not():
    data = br.simulate(200, 5, 1, 4, groups=4, random_seed=0)
    fit = br.MRCL().fit(with_labels(data, np.array([2, -2, 1, -1])[data.item % 4]))
    items = pd.DataFrame({"item": [1, 2, 3, 4], "x1": 0.0, "group": ["g1", "g2", "new", None]})
    high, low, unseen, missing = fit.predict_proba(items)[1]
    assert high > 0.85 > 0.65 > unseen > 0.35 > 0.15 > low
    assert (
        missing
        == unseen
        == pytest.approx(fit.predict_proba(items.drop(columns="group"))[1].iloc[0])
    )


def test_an_unseen_group_is_the_average_items_and_a_missing_one_can_be_a_group_too():
    data = br.simulate(200, 5, 1, 4, random_seed=0)
    group = pd.Series(["large"] * 160 + [None] * 40, data.items)
    data = replace(
        data, item_table=replace(data.item_table, group=group.mask(np.arange(200) < 5, "small"))
    )
    fit = br.MRCL().fit(with_labels(data, np.where(data.item < 160, 2, -2)))
    items = pd.DataFrame({"item": [1, 2], "x1": 0.0, "group": ["new", None]})
    unseen, missing = fit.predict_proba(items)[1]
    assert unseen > 0.65 > 0.15 > missing


@pytest.fixture(scope="module")
def experts():
    data = br.simulate(300, 12, 3, 6, correlation=0, random_seed=0)
    expert = np.arange(12) < 6
    raters = data.rater_table.assign(
        expertise=np.where(expert, "expert", "novice"), name=list("abcdefghijkl")
    )
    x = plain.features(data)[data.item]
    score = x[:, 0] + np.where(expert[data.rater], 1.5, -1.5) * x[:, 1]
    return br.MRCL().fit(replace(with_labels(data, score), rater_table=raters))


def test_attributes_show_who_weighs_a_feature_differently(experts):
    effects = experts.attribute_effects().loc["expertise=expert"]
    assert effects.loc["x2", "effect"] == pytest.approx(1.5, abs=0.3)
    assert effects.loc["x3", "effect_lower"] < 0 < effects.loc["x3", "effect_upper"]
    assert experts.disagreement().index[0] == "x2"
    assert experts.importance().index[0] == "x1"
    assert set(effects["interval"]) == {"approximate (Laplace)"}


def test_a_subgroup_has_its_own_consensus(experts):
    item = pd.DataFrame({"item": ["new"], "x1": 0.0, "x2": 1.5, "x3": 0.0})
    assert experts.predict_proba(item, raters={"expertise": "expert"}).loc["new", 1] > 0.9
    assert experts.predict(item, raters=["r07", "r08"]).item() == 0
    assert (
        experts.consensus({"expertise": "expert"}) != experts.consensus({"expertise": ["novice"]})
    ).mean() > 0.3
    for raters, cause in [
        ({"age": 3}, "age"),
        ({"expertise": "guru"}, "guru"),
        (["nobody"], "nobody"),
    ]:
        with pytest.raises(br.InputError, match=cause):
            experts.predict(item, raters=raters)


def test_similar_raters_are_of_the_same_kind(experts):
    pairs = experts.similar_raters(neighbours=2).index
    assert len(pairs) == 24
    assert all(
        (rater < "r07") == (neighbour < "r07") and rater != neighbour for rater, neighbour in pairs
    )


def test_a_new_raters_attributes_set_their_prior(experts):
    item = pd.DataFrame({"item": ["new"], "x1": 0.0, "x2": 1.5, "x3": 0.0})
    expert, anyone = experts.new_rater(attributes={"expertise": "expert"}), experts.new_rater()
    assert expert.predict_proba(item).loc["new", 1] > 0.8
    assert anyone.predict_proba(item).loc["new", 1] == pytest.approx(0.5, abs=0.1)
    # Without their attributes, their ratings reveal which kind they are.
    table = experts.data.item_table.table
    revealed = experts.new_rater((table["x2"].iloc[:40] > 0) * 1)
    assert revealed.predict_proba(item).loc["new", 1] > 0.75


@pytest.mark.parametrize("labels", [{}, {"classes": 3}, {"classes": 4, "ordered": True}])
def test_a_new_raters_first_ratings_improve_on_the_population(labels):
    data = br.simulate(
        250, 12, 3, 12, rater_scale=0.8, intercept_scale=1.2, random_seed=0, **labels
    )
    fit, gains = br.MRCL().fit(data.take(data.rater > 3)), []
    for rater in range(4):
        own = pd.Series(data.label[data.rater == rater], data.items)
        before, after = (
            fit.new_rater(seen).predict_proba(data.item_table) for seen in (None, own[:25])
        )
        gains.append(log_loss(before[25:], own[25:]) - log_loss(after[25:], own[25:]))
    assert np.mean(gains) > 0.05


def test_a_new_rater_may_rate_new_items_and_mistakes_are_named(fit, data):
    items = data.item_table.table[:30].set_axis(range(30)).rename_axis("item")
    ratings = pd.DataFrame({"item": range(30), "label": 1})
    keen = fit.new_rater(ratings, items=items).predict_proba(items)[1].mean()
    assert keen > fit.new_rater().predict_proba(items)[1].mean() + 0.15
    with pytest.raises(br.InputError, match="items="):
        fit.new_rater(ratings)
    with pytest.raises(br.InputError, match="maybe"):
        fit.new_rater({"i001": "maybe"})


def test_variation_is_shared_out_as_it_was_simulated():
    data = br.simulate(500, 15, 3, 10, rater_scale=0.4, item_scale=1.2, random_seed=0)
    shares, x = br.MRCL().fit(data).variation()["share"], plain.features(data)
    own = data.truth["weights"] - data.truth["weights"].mean(axis=0)
    truth = [
        np.var(x @ data.truth["weights"].mean(0)),
        1.2**2,
        data.truth["intercepts"].var(),
        np.var(x @ own.T),
        np.pi**2 / 3,
    ]
    found = shares[["features", "items", "rater bias", "rater weights", "noise"]]
    assert found.to_numpy() == pytest.approx(np.array(truth) / sum(truth), abs=0.05)


def test_raters_shows_who_is_biased_and_who_is_careless():
    data = br.simulate(300, 6, 2, 6, random_seed=0)
    score = 2 * plain.features(data)[data.item, 0] * (data.rater != 1) + 1.5 * (data.rater == 0)
    raters = br.MRCL().fit(with_labels(data, score)).raters()
    assert (raters["bias"].idxmax(), raters["skill"].idxmin()) == ("r1", "r2")
    assert raters["count"].tolist() == [300] * 6


def test_a_related_question_lends_strength_and_an_unrelated_one_does_little_harm():
    data = br.simulate(400, 6, 12, 4, item_scale=0, random_seed=0)
    score = (plain.features(data)[data.item] * data.truth["weights"][data.rater]).sum(axis=1)
    train, test = data.take(data.item < 25), data.take(data.item >= 200)
    others = {"alike": score, "unlike": plain.features(data)[data.item, 0]}
    loss = {"alone": log_loss(br.MRCL().fit(train).predict_ratings(test), test.label)}
    for name, other in others.items():
        related = {name: with_labels(data, other).take(data.item < 200)}
        loss[name] = log_loss(
            br.MRCL().fit(replace(train, related=related)).predict_ratings(test), test.label
        )
    assert loss["alike"] < loss["alone"] - 0.02
    assert loss["unlike"] < loss["alone"] + 0.04


def test_a_text_column_needs_no_further_code():
    rng = np.random.default_rng(0)
    data = br.simulate(300, 5, 0, 3, random_seed=0)
    words = rng.choice([f"word{n}" for n in range(150)], (300, 6))
    rude = rng.random(300) < 0.4
    text = pd.Series(
        [" ".join(row) + " rotten" * int(bad) for row, bad in zip(words, rude, strict=True)],
        data.items,
    )
    data = replace(
        with_labels(data, 5 * rude[data.item] - 2.5), item_table=replace(data.item_table, text=text)
    )
    fit = br.MRCL().fit(data.take(data.item < 200))
    assert (fit.predict(data.item_table) == rude)[200:].mean() > 0.85
    assert fit.predict(
        pd.DataFrame({"item": [1, 2], "text": ["Rotten, unheard!", None]})
    ).tolist() == [1, 0]
    assert fit.word_weights()["weight"].idxmax() == "rotten"
    with pytest.raises(br.InputError, match="text"):
        fit.predict(pd.DataFrame({"item": [1], "x": [0.5]}))


@pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")
def test_a_mode_predicts_the_grades_of_new_texts_as_well_as_the_posterior():
    rng = np.random.default_rng(0)
    words, weights = rng.integers(200, size=(560, 6)), rng.normal(0, 1.5, 200)
    spelled = np.array(["".join(w) for w in rng.choice(list("abcdefghijklmnopqrst"), (200, 5))])
    items = pd.DataFrame({"item": range(560), "text": map(" ".join, spelled[words])})
    score = weights[words].sum(axis=1, keepdims=True) + rng.logistic(size=(560, 5))
    label, (item, rater) = np.digitize(score, [-3, -1, 1, 3]), np.indices((160, 5)).reshape(2, -1)
    ratings = pd.DataFrame({"item": item, "rater": rater, "label": label[item, rater]})
    data, model = br.Ratings.from_long(ratings, items=items, order=range(5)), br.MRCL(curves=False)
    fits = model.fit(data), model.sample(data, draws=400, chains=1, random_seed=0)
    proba = [fit.predict_raters(items).to_numpy().reshape(-1, 5) for fit in fits]
    mode, posterior = (log_loss(p[800:], label[160:].ravel()) for p in proba)
    assert mode == pytest.approx(posterior, abs=0.025)
    assert fits[0].predict_ratings(data) == pytest.approx(proba[0][:800])


def test_sparse_features_too_wide_to_hold_densely_are_fitted():
    data = br.simulate(3000, 5, 0, 2, random_seed=0)
    signal = np.arange(3000) % 2
    noise = sparse.random_array((3000, 100_000), density=3e-5, rng=0)
    matrix = sparse.hstack([sparse.csr_array(signal[:, None] * 1.0), noise], format="csr")
    data = replace(
        with_labels(data, 4 * signal[data.item] - 2),
        item_table=replace(data.item_table, matrix=matrix),
    )
    fit = br.MRCL(item_effect=False).fit(data.take(data.item < 2500))
    assert (fit.predict(data.item_table)[2500:] == signal[2500:]).mean() > 0.95


def test_a_fit_too_large_for_memory_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1e8))
    with pytest.raises(br.InputError, match=r"GB.*fewer features"):
        br.MRCL(curves=False).fit(br.simulate(10_000, 5, 1, 4, classes=40, random_seed=0))


def test_printing_a_model_shows_its_priors():
    text = repr(br.MRCL(rater_scale=0.2, item_effect=False))
    assert "rater_scale = 0.2" in text
    assert "mean_scale ~ HalfNormal(3 / √features)" in text
    assert "item_effects" not in text


@pytest.mark.parametrize(
    "settings",
    [
        {"likelihood": "cloglog"},
        {"rater_scale": 0},
        {"mean_scale": "1"},
        {"item_effect": "no"},
        {"item_scale": 1, "item_effect": False},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(br.InputError, match=next(iter(settings))):
        br.MRCL(**settings)


def test_what_the_model_needs_is_asked_for():
    with pytest.raises(br.InputError, match="order"):
        br.MRCL(likelihood="ordinal").fit(br.simulate(classes=3, random_seed=0))
    with pytest.raises(br.InputError, match="age"):
        br.MRCL(attributes=["age"]).fit(br.simulate(random_seed=0))


def test_curves_leave_a_binary_features_effect_and_its_interval_alone():
    data = br.simulate(1000, 8, 1, 3, random_seed=0)
    data = replace(data, item_table=br.Items((data.item_table.table > 0) * 1.0))
    data = with_labels(data, 0.6 * plain.features(data)[data.item, 0])
    curved, straight = (
        br.MRCL(curves=c).fit(data).coefficients().iloc[0, :3] for c in (True, False)
    )
    assert curved.tolist() == pytest.approx(straight.tolist(), abs=0.02)


def test_curves_are_orthogonal_to_the_constant_and_the_features(data):
    inputs = br.MRCL().fit(data)._regression.rated()
    assert inputs.curves.shape[1] > 10
    assert np.c_[inputs.x, np.ones(200)].T @ inputs.curves == pytest.approx(0, abs=1e-8)


@pytest.mark.filterwarnings("ignore::bayes_raters.ConvergenceWarning")
def test_attributes_have_one_scale_in_the_draws_and_in_the_table():
    data = br.simulate(60, 9, 2, 5, random_seed=0)
    data = replace(data, rater_table=data.rater_table.assign(kind=list("aaaabbbcc"), age=range(9)))
    fit = br.MRCL().sample(data, draws=100, tune=100, chains=1, random_seed=0)
    table = fit.attribute_effects()["effect"].unstack(sort=False)
    assert table["(intercept)"].to_numpy() == pytest.approx(
        fit.draws("attribute_intercepts").mean(0)
    )
    assert table[["x1", "x2"]].to_numpy() == pytest.approx(fit.draws("attribute_weights").mean(0))
    assert [4, 3, 2] @ table["(intercept)"].to_numpy()[1:] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "prior", ["Laplace(0, 0.02)", "Cauchy(0, 0.02)", "Normal([2, 0, 0, 0], 0.05)"]
)
@pytest.mark.filterwarnings("error::bayes_raters.ConvergenceWarning")
def test_a_prior_on_the_shared_weights_gives_the_mode_that_scipy_finds(prior, data):
    from scipy.optimize import minimize

    model = br.MRCL(
        item_effect=False, rater_scale=1e-4, intercept_scale=1e-4, priors={"mean_weights": prior}
    )
    x, sign = plain.features(data)[data.item], 2 * data.label - 1
    kind = {
        "L": stats.laplace(0, 0.02),
        "C": stats.cauchy(0, 0.02),
        "N": stats.norm([2, 0, 0, 0], 0.05),
    }

    def loss(w):
        fitted = special.log_expit(sign * (x @ w[:4] + w[4])).sum()
        return w[4] ** 2 / 12.5 - fitted - kind[prior[0]].logpdf(w[:4]).sum()

    fit = model.fit(data)
    ours = np.append(fit.draws("mean_weights"), fit.draws("mean_intercept"))
    assert loss(ours) < minimize(loss, ours + 0.01, method="Nelder-Mead", tol=1e-8).fun + 0.01
    assert (fit.coefficients().iloc[:, 1:3].diff(axis=1).iloc[:, 1] > 0.02).all()


def test_priors_that_the_data_cannot_take_are_named(data):
    with pytest.raises(br.InputError, match=r"lists 2 values.*has 4"):
        br.MRCL(priors={"mean_weights": "Normal([0, 1], 1)"}).fit(data)
    with pytest.raises(br.InputError, match="sum to zero"):
        br.MRCL(priors={"mean_intercept": "Normal(1, 1)"}).fit(
            br.simulate(classes=3, random_seed=0)
        )


def test_mriqcs_rater_who_accepts_nearly_everything_is_least_skilled_under_both_models(shared):
    from benchmarks.common import real

    data = real("mriqc_abide")
    assert len({m.fit(data).raters()["skill"].idxmin() for m in (br.MRCL(), br.DawidSkene())}) == 1


def test_curves_are_not_extrapolated_into_the_empty_centre_of_many_features():
    x = np.random.default_rng(0).normal(size=(300, 60))
    curves = Curves.learn(x)
    assert (
        np.abs(curves(x / 3).mean(axis=0)).max() < 0.5 * np.abs(curves(x * 0.7).mean(axis=0)).max()
    )
    assert curves(0 * x[:1]) == pytest.approx(0, abs=1e-9)
