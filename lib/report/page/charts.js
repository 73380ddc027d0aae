// The two plots: kills against false alarms, and stored values against their regions.

// How far below its mark a label may sit, in order of preference.
const LABEL_DROPS = [
  0, -7, 7, -14, 14, -21, 21, 28, -28, 35, 42, 49, 56, 63, 70, 84, 98, 112, -42, -56,
];

// A plot that is drawn again at each new width, so that its text keeps its size.
function responsive(draw) {
  const holder = el("div", { class: "plot" });
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (holder.clientWidth > 0 && holder.clientWidth !== drawnWidth) {
      drawnWidth = holder.clientWidth;
      requestAnimationFrame(() => fill(holder, draw(drawnWidth)));
    }
  }).observe(holder);
  return holder;
}

const tooltip = (text) => svg("title", {}, text);

function gridRow(frame, y, label) {
  return [
    svg("line", { class: "grid", x1: frame.left, x2: frame.right, y1: y, y2: y }),
    svg("text", { x: frame.left - 6, y: y + 4, "text-anchor": "end" }, label),
  ];
}

function overlap(a, b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

function textWidth(text) {
  const context = document.createElement("canvas").getContext("2d");
  context.font = `600 12px ${getComputedStyle(document.body).fontFamily}`;
  return context.measureText(text).width;
}

// Puts each label at the nearest spot that is inside the frame and clear of the marks and of the
// labels before it. A label that has to move away gets a line to its mark.
function labelled(marks, frame) {
  const taken = marks.map(({ x, y }) => ({ x: x - 6, y: y - 6, width: 12, height: 12 }));
  // The first mark chooses first. The rest go from the top down, so that their lines seldom cross.
  const [first, ...rest] = marks;
  return [first, ...rest.sort((a, b) => a.y - b.y)].map((mark) => {
    const size = { width: textWidth(mark.name), height: 14 };
    const spots = LABEL_DROPS.flatMap((drop) => {
      const away = drop === 0 ? 9 : 16;
      const sides = [mark.x + away, mark.x - away - size.width];
      return sides.map((x) => ({ ...size, x, y: mark.y - 7 + drop, drop }));
    });
    const inside = spots.filter(
      ({ x, y }) =>
        x >= frame.left && x + size.width <= frame.right + 12 && y >= 0 && y + 14 <= frame.bottom,
    );
    const spot = inside.find((box) => !taken.some((other) => overlap(box, other))) ?? spots[0];
    taken.push(spot);
    const toRight = spot.x > mark.x;
    const near = toRight ? spot.x : spot.x + spot.width;
    const leader = { class: "leader", x1: mark.x, y1: mark.y, x2: near, y2: spot.y + 7 };
    const anchor = { x: near + (toRight ? 1 : -1), "text-anchor": toRight ? "start" : "end" };
    return [
      spot.drop !== 0 && svg("line", leader),
      svg("text", { class: `name ${mark.tone}`, y: spot.y + 11, ...anchor }, mark.name),
    ];
  });
}

const pairName = (pair) => `atol ${short(pair.atol)}, rtol ${short(pair.rtol)}`;

// The named points of the plot, the most important first.
function tradeoffMarks() {
  const order = [MAIN, tolerance, ...oracles.filter((name) => toneOf(name) === "other")];
  const marks = order.map((name) => ({ name, tone: toneOf(name), counts: report.oracles[name] }));
  const { best, per_subject: perSubject } = report.sweep;
  if (best) {
    marks.push({ name: "best pair", tone: "best", counts: best, hint: pairName(best) });
  }
  if (Object.keys(report.subjects).length > 1) {
    marks.push({ name: "best pair per subject", tone: "best", counts: perSubject });
  }
  return marks;
}

// Ticks in percent that just cover the points: [false alarms, kills].
function tradeoffTicks(rates) {
  const worst = Math.max(...rates.map((rate) => rate.alarms));
  const fewest = Math.min(...rates.map((rate) => rate.kills));
  const alarmScales = [
    [0, 0.1, 1, 2, 5],
    [0, 1, 5, 10],
    [0, 1, 5, 10, 25],
    [0, 1, 10, 25, 50],
    [0, 1, 10, 25, 50, 100],
  ];
  const step = fewest >= 30 ? 10 : 20;
  const kills = [100, 100 - step];
  while (kills.at(-1) > fewest) {
    kills.push(kills.at(-1) - step);
  }
  return [alarmScales.find((ticks) => ticks.at(-1) >= worst), kills];
}

// `kills` is "killed" or "subtle_killed".
function tradeoffPlot(width, kills) {
  const mutants = kills === "killed" ? report.effective_mutants : report.subtle_mutants;
  const ratesOf = (counts) => ({
    alarms: 100 * share(counts.false_alarms, report.correct_runs),
    kills: 100 * share(counts[kills], mutants),
  });
  const marks = tradeoffMarks();
  const { pairs } = report.sweep;
  const all = [...pairs, ...marks.map((mark) => mark.counts)];
  const [alarmTicks, killTicks] = tradeoffTicks(all.map(ratesOf));

  const height = Math.min(420, Math.max(360, 0.74 * width));
  const frame = { left: 44, right: width - 18, top: 36, bottom: height - 44 };
  const [left, lowest] = [frame.left + 12, killTicks.at(-1)];
  // The square root spreads out the low rates, which are the ones that matter.
  const x = (rate) => left + Math.sqrt(rate / alarmTicks.at(-1)) * (frame.right - left);
  const y = (rate) => frame.top + ((100 - rate) / (100 - lowest)) * (frame.bottom - frame.top);
  const point = (counts) => ({ x: x(ratesOf(counts).alarms), y: y(ratesOf(counts).kills) });
  const dot = (name, counts, tone, r) => {
    const { x: cx, y: cy } = point(counts);
    const alarms = ratio(counts.false_alarms, report.correct_runs);
    const text = `${name}\nkills ${ratio(counts[kills], mutants)}\nfalse alarms in ${alarms} runs`;
    return svg("circle", { class: tone, cx, cy, r }, tooltip(text));
  };
  const markDot = ({ name, hint, tone, counts }) =>
    dot(hint ?? name, counts, `mark ${tone}`, ["ours", "yours"].includes(tone) ? 6.5 : 4.5);
  const caption = (at, below, text) =>
    svg("text", { x: at, y: frame.bottom + below, "text-anchor": "middle" }, text);
  const column = (rate) => [
    svg("line", { class: "grid", x1: x(rate), x2: x(rate), y1: frame.top, y2: frame.bottom }),
    caption(x(rate), 17, `${rate}%`),
  ];
  const placed = marks.map((mark) => ({ ...mark, ...point(mark.counts) }));
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": "Kills against false alarms" },
    killTicks.map((rate) => gridRow(frame, y(rate), `${rate}%`)),
    alarmTicks.map(column),
    caption(
      (frame.left + frame.right) / 2,
      38,
      "false alarms, of correct runs (square-root scale)",
    ),
    pairs.map((pair) => dot(pairName(pair), pair, "pair", 2.6)),
    labelled(placed, frame),
    [...marks].reverse().map(markDot),
  );
}

