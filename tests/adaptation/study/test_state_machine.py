"""Any sequence of calls, against a plain model and against a study reopened before each call."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import objadapt as oa

DOMAIN = oa.Box([(0, 1), (0, 1)])
IDS = st.integers(0, 6)


class Study(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "study.db")
        self.n_arms, self.pairs, self.answers, self.failed = 1, {}, {}, set()

    @initialize(sampler=st.sampled_from(["gp", "dl2m", "linear", "random"]))
    def begin(self, sampler):
        self.tuner = oa.Tuner(DOMAIN, sampler=sampler, random_state=0)
        oa.Tuner(DOMAIN, sampler=sampler, random_state=0, path=self.path)

    def teardown(self):
        self.folder.cleanup()

    def call(self, method, *args, allowed=True, **keywords):
        methods = [getattr(tuner, method) for tuner in (self.tuner, oa.Tuner.open(self.path))]
        if not allowed:
            for each in methods:
                with pytest.raises(ValueError, match=r"arm|duel|answer"):
                    each(*args, **keywords)
            return None
        in_memory, reopened = (each(*args, **keywords) for each in methods)
        assert in_memory == reopened
        return in_memory

    def open_ids(self):
        live = (duel for duel, pair in self.pairs.items() if not self.failed & set(pair))
        return [duel for duel in live if duel not in self.answers]

    def record(self, duel):
        assert duel.id == len(self.pairs) + 1
        assert duel.a.id != duel.b.id
        assert not self.failed & {duel.a.id, duel.b.id}
        self.pairs[duel.id] = (duel.a.id, duel.b.id)

    @rule(new=st.booleans())
    def ask(self, new):
        duel = self.call("ask", new=new)
        if self.open_ids() and not new:
            assert duel.id == self.open_ids()[0]
            return
        met = {arm for number in [*self.answers, *self.open_ids()] for arm in self.pairs[number]}
        waiting = set(range(self.n_arms)) - met - self.failed - {duel.b.id}
        if waiting:
            assert duel.a.id == min(waiting)
        if len(self.failed) < self.n_arms:
            assert duel.b.id < self.n_arms
            assert duel.a.id <= self.n_arms
        self.n_arms = max(self.n_arms, duel.a.id + 1)
        self.record(duel)

    @rule(a=IDS, b=IDS)
    def ask_pair(self, a, b):
        allowed = a != b and max(a, b) < self.n_arms and not self.failed & {a, b}
        if duel := self.call("ask", pair=(a, b), allowed=allowed):
            assert (duel.a.id, duel.b.id) == (a, b)
            self.record(duel)

    @rule(duel=IDS, answer=st.sampled_from(["a", "b", "tie", "skip"]))
    def tell(self, duel, answer):
        self.call("tell", duel, answer, allowed=duel in self.open_ids())
        if duel in self.open_ids():
            self.answers[duel] = answer

    @rule(answer=st.sampled_from(["a", "b", "tie", "skip"]))
    def ask_and_tell(self, answer):
        self.ask(new=False)
        self.tell(self.open_ids()[0], answer)

    @rule(weights=st.tuples(st.floats(0, 1), st.floats(0, 1)))
    def add(self, weights):
        arm = self.call("add", weights)
        assert (arm.id, tuple(arm.weights)) == (self.n_arms, weights)
        self.n_arms += 1

    @rule(arm=IDS)
    def fail(self, arm):
        self.call("fail", arm, allowed=arm < self.n_arms)
        self.failed |= {arm} & set(range(self.n_arms))

    @rule(duel=st.none() | IDS)
    def undo(self, duel):
        target = [None, *self.answers][-1] if duel is None else duel
        if undone := self.call("undo", duel, allowed=target in self.answers):
            assert undone.id == target
            del self.answers[target]

    @invariant()
    def agrees_with_the_model(self):
        tuner = self.tuner
        assert [arm.id for arm in tuner.arms] == list(range(self.n_arms))
        assert [duel.id for duel in tuner.open_duels] == self.open_ids()
        assert {arm.id for arm in tuner.failed_arms} == self.failed
        assert [(r["duel"], r["answer"]) for r in tuner.history] == list(self.answers.items())
        live = set(range(self.n_arms)) - self.failed
        judged = {
            arm for d, said in self.answers.items() if said != "skip" for arm in self.pairs[d]
        }
        if best := self.call("best", allowed=bool(live)):
            assert best.id in (judged & live or {min(live)})


TestStudy = Study.TestCase
TestStudy.settings = settings(max_examples=20, stateful_step_count=25)
