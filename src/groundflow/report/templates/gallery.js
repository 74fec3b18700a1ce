// The gallery's filters, and the cards of benchmark examples elsewhere on the page.
const PAGE = 12;
const PREVIEW = 4;
const galleries = read("galleries");
const number = (value) => value.toLocaleString("en");

function example(gallery, scene, experiments) {
  const answer = (i) => ({ ...scene.answers[i], why: gallery.misses[scene.answers[i].miss] });
  const show = (chosen) => card(scene, chosen.map(answer), chosen.map((i) => gallery.experiments[i]));
  const node = show(experiments);
  node.tabIndex = 0;
  node.title = "Enlarge, with every experiment's answer";
  node.onclick = () => {
    if (!getSelection().isCollapsed) return;
    const dialog = document.querySelector("dialog");
    dialog.querySelector(".cards").replaceChildren(...gallery.experiments.map((_, i) => show([i])));
    dialog.showModal();
  };
  node.onkeyup = (event) => event.key === "Enter" && node.onclick();
  return node;
}

function preview({ scenes, findings, missed, examples }) {
  const found = Object.values(findings).flat();
  const ordinary = scenes.filter((_, place) => !found.includes(place));
  const misses = ordinary.filter(({ answers }) => answers[0].hit === false);
  const others = ordinary.filter(({ answers }) => answers[0].hit !== false);
  const share = Math.round((PREVIEW * missed) / examples);
  return [...others.slice(0, PREVIEW - share), ...misses.slice(0, share)];
}

function howChosen({ examples, scenes }) {
  const pictured = scenes.filter((scene) => scene.layers).length;
  if (pictured === examples) return "";
  const listed = scenes.length < examples ? `${number(scenes.length)} of ${number(examples)} examples are listed. ` : "";
  if (!pictured) return `${listed}There are no pictures, so boxes and clicks are drawn on a blank screen.`;
  return `${listed}To keep this file small, ${number(pictured)} of ${number(examples)} examples have a picture, and come first: ` +
    "the prober's leading disagreements, then a seeded draw that takes turns among hits, kinds of miss and disagreements, " +
    "and among categories. They are not a fair sample: take rates from the tables.";
}

// The filters are kept in the address, by name, as in report.html#gallery?experiment=big&result=miss.
function setUpFilters(form) {
  const fields = form.elements;
  const [list, more] = ["examples", "more"].map((id) => document.getElementById(id));
  const named = (names) => names.map((name) => [name, name]);
  let gallery, experiments, matches;

  function offer(select, options, wanted) {
    select.replaceChildren(...options.map(([text, value]) => new Option(text, value, false, value === wanted.get(select.name))));
    select.parentElement.hidden = options.length < 2;
    select.parentElement.classList.toggle("wide", options.some(([text]) => text.length > 18));
  }

  // A value that this report does not have falls back to the first choice.
  function fill(wanted) {
    offer(fields.benchmark, named(galleries.map(({ name }) => name)), wanted);
    gallery = galleries[fields.benchmark.selectedIndex];
    const categories = [...gallery.categories].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    const kinds = gallery.misses.filter((_, miss) => gallery.scenes.some(({ answers }) => answers.some((answer) => answer.miss === miss)));
    offer(fields.experiment, named(gallery.experiments), wanted);
    offer(fields.category, [["all", ""], ...named(categories[1] ? categories : [])], wanted);
    offer(fields.result, [["hits and misses", ""], ["hits", "hit"], ["misses", "miss"], ...named(kinds)], wanted);
    offer(fields.other, [["–", ""], ...named(gallery.experiments[1] ? gallery.experiments : [])], wanted);
    fields.search.value = wanted.get("search") ?? "";
  }

  function filter() {
    const { experiment, category, result, other, search } = Object.fromEntries(new FormData(form));
    const [first, second] = (experiments = [experiment, other].filter(Boolean).map((name) => gallery.experiments.indexOf(name)));
    const results = ({ hit, miss }) => [hit === true && "hit", hit === false && "miss", gallery.misses[miss]];
    matches = gallery.scenes.filter(({ answers, categories, text, caption }) =>
      (!category || categories?.includes(gallery.categories.indexOf(category))) &&
      (!result || results(answers[first]).includes(result)) &&
      (!other || answers[first].hit !== answers[second].hit) &&
      `${text}\n${caption}`.toLowerCase().includes(search.toLowerCase()));
    for (const select of form.querySelectorAll("select")) select.parentElement.dataset.chosen = select.selectedOptions[0].text;
    const masks = gallery.detailed.includes(experiment) ? "" :
      `Only ${gallery.detailed.length} experiments have their masks in this file, and this is not one of them. `;
    document.getElementById("matches").textContent = `${number(matches.length)} of ${number(gallery.scenes.length)} match.`;
    document.getElementById("choice").textContent = masks + howChosen(gallery);
    list.replaceChildren();
    showMore();
  }

  function showMore() {
    const shown = list.children.length;
    list.append(...matches.slice(shown, shown + PAGE).map((scene) => example(gallery, scene, experiments)));
    more.hidden = list.children.length === matches.length;
  }

  function followAddress() {
    const [, query] = location.hash.match(/^#gallery\?(.*)/) ?? [];
    if (query === undefined && gallery) return;
    fill(new URLSearchParams(query));
    filter();
    if (query !== undefined) document.getElementById("gallery").scrollIntoView();
  }

  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    if (target === fields.benchmark) fill(new FormData(form));
    filter();
    history.replaceState(null, "", `#gallery?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`);
  };
  more.onclick = showMore;
  addEventListener("hashchange", followAddress);
  followAddress();
}

if (galleries.length) {
  const first = galleries.find(({ scenes }) => scenes[0]?.layers) ?? galleries[0];
  document.getElementById("preview").append(...preview(first).map((scene) => example(first, scene, [0])));
  setUpFilters(document.querySelector(".filters"));
}
for (const holder of document.querySelectorAll("[data-findings]")) {
  const gallery = galleries[holder.dataset.findings];
  for (const [name, places] of Object.entries(gallery.findings).filter(([, places]) => places.length)) {
    const cards = places.map((place) => example(gallery, gallery.scenes[place], [gallery.experiments.indexOf(name)]));
    const title = html("summary", "", `Where it disagrees with the box, for ${name}: likely label errors first`);
    holder.append(html("details", "", title, html("div", "cards", ...cards)));
  }
  holder.firstChild?.setAttribute("open", "");
}
document.querySelector("dialog").onclick = ({ target }) => target.close?.();
