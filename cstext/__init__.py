"""Cost-sensitive classification: the package of the textbook."""

from cstext.auto.classifier import AutoCostClassifier
from cstext.decision.constant import BestConstantClassifier
from cstext.decision.minimum_risk import MinimumRiskClassifier
from cstext.persistence.loading import load_model
from cstext.reductions.filter_tree import FilterTree
from cstext.reductions.one_sided import OneSidedReduction
from cstext.reductions.one_versus_all import OneVersusAll
from cstext.reductions.pairwise import CostSensitiveOneVersusOne, OneVersusOne, WeightedAllPairs
from cstext.reductions.regression import RegressionReduction
from cstext.reductions.secoc import SECOC
from cstext.reductions.smooth_regressor import SmoothOneSidedRegressor
from cstext.surrogates.linear import SigmoidRiskClassifier, WeightedLikelihoodClassifier
from cstext.svm.lee_lin_wahba import LeeLinWahbaSVM
from cstext.svm.osr import OSRSVM, OSRSVMCV
from cstext.svm.regressor import OneSidedSVR

__all__ = [
    "OSRSVM",
    "OSRSVMCV",
    "SECOC",
    "AutoCostClassifier",
    "BestConstantClassifier",
    "CostSensitiveOneVersusOne",
    "FilterTree",
    "LeeLinWahbaSVM",
    "MinimumRiskClassifier",
    "OneSidedReduction",
    "OneSidedSVR",
    "OneVersusAll",
    "OneVersusOne",
    "RegressionReduction",
    "SigmoidRiskClassifier",
    "SmoothOneSidedRegressor",
    "WeightedAllPairs",
    "WeightedLikelihoodClassifier",
    "load_model",
]
