import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "bayes_raters"
LAYERS = [
    {"common"},
    {"io"},
    {"data"},
    {"base"},
    {"dawid_skene", "votes"},
    {"mrcl"},
    {"ensemble"},
    {"catalogue", "estimator"},
    {"evaluation"},
    {"report"},
    {"cli"},
    {"__main__"},
]


def imports(path):
    """The package's modules that a file imports: at once, when called, or for type checking."""
    tree = ast.parse(path.read_text("utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("bayes_raters"):
            for alias in node.names:
                yield from [
                    n for n in (f"{node.module}.{alias.name}", node.module) if n in MODULES
                ][:1]
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)


MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def part(module):
    return module.split(".")[1]


def test_each_layer_imports_only_lower_ones():
    level = {name: number for number, names in enumerate(LAYERS) for name in names}
    upward = [
        (module, other)
        for module, path in MODULES.items()
        for other in imports(path)
        if part(other) != part(module) and level[part(other)] >= level[part(module)]
    ]
    assert upward == []


def test_no_family_imports_the_inside_of_another():
    others = {
        other
        for module, path in MODULES.items()
        for other in imports(path)
        if part(module) in ("mrcl", "ensemble")
        and part(other) in {"dawid_skene", "mrcl"} - {part(module)}
    }
    assert others == {"bayes_raters.dawid_skene", "bayes_raters.mrcl"}


def test_there_are_no_import_cycles():
    graph = {module: set(imports(path)) for module, path in MODULES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_files_share_a_name_only_where_each_model_has_one_for_the_same_job():
    jobs = {"__init__", "model", "settings", "equations", "priors", "density", "sampling"}
    jobs |= {"pymc_model", "fit", "pointwise"}
    names = Counter(path.stem for path in MODULES.values())
    assert {name for name, count in names.items() if count > 1} <= jobs


@pytest.mark.parametrize("model", ["MRCL", "DawidSkene", "Ensemble", "WeightedVote"])
def test_a_map_fit_loads_no_heavy_library(model):
    script = (
        f"import sys, bayes_raters as br; br.{model}().fit(br.simulate(30)).consensus();"
        "print(*{'pymc', 'arviz', 'numba', 'sklearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_sampling_works_where_no_compiled_code_can_be_kept(monkeypatch):
    from numba.core import caching

    from bayes_raters.base.nuts.compiled import kernel

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert kernel(lambda x: 2 * x)(21) == 42