// An element of report.json, with its values measured from the middle of its region.
function measured([name, ...numbers]) {
  const special = { nan: NaN, inf: Infinity, "-inf": -Infinity };
  const [value, low, high] = numbers.map((n) => (typeof n === "string" ? special[n] : n));
  const middle = [low / 2 + high / 2, low, high, 0].find(Number.isFinite);
  const inside = Number.isNaN(value) ? Number.isNaN(low) : value >= low && value <= high;
  const region = `[${digits(low, 9)}, ${digits(high, 9)}]`;
  return {
    name,
    inside,
    text: `${name} = ${digits(value, 9)}, ${inside ? "inside" : "outside"} ${region}`,
    offset: inside && !Number.isFinite(value) ? 0 : value - middle,
    low: low - middle || 0,
    high: high - middle || 0,
  };
}

function regionPlot(width, elements) {
  const height = 170;
  const frame = { left: 64, right: width - 6, top: 12, bottom: height - 30 };
  const sizes = elements
    .flatMap((element) => [element.offset, element.high].map(Math.abs))
    .filter((size) => size > 0 && Number.isFinite(size))
    .sort((a, b) => a - b);
  // Linear near zero and logarithmic beyond, so that one step and a wild value both show.
  const unit = sizes[Math.floor(sizes.length / 4)] ?? 1;
  const reach = Math.asinh((sizes.at(-1) ?? 1) / unit);
  const y = (offset) => {
    const level = Number.isNaN(offset) ? 1 : Math.asinh(offset / unit) / reach;
    const clamped = Math.max(-1, Math.min(1, level));
    return frame.top + ((1 - clamped) / 2) * (frame.bottom - frame.top);
  };
  const step = (frame.right - frame.left) / elements.length;
  const bar = Math.min(14, Math.max(2, step - 2));
  const ticks = (sizes.length === 0 ? [0] : [-1, -0.5, 0, 0.5, 1]).map((level) => {
    const offset = unit * Math.sinh(level * reach);
    const label = (offset > 0 ? "+" : "") + short(Number(offset.toPrecision(2)));
    return gridRow(frame, y(offset), label);
  });
  const columns = elements.map((element, index) => {
    const x = frame.left + (index + 0.5) * step;
    const [top, bottom] = [y(element.high) - 5, y(element.low) + 5];
    const cy = y(element.offset);
    const r = Math.min(3, Math.max(1.6, step / 4));
    const cross = `M${x - 3},${cy - 3}l6,6m0,-6l-6,6`;
    return svg(
      "g",
      { class: element.inside ? "inside" : "outside" },
      tooltip(element.text),
      !element.inside && svg("line", { x1: x, x2: x, y1: y(0), y2: cy }),
      svg("rect", { x: x - bar / 2, y: top, width: bar, height: bottom - top, rx: 2 }),
      Number.isFinite(element.offset) ? svg("circle", { cx: x, cy, r }) : svg("path", { d: cross }),
    );
  });
  return svg(
    "svg",
    { width, height, class: "regions", role: "img", "aria-label": "Values against their regions" },
    ticks,
    columns,
    svg("text", { x: frame.left, y: height - 6 }, elements[0].name),
    svg("text", { x: frame.right, y: height - 6, "text-anchor": "end" }, elements.at(-1).name),
  );
}

function rejectionView(rejection) {
  const elements = rejection.elements.map(measured);
  const outside = elements.filter((element) => !element.inside).length;
  const caption =
    `${ratio(outside, elements.length)} neighbouring values (dots) lie outside their regions ` +
    "(bars), measured from the middle of each." +
    (elements.every(({ offset }) => Number.isFinite(offset)) ? "" : " A cross is NaN or infinite.");
  return el(
    "div",
    { class: "rejection" },
    el("h4", {}, `Rejected on ${rejection.group}, ${rejection.shape}`),
    elements.length > 0 && [
      responsive((width) => regionPlot(width, elements)),
      el("p", { class: "quiet" }, caption),
    ],
    el("pre", {}, rejection.text),
  );
}
