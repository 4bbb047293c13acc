"""Everything needed to write a method outside the package. See "Writing a method" in the manual."""

from raysl.core import sums
from raysl.core.members import FitJob, Learner, Member, Predictor
from raysl.core.method import Context, Derived, Method, Step
from raysl.core.rows import Picks, Rows
from raysl.core.stored import stored
from raysl.learners.combine.committee import Committee
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier, CommitteeRegressor
from raysl.methods.base.parameters import parameters
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.members import make_committee
from raysl.methods.growing import Growing, Grown
from raysl.methods.setup.training import Training

__all__ = [
    "Committee",
    "CommitteeClassifier",
    "CommitteeRegressor",
    "CommitteeSpec",
    "Context",
    "Derived",
    "FitJob",
    "Growing",
    "Grown",
    "Learner",
    "Member",
    "Method",
    "Picks",
    "Predictor",
    "Rows",
    "Step",
    "Training",
    "checks",
    "make_committee",
    "parameters",
    "stored",
    "sums",
]
