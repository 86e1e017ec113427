"""A study: the tuner, its log of events, the file that holds it, and which duel comes next."""

from objadapt.adaptation.study import html as html
from objadapt.adaptation.study._goal import as_number as as_number
from objadapt.adaptation.study._import import import_log as import_log
from objadapt.adaptation.study._queries import agreements as agreements
from objadapt.adaptation.study._queries import count_verdicts as count_verdicts
from objadapt.adaptation.study._queries import export as export
from objadapt.adaptation.study._queries import keeps_limits as keeps_limits
from objadapt.adaptation.study._queries import needs_new_arm as needs_new_arm
from objadapt.adaptation.study._queries import standings as standings
from objadapt.adaptation.study._rating import Progress as Progress
from objadapt.adaptation.study._rating import Rating as Rating
from objadapt.adaptation.study._rating import find_showing as find_showing
from objadapt.adaptation.study._records import ANSWERS as ANSWERS
from objadapt.adaptation.study._records import OUTCOMES as OUTCOMES
from objadapt.adaptation.study._records import Arm as Arm
from objadapt.adaptation.study._records import Duel as Duel
from objadapt.adaptation.study._records import Showing as Showing
from objadapt.adaptation.study._records import label as label
from objadapt.adaptation.study._run_files import RunFiles as RunFiles
from objadapt.adaptation.study._setup import check_domain as check_domain
from objadapt.adaptation.study._standings import check_measures as check_measures
from objadapt.adaptation.study._summary import Summary as Summary
from objadapt.adaptation.study._text import cell as cell
from objadapt.adaptation.study._tuner import Tuner as Tuner
from objadapt.adaptation.study._tuner import leaders as leaders
