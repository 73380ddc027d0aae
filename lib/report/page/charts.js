// The two plots: kills against false alarms, and stored values against their regions.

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

function overlap(a, b) {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

// Puts each label at the nearest spot that is inside the frame and clear of the marks and of the
// labels before it. A label that has to move away gets a line to its mark.
function labelled(marks, frame) {
  const taken = marks.map(({ x, y }) => ({ x: x - 6, y: y - 6, width: 12, height: 12 }));
  return marks.map((mark) => {
    const size = { width: 6.8 * mark.name.length, height: 14 };
    const spots = [0, 15, -15, 30, -30, 45, -45, 60, -60, 75, 90, 105].flatMap((drop) => {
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

// `kills` is "killed" or "subtle_killed".
function tradeoffPlot(width, kills) {
  const mutants = kills === "killed" ? report.effective_mutants : report.subtle_mutants;
  const height = Math.min(400, Math.max(300, 0.7 * width));
  const frame = { left: 44, right: width - 16, top: 14, bottom: height - 44 };
  // The square root spreads out the low rates, which are the ones that matter.
  const x = (rate) => frame.left + 12 + Math.sqrt(rate) * (frame.right - frame.left - 12);
  const y = (rate) => frame.bottom - rate * (frame.bottom - frame.top);
  const point = (counts) => ({
    x: x(share(counts.false_alarms, report.correct_runs)),
    y: y(share(counts[kills], mutants)),
  });
  const dot = (name, counts, tone, r) => {
    const { x: cx, y: cy } = point(counts);
    const alarms = ratio(counts.false_alarms, report.correct_runs);
    const text = `${name}\nkills ${ratio(counts[kills], mutants)}\nfalse alarms in ${alarms} runs`;
    return svg("circle", { class: tone, cx, cy, r }, tooltip(text));
  };
  const pairName = (pair) => `atol ${short(pair.atol)}, rtol ${short(pair.rtol)}`;

  const rows = [0, 0.25, 0.5, 0.75, 1].map((rate) => [
    svg("line", { class: "grid", x1: frame.left, x2: frame.right, y1: y(rate), y2: y(rate) }),
    svg("text", { x: frame.left - 6, y: y(rate) + 4, "text-anchor": "end" }, `${100 * rate}%`),
  ]);
  const columns = [0, 1, 5, 10, 25, 50, 100].map((rate) => {
    const at = x(rate / 100);
    const show = width > 420 || rate !== 5;
    return [
      svg("line", { class: "grid", x1: at, x2: at, y1: frame.top, y2: frame.bottom }),
      show && svg("text", { x: at, y: frame.bottom + 17, "text-anchor": "middle" }, `${rate}%`),
    ];
  });
  const order = [MAIN, tolerance, ...oracles.filter((name) => toneOf(name) === "other")];
  const marks = order.map((name) => ({ name, tone: toneOf(name), counts: report.oracles[name] }));
  const { best, pairs } = report.sweep;
  if (best) {
    marks.push({ name: "best pair", tone: "best", counts: best, hint: pairName(best) });
  }
  const axis = { x: (frame.left + frame.right) / 2, y: height - 6, "text-anchor": "middle" };
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": "Kills against false alarms" },
    rows,
    columns,
    svg("text", axis, "false alarms, of correct runs (square-root scale)"),
    pairs.map((pair) => dot(pairName(pair), pair, "pair", 2.6)),
    labelled(marks.map((mark) => ({ ...mark, ...point(mark.counts) })), frame),
    [...marks].reverse().map(({ name, hint, tone, counts }) =>
      dot(hint ?? name, counts, `mark ${tone}`, ["ours", "yours"].includes(tone) ? 6.5 : 4.5),
    ),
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
  const frame = { left: 58, right: width - 6, top: 12, bottom: height - 30 };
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
    return [
      svg("line", { class: "grid", x1: frame.left, x2: frame.right, y1: y(offset), y2: y(offset) }),
      svg("text", { x: frame.left - 6, y: y(offset) + 4, "text-anchor": "end" }, label),
    ];
  });
  const columns = elements.map((element, index) => {
    const x = frame.left + (index + 0.5) * step;
    const [top, bottom] = [y(element.high) - 2, y(element.low) + 2];
    const cy = y(element.offset);
    const r = Math.min(3.5, Math.max(1.8, step / 3));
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
    "(bars). Heights are distances from the middle of each region; a cross is NaN or infinite.";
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
