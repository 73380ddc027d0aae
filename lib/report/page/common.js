// The report, the reader's choices, and helpers. Users' text reaches the page only as text nodes.

const report = JSON.parse(document.getElementById("report").textContent);

// In the report of a test suite, numoracle judged nothing, and the suite is the only oracle.
const OF_SUITE = !Object.hasOwn(report.oracles, "numoracle");
const MAIN = OF_SUITE ? "pytest" : "numoracle";
const ABLATIONS = ["numoracle-symmetric", "numoracle-unshared"];
const oracles = Object.keys(report.oracles).filter((name) => !ABLATIONS.includes(name));
const baselines = oracles.filter((name) => !name.startsWith(MAIN));
const hiddenByWidth = report.mutants.filter((mutant) => mutant.hidden_by_width);

// The check that the reader uses today, which the page holds against numoracle.
let tolerance = report.own_tolerances[0] ?? baselines[0] ?? MAIN;

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      node.addEventListener(name.slice(2), value);
    } else if (value !== false && value !== undefined) {
      node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false && child !== undefined && child !== null) {
      node.append(child);
    }
  }
  return node;
}

// A child is a node, a string, a list of children, or false for none.
function el(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  return build(node, {}, children);
}

const byId = (id) => document.getElementById(id);
const commas = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;
const share = (part, whole) => (whole === 0 ? 0 : part / whole);
const digits = (number, count) => String(Number(number.toPrecision(count)));
const spoken = (word) => word.replaceAll("_", " ");

// Gives three digits, with an exponent for the very small and the very large.
function short(number) {
  const size = Math.abs(number);
  const plain = size === 0 || !Number.isFinite(size) || (size >= 1e-3 && size < 1e5);
  return plain ? digits(number, 3) : Number(number.toPrecision(2)).toExponential();
}

// As in the terminal, it never rounds to none or to all.
function percent(part, whole) {
  if (whole === 0) {
    return "–";
  }
  const value = 100 * share(part, whole);
  if (part === 0 || part === whole) {
    return `${value}%`;
  }
  if (value < 0.1 || value > 99.9) {
    return value < 0.1 ? "<0.1%" : ">99.9%";
  }
  return `${value.toFixed(1)}%`;
}

const ratio = (part, whole) => `${commas(part)} of ${commas(whole)}`;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) {
      groups.set(key, []);
    }
    groups.get(key).push(item);
  }
  return groups;
}

// `choices` are [value, label] pairs.
function select(id, label, choices, current, onChoice) {
  const options = choices.map(([value, text]) =>
    el("option", { value, selected: value === current }, text),
  );
  const onchange = (event) => onChoice(event.target.value);
  return el("label", {}, el("span", {}, label), el("select", { id, onchange }, options));
}

// The body of a disclosure is built when it is first opened.
function disclosure(attributes, summary, makeBody) {
  const node = el("details", attributes, el("summary", {}, summary));
  const ensureBody = () => {
    if (node.children.length === 1) {
      node.append(el("div", { class: "body" }, makeBody()));
    }
  };
  node.addEventListener("toggle", ensureBody);
  if (node.open) {
    ensureBody();
  }
  return node;
}

// Shows the first items of a long list, and a button that adds more.
function paged(items, size, render) {
  const list = el("div");
  let shown = 0;
  const more = el("button", { class: "more", onclick: addPage });
  function addPage() {
    build(list, {}, [items.slice(shown, shown + size).map(render)]);
    shown += size;
    more.textContent = `Show more (${commas(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
  }
  addPage();
  return [list, more];
}

function table(header, rows) {
  const head = el("thead", {}, el("tr", {}, header));
  return el("div", { class: "scroll", tabindex: 0 }, el("table", {}, head, el("tbody", {}, rows)));
}

// `facts` are [name, value] pairs; those with no value are left out.
function factList(facts) {
  const known = facts.filter(([, value]) => value);
  return el(
    "dl",
    {},
    known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );
}

const headings = (names) => names.map((name) => el("th", { scope: "col" }, name));
const pill = (tone, text) => el("span", { class: `pill ${tone}` }, text);

function toneOf(oracle) {
  if (oracle === MAIN) {
    return "ours";
  }
  return oracle === tolerance ? "yours" : "other";
}
