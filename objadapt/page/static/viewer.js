// Looking and listening: one zoom for both sides, flipping in place, and the players.

const MOST_ZOOM = 32;
const SEEK = 2; // seconds

const stage = document.getElementById("stage");
let view = { zoom: 1, x: 0, y: 0 }; // x and y: the corner that is seen, as shares of the picture

function look(zoom, x, y) {
  const within = (share) => Math.min(Math.max(share, 0), 1 - 1 / zoom);
  view = { zoom, x: within(x), y: within(y) };
  for (const [name, value] of Object.entries(view)) stage.style.setProperty(`--${name}`, value);
  document.body.classList.toggle("zoomed", zoom > 1);
}

// The point at (u, v) of the frame stays where it is.
function zoomBy(factor, u = 0.5, v = 0.5) {
  const zoom = Math.min(Math.max(view.zoom * factor, 1), MOST_ZOOM);
  const shrink = 1 / view.zoom - 1 / zoom;
  look(zoom, view.x + u * shrink, view.y + v * shrink);
}

export function pan(u, v) {
  look(view.zoom, view.x + u / view.zoom, view.y + v / view.zoom);
}

function place(event, frame) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [(event.clientX - left) / width, (event.clientY - top) / height];
}

function onPicture(type, handle) {
  const listener = (event) => {
    const frame = event.target.closest(".frame.image");
    if (frame) handle(event, place(event, frame), frame);
  };
  stage.addEventListener(type, listener, { passive: false });
}

const fingers = new Map();
let travelled = 0;

onPicture("pointerdown", (event, at, frame) => {
  frame.setPointerCapture(event.pointerId);
  travelled = fingers.size;
  fingers.set(event.pointerId, at);
});
onPicture("pointermove", (event, [u, v]) => {
  if (!fingers.has(event.pointerId)) return;
  const [u0, v0] = fingers.get(event.pointerId);
  fingers.set(event.pointerId, [u, v]);
  travelled += Math.hypot(u - u0, v - v0);
  const other = [...fingers].find(([id]) => id !== event.pointerId)?.[1];
  if (!other) return pan(u0 - u, v0 - v);
  const gap = (a, b) => Math.hypot(a - other[0], b - other[1]) + 1e-3;
  zoomBy(gap(u, v) / gap(u0, v0), ...other);
});
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, (event) => fingers.delete(event.pointerId));
}
onPicture("click", (event, at) => {
  if (travelled < 0.02) zoomBy(view.zoom > 1 ? 0 : 3, ...at);
});
onPicture("wheel", (event, at) => {
  const scrolls = stage.parentElement.scrollHeight > stage.parentElement.clientHeight;
  if (scrolls && !event.ctrlKey) return; // a touchpad's pinch comes with ctrlKey
  event.preventDefault();
  zoomBy(2 ** (-event.deltaY / 200), ...at);
});

// The players of the row that has the focus, or else of the first row that has any.
function players(selector = "audio, video") {
  const rows = [document.activeElement.closest(".pair"), ...stage.querySelectorAll(".pair")];
  const row = rows.find((each) => each?.querySelector(selector));
  return [...(row?.children ?? [])].map((side) => side.querySelector(selector));
}

// Changing sides in the middle goes on from the same moment.
function play(side) {
  const pair = players();
  const [player, other] = [pair[side], pair[1 - side]];
  if (!player) return;
  if (other && !other.paused) {
    player.currentTime = other.currentTime;
    other.pause();
  } else if (!player.paused) {
    return player.pause();
  }
  player.play().catch(() => {});
}

function playBoth() {
  const pair = players("video").filter(Boolean);
  const playing = pair.some((video) => !video.paused);
  for (const video of pair) {
    video.currentTime = pair[0].ended ? 0 : pair[0].currentTime;
    if (playing) video.pause();
    else video.play().catch(() => {});
  }
}

function seek(seconds) {
  for (const player of players()) if (player) player.currentTime += seconds;
}

stage.addEventListener(
  "play",
  ({ target }) => {
    for (const sound of stage.querySelectorAll("audio")) if (sound !== target) sound.pause();
  },
  true,
);

export const viewing = {
  flip() {
    const { dataset } = document.body;
    dataset.flip = dataset.flip === "left" ? "right" : "left";
  },
  apart: () => delete document.body.dataset.flip,
  zoomIn: () => zoomBy(2),
  zoomOut: () => zoomBy(0.5),
  zoomOff: () => zoomBy(0),
  playLeft: () => play(0),
  playRight: () => play(1),
  playBoth,
  back: () => seek(-SEEK),
  forward: () => seek(SEEK),
};
