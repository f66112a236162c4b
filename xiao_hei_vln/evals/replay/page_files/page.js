"use strict";
// Draws the moment that the slider points to. A run's text is only ever set as text.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const slider = byId("time");
const PLAY_SPEED = 4;
const MOST_CAPTIONS = 20;
let decisionIndex = -1;
let shownLook = null;
let player = null;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);
const latest = (rows, t) => rows.findLast((row) => row.t <= t);
// SVG's y points down, and the map's up.
const points = (list) => list.map(([x, y]) => `${x},${-y}`).join(" ");

// Frames the whole track and the last map. Returns the width of that view in metres.
function frameMap() {
  const [west, east, south, north] = run.floors.at(-1)?.extent ?? [-2, 2, -2, 2];
  const places = [[west, south], [east, north], ...run.ticks.map((tick) => tick.pose)];
  places.push(...run.truth.flatMap((item) => item.corners));
  const [xs, ys] = [0, 1].map((axis) => places.filter(Boolean).map((place) => place[axis]));
  const [left, top] = [Math.min(...xs) - 0.3, -Math.max(...ys) - 0.3];
  const [width, height] = [Math.max(...xs) + 0.3 - left, -Math.min(...ys) + 0.3 - top];
  byId("map").setAttribute("viewBox", `${left} ${top} ${width} ${height}`);
  return Math.max(width, 1.5 * height);
}
const mapMetres = frameMap();

function outline(item, standing, title) {
  return svg("polygon", { class: standing, points: points(item.corners) }, svg("title", {}, title));
}

function labels(items) {
  const spots = items.map(({ corners }) => ({
    x: (corners[0][0] + corners[2][0]) / 2,
    y: -Math.max(...corners.map((corner) => corner[1])) - mapMetres / 150,
  }));
  return items.map((item, i) => {
    const near = spots.filter(({ x, y }) => Math.hypot(x - spots[i].x, y - spots[i].y) < mapMetres / 8);
    const text = near.length > 1 ? `${item.id}` : `${item.label} ${item.id}`; // names would overlap
    return svg("text", { ...spots[i], "font-size": mapMetres / 50 }, text);
  });
}

function robot([x, y, yaw]) {
  const tip = (turn) => [x + (mapMetres / 45) * Math.cos(yaw + turn), y + (mapMetres / 45) * Math.sin(yaw + turn)];
  return svg("polygon", { class: "robot", points: points([tip(0), tip(2.5), [x, y], tip(-2.5)]) });
}

function drawMap(t) {
  const shapes = [];
  const floor = latest(run.floors, t);
  if (floor) {
    const [west, east, south, north] = floor.extent;
    const size = { width: east - west, height: north - south };
    shapes.push(svg("image", { href: floor.uri, x: west, y: -north, ...size }));
  }
  const objects = latest(run.objects, t)?.items ?? [];
  // The chosen come first in the list, and must be drawn on top.
  for (const item of objects.toReversed()) {
    const title = `${item.label} ${item.id}: ${Math.round(100 * item.p)}%`;
    shapes.push(outline(item, item.standing, title));
  }
  if (t >= run.end) shapes.push(...run.truth.map((it) => outline(it, "true", `true ${it.label}`)));
  const track = run.ticks.filter((tick) => tick.t <= t && tick.pose).map((tick) => tick.pose);
  const plan = latest(run.plans, t)?.points ?? [];
  shapes.push(svg("polyline", { class: "plan", points: points(plan) }));
  shapes.push(svg("polyline", { class: "track", points: points(track) }));
  if (track.length) shapes.push(robot(track.at(-1)));
  shapes.push(...labels(objects.filter((item) => item.standing === "chosen")));
  byId("map").replaceChildren(...shapes);
}

function detectionBox({ caption, xyxy: [x1, y1, x2, y2] }) {
  const box = html("div", { class: y1 < 0.05 ? "box high" : "box" }, html("span", {}, caption));
  const shares = { left: x1, top: y1, width: x2 - x1, height: y2 - y1 };
  for (const [side, share] of Object.entries(shares)) box.style[side] = `${100 * share}%`;
  return box;
}

