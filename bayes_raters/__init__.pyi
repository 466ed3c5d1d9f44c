from .base.diagnostics import ConvergenceWarning as ConvergenceWarning
from .base.fit import Fit as Fit
from .base.model import Model as Model
from .catalogue import load as load
from .catalogue import read_model as read_model
from .data.errors import InputError as InputError
from .data.items import Items as Items
from .data.ratings import Ratings as Ratings
from .data.simulate import simulate as simulate
from .data.simulate import simulate_dawid_skene as simulate_dawid_skene
from .data.simulate import simulate_weighted_vote as simulate_weighted_vote
from .dawid_skene.model import DawidSkene as DawidSkene
from .evaluation.baselines import Baseline as Baseline
from .evaluation.compare import compare as compare
from .evaluation.comparison import Comparison as Comparison
from .mrcl.model import MRCL as MRCL
from .votes.majority import MajorityVote as MajorityVote
from .votes.weighted import WeightedVote as WeightedVote

__version__: str
