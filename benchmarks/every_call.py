"""Time every public call and command, at a usual size and at ten times that along each axis.

    python -m benchmarks.every_call                          # everything, which takes hours
    python -m benchmarks.every_call 'MRCL.fit.*' 'command.*' --axes items labels --limit 20

The calls are found, not listed: every name that the package exports, every command, and the public
methods of whatever they return. Each runs in a forked process, so that none gains from another's
work, and so this needs Linux. What a fit works out once for all its tables, such as the draws for
its intervals, has a row of its own under its private name, and is not in those tables' times.

Times are processor seconds without imports or compiling, for which there is ``startup.py``.
"""

import argparse
import gc
import inspect
import json
import logging
import os
import pkgutil
import re
import resource
import signal
import sys
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, partial
from importlib import import_module
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import typer
import xarray as xr
from sklearn.exceptions import NotFittedError

import bayes_raters as br
from bayes_raters import cli
from bayes_raters.base.resources import one_blas_thread

USUAL = {"items": 2000, "labels": 2, "features": 20, "raters": 50, "per_item": 5, "draws": 250}
INSTANT = 0.05
"""In ratios, a shorter time counts as this, so that calls which take no time do not lead."""


@dataclass
class Case:
    """Simulated ratings of one shape, and what any call needs of them."""

    kind: str
    shape: dict
    folder: Path

    @cached_property
    def data(self):
        size, scores = self.shape, self.kind == "scores"
        data = br.simulate(
            size["items"], size["raters"], size["features"], min(size["per_item"], size["raters"]),
            classes=12 if scores else size["labels"], ordered=self.kind != "classes", random_seed=0,
        )  # fmt: skip
        ratings = data.to_frame()
        if scores:
            ratings["label"] += np.random.default_rng(0).random(len(data)).round(2)
        expertise = np.resize(["expert", "novice"], len(data.raters))
        tables = {
            "ratings": ratings,
            "items": data.item_table.table.reset_index(names="item"),
            "raters": pd.DataFrame({"rater": data.raters, "expertise": expertise}),
        }
        for name, table in tables.items():
            table.to_csv(self.file(name), index=False)
        return br.Ratings.from_long(**tables, label_type=self.label_type)

    @property
    def label_type(self):
        return {"classes": "nominal", "grades": "ordinal", "scores": "continuous"}[self.kind]

    def file(self, name):
        return str(self.folder / f"{name}.csv")

    def saved(self):
        br.Ensemble().fit(self.data).save(path := str(self.folder / "saved.nc"))
        return path

    def foreign_draws(self, model):
        import pymc as pm

        prior = pm.sample_prior_predictive(self.shape["draws"], model.to_pymc(self.data))["prior"]
        return xr.DataTree.from_dict({"posterior": prior.to_dataset()})

    def suppliers(self, owner):
        """What gives a required argument, by its name or, where that is not enough, its call's."""
        data, frame = self.data, self.data.to_frame
        features = data.item_table.table.iloc[data.item]
        return {
            "data": lambda: data,
            "ratings": lambda: data,
            "items": lambda: data.item_table,
            "frame": lambda: data.item_table.table,
            "X": lambda: features,
            "y": lambda: data.label,
            "what": lambda: "This",
            "size": lambda: 3,
            "k": lambda: 2,
            "rows": lambda: np.arange(len(data.items) // 2),
            "path": lambda: self.folder / "written",
            "draws.name": lambda: _first_parameter(owner),
            "name_or_spec": lambda: "mrcl",
            "attribute": lambda: "expertise",
            "reference": lambda: list(data.raters[::2]),
            "raters_per_item": lambda: [2, 3],
            "fit": lambda: br.DawidSkene().fit(data),
            "idata": lambda: self.foreign_draws(owner),
            "study_figures.study": lambda: br.weighted_vote_study(data, tune=False),
            "plan.items": lambda: [200, 400],
            "load.path": self.saved,
            "read_ratings.ratings": lambda: self.file("ratings"),
            "read_items.items": lambda: self.file("items"),
            "from_long.ratings": frame,
            "from_wide.table": lambda: frame().pivot(index="item", columns="rater", values="label"),
        }

    def bound(self, function, owner=None):
        """The call with its arguments. Of the optional ones, it gets only those of size."""
        suppliers, arguments = self.suppliers(owner), {}
        for name, parameter in inspect.signature(function).parameters.items():
            if name in self.optional(function.__name__):
                arguments[name] = self.optional(function.__name__)[name]
            elif parameter.default is parameter.empty and "VAR" not in parameter.kind.name:
                supply = suppliers.get(f"{function.__name__}.{name}", suppliers.get(name))
                if supply is None:
                    raise NotImplementedError(f"Case.suppliers has no {name}.")
                arguments[name] = supply()
        return partial(function, **arguments)

    def optional(self, call):
        size = self.shape
        if call.startswith("simulate"):
            return size | {"classes": size["labels"], "ratings_per_item": size["per_item"]}
        if call in ("read_ratings", "from_long", "from_wide"):
            return {"label_type": self.label_type}
        if call == "plan":
            return {"fit": br.DawidSkene().fit(self.data)}
        return {"draws": size["draws"], "random_seed": 0}

    def command_line(self, command):
        required = {
            "ratings": self.file("ratings"),
            "items": self.file("items"),
            "model": "mrcl",
            "out": str(self.folder / "written"),
            "attribute": "expertise",
            "raters_per_item": "2,3",
            "reference": ",".join(self.data.raters[::2]),
        }
        optional = {name: self.file(name) for name in ("items", "raters")}
        optional |= {"label_type": self.label_type, "n_jobs": 1, "draws": self.shape["draws"]}
        if command.name == "plan":  # Its items and raters are counts.
            required["items"], optional = "200,400", {"pilot": self.saved()}
        words = [command.name]
        for parameter in command.params:
            name, flag = parameter.name, parameter.opts[:1] * (parameter.opts[0][0] == "-")
            if name == "saved" and parameter.required:
                words += [*flag, self.saved()]
            elif parameter.required and name not in required:
                raise NotImplementedError(f"Case.command_line has no {name}.")
            elif name in (values := required if parameter.required else optional):
                words += [*flag, str(values[name])]

        def run():
            if cli.main(words):
                raise br.InputError("The command refused.")

        return run


def _first_parameter(fit):
    if not fit.posterior:
        raise br.InputError("The fit has no parameters.")
    return next(iter(fit.posterior))


def members(owner, case):
    """Each public method and property of an object: its name, and what prepares the call."""
    for name in dir(type(owner)):
        member = inspect.getattr_static(type(owner), name)
        if name.startswith("_"):
            continue
        if isinstance(member, property | cached_property):
            yield name, lambda name=name: partial(getattr, owner, name)
        elif getattr(getattr(owner, name, None), "__module__", "").startswith("bayes_raters"):
            yield name, partial(case.bound, getattr(owner, name), owner)


def exported(case):
    """As `members`, for the package. Preparing a class gives an instance to ask."""
    instances = {br.Ratings: lambda: case.data, br.Items: lambda: case.data.item_table}
    for name in br.__all__:
        value = getattr(br, name)
        if inspect.isfunction(value):
            yield name, partial(case.bound, value)
        elif value in instances or (hasattr(value, "fit") and not inspect.isabstract(value)):
            yield name, lambda value=value: instances.get(value, value)
    for name, command in typer.main.get_command(cli.app).commands.items():
        yield f"command.{name}", partial(case.command_line, command)


@dataclass
class Timer:
    """Times the calls that are asked for, and adds a line of JSON to `log` for each."""

    options: argparse.Namespace
    axis: str
    case: Case
    log: Path

    def wants(self, path):
        """Whether a call is asked for, or leads to one that is."""

        def along(pattern):
            return all(map(fnmatchcase, path.split("."), pattern.split(".")))

        skipped = any(fnmatchcase(path, pattern) for pattern in self.options.skip)
        of_draws = self.axis != "draws" or any(
            word in path for word in ("sample", "prior_predictive", "from_idata")
        )
        is_model = inspect.isclass(getattr(br, path, None))
        return any(map(along, self.options.calls)) and not skipped and (of_draws or is_model)

    def record(self, path, **figures):
        with self.log.open("a") as log:
            print(json.dumps({"call": path, "axis": self.axis, **figures}), file=log)

    def each(self, calls, prefix=""):
        for name, prepare in calls:
            if name not in prefix.split(".") and self.wants(path := prefix + name):
                child = get_context("fork").Process(target=self.follow, args=(path, prepare))
                child.start()
                child.join()
                if child.exitcode == -signal.SIGPROF:
                    self.record(path, seconds=self.options.limit, stopped=True)
                elif child.exitcode:
                    self.record(path, problem=f"exit status {child.exitcode}")

    def follow(self, path, prepare):
        """Time a call and then, if it gave one of our results, the calls of that."""
        with Path(os.devnull).open("w") as sys.stdout, Path(os.devnull).open("w") as sys.stderr:
            result = self.time(path, prepare)
            if not any(p.count(".") > path.count(".") or p == "*" for p in self.options.calls):
                return
            if isinstance(result, xr.DataTree):  # Its groups are computed when they are read.
                groups = result.children.items()
                self.each(((n, lambda group=group: group.load) for n, group in groups), f"{path}.")
            elif _has_new_calls(path, result):
                for name in dir(type(result)):
                    shared = inspect.getattr_static(type(result), name)
                    if name.startswith("_") and isinstance(shared, cached_property):
                        self.shared(f"{path}.{name}", partial(getattr, result, name))
                self.each(members(result, self.case), f"{path}.")

    def shared(self, path, call):
        """Work that stays in this process. If it overruns, the calls that follow are not tried."""

        def stop(*_):
            self.record(path, seconds=self.options.limit, stopped=True)
            os._exit(0)

        if not any(fnmatchcase(path, pattern) for pattern in self.options.skip):
            usual = signal.signal(signal.SIGPROF, stop)
            self.time(path, lambda: call)
            signal.signal(signal.SIGPROF, usual)

    def time(self, path, prepare):
        try:
            call = prepare()
            Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
            before, start = _peak_bytes(), time.process_time()
            signal.setitimer(signal.ITIMER_PROF, self.options.limit)
            result = call()
            self.record(path, seconds=time.process_time() - start, bytes=_peak_bytes() - before)
            return result
        except (br.InputError, NotFittedError) as refusal:
            self.record(path, refused=str(refusal))
        except Exception as error:
            self.record(path, problem=f"{type(error).__name__}: {error}"[:110])
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


def _has_new_calls(path, result):
    """Whether a result is one of ours, and not of a kind that is timed under a name of its own."""
    last = path.rpartition(".")[2]
    if isinstance(result, br.Fit):
        return last in ("fit", "sample")
    if isinstance(result, br.Ratings | br.Items | br.Model):
        return last == type(result).__name__ or (isinstance(result, br.Model) and last != path)
    return type(result).__module__.startswith("bayes_raters")


def _peak_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def warm_up(timer):
    """Import everything, and compile what these ratings need."""
    for module in pkgutil.walk_packages(br.__path__, "bayes_raters."):
        import_module(module.name)
    for name in "scipy.spatial", "scipy.stats", "sklearn.model_selection", "matplotlib.pyplot":
        import_module(name)
    with TemporaryDirectory() as folder:
        small = replace(timer.case, shape=timer.case.shape | {"items": 50}, folder=Path(folder))
        data = small.data
        for model in br.MRCL(), br.DawidSkene():
            if timer.wants(f"{type(model).__name__}.sample") or timer.wants("command.sample"):
                with suppress(br.InputError):
                    model.sample(data, draws=4, tune=4, chains=1)
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            cli.main(["consensus", small.file("ratings"), "--items", small.file("items")])
    data = replace(timer.case.data)  # A copy, which keeps what is worked out of it to itself.
    with suppress(br.InputError):
        br.WeightedVote().fit(data)
    gc.freeze()  # Or each forked process would copy every object, in searching for garbage.


def summary(log, most):
    """The worst ratios: to the fit on the same ratings, and to the same call at the usual size."""
    columns = ["call", "axis", "seconds", "bytes", "stopped", "refused", "problem"]
    rows = pd.read_json(log, lines=True).reindex(columns=columns)
    timed = rows.dropna(subset="seconds").drop_duplicates(["call", "axis"])
    floored = timed.set_index(["call", "axis"])["seconds"].clip(INSTANT)

    def fit_behind(call):
        found = re.match(r"[A-Z].*?\.(fit|sample)\b", call)
        return found[0] if found else "MRCL.fit"

    pairs = list(zip(timed["call"], timed["axis"], strict=True))
    table = timed[["call", "axis", "seconds"]].assign(
        MB=(timed["bytes"] / 1e6).round(),
        to_fit=timed["seconds"] / [floored.get((fit_behind(c), a), np.nan) for c, a in pairs],
        growth=timed["seconds"] / [floored.get((c, "usual"), np.nan) for c, _ in pairs],
        note=np.where(timed["stopped"].notna(), "stopped, so at least this", ""),
    )
    tables = {
        "Growth with ten times as much, which is 10 if linear": table.query("axis != 'usual'")
        .dropna(subset="growth")
        .nlargest(most, "growth"),
        "Against its own fit, or else MRCL's": table.sort_values(
            ["to_fit", "seconds"], ascending=False
        ).head(most),
        "Most memory": table.nlargest(most // 3, "MB"),
        "Not timed": rows.dropna(subset="problem").drop_duplicates("call")[
            ["call", "axis", "problem"]
        ],
    }
    for title, part in tables.items():
        if len(part):
            print(f"\n{title}\n{part.round(2).to_string(index=False, na_rep='')}")
    refused = rows.dropna(subset="refused")["call"].unique()
    print(f"\n{timed['call'].nunique()} calls timed. Refused some shape: {', '.join(refused)}")


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("calls", nargs="*", default=["*"], help="such as 'MRCL.fit.*' or compare")
    parser.add_argument("--skip", nargs="*", default=[], help="such as '*study*'")
    parser.add_argument("--axes", nargs="*", default=list(USUAL), choices=list(USUAL))
    parser.add_argument("--kind", default="classes", choices=["classes", "grades", "scores"])
    parser.add_argument("--limit", type=float, default=120, help="seconds allowed for one call")
    parser.add_argument("--gigabytes", type=float, default=8, help="memory allowed for one call")
    parser.add_argument("--most", type=int, default=30, help="rows in each table")
    parser.add_argument("--log", type=Path, help="add every measurement to this file")
    for name, size in USUAL.items():
        parser.add_argument(f"--{name}", type=int, default=size, help="at the usual size")
    options = parser.parse_args(arguments)
    usual = {name: getattr(options, name) for name in USUAL}
    shapes = {"usual": usual} | {axis: usual | {axis: 10 * usual[axis]} for axis in options.axes}

    warnings.simplefilter("ignore")
    logging.disable()
    with TemporaryDirectory() as folder, one_blas_thread():
        log = options.log or Path(folder, "log.jsonl")
        for axis, shape in shapes.items():
            warm_up(timer := Timer(options, axis, Case(options.kind, shape, Path(folder)), log))
            most = psutil.Process().memory_info().vms + int(options.gigabytes * 1e9)
            resource.setrlimit(
                resource.RLIMIT_AS, (most, resource.getrlimit(resource.RLIMIT_AS)[1])
            )
            timer.each(exported(timer.case))
        summary(log, options.most)


if __name__ == "__main__":
    main()
