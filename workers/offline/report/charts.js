"use strict";

const figures = JSON.parse(document.getElementById("figures").textContent);
const byId = (id) => document.getElementById(id);
const number = (value) => Math.round(value).toLocaleString("en");
const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(2)}%`;
const labelName = (label) => label.replace("_", " ");

// Strings are appended as text nodes, so nothing from a dump is ever read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function table(columns, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", columns), ...rows.map((cells) => row("td", cells)));
}

// A chart's x and y run from 0 to 1. Ticks are pairs of a place and its text.
function chart(title, width, height, xTicks, yTicks) {
  const left = yTicks.length ? 42 : 8;
  const x = (value) => left + value * (width - left - 8);
  const y = (value) => 6 + (1 - value) * (height - 22);
  const node = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  const add = (...parts) => node.appendChild(svg(...parts));
  for (const [at, text] of yTicks) {
    add("line", { x1: x(0), x2: x(1), y1: y(at), y2: y(at) });
    add("text", { x: left - 6, y: y(at) + 4, "text-anchor": "end" }, text);
  }
  for (const [at, text] of xTicks) {
    add("text", { x: x(at), y: height - 3, "text-anchor": "middle" }, text);
  }
  return {
    node,
    bar(index, count, from, to, kind, hint) {
      const step = (x(1) - x(0)) / count;
      const size = { width: step * 0.84, height: y(from) - y(to) };
      const place = { x: x(index / count) + step * 0.08, y: y(to) };
      add("rect", { ...place, ...size, class: kind }, svg("title", {}, hint));
    },
    line(values, kind) {
      const points = values.flatMap((value, index) =>
        value === null ? [] : `${x(index / (values.length - 1))},${y(value)}`,
      );
      add("polyline", { points: points.join(" "), class: kind });
    },
    // Returns the function that moves the marker, or hides it when given null.
    marker(kind) {
      const line = add("line", { y1: y(0), y2: y(1), class: kind });
      return (at) =>
        filled(line, { x1: x(at), x2: x(at), visibility: at === null ? "hidden" : "visible" }, []);
    },
  };
}

const scoreTicks = [0, 0.5, 1].map((at) => [at, `${at}`]);

function timelineChart({ unit, periods, allow, review, block }) {
  const most = Math.max(2, ...review.map((count, index) => count + block[index]));
  const top = 2 * Math.ceil(most / 2);
  const every = Math.ceil(periods.length / 10);
  const drawn = chart(
    `Comments reviewed and blocked, by ${unit}`,
    1100,
    150,
    periods.map((name, i) => [(i + 0.5) / periods.length, name]).filter((_, i) => i % every === 0),
    [0, 0.5, 1].map((at) => [at, number(at * top)]),
  );
  periods.forEach((name, i) => {
    const total = number(allow[i] + review[i] + block[i]);
    const hint = `${name}: ${number(review[i])} to review, ${number(block[i])} blocked, of ${total}`;
    drawn.bar(i, periods.length, 0, block[i] / top, "block", hint);
    drawn.bar(i, periods.length, block[i] / top, (block[i] + review[i]) / top, "review", hint);
  });
  return drawn;
}

function histogramChart(label, counts) {
  const drawn = chart(`Distribution of ${label} scores`, 260, 80, scoreTicks, []);
  const top = Math.log1p(Math.max(1, ...counts));
  counts.forEach((count, i) => {
    const range = [i, i + 1].map((edge) => (edge / counts.length).toFixed(2)).join(" to ");
    drawn.bar(i, counts.length, 0, Math.log1p(count) / top, "bars", `${range}: ${number(count)}`);
  });
  return drawn;
}

function curveChart(label, curve) {
  const shares = [0, 0.5, 1].map((at) => [at, `${at * 100}%`]);
  const drawn = chart(`Precision and recall of ${label}`, 260, 130, scoreTicks, shares);
  drawn.line(curve.precision, "precision");
  drawn.line(curve.recall, "recall");
  return drawn;
}
