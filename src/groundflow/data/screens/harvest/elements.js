// The elements that can be clicked, as elements.py describes them.
const ROLES = {
  button: "button", link: "link", tab: "tab", menuitem: "menu item", menuitemcheckbox: "menu item",
  menuitemradio: "menu item", option: "item", treeitem: "item", checkbox: "checkbox", radio: "radio", switch: "switch",
  combobox: "dropdown", textbox: "field", searchbox: "field", spinbutton: "field", slider: "slider",
};
const TAGS = [
  ["a[href]", "link"],
  ["button, summary, input:is([type=button], [type=submit], [type=reset], [type=image], [type=file], [type=color])", "button"],
  ["input[type=checkbox]", "checkbox"], ["input[type=radio]", "radio"], ["input[type=range]", "slider"],
  ["select", "dropdown"], ["input, textarea, [contenteditable=''], [contenteditable=true]", "field"],
  ["tr[aria-selected], [role=row][aria-selected]", "item"],
];
const CONTEXT_LEVELS = 5, CONTEXT_PHRASES = 12, CAPTION_GAP = 40;
const isPointer = (element) => !!element && getComputedStyle(element).cursor === "pointer";

function roleOf(element) {
  const stated = ROLES[element.getAttribute("role")] ?? TAGS.find(([tags]) => element.matches(tags))?.[1];
  if (stated || element.matches("html, body, label, option")) return stated;
  return element.onclick || (isPointer(element) && !isPointer(parentOf(element))) ? "item" : undefined;
}

// Of a link that runs over several lines, the longest piece.
function ownBox(element) {
  const lines = [...element.getClientRects()].sort((a, b) => b.width - a.width);
  if (!lines.length) return [0, 0, 0, 0];
  const pictures = getComputedStyle(element).display === "inline" ? [...element.querySelectorAll("img, svg")] : [];
  return [lines[0], ...pictures.filter(isShown).map((each) => each.getBoundingClientRect())].map(boxOf).reduce(union);
}

// A check box and the words beside it are one target. Many pages hide the box itself, and draw its label instead.
function partsOf(element, role, clips) {
  const drawn = (part) => isShown(part) && !isTiny(overlap(ownBox(part), clipInside(part, clips)));
  const parts = isShown(element) && !isTiny(ownBox(element)) ? [element] : [];
  const label = ["checkbox", "radio", "switch"].includes(role) && [...(element.labels ?? [])].find(drawn);
  if (!label) return parts;
  if (!drawn(element)) return [label];
  const between = overlap(ownBox(element), ownBox(label));
  return between[0] - between[2] < CAPTION_GAP && between[1] < between[3] ? [element, label] : parts;
}

// A field's own label or small icon is often laid over it.
function adorns(other, field) {
  const box = ownBox(other), around = ownBox(field);
  const isSmall = !isCut(box, around, 2) && box[2] - box[0] < 1.5 * (around[3] - around[1]);
  return isSmall || [...(field.labels ?? [])].some((label) => holds(label, other));
}

function shownValue(element) {
  if (element.matches("select")) return element.selectedOptions[0]?.label ?? "";
  if (!element.matches("textarea, input:not([type=checkbox], [type=radio], [type=range], [type=color], [type=image])")) return "";
  const unreadable = element.type === "password" || element.scrollWidth > element.clientWidth + 1;
  return element.value && unreadable ? "" : element.value || element.placeholder;
}

// What the page's code calls an icon: "trash", from the class "fa-trash".
function glyphNames(element) {
  return [element, ...element.querySelectorAll("*")].flatMap((part) => [
    ...[...part.classList].flatMap((name) => name.match(/^(?:fa|bi|mdi|ri|ph|ti|icon|glyphicon|codicon|lucide|feather)-(.+)/)?.[1] ?? []),
    ...(hasIconFont(part) ? ownTexts(part).map((node) => node.data.trim()) : []),
  ]);
}

