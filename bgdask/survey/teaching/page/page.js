// Turns the pointer and the keys into actions, and shows the server's answers.

import { Viewer } from "./viewer.js";

const SIZES = { brush: [1, 2, 3, 5, 8, 12, 20, 32, 64], segment: ["fine", "middle", "coarse"] };
const BUTTON_KEYS = {
  0: "road", 1: "marking", 2: "defect", 3: "road", e: "erase", b: "brush", s: "segment",
  o: "outlines", h: "hidden", f: "fit", z: "undo", y: "redo",
  enter: "accept", arrowleft: "previous", arrowright: "next",
};

const $ = (id) => document.getElementById(id);
const chosen = (name) => document.querySelector(`[name=${name}]:checked`).value;
const bytes = (text) => {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
};

const size = { brush: 2, segment: 1 };
const canvas = $("view");
const viewer = new Viewer(canvas, settings);
let place = null;
let queue = Promise.resolve();
let waiting = 0;
let drag = null;
let spaceHeld = false;

function settings() {
  const tool = chosen("tool");
  return {
    tool,
    value: Number(chosen("value")),
    width: tool === "brush" ? SIZES.brush[size.brush] : 1,
    scale: size.segment,
    outlines: $("outlines").checked,
    hidden: $("hidden").checked,
  };
}

// Actions go one at a time. A stroke keeps the place at which it was drawn.
function act(action) {
  waiting++;
  tell("Working…");
  queue = queue
    .then(() => send(action))
    .catch((error) => tell(`Not saved: ${error.message}`, true))
    .finally(() => {
      viewer.strokes = viewer.strokes.filter((stroke) => stroke !== action);
      viewer.draw();
      waiting--;
    });
}

async function send(action) {
  const started = performance.now();
  const body = JSON.stringify({ place, ...action });
  const response = await fetch("act", { method: "POST", body }).catch(() => {
    throw new Error("the server has stopped. All earlier corrections are safe.");
  });
  if (!response.ok) throw new Error(await response.text());
  const state = await response.json();
  if (!state.rgb && String(state.place) !== String(place)) {
    place = null; // A late stroke on the last picture: go back and show it.
    return send({ do: "look" });
  }
  const stayed = action.do === "accept" && !state.rgb;
  show(state);
  const learned = `Learned and saved in ${Math.round(performance.now() - started)} ms`;
  tell(stayed ? "Saved. That was the last picture." : action.points ? learned : "Everything is saved");
}

function show(state) {
  place = state.place;
  if (state.rgb) {
    const segments = state.segments.map((text) => new Uint32Array(bytes(text).buffer));
    viewer.setPicture(state.width, state.height, bytes(state.rgb), segments);
  }
  viewer.setResult(bytes(state.prediction), bytes(state.corrections), state.colours);
  for (const id of ["road", "marking", "defect"]) {
    $(id).nextElementSibling.style.background = `rgb(${viewer.colourOf(Number($(id).value))})`;
  }
  const part = state.parts > 1 ? `, part ${place[1] + 1} of ${state.parts}` : "";
  $("name").textContent = state.name;
  $("position").textContent = `image ${place[0] + 1} of ${state.images}${part}`;
  $("undo").disabled = !state.canUndo;
  $("redo").disabled = !state.canRedo;
  $("previous").disabled = place[0] === 0 && place[1] === 0;
  $("next").disabled = place[0] === state.images - 1 && place[1] === state.parts - 1;
  $("hint").textContent = hint(state);
}

function hint({ known, passedOver }) {
  const bad = Object.entries(passedOver).at(-1);
  const advice = known.length
    ? `It finds ${known.map((name) => `${name}s`).join(" and ")}. Correct what is wrong, then press Enter.`
    : "It knows nothing yet. Paint along a crack or a marking to begin.";
  return bad ? `${advice} Passed over ${bad[0]}: ${bad[1]}.` : advice;
}

function tell(text, failed = false) {
  $("status").textContent = text;
  $("status").classList.toggle("failed", failed);
}

function resize(to) {
  const tool = chosen("tool");
  $("size").max = SIZES[tool].length - 1;
  $("size").value = to ?? size[tool];
  size[tool] = Number($("size").value);
  $("sizeName").textContent = `Size: ${SIZES[tool][size[tool]]}${tool === "brush" ? " px" : ""}`;
  viewer.draw();
}

canvas.addEventListener("pointerdown", (event) => {
  if (!place || drag) return;
  canvas.setPointerCapture(event.pointerId);
  const { tool, value, width, scale } = settings();
  drag = event.button !== 0 || spaceHeld ? {} : { do: tool, place, value, width, scale, points: [viewer.locate(event)] };
  if (drag.points) viewer.strokes.push(drag);
  viewer.draw();
});
canvas.addEventListener("pointermove", (event) => {
  if (!event.isPrimary) return;
  if (drag && !drag.points) viewer.pan(event.movementX, event.movementY);
  viewer.pointer = viewer.locate(event);
  drag?.points?.push(viewer.pointer);
  viewer.draw();
});
canvas.addEventListener("lostpointercapture", () => {
  if (drag?.points) act(drag);
  drag = null;
});
canvas.addEventListener("pointerleave", () => {
  viewer.pointer = null;
  viewer.draw();
});
canvas.addEventListener("contextmenu", (event) => event.preventDefault());
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  viewer.magnify(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
}, { passive: false });

for (const id of ["previous", "next", "undo", "redo", "accept"]) $(id).onclick = () => act({ do: id });
$("fit").onclick = () => viewer.fit();
$("outlines").onchange = () => viewer.tint();
$("size").oninput = () => resize($("size").value);
addEventListener("change", () => resize());
// A control that was clicked gives the keys back to the shortcuts.
addEventListener("click", (event) => event.detail && setTimeout(() => document.activeElement.blur()));

const OTHER_KEYS = {
  "[": () => resize(size[chosen("tool")] - 1),
  "]": () => resize(size[chosen("tool")] + 1),
  "+": () => viewer.magnify(1.5),
  "=": () => viewer.magnify(1.5),
  "-": () => viewer.magnify(1 / 1.5),
  " ": () => (spaceHeld = true),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const forControl = event.target !== document.body && /^(enter| |arrow.*)$/.test(key);
  const forBrowser = (event.ctrlKey || event.metaKey || event.altKey) && !/^[zy[\]]$/.test(key);
  if (forControl || forBrowser || (event.repeat && key === "enter")) return;
  const button = $(key === "z" && event.shiftKey ? "redo" : BUTTON_KEYS[key]);
  if (!button && !OTHER_KEYS[key]) return;
  event.preventDefault();
  // A button's state may be out of date while an action is on its way.
  if (button?.onclick) button.onclick();
  else if (button) button.click();
  else OTHER_KEYS[key]();
});
addEventListener("keyup", (event) => event.key === " " && (spaceHeld = false));
addEventListener("beforeunload", (event) => waiting && event.preventDefault());

resize();
act({ do: "look" });
