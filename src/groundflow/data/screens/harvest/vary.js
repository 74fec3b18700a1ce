// Changes how a page looks between its screens, and brings it to rest.
const ownWords = new Map(), look = new CSSStyleSheet();
const nextFrame = () => new Promise(requestAnimationFrame);

// Equal texts get equal words, so that a column of Delete buttons stays a column of equal buttons.
function replaceWords(words) {
  for (const [node, text] of ownWords) node.data = text;
  ownWords.clear();
  if (!words.length) return;
  const replacements = new Map();
  for (const element of everyElement()) {
    if (element.matches("script, style, title, textarea") || hasIconFont(element)) continue;
    for (const node of ownTexts(element).filter((each) => /\p{L}{2}/u.test(each.data))) {
      const text = node.data.trim();
      if (!replacements.has(text)) {
        const count = text.split(/\s+/).length, first = Math.floor(Math.random() * words.length);
        const phrase = Array.from({ length: count }, (_, n) => words[(first + n) % words.length]).join(" ");
        replacements.set(text, /^\p{Lu}/u.test(text) ? phrase[0].toUpperCase() + phrase.slice(1) : phrase);
      }
      ownWords.set(node, node.data);
      node.data = node.data.replace(text, () => replacements.get(text));
    }
  }
}

groundflow.vary = async ({ scroll, hue, words }) => {
  look.replaceSync(`* { caret-color: transparent !important } ${hue ? `html { filter: hue-rotate(${hue}deg) }` : ""}`);
  if (!document.adoptedStyleSheets.includes(look)) document.adoptedStyleSheets.push(look);
  replaceWords(words);
  for (const element of everyElement()) {
    if (element === document.scrollingElement || /auto|scroll/.test(getComputedStyle(element).overflowY)) {
      element.scrollTo({ top: Math.round(scroll * (element.scrollHeight - element.clientHeight)), behavior: "instant" });
    }
  }
  await nextFrame(); // in which the page answers its new size and place
  await groundflow.settle();
};

groundflow.show = async (html) => {
  document.body.innerHTML = html;
  await groundflow.settle();
};

groundflow.settle = async () => {
  document.documentElement.getBoundingClientRect(); // lays the page out, which asks for its fonts
  await document.fonts.ready;
  for (const animation of document.getAnimations()) {
    if (Number.isFinite(animation.effect.getComputedTiming().endTime)) animation.finish();
    else animation.cancel();
  }
};