// The words of the smallest part of the page that holds the element and some words that are no control's.
function contextOf(element, phrasesIn) {
  let any;
  for (let part = parentOf(element), level = 0; part && level < CONTEXT_LEVELS; part = parentOf(part), level++) {
    const others = (phrasesIn.get(part) ?? []).filter((phrase) => phrase.owner !== element);
    if (others.length && part.matches("tr, li, [role=row]")) return others;
    if (others.length > CONTEXT_PHRASES) break;
    if (others.some((phrase) => !phrase.owner)) return others;
    if (others.length) any ??= others;
  }
  return any ?? [];
}

function describe(element, role, phrasesIn, clips) {
  const parts = partsOf(element, role, clips);
  if (!parts.length) return [];
  const box = parts.map(ownBox).reduce(union), clip = clipAround(parts.at(-1), clips);
  if (isTiny(overlap(box, clip)) || isTiny(clipInside(parts.at(-1), clips))) return [];
  const own = (phrasesIn.get(element) ?? []).filter((phrase) => phrase.owner === element);
  const captions = [...(element.labels ?? [])].flatMap((label) => phrasesIn.get(label) ?? []);
  const takesValue = role === "field" || role === "dropdown";
  const words = [...(takesValue ? [] : own), ...captions.filter((phrase) => !own.includes(phrase))];
  const title = words.find((phrase) => /\p{L}/u.test(phrase.text)) ?? words[0];
  const value = shownValue(element) || (takesValue && own[0]?.text) || "";
  const cover = coverOf(parts, overlap(box, clip), (other) => takesValue && adorns(other, element));
  const fault = isCut(box, clip, 1) || title?.cut ? "clipped" : cover !== "none" ? "covered"
    : element.matches(":disabled, [aria-disabled=true]") ? "disabled" : null;
  const text = title?.text ?? (takesValue ? "" : value), isWord = /[\p{L}\p{N}]/u.test(text);
  return [{
    role, box: overlap(box, clip), fault, text, value: takesValue ? value : "", visible: cover !== "all",
    accessible_name: isWord || cover === "all" ? "" : element.computedName ?? "",
    glyphs: isWord ? [] : glyphNames(element),
    checked: element.checked === true || element.getAttribute("aria-checked") === "true",
    context: contextOf(element, phrasesIn).filter((phrase) => phrase.legible).map((phrase) => phrase.number),
  }];
}

groundflow.survey = () => {
  // Or a cover that lets clicks through would go unnoticed.
  const everythingHit = new CSSStyleSheet();
  everythingHit.replaceSync("* { pointer-events: auto !important }");
  document.adoptedStyleSheets.push(everythingHit);

  const elements = [...everyElement()], clips = new Map(), roles = new Map(), phrasesIn = new Map();
  const ownerOf = (element) => element && (roles.has(element) ? element : ownerOf(parentOf(element)));
  for (const element of elements) {
    const role = roleOf(element);
    if (role) roles.set(element, role);
  }
  const phrases = phrasesOf(drawnTexts(elements, clips).map((text) => ({ ...text, owner: ownerOf(text.element) })));
  phrases.forEach((phrase, number) => {
    const { element, box } = phrase, middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    Object.assign(phrase, { number, legible: !phrase.cut && isCoveredAt([element], ...middle) === false });
    for (let part = element; part; part = parentOf(part)) {
      if (!phrasesIn.has(part)) phrasesIn.set(part, []);
      phrasesIn.get(part).push(phrase);
    }
  });
  const found = [...roles].flatMap(([element, role]) => describe(element, role, phrasesIn, clips));
  document.adoptedStyleSheets.pop();
  return JSON.stringify({
    size: [innerWidth, innerHeight],
    elements: found,
    phrases: phrases.map(({ text, box, legible }) => ({ text, box, legible })),
  }, (_, value) => (typeof value === "string" ? value.toWellFormed().replace(/[\s\u200b]+/g, " ").trim() : value));
};
