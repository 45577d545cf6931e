"use strict";

const byId = (id) => document.getElementById(id);
const figures = JSON.parse(byId("figures").textContent);

const number = (value) => Math.round(value).toLocaleString("en");
const counted = (value, noun) => `${number(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => `${(100 * (share || 0)).toFixed(digits)}%`;
const labelName = (label) => label.replaceAll("_", " ");
const sum = (values) => values.reduce((total, value) => total + value, 0);

// Strings are appended as text nodes, so nothing from a dump is ever read as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function table(columns, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", columns), ...rows.map((cells) => row("td", cells)));
}

// Blurred until it is pressed, since the text may be offensive.
function exampleCard(caption, action, text) {
  const words = html("bdi", { "aria-hidden": true }, text);
  const small = html("small", { class: action }, caption);
  const card = html("button", { class: "example", "aria-expanded": false }, small, words);
  card.onclick = () => {
    const open = card.getAttribute("aria-expanded") === "false";
    card.setAttribute("aria-expanded", open);
    words.setAttribute("aria-hidden", !open);
  };
  return card;
}
