// What a person can see of a page. A box is [left, top, right, bottom], in CSS pixels of the viewport.
const boxOf = (rect) => [rect.left, rect.top, rect.right, rect.bottom];
const overlap = (a, b) => [Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])];
const union = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])];
const isTiny = (box) => box[2] - box[0] < 4 || box[3] - box[1] < 4;
const isCut = (box, clip, slack) => overlap(box, clip).some((side, n) => Math.abs(side - box[n]) > slack);
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.getRootNode().host;
const holds = (outer, node) => !!node && (node === outer || holds(outer, parentOf(node)));
const isClear = (colour) => /^rgba\(.*, 0(\.0\d*)?\)$|\/ 0\)$/.test(colour);
const isShown = (element) => getComputedStyle(element).display === "contents"
  ? isShown(parentOf(element))
  : element.checkVisibility({ opacityProperty: true, visibilityProperty: true });

function* everyElement(root = document) {
  for (const element of root.querySelectorAll("*")) {
    yield element;
    if (element.shadowRoot) yield* everyElement(element.shadowRoot);
  }
}

const ownTexts = (element) => [...element.childNodes, ...(element.shadowRoot?.childNodes ?? [])]
  .filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
// Such a font draws the word "delete" as a bin.
const hasIconFont = (element) => /^[^,]*(icon|symbols|awesome)/i.test(getComputedStyle(element).fontFamily);

// The box outside which an element is not drawn.
function clipAround(element, known) {
  const { position } = getComputedStyle(element);
  let parent = parentOf(element);
  if (position === "absolute") parent = element.offsetParent ?? parent;
  if (position === "fixed" || !parent) return [0, 0, innerWidth, innerHeight];
  return clipInside(parent, known);
}

// The box outside which its contents are not drawn.
function clipInside(element, known) {
  if (!known.has(element)) {
    const style = getComputedStyle(element), box = boxOf(element.getBoundingClientRect());
    const root = document.documentElement;
    // The overflow of these two belongs to the viewport.
    const isPage = element === root || (element === document.body && getComputedStyle(root).overflow === "visible");
    const clips = !isPage && style.overflow !== "visible" && !["inline", "contents"].includes(style.display);
    const hidden = /^rect\([01]px, [01]px/.test(style.clip) || /^inset\((50|100)%/.test(style.clipPath);
    const around = clipAround(element, known);
    known.set(element, hidden ? [0, 0, 0, 0] : clips ? overlap(around, box) : around);
  }
  return known.get(element);
}

function paints(element) {
  const style = getComputedStyle(element);
  return isShown(element) && (
    !isClear(style.backgroundColor) || style.backgroundImage !== "none" || style.backdropFilter !== "none"
    || ["::before", "::after"].some((part) => !isClear(getComputedStyle(element, part).backgroundColor))
    || element.matches("img, svg *, canvas, video, iframe, embed, object") || ownTexts(element).length > 0);
}

// Whether something else is drawn over the parts at this point. Null where no part is there, as at a round corner.
function isCoveredAt(parts, x, y, belongs = () => false) {
  const stack = parts[0].getRootNode().elementsFromPoint(x, y);
  const depth = stack.findIndex((element) => parts.some((part) => holds(part, element)));
  return depth < 0 ? null : stack.slice(0, depth).some((element) => paints(element) && !belongs(element));
}

// "none", "some" or "all", from a grid of points.
function coverOf(parts, [left, top, right, bottom], belongs) {
  const shares = right - left > 80 ? [0.04, 0.27, 0.5, 0.73, 0.96] : [0.12, 0.5, 0.88];
  const found = shares
    .flatMap((x) => [0.15, 0.5, 0.85].map((y) => [left + x * (right - left), top + y * (bottom - top)]))
    .map(([x, y]) => isCoveredAt(parts, x, y, belongs))
    .filter((covered) => covered !== null);
  return found.every(Boolean) ? "all" : found.some(Boolean) ? "some" : "none";
}

// Every piece of text that is drawn, in the page's order, on screen or not.
function drawnTexts(elements, clips) {
  const range = document.createRange(), texts = [];
  for (const element of elements) {
    const nodes = ownTexts(element);
    if (!nodes.length || !isShown(element) || hasIconFont(element)) continue;
    const style = getComputedStyle(element), clip = clipInside(element, clips);
    if (isClear(style.color) && style.backgroundClip !== "text") continue;
    for (const node of nodes) {
      range.selectNodeContents(node);
      const box = boxOf(range.getBoundingClientRect()), text = node.data.replace(/\p{Co}/gu, "");
      if (text.trim() && !isTiny(box) && !isTiny(overlap(box, clip))) {
        texts.push({ node, element, text, box, cut: isCut(box, clip, 3) });
      }
    }
  }
  return texts.sort((a, b) => (a.node.compareDocumentPosition(b.node) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1));
}

// Joins pieces that run on in one line, as "<u>F</u>ile" does.
function phrasesOf(texts) {
  const phrases = [];
  for (const piece of texts) {
    const last = phrases.at(-1), gap = last && piece.box[0] - last.box[2];
    if (last && last.owner === piece.owner && Math.abs(piece.box[3] - last.box[3]) < 5 && gap > -2 && gap < 6) {
      last.text += (gap > 2 ? " " : "") + piece.text;
      last.box = union(last.box, piece.box);
      last.cut ||= piece.cut;
    } else phrases.push({ ...piece });
  }
  return phrases;
}
