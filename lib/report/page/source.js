// The source with its mutants inline. Only what is open is in the document, however many there are.

const CONTEXT_LINES = 2;
const MOST_OPEN_AT_FIRST = 60; // With more matches in a file, its lines start closed.
const MUTANTS_PER_PAGE = 30;
const LINES_PER_PAGE = 400;

const isEffective = (mutant) => mutant.status === "effective";
const missedBy = (oracle) => (mutant) => isEffective(mutant) && !mutant.killed_by.includes(oracle);

// Each is [key, label, test].
function views() {
  const survives = missedBy(MAIN);
  const missed = missedBy(tolerance);
  const statuses = new Set(["effective", ...report.mutants.map((mutant) => mutant.status)]);
  const byWidth = ["hidden", "hidden by wide regions", (m) => m.hidden_by_width];
  const ofCampaign = [
    ["caught", `missed by ${tolerance}, killed by numoracle`, (m) => missed(m) && !survives(m)],
    ["survivors", "missed by numoracle", (m) => survives(m) && !m.hidden_by_width],
    ...(hiddenByWidth.length > 0 ? [byWidth] : []),
    ["subtle", "subtle", (mutant) => mutant.effect === "subtle"],
    ["latent", "latent", (mutant) => mutant.effect === "latent"],
  ];
  return [
    ["missed", `missed by ${tolerance}`, missed],
    ...(OF_SUITE ? [] : ofCampaign),
    ...[...statuses].sort().map((status) => [status, spoken(status), (m) => m.status === status]),
    ["all", "all", () => true],
  ];
}

const NO_FILTER = { view: "missed", subject: "", family: "", search: "" };
const filter = { ...NO_FILTER, file: undefined };

function matchingMutants() {
  const [, , inView] = views().find(([key]) => key === filter.view);
  const search = filter.search.trim().toLowerCase();
  const mentions = (mutant) =>
    [mutant.id, mutant.operator, mutant.description, mutant.function, mutant.diff].some((text) =>
      text.toLowerCase().includes(search),
    );
  return report.mutants.filter(
    (mutant) =>
      inView(mutant) &&
      (filter.subject === "" || mutant.subject === filter.subject) &&
      (filter.family === "" || mutant.family === filter.family) &&
      (search === "" || mentions(mutant)),
  );
}

const TOKEN = new RegExp(
  [
    String.raw`(?<comment>//.*|/\*.*?(?:\*/|$))`,
    String.raw`(?<keyword>^\s*#\s*\w+|\b(?:__[a-z]+__|auto|bool|break|const|constexpr|continue|` +
      "double|else|float|for|if|inline|int|namespace|return|static|struct|template|typename|" +
      String.raw`unsigned|using|void|while)\b)`,
    String.raw`(?<literal>"[^"]*"|\b\d[\w.]*(?:(?<=e)[-+]\w+)?)`,
  ].join("|"),
  "g",
);

function highlighted(line) {
  const parts = [];
  let done = 0;
  for (const match of line.matchAll(TOKEN)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    parts.push(line.slice(done, match.index), el("span", { class: kind }, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, line.slice(done)];
}

// Marks the part of a line that its counterpart lacks.
function withChangeMarked(line, other) {
  const most = Math.min(line.length, other.length);
  let head = 1;
  while (head < most && line[head] === other[head]) {
    head += 1;
  }
  let tail = 0;
  while (tail < most - head && line.at(-1 - tail) === other.at(-1 - tail)) {
    tail += 1;
  }
  const end = line.length - tail;
  return [line.slice(0, head), el("mark", {}, line.slice(head, end)), line.slice(end)];
}

function diffView(diff) {
  const lines = diff.trimEnd().split("\n");
  const sides = groupBy(lines, (line) => line[0]);
  const [removed, added] = [sides.get("-") ?? [], sides.get("+") ?? []];
  const side = (tone, own, others) =>
    own.map((line, index) => {
      const text = own.length === others.length ? withChangeMarked(line, others[index]) : line;
      return el("div", { class: tone }, text);
    });
  return el(
    "pre",
    { class: "diff" },
    side("removed", removed, added),
    side("added", added, removed),
  );
}

function outcomePills(mutant) {
  if (!isEffective(mutant)) {
    return pill("plain", mutant.reached === false ? "line not reached" : spoken(mutant.status));
  }
  return [...new Set([tolerance, MAIN])].map((oracle) =>
    mutant.killed_by.includes(oracle)
      ? pill("good", `${oracle} kills`)
      : pill("bad", `${oracle} misses`),
  );
}

function mutantBody(mutant) {
  const killers = oracles.filter((oracle) => mutant.killed_by.includes(oracle));
  const facts = [
    ["Id", el("code", {}, mutant.id)],
    ["Operator", `${mutant.operator} (${mutant.family}), in ${mutant.function}`],
    ["Killed by", isEffective(mutant) && (killers.join(", ") || "none")],
    ["numoracle rejects it on", mutant.exposed_by.join(", ")],
    ["Duplicate of", mutant.duplicate_of],
    ["Detail", mutant.detail],
  ];
  return [
    diffView(mutant.diff),
    factList(facts),
    mutant.rejection && rejectionView(mutant.rejection),
  ];
}

// Descriptions put code between backticks.
function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 === 1 ? el("code", {}, part) : part));
}

