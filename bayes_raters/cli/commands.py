"""The commands, under their headings in ``--help``."""

from collections.abc import Callable

from bayes_raters.cli import analyses, fitting, project, readers, reference, studies

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Analyse": [analyses.compare, fitting.consensus, analyses.agreement],
    "Answer a reader study": readers.COMMANDS,
    "Set judges beside people": [reference.estimate, reference.check_judges],
    "Run a project": project.COMMANDS,
    "Fit and reuse a model": [fitting.fit, fitting.sample, fitting.predict, fitting.score],
    "Run a study": [studies.mrcl_study, studies.sparse_labelling, studies.weighted_vote_study],
}
