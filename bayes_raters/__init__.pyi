from .base.diagnostics import ConvergenceWarning as ConvergenceWarning
from .base.fit import Fit as Fit
from .base.model import Model as Model
from .catalogue import load as load
from .catalogue import read_model as read_model
from .data.errors import InputError as InputError
from .data.items import Items as Items
from .data.ratings import Ratings as Ratings
from .data.reading import read_items as read_items
from .data.reading import read_ratings as read_ratings
from .data.simulate import simulate as simulate
from .data.simulate import simulate_dawid_skene as simulate_dawid_skene
from .data.simulate import simulate_weighted_vote as simulate_weighted_vote
from .dawid_skene.model import DawidSkene as DawidSkene
from .evaluation.agreement import agreement as agreement
from .evaluation.baselines import Baseline as Baseline
from .evaluation.compare import compare as compare
from .evaluation.comparison import Comparison as Comparison
from .evaluation.mrcl_study import mrcl_study as mrcl_study
from .evaluation.sparse_labelling import sparse_labelling as sparse_labelling
from .evaluation.sparse_labelling import thin as thin
from .evaluation.weighted_vote_study import weighted_vote_study as weighted_vote_study
from .mrcl.model import MRCL as MRCL
from .report.study_plots import study_figures as study_figures
from .votes.majority import MajorityVote as MajorityVote
from .votes.weighted import WeightedVote as WeightedVote

__version__: str
