"""What a fit saved in each earlier format needs, to give the answers that it gave."""

from typing import Any

import numpy as np

from bayes_raters.data.encoding import Encoder


def _from_format_1(model: str, content: dict[str, Any]) -> None:
    if model == "mrcl":
        content["settings"]["consensus"] = "panel"
        content["state"]["seats"] = content["data"].rater_counts


def _from_format_2(model: str, content: dict[str, Any]) -> None:
    from bayes_raters.base.saving import format_2

    settings, data, state, posterior = (
        content[part] for part in ("settings", "data", "state", "posterior")
    )
    if model in ("mrcl", "mrcl-paper"):
        state["teams"] = None
    if model == "mrcl" and settings["consensus"] != "panel":
        state["class_proba"] = format_2.class_proba(data)
    if model in ("majority-vote", "weighted-vote"):
        state["repeats_count"] = True
    if model == "dawid-skene":
        state |= dict.fromkeys(["witness", "predictors", "prior", "mean_prior"])
        state["apart"] = False
        state["checked"] = np.ones(len(data.raters), bool)
        if not settings["hierarchical"]:
            settings |= dict.fromkeys(["skill_scale", "bias_scale", "quirk_scale"])
        if "habit" in posterior:
            clear, habit = posterior["clear_confusion"], posterior["habit"]
            posterior["hard_confusion"] = format_2.hard_confusion(clear, habit)


def _from_format_3(model: str, content: dict[str, Any]) -> None:
    if model in ("dawid-skene", "ensemble"):
        content["state"]["leads_count"] = False
    if model == "dawid-skene" and not content["settings"]["hierarchical"]:
        content["settings"].pop("misleading_share", None)
    if model == "ensemble":
        content["state"]["dawid_skene"] = {"misleading_share": 0.03}
    if model not in ("mrcl", "mrcl-paper"):
        return
    state, posterior = content["state"], content["posterior"]
    state |= {"family": state.pop("link"), "covariates": None, "drift": False}
    if model == "mrcl":
        state |= {"sampling_weights": state.pop("seats"), "median": False}
    if curves := state["features"]["curves"]:
        curves["trend"] = np.zeros(
            (curves["landmarks"].shape[1] + 1, curves["components"].shape[1])
        )
    # One-vs-all had scales for each label.
    by_label = [
        name for name, values in posterior.items() if name.endswith("_scale") and values.ndim > 2
    ]
    state["other_dims"] = dict.fromkeys(by_label, ("label",))
    for name, values in list(posterior.items()):
        if not values.size:
            del posterior[name]
        elif name.startswith("attribute_") and not name.endswith("_scale"):
            contrasts = Encoder(**state["attributes"]).contrasts()
            posterior[name] = np.einsum("ab,cdb...->cda...", contrasts, values)


_STEPS = [_from_format_1, _from_format_2, _from_format_3]

FORMAT_VERSION = len(_STEPS) + 1


def migrate(version: int, model: str, content: dict[str, Any]) -> None:
    """Bring a fit's settings, data, state and posterior up from this format, in place."""
    for step in _STEPS[version - 1 :]:
        step(model, content)
