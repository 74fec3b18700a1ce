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
    if (answer.x !== null) parts.push(...haloed("path", { d: `M${answer.x} ${answer.y}h0.01` }, place ? "rival" : "click"));
  }
  // The inner element clips to the frame, whatever shape the outer one is given.
  const clipped = svg("svg", { x, y, width, height, viewBox: [x, y, width, height].join(" ") }, ...parts);
  return svg("svg", { viewBox: [x, y, width, height].join(" "), role: "img", "aria-label": label }, clipped);
}

function outcome(answer, experiment, place) {
  const [kind, word] = answer.hit === undefined ? ["plain", "no label"] : answer.hit ? ["good", "hit"] : ["bad", "miss"];
  const facts = [
    answer.x === null ? "no click" : `(${Math.round(answer.x)}, ${Math.round(answer.y)})`,
    answer.confidence !== undefined && `confidence ${answer.confidence.toFixed(2)}`,
    answer.note,
  ];
  const who = html("span", "key", html("i", place ? "rival" : "click"), html("b", "", experiment));
  return html("p", "outcome", html("span", `tag ${kind}`, word), " ", who, " ", facts.filter(Boolean).join(" · "));
}

// `experiments` names the answers; a training record's own click has no name.
function card(scene, answers = scene.answers ?? [], experiments = []) {
  const far = answers.find((answer) => answer.window)?.window;
  const closeUps = [[scene.window, "target"], [far, "click"]].filter(([frame]) => frame && scene.layers);
  return html(
    "article", "panel card",
    html("div", "whole", view(scene, answers, null, "the screenshot"), scene.layers ? "" : html("span", "", "no picture")),
    html("div", "close-ups", ...closeUps.map(([frame, what]) =>
      html("div", "", view(scene, answers, frame, `close-up of the ${what}`), closeUps[1] ? html("span", "", what) : ""))),
    html("p", "instruction", scene.text),
    scene.refusal ? html("p", "outcome", "Nothing on the screen fits: only no click is right.") : "",
    ...experiments.map((experiment, place) => outcome(answers[place], experiment, place)),
    html("p", "caption", scene.caption),
  );
}

for (const holder of document.querySelectorAll("[data-scenes]")) {
  holder.replaceChildren(...JSON.parse(holder.textContent).map((scene) => card(scene)));
}
