// Only the marks stretch to the page's width. Labels are HTML, so they keep their size on a phone.
// The marks' x and y run from 0 to 1, from the bottom left.
function chart(title, marks, xLabels, topLabel = "") {
  const area = {
    viewBox: "0 -1 1 1",
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": title,
  };
  const axis = html("div", { class: "axis" }, ...xLabels.map((text) => html("span", {}, text)));
  const top = html("div", { class: "axis" }, topLabel);
  return html("div", { class: "chart" }, top, svg("svg", area, ...marks), axis);
}

function bar(index, count, from, to, kind, hint) {
  const box = { x: (index + 0.08) / count, width: 0.84 / count, y: -to, height: to - from };
  return svg("rect", { ...box, class: kind }, svg("title", {}, hint));
}

function line(points, kind) {
  const known = points.filter(([, y]) => y !== null).map(([x, y]) => `${x},${-y}`);
  return svg("polyline", { points: known.join(" "), class: kind });
}

function dateFormat(unit) {
  const day = { day: "numeric", month: "short", year: "numeric" };
  const parts = {
    hour: { ...day, hour: "2-digit", minute: "2-digit" },
    month: { month: "short", year: "numeric" },
    year: { year: "numeric" },
  };
  return new Intl.DateTimeFormat("en-GB", { ...(parts[unit] ?? day), timeZone: "UTC" });
}

function timelineChart({ unit, starts, allow, review, block }) {
  const names = starts.map((start) => dateFormat(unit).format(start * 1000));
  const flagged = review.map((count, i) => count + block[i]);
  const top = Math.max(1, ...flagged);
  const marks = names.flatMap((name, i) => {
    const total = number(allow[i] + flagged[i]);
    const hint = `${name}: ${number(review[i])} to review, ${number(block[i])} blocked, of ${total}`;
    return [
      bar(i, names.length, 0, block[i] / top, "block", hint),
      bar(i, names.length, block[i] / top, flagged[i] / top, "review", hint),
    ];
  });
  const busiest = names[flagged.indexOf(top)];
  const peak = busiest
    ? `Peak: ${number(top)} (${unit === "week" ? "week of " : ""}${busiest})`
    : "";
  const ticks = [...new Set([names[0], names.at(-1)])];
  return chart(`Comments reviewed and blocked, by ${unit}`, marks, ticks, peak);
}

function scoreChart(label, action, threshold) {
  const counts = figures.histograms[label];
  const top = Math.log1p(Math.max(1, ...counts));
  const marks = counts.map((count, i) => {
    const range = [i, i + 1].map((edge) => (edge / counts.length).toFixed(2)).join(" to ");
    return bar(i, counts.length, 0, Math.log1p(count) / top, "bars", `${range}: ${number(count)}`);
  });
  for (const [name, values] of Object.entries(figures.curves[label] ?? {})) {
    marks.push(
      line(
        values.map((value, i) => [i / (values.length - 1), value]),
        name,
      ),
    );
  }
  if (threshold !== undefined)
    marks.push(
      line(
        [
          [threshold, 0],
          [threshold, 1],
        ],
        action,
      ),
    );
  return chart(`Distribution of ${labelName(label)} scores`, marks, ["0", "0.5", "1"]);
}
