// The test runs these functions in a report. The page itself has no script.

function describe(element) {
  return `<${element.localName} class="${element.getAttribute("class")}"> ${element.textContent.slice(0, 60)}`;
}

function unfold() {
  document.querySelectorAll("details").forEach((details) => (details.open = true));
}

// markup lists the names of all elements and attributes in the page.
function markup() {
  const names = [...document.querySelectorAll("*")].flatMap((element) => [
    element.localName,
    ...element.getAttributeNames().map((name) => `${element.localName}[${name}]`),
  ]);
  return [...new Set(names)].sort();
}

// overflowing lists what is wider than its place. The shapes inside a drawing are covered by the drawing.
function overflowing() {
  const page = document.documentElement;
  const found = [...document.querySelectorAll("html, body, body *:not(svg *)")].filter(
    (element) =>
      element.getBoundingClientRect().right > page.clientWidth + 1 ||
      (element instanceof HTMLElement && element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1),
  );
  return found.slice(0, 5).map(describe);
}

// luminance and contrast are those of WCAG 2.
function luminance(colour) {
  const [r, g, b] = colour.match(/[\d.]+/g).map((value) => {
    const c = value / 255;
    return c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
  });
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

function contrast(a, b) {
  const [dark, light] = [luminance(a), luminance(b)].sort((x, y) => x - y);
  return (light + 0.05) / (dark + 0.05);
}

function background(element) {
  const colour = getComputedStyle(element).backgroundColor;
  return colour === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : colour;
}

// weakest returns the item with the least contrast. An item is [element, colour, background].
function weakest(items) {
  return items
    .map(([element, colour, behind]) => ({ ratio: contrast(colour, behind), what: describe(element) }))
    .reduce((a, b) => (b.ratio < a.ratio ? b : a));
}

function weakestText() {
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  const elements = [...document.querySelectorAll("body *:not(title)")].filter(hasText);
  return weakest(elements.map((element) => [element, getComputedStyle(element).color, background(element)]));
}

function weakestShape() {
  const card = background(document.querySelector("section"));
  return weakest([...document.querySelectorAll("pattern > *")].map((ink) => [ink, getComputedStyle(ink).fill, card]));
}

// firstChip scrolls to a chip in the map, and returns its place in the page.
function firstChip(state) {
  const path = document.querySelector(`#map :is(.tiles, .strips) .chip-${state}`);
  path.scrollIntoView({ block: "center" });
  const scale = path.getScreenCTM();
  const corner = DOMPoint.fromPoint(path.getPointAtLength(0)).matrixTransform(scale);
  return { x: corner.x + scrollX, y: corner.y + scrollY, width: 8 * scale.a, height: 8 * scale.d };
}

// mayLoadImage tries a picture that needs no network, so only the page's policy can stop it.
function mayLoadImage() {
  const image = new Image();
  image.src = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>";
  return new Promise((resolve) => {
    image.onload = () => resolve(true);
    image.onerror = () => resolve(false);
  });
}
