// The map, its slider and its table. Users' text only ever becomes text nodes.
const MOST_LISTED = 100;
const byId = (id) => document.getElementById(id);

const bytes = Uint8Array.from(atob(byId("packed").textContent), (c) => c.charCodeAt(0));
const unzipped = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
const data = await new Response(unzipped).json();
const nSteps = data.periods.length + 1; // step 0 is all periods together
for (const outcome of data.outcomes) outcome.suppressed = new Set(outcome.suppressed);

const view = { outcome: data.outcomes[0], layer: 0, step: 0, area: null, timer: null };

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);

const numbers = new Intl.NumberFormat("en", { maximumSignificantDigits: 9 });
const shown = (x) => (x === null ? "–" : numbers.format(x));
const estimates = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 9 });
const estimate = (x) => (x === null ? "–" : estimates.format(x));
const brief = (x) => shown(Math.abs(x) < 100 ? Number(x.toPrecision(3)) : Math.round(x));
const percent = (p) =>
  p === null ? "–" : p > 0.99 ? ">99%" : p < 0.01 ? "<1%" : `${Math.round(100 * p)}%`;

const layer = () => view.outcome.layers[view.layer];
const scale = () => layer().scales.at(view.step ? -1 : 0);
const nameOf = (area) =>
  data.names[area] === data.ids[area] || data.names[area].endsWith(`(${data.ids[area]})`)
    ? data.names[area]
    : `${data.names[area]} (${data.ids[area]})`;
const periodName = () =>
  view.step ? `${data.timeName} ${data.periods[view.step - 1]}` : "All periods";

function value(key, area, step = view.step) {
  if (key !== "width") return view.outcome.values[key][area][step];
  const lower = value("lower", area, step);
  return lower === null ? null : value("upper", area, step) - lower;
}

function share(x, { low, high, isLog }) {
  const at = isLog ? Math.log(x / low) / Math.log(high / low) : (x - low) / (high - low);
  return Math.min(Math.max(at, 0), 1);
}

function colour(area) {
  const x = value(layer().key, area);
  const { colours } = scale();
  return x === null ? data.absent : colours[Math.round(share(x, scale()) * (colours.length - 1))];
}

// [label, short label, text] for all that is known of an area in the chosen period.
function facts(area) {
  const { layers, name, suppressed, lacksData } = view.outcome;
  const [risk, chance, , state] = layers;
  const [lower, upper] = ["lower", "upper"].map((key) => value(key, area));
  const isHidden = suppressed.has(area * nSteps + view.step);
  const hidden = view.step || nSteps === 1 ? "suppressed" : "partly suppressed";
  const observed = lacksData[area] ? "no data" : shown(value("observed", area));
  return [
    [risk.label, "Mean", estimate(value("mean", area))],
    ["95% interval", "95% interval", lower === null ? "–" : `${estimate(lower)} to ${estimate(upper)}`],
    [chance.label, `Above ${brief(view.outcome.reference)}`, percent(value("chance", area))],
    ...(state ? [[state.label, `State ${data.nStates}`, percent(value("state", area))]] : []),
    [`Observed ${name}`, "Observed", isHidden ? hidden : observed],
  ];
}

function drawLegend() {
  const { colours, ticks } = scale();
  byId("legend").style.background = `linear-gradient(to right, ${colours})`;
  const labels = ticks.map((tick) => html("span", { style: `left: ${100 * share(tick, scale())}%` }, brief(tick)));
  byId("legend").replaceChildren(...labels);
}

// An area without data is only predicted, so it follows those that have some.
function ranked() {
  const { lacksData } = view.outcome;
  const rank = (area) => value(layer().key, area) ?? -Number.MAX_VALUE;
  return data.ids.map((_, area) => area).sort((a, b) => lacksData[a] - lacksData[b] || rank(b) - rank(a));
}

function drawTable() {
  const sought = byId("search").value.trim().toLowerCase();
  const areas = ranked().filter((area) => nameOf(area).toLowerCase().includes(sought));
  const rows = areas.slice(0, MOST_LISTED).map((area) => {
    const swatch = html("i", { style: `background: ${colour(area)}` });
    const name = html("th", { scope: "row", title: nameOf(area) }, swatch, data.names[area]);
    const cells = facts(area).map((fact) => html("td", {}, fact[2]));
    const attributes = { "data-area": area, tabindex: 0, class: area === view.area ? "chosen" : "" };
    return html("tr", attributes, name, ...cells);
  });
  const headings = facts(0).map(([label, short]) => html("th", { title: label }, short));
  byId("ranking").tHead.replaceChildren(html("tr", {}, html("th", { class: "key" }, "Area"), ...headings));
  byId("ranking").tBodies[0].replaceChildren(...rows);
  const rest = areas.length - rows.length;
  byId("more").textContent = rest ? `And ${shown(rest)} more. Search to find one.` : "";
}

