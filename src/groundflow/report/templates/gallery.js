// The gallery's filters, and the cards of benchmark examples elsewhere on the page.
const PAGE = 12;
const PREVIEW = 4;
const galleries = read("galleries");
const number = (value) => value.toLocaleString("en");

function example(gallery, scene, experiments) {
  const show = (chosen) => card(scene, chosen.map((i) => scene.answers[i]), chosen.map((i) => gallery.experiments[i]));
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

function preview({ scenes, findings }) {
  const ordinary = scenes.filter((_, place) => !findings.some((places) => places.includes(place)));
  const misses = ordinary.filter(({ answers }) => answers[0].hit === false);
  const others = ordinary.filter(({ answers }) => answers[0].hit !== false);
  const missed = Math.round((PREVIEW * misses.length) / ordinary.length);
  return [...others.slice(0, PREVIEW - missed), ...misses.slice(0, missed)];
}

function howChosen({ examples, scenes }) {
  const pictured = scenes.filter((scene) => scene.layers).length;
  if (pictured === examples) return "";
  const listed = scenes.length < examples ? `${number(scenes.length)} of ${number(examples)} examples are listed. ` : "";
  if (!pictured) return `${listed}There are no pictures, so boxes and clicks are drawn on a blank screen.`;
  return `${listed}To keep this file small, ${number(pictured)} of ${number(examples)} examples have a picture, and come first: ` +
    "the prober's leading disagreements, then a seeded draw that takes turns among hits, misses and disagreements, " +
    "and among categories. They are not a fair sample: take rates from the tables.";
}

function setUpFilters(form) {
  const fields = form.elements;
  const [list, more] = ["examples", "more"].map((id) => document.getElementById(id));
  const offer = (select, options) => {
    select.replaceChildren(...options.map(([text, value]) => new Option(text, value)));
    select.parentElement.hidden = options.length < 2;
  };
  const numbered = (names) => names.map((name, i) => [name, i]);
  let gallery, experiments, matches;

  function chooseBenchmark() {
    gallery = galleries[fields.benchmark.value];
    const categories = numbered(gallery.categories).sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    offer(fields.experiment, numbered(gallery.experiments));
    offer(fields.category, [["all", ""], ...(categories[1] ? categories : [])]);
    offer(fields.other, [["–", ""], ...(gallery.experiments[1] ? numbered(gallery.experiments) : [])]);
    document.getElementById("choice").textContent = howChosen(gallery);
  }

  function filter() {
    const { experiment, category, result, other, search } = Object.fromEntries(new FormData(form));
    experiments = other ? [experiment, other] : [experiment];
    matches = gallery.scenes.filter(({ answers, categories, text, caption }) =>
      (!category || categories?.includes(Number(category))) &&
      (!result || answers[experiment].hit === (result === "hit")) &&
      (!other || answers[experiment].hit !== answers[other].hit) &&
      `${text}\n${caption}`.toLowerCase().includes(search.toLowerCase()));
    document.getElementById("matches").textContent = `${number(matches.length)} of ${number(gallery.scenes.length)} match.`;
    list.replaceChildren();
    showMore();
  }

  function showMore() {
    const shown = list.children.length;
    list.append(...matches.slice(shown, shown + PAGE).map((scene) => example(gallery, scene, experiments)));
    more.hidden = list.children.length === matches.length;
  }

  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    if (target === fields.benchmark) chooseBenchmark();
    filter();
  };
  more.onclick = showMore;
  offer(fields.benchmark, numbered(galleries.map(({ name }) => name)));
  chooseBenchmark();
  filter();
}

if (galleries.length) {
  setUpFilters(document.querySelector(".filters"));
  const first = galleries.find(({ scenes }) => scenes[0]?.layers) ?? galleries[0];
  document.getElementById("preview").append(...preview(first).map((scene) => example(first, scene, [0])));
}
for (const holder of document.querySelectorAll("[data-benchmark]")) {
  const { benchmark, experiment } = holder.dataset;
  const gallery = galleries[benchmark];
  holder.append(...gallery.findings[experiment].map((place) => example(gallery, gallery.scenes[place], [experiment])));
}
document.querySelector("dialog").onclick = ({ target }) => target.close?.();
