// The raters' view. An answer goes into an outbox and the next duel shows at once. The outbox
// outlasts a reload and is sent until the server confirms it; sending one twice does no harm.

import { element, frame } from "./media.js";
import { pan, viewing } from "./viewer.js";

const SECOND = 1000;
const RETRY = SECOND, RENEW = 15 * SECOND, PATIENCE = 30 * SECOND;
const IDLE = 300 * SECOND; // after so long without input, the loans are left to run out

const byId = (id) => document.getElementById(id);

// A notebook's frame may have no storage. Then only a reload loses what is unconfirmed.
function kept(storage, name, value) {
  const key = `${location.pathname} ${name}`;
  try {
    if (value === undefined) return JSON.parse(window[storage].getItem(key));
    window[storage].setItem(key, JSON.stringify(value));
  } catch {}
  return value;
}

const session =
  kept("sessionStorage", "session") ??
  kept("sessionStorage", "session", crypto.getRandomValues(new Uint32Array(4)).join("-"));
const outbox = kept("sessionStorage", "outbox") ?? [];
let state = null; // the server's last reply
let duels = new Map(); // the elements of its showings
let wanted, shown; // the duel that is to be on show, and the same once it has loaded
let wake = () => {};
let lastInput = Date.now();

function build({ key, rows }) {
  const loading = [];
  const pairs = rows.map((files, row) => {
    const sides = files.map((file, i) => {
      const label = ["Left", "Right"][i] + (rows.length > 1 ? ` ${row + 1}` : "");
      const { box, ready } = frame(file, label);
      loading.push(ready);
      return element("figure", {}, element("figcaption", {}, label), box);
    });
    return element("div", { className: "pair" }, ...sides);
  });
  return { key, pairs, ready: Promise.all(loading) };
}

const counted = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const isUndoing = () => outbox.some((job) => job.action === "undo");
const lastKey = () => (isUndoing() ? null : (outbox.at(-1)?.key ?? state?.progress.last_key));

function notify(text) {
  Object.assign(byId("notice"), { textContent: text ?? "", hidden: !text });
}

function render() {
  const open = [...duels.values()].filter(({ key }) => !outbox.some((job) => job.key === key));
  const next = isUndoing() ? undefined : open[0];
  if (next !== wanted) {
    [wanted, shown] = [next, undefined];
    byId("stage").replaceChildren(); // which also stops its players
    next?.ready.then(() => {
      if (next !== wanted) return;
      shown = next;
      byId("stage").replaceChildren(...next.pairs);
      byId("stage").dataset.key = next.key;
      byId("stage").parentElement.scrollTop = 0;
      render();
    });
  }
  for (const button of document.querySelectorAll("footer button")) {
    button.disabled = button.dataset.do === "undo" ? !lastKey() : !shown;
  }
  byId("waiting").hidden = Boolean(wanted || outbox.length || !state);
  if (!state) return;
  const { mine, answers, training } = state.progress;
  const late = `${counted(training, "run")} still training`;
  const parts = [`${counted(mine, "answer")} by you`, `${answers} in all`, ...(training ? [late] : [])];
  for (const [selector, text] of [
    ["#progress", parts.join(" · ")],
    ["#waiting h2", training ? late : "Nothing to compare until more runs arrive"],
  ]) {
    const place = document.querySelector(selector);
    if (place.textContent !== text) place.textContent = text; // or a screen reader repeats it
  }
}

async function post({ action, ...fields }) {
  const response = await fetch(`do/${action}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ session, rater: byId("name").value, ...fields }),
    signal: AbortSignal.timeout(PATIENCE),
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { name: "Refusal" });
  return response.json();
}

async function converse() {
  for (let wasCut = false; ; ) {
    const [job] = outbox;
    let pause = RETRY;
    try {
      state = await post(job ?? { action: "next" });
      if (job) outbox.shift();
      kept("sessionStorage", "outbox", outbox);
      duels = new Map(
        state.showings.map((showing) => {
          const same = JSON.stringify(showing);
          return [same, duels.get(same) ?? build(showing)];
        }),
      );
      if (job || wasCut) notify(state.problem && `Not done: ${state.problem}.`);
      pause = outbox.length ? 0 : duels.size > 1 ? RENEW : RETRY;
      wasCut = false;
    } catch (error) {
      const cause = error.name === "Refusal" ? `says: ${error.message}` : "does not reply";
      const rest = outbox.length ? " Keep this tab open: your last answer is yet to be sent." : "";
      notify(`Trying again. The server ${cause.replace(/\.$/, "")}.${rest}`);
      wasCut = true;
    }
    render();
    const isAway = !outbox.length && (document.hidden || (shown && Date.now() - lastInput > IDLE));
    if (pause) {
      await new Promise((resolve) => {
        wake = resolve;
        if (!isAway) setTimeout(resolve, pause);
      });
    }
  }
}

function send(job) {
  outbox.push({ ...job, rater: byId("name").value });
  kept("sessionStorage", "outbox", outbox);
  render();
  wake();
}

const answer = (choice) => () => shown && send({ action: "answer", key: shown.key, choice });
const judging = {
  ...Object.fromEntries(["left", "right", "tie", "skip"].map((choice) => [choice, answer(choice)])),
  undo: () => lastKey() && send({ action: "undo", key: lastKey() }),
};
const actions = { ...viewing, ...judging };
const KEYS = {
  arrowleft: "left", arrowright: "right", t: "tie", s: "skip", u: "undo",
  f: "flip", escape: "apart", "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", 0: "zoomOff",
  1: "playLeft", 2: "playRight", p: "playBoth", ",": "back", ".": "forward",
};
const STEPS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

// Before a player with the focus can take the arrows for itself.
addEventListener(
  "keydown",
  (event) => {
    const key = event.key?.toLowerCase();
    if (event.target === byId("name")) return void (/^(enter|escape)$/.test(key) && event.target.blur());
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.shiftKey && STEPS[key]) pan(...STEPS[key].map((step) => step / 5));
    else if (!Object.hasOwn(KEYS, key)) return;
    else if (!(event.repeat && KEYS[key] in judging)) actions[KEYS[key]]();
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
addEventListener("click", ({ target, detail }) => {
  const name = target.closest("[data-do]")?.dataset.do;
  // The second half of a double click would answer the next duel, unseen.
  if (name && !(detail > 1 && name in judging)) actions[name]();
});
for (const type of ["keydown", "pointerdown", "pointermove"]) {
  addEventListener(
    type,
    () => {
      const wasIdle = Date.now() - lastInput > IDLE;
      lastInput = Date.now();
      if (wasIdle) wake();
    },
    true,
  );
}
document.addEventListener("visibilitychange", () => wake());

byId("name").value = kept("localStorage", "name") ?? "";
byId("name").oninput = ({ target }) => kept("localStorage", "name", target.value);
converse();