function drawSeries() {
  const [left, right, top, bottom] = [52, 474, 28, 168];
  const steps = data.periods.map((_, period) => period + 1);
  const at = (key) => (step) => value(key, view.area, step);
  const known = steps.filter((step) => at("mean")(step) !== null);
  const { reference, isRatio, layers } = view.outcome;
  const low = known.reduce((x, step) => Math.min(x, at("lower")(step)), reference);
  const high = known.reduce((x, step) => Math.max(x, at("upper")(step)), reference);
  const range = { low, high: high > low ? high : low + 1, isLog: isRatio && low > 0 };
  const x = (step) => left + ((right - left) * (step - 1)) / (nSteps - 2);
  const y = (level) => bottom - (bottom - top) * share(level, range);
  const points = (run, key) => run.map((step) => `${x(step)},${y(at(key)(step))}`).join(" ");
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor, fill: "#5b6673" }, text);

  const runs = []; // a gap breaks the line
  for (const step of known) {
    if (runs.at(-1)?.at(-1) === step - 1) runs.at(-1).push(step);
    else runs.push([step]);
  }
  const levels = [reference, ...[low, high].filter((end) => Math.abs(y(end) - y(reference)) > 12)];
  byId("series").replaceChildren(
    svg("text", { y: 13, "font-weight": 650, fill: "currentColor" }, `${nameOf(view.area)}: ${layers[0].label}`),
    svg("path", { d: `M${left} ${y(reference)}H${right}`, stroke: "#9aa3ad" }),
    ...runs.flatMap((run) => [
      svg("polygon", { points: `${points(run, "upper")} ${points(run.toReversed(), "lower")}`, fill: "#2166ac33", stroke: "#2166ac22" }),
      svg("polyline", { points: `${points(run, "mean")} ${points(run.slice(-1), "mean")}`, fill: "none", stroke: "#2166ac", "stroke-width": 1.6, "stroke-linecap": "round" }),
    ]),
    ...(view.step ? [svg("path", { d: `M${x(view.step)} ${top}V${bottom}`, stroke: "#d55e00" })] : []),
    ...levels.map((level) => label(brief(level), left - 6, y(level) + 4, "end")),
    label(data.periods[0], left, 186, "start"),
    label(data.timeName, (left + right) / 2, 186, "middle"),
    label(data.periods.at(-1), right, 186, "end"),
  );
}

const paths = (data.map?.paths ?? []).map((d, area) => svg("path", { d, "data-area": area }));
const outline = svg("path", { class: "outline" });

function draw() {
  view.area ??= ranked()[0];
  byId("slider").value = view.step;
  byId("period").textContent = periodName();
  byId("slider").setAttribute("aria-valuetext", periodName());
  byId("tip").hidden = true;
  paths.forEach((path, area) => path.setAttribute("fill", colour(area)));
  if (data.map && nSteps > 1) outline.setAttribute("d", data.map.paths[view.area]);
  if (nSteps > 1) drawSeries();
  drawLegend();
  drawTable();
}

function change(changes) {
  Object.assign(view, changes);
  draw();
}

function areaOf(event) {
  const found = event.target.closest("[data-area]");
  return found ? Number(found.dataset.area) : null;
}

function showTip(event) {
  const [area, tip] = [areaOf(event), byId("tip")];
  tip.hidden = area === null;
  if (tip.hidden) return;
  const lines = facts(area).map(([label, , text]) => html("div", {}, `${label}: `, html("b", {}, text)));
  tip.replaceChildren(html("strong", {}, nameOf(area)), html("div", {}, data.timeName ? periodName() : ""), ...lines);
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 6)}px`;
}

function choose(event) {
  if (areaOf(event) !== null) change({ area: areaOf(event) });
}

function play() {
  const advance = () => change({ step: (view.step % (nSteps - 1)) + 1 });
  view.timer = view.timer ? clearInterval(view.timer) : setInterval(advance, 350);
  byId("play").textContent = view.timer ? "Pause" : "Play";
}

function listLayers() {
  const options = view.outcome.layers.map(({ label }, n) => new Option(label, n, false, n === view.layer));
  byId("layer").replaceChildren(...options);
}

if (data.map) {
  byId("map").setAttribute("viewBox", `-8 -8 ${data.map.width + 16} ${data.map.height + 16}`);
  byId("map").style.setProperty("--border", Math.min(6 / Math.sqrt(paths.length), 0.6));
  for (const path of [...paths, outline]) byId("map").append(path);
  byId("drawing").classList.toggle("wide", data.map.width > 1.3 * data.map.height);
}
byId("drawing").hidden = !data.map;
byId("outcome").append(...data.outcomes.map(({ name }, n) => new Option(name, n)));
byId("outcome").hidden = data.outcomes.length === 1;
byId("time").hidden = nSteps === 1;
byId("series").toggleAttribute("hidden", nSteps === 1);
byId("slider").max = nSteps - 1;

byId("outcome").oninput = (event) => {
  change({ outcome: data.outcomes[event.target.value] });
  listLayers();
};
byId("layer").oninput = (event) => change({ layer: Number(event.target.value) });
byId("slider").oninput = (event) => change({ step: Number(event.target.value) });
byId("search").oninput = drawTable;
byId("play").onclick = play;
byId("map").onpointermove = showTip;
byId("map").onpointerleave = () => (byId("tip").hidden = true);
byId("map").onclick = (event) => {
  choose(event);
  showTip(event);
};
byId("ranking").onclick = choose;
byId("ranking").onkeydown = (event) => event.key === "Enter" && choose(event);

listLayers();
draw();
byId("loading").hidden = true;
byId("explorer").hidden = false;