function drawLook(t) {
  const look = latest(run.looks, t);
  if (look === shownLook) return;
  shownLook = look;
  const frame = byId("frame");
  frame.replaceChildren();
  byId("seen").textContent = "The detector has not looked yet.";
  if (!look) return;
  frame.style.setProperty("--aspect", look.size[0] / look.size[1]);
  frame.classList.toggle("crowded", look.boxes.length > MOST_CAPTIONS);
  if (look.uri) frame.append(html("img", { src: look.uri, alt: "The camera's picture" }));
  frame.append(...look.boxes.map(detectionBox));
  const missing = look.uri ? "" : " The picture was not kept.";
  byId("seen").textContent = `Detections at ${look.t.toFixed(1)} s: ${look.found}.${missing}`;
}

function drawDecision(index) {
  if (index === decisionIndex) return;
  decisionIndex = index;
  const list = byId("decisions");
  [...list.children].forEach((item, i) => {
    item.className = i === index ? "current" : i > index ? "later" : "";
  });
  list.scrollTop = (list.children[index]?.offsetTop ?? 0) - list.clientHeight / 2;
  const [panel, decision] = [byId("decision"), run.decisions[index]];
  panel.replaceChildren();
  if (!decision) return;
  panel.append(
    html("code", {}, decision.call),
    html("p", { id: "rationale" }, decision.rationale),
    html("p", { class: "quiet" }, decision.result),
    html("p", { class: "wrong" }, decision.warning),
  );
  for (const src of run.sent.find((each) => each.n === decision.n)?.uris ?? []) {
    panel.append(html("img", { src, alt: "A picture that the model was sent" }));
  }
  const call = run.prompts.find((each) => each.n === decision.n);
  for (const [title, text] of call ? [["Prompt", call.prompt], ["Reply", call.reply]] : []) {
    panel.append(html("details", {}, html("summary", {}, title), html("pre", {}, text)));
  }
}

// Several decisions can share a time, so `index` may pick one of them.
function show(t, index = run.decisions.findLastIndex((decision) => decision.t <= t)) {
  slider.value = t;
  const tick = latest(run.ticks, t);
  const sure = tick?.confidence == null ? "" : `, confidence ${tick.confidence.toFixed(2)}`;
  const outage = tick?.outage ? `. Vision outage: ${tick.outage}` : "";
  byId("clock").textContent = `${t.toFixed(1)} s${sure}${outage}`;
  drawMap(t);
  drawLook(t);
  drawDecision(index);
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

function play() {
  let t = slider.valueAsNumber >= run.end ? 0 : slider.valueAsNumber;
  byId("play").textContent = "Pause";
  player = setInterval(() => {
    show(t);
    if (t >= run.end) pause();
    t = Math.min(t + PLAY_SPEED / 10, run.end);
  }, 100);
}

function goToDecision(index) {
  pause();
  if (run.decisions[index]) show(run.decisions[index].t, index);
}

run.decisions.forEach((decision, index) => {
  const button = html("button", {}, `${decision.t.toFixed(1)} s \u00b7 ${decision.result || decision.tool}`);
  button.onclick = () => goToDecision(index);
  byId("decisions").append(html("li", {}, button));
  byId("marks").append(html("option", { value: decision.t }));
});
slider.max = run.end;
slider.oninput = () => {
  pause();
  show(slider.valueAsNumber);
};
byId("play").onclick = () => (player ? pause() : play());
byId("previous").onclick = () => goToDecision(decisionIndex - 1);
byId("next").onclick = () => goToDecision(decisionIndex + 1);
if (run.thinned.length) {
  byId("thinned").textContent =
    `To keep this page small, it has only some of the run's: ${run.thinned.join(", ")}.`;
}
show(run.end);