function mutantView(mutant, open) {
  const about = [mutant.subject, mutant.effect].filter(Boolean).join(" · ");
  const summary = [
    el("span", { class: "what" }, withCode(mutant.description), " ", el("small", {}, about)),
    el("span", { class: "pills" }, outcomePills(mutant)),
  ];
  return disclosure({ class: "mutant", open }, summary, () => mutantBody(mutant));
}

function codeLine(number, text, badge) {
  const code = el("code", {}, highlighted(text ?? ""));
  return [el("span", { class: "number" }, String(number)), el("span", {}, badge), code];
}

function mutatedLine(number, text, mutants, matchesInFile) {
  const tone = mutants.some(missedBy(MAIN)) ? "bad" : mutants.some(missedBy(tolerance)) && "yours";
  const summary = codeLine(number, text, pill(tone || "plain", commas(mutants.length)));
  const open = matchesInFile <= MOST_OPEN_AT_FIRST;
  return disclosure({ class: "line", open }, summary, () =>
    paged(mutants, MUTANTS_PER_PAGE, (mutant) => mutantView(mutant, matchesInFile === 1)),
  );
}

// The lines from `first` to `last`, which have no matching mutant. The middle of many is folded.
function plainLines(lines, first, last) {
  const rows = (from, to) =>
    lines
      .slice(from - 1, Math.max(to, 0))
      .map((text, index) => el("div", { class: "line" }, codeLine(from + index, text)));
  const from = first === 1 ? first : first + CONTEXT_LINES;
  const to = last === lines.length ? last : last - CONTEXT_LINES;
  if (to - from < CONTEXT_LINES) {
    return rows(first, last);
  }
  const onclick = () => fold.replaceWith(el("div", {}, rows(from, to)));
  const fold = el("button", { class: "more", onclick }, `Show lines ${from} to ${to}`);
  return [rows(first, from - 1), fold, rows(to + 1, last)];
}

function fileView(file, mutants) {
  const source = Object.hasOwn(report.sources, file) ? report.sources[file] : "";
  const lines = source.trimEnd().split("\n");
  const byLine = groupBy(mutants, (mutant) => mutant.line);
  const numbers = [...byLine.keys()].sort((a, b) => a - b);
  const stretch = ([index, number]) => [
    plainLines(lines, (numbers[index - 1] ?? 0) + 1, number - 1),
    mutatedLine(number, lines[number - 1], byLine.get(number), mutants.length),
    index === numbers.length - 1 && plainLines(lines, number + 1, lines.length),
  ];
  return el("div", { class: "code" }, paged([...numbers.entries()], LINES_PER_PAGE, stretch));
}

function renderMatches() {
  const matches = matchingMutants();
  const byFile = groupBy(matches, (mutant) => mutant.file);
  const files = [...byFile.keys()].sort();
  const shown = byFile.has(filter.file) ? filter.file : matches[0]?.file;
  const tab = (file) => {
    const onclick = () => {
      filter.file = file;
      renderMatches();
      byId("matches").querySelector("[aria-pressed=true]").focus();
    };
    const count = el("small", {}, commas(byFile.get(file).length));
    const name = file.replace(/^(\.\.\/)+/, "");
    return el(
      "button",
      { "aria-pressed": String(file === shown), title: file, onclick },
      name,
      count,
    );
  };
  byId("count").textContent = `${ratio(matches.length, report.mutants.length)} mutants`;
  fill(
    byId("matches"),
    el("div", { class: "tabs" }, files.map(tab)),
    matches.length > 0 ? fileView(shown, byFile.get(shown)) : el("p", {}, "No mutant matches."),
  );
}

function renderSource() {
  const choose = (key) => (value) => {
    filter[key] = value;
    renderMatches();
  };
  const anyOf = (tallies) => [["", "all"], ...Object.keys(tallies).map((name) => [name, name])];
  const oninput = (event) => choose("search")(event.target.value);
  const search = { id: "search", type: "search", placeholder: "id, operator or code", oninput };
  fill(
    byId("source"),
    el("h2", {}, "Mutants in the source"),
    el("p", { id: "count", class: "quiet", "aria-live": "polite" }),
    el(
      "div",
      { class: "controls" },
      select("view", "Show", views(), filter.view, choose("view")),
      select("subject", "Subject", anyOf(report.subjects), filter.subject, choose("subject")),
      select("family", "Family", anyOf(report.families), filter.family, choose("family")),
      el("label", {}, el("span", {}, "Search"), el("input", { ...search, value: filter.search })),
    ),
    el("div", { id: "matches" }),
  );
  renderMatches();
}

// Sets the filters afresh, and scrolls to what they match.
function showMutants(choices) {
  Object.assign(filter, NO_FILTER, choices);
  renderSource();
  byId("source").scrollIntoView();
}
