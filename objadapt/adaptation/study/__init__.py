"""A study: the tuner, its log of events, the file that holds it, and which duel comes next."""

from objadapt.adaptation.study._log import OUTCOMES as OUTCOMES
from objadapt.adaptation.study._log import Arm as Arm
from objadapt.adaptation.study._log import Duel as Duel
from objadapt.adaptation.study._rating import Rating as Rating
from objadapt.adaptation.study._rating import standings as standings
from objadapt.adaptation.study._setup import check_domain as check_domain
from objadapt.adaptation.study._tuner import Tuner as Tuner
from objadapt.adaptation.study._tuner import count_verdicts as count_verdicts
from objadapt.adaptation.study._tuner import leaders as leaders
