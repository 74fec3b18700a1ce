// Runs before a page's own scripts, which may try to send forms and follow links by themselves.
HTMLFormElement.prototype.submit = () => {};
window.open = () => null;
addEventListener("submit", (event) => event.preventDefault(), true);
addEventListener("click", (event) => {
  if (event.composedPath().some((node) => node.matches?.("a[href], area[href]"))) event.preventDefault();
}, true);
// A refused request would also stop the page from loading, so it is better not made.
window.navigation?.addEventListener("navigate", (event) => {
  if (!event.destination.sameDocument && location.href !== "about:blank") event.preventDefault();
});

let randomState = SEED;
Math.random = () => (randomState = (Math.imul(randomState, 1664525) + 1013904223) >>> 0) / 2 ** 32;
