"""Models by name, for specs, saved files and the command line."""

import tomllib
from dataclasses import fields
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name

from bayes_raters.base.fit import Fit
from bayes_raters.base.model import Model
from bayes_raters.base.per_question import Fits
from bayes_raters.common.errors import InputError, listing
from bayes_raters.common.paths import user_path

MODELS = {
    "ensemble": "ensemble.model:Ensemble",
    "mrcl": "mrcl.model:MRCL",
    "mrcl-paper": "mrcl.paper:PaperMRCL",
    "dawid-skene": "dawid_skene.model:DawidSkene",
    "weighted-vote": "votes.weighted:WeightedVote",
    "majority-vote": "votes.majority:MajorityVote",
}


def model_type(name: str) -> type[Model]:
    """The class of the model with this name."""
    if name not in MODELS:
        raise InputError(
            f"There is no model {name!r}. Use one of {', '.join(MODELS)}, or a spec's .toml path."
        )
    return resolve_name(f"bayes_raters.{MODELS[name]}")


def read_model(name_or_spec: str | PathLike[str]) -> Model:
    """A model from its name, or from a TOML file of ``model = "name"`` and its arguments.

    Examples
    --------
    >>> read_model("majority-vote").call()
    'MajorityVote()'
    """
    path = Path(name_or_spec)
    if path.suffix.lower() != ".toml":
        return model_type(str(name_or_spec))()
    try:
        spec = tomllib.loads(user_path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the spec {path}: {error}. Give a UTF-8 TOML file."
        ) from error
    if "model" not in spec:
        raise InputError(f'{path} names no model. Add a line such as model = "mrcl".')
    try:
        kind = model_type(str(spec.pop("model")))
        known = [field.name for field in fields(kind)]
        if unknown := [key for key in spec if key not in known]:
            raise InputError(
                f"Unknown setting {listing(unknown)}. Use: {', '.join(known) or 'none'}."
            )
        return kind(**spec)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def load(path: str | PathLike[str]) -> Fit | Fits[Fit]:
    """Open a fit that `save` wrote, of one question or several. No code in the file is run.

    Examples
    --------
    >>> import bayes_raters as br
    >>> path = getfixture("tmp_path") / "fit.nc"
    >>> br.MajorityVote().fit(br.simulate(items=20, random_seed=0)).save(path)
    >>> len(br.load(path).consensus())
    20
    """
    from bayes_raters.base.saving.bundles import read_bundle
    from bayes_raters.base.saving.integrity import require_whole
    from bayes_raters.base.saving.netcdf import read_fit

    require_whole(path)
    fits = read_bundle(path, lambda own: read_fit(own, model_type))
    return read_fit(path, model_type) if fits is None else Fits(fits)
