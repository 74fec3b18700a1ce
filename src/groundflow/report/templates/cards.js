// Draws a scene (see scenes.py) as a card. Users' text only ever becomes text nodes.
const read = (id) => JSON.parse(document.getElementById(id).textContent);
const pictures = read("pictures");

function html(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function picture(number, [x, y, width, height], attributes = {}) {
  return svg("image", { href: pictures[number], x, y, width, height, preserveAspectRatio: "none", ...attributes });
}

// A white halo under each mark keeps it visible on any screenshot.
const haloed = (tag, attributes, kind) => ["halo", "mark"].map((part) => svg(tag, { ...attributes, class: `${part} ${kind}` }));

function view(scene, answers, frame, label) {
  const whole = [0, 0, ...scene.size];
  const [x, y, width, height] = frame ?? whole;
  const layers = (scene.layers ?? []).slice(0, frame ? undefined : 1);
  const parts = [svg("rect", { x, y, width, height, class: "blank" }), ...layers.map((layer) => picture(...layer))];
  if (answers[0]?.mask !== undefined) parts.push(picture(answers[0].mask, whole, { filter: "url(#heat)" }));
  if (scene.polygon) parts.push(...haloed("polygon", { points: scene.polygon.join(" ") }, "target"));
  else for (const [x0, y0, x1, y1] of scene.boxes ?? []) {
    parts.push(...haloed("polygon", { points: [x0, y0, x1, y0, x1, y1, x0, y1].join(" ") }, "target"));
  }
  for (const [place, answer] of [...answers.entries()].reverse()) {
    if (answer.x !== null) parts.push(...haloed("path", { d: `M${answer.x} ${answer.y}h0.01` }, place ? "other" : "click"));
  }
  // The inner element clips to the frame, whatever shape the outer one is given.
  const clipped = svg("svg", { x, y, width, height, viewBox: [x, y, width, height].join(" ") }, ...parts);
  return svg("svg", { viewBox: [x, y, width, height].join(" "), role: "img", "aria-label": label }, clipped);
}

function outcome(scene, answer, experiment, place) {
  const [kind, word] = answer.hit === undefined ? ["plain", "no label"] : answer.hit ? ["good", "hit"] : ["bad", "miss"];
  const onScreen = [answer.x, answer.y].every((value, axis) => value >= 0 && value <= scene.size[axis]);
  const facts = [
    answer.x !== null && answer.why,
    answer.x === null ? answer.why ?? "no click" : `${onScreen ? "at" : "off the screen, at"} ${Math.round(answer.x)}, ${Math.round(answer.y)}`,
    answer.confidence !== undefined && `confidence ${answer.confidence.toFixed(2)}`,
    answer.note,
  ];
  const who = html("span", "key", html("i", place ? "other" : "click"), html("b", "", experiment));
  return [html("p", "outcome", html("span", `tag ${kind}`, word), " ", who), html("p", "facts", facts.filter(Boolean).join(" · "))];
}

// Two close-ups share the room of one, so each keeps only the part around its subject.
function narrowed([x, y, width, height], left, right) {
  const kept = Math.min(width, Math.max(width / 2, 1.2 * (right - left)));
  return [Math.min(Math.max((left + right - kept) / 2, x), x + width - kept), y, kept, height];
}

function closeUps(scene, answers) {
  const far = answers.find((answer) => answer.window);
  const closeUp = (frame, label) => html("div", "", view(scene, answers, frame, "a close-up"), label ? html("span", "", label) : "");
  if (!scene.layers || !(far || scene.window)) return [];
  if (!(far && scene.window)) return [closeUp(scene.window ?? far.window)];
  const [left, , right] = scene.boxes[0];
  return [closeUp(narrowed(scene.window, left, right), "target"), closeUp(narrowed(far.window, far.x, far.x), "click")];
}

// `experiments` names the answers; a training record's own click has no name.
function card(scene, answers = scene.answers ?? [], experiments = []) {
  return html(
    "article", "panel card",
    html("div", "whole", view(scene, answers, null, "the screenshot"), scene.layers ? "" : html("span", "", "no picture")),
    html("div", "close-ups", ...closeUps(scene, answers)),
    html("div", "",
      scene.fault ? html("p", "", html("span", "tag bad", scene.fault)) : "",
      html("p", "instruction", scene.text),
      scene.refusal ? html("p", "facts", "Nothing on the screen fits: only no click is right.") : "",
      ...experiments.flatMap((experiment, place) => outcome(scene, answers[place], experiment, place)),
      html("p", "caption", scene.caption)),
  );
}

for (const holder of document.querySelectorAll("[data-scenes]")) {
  holder.replaceChildren(...JSON.parse(holder.textContent).map((scene) => card(scene)));
}
