function showHeader() {
  const { dumps, more_dumps: more, comments, actions, skipped, rejected } = figures;
  byId("about").textContent =
    `${dumps.join(", ")}${more ? ` and ${more} more` : ""}, scored by ${figures.model}. ` +
    `${number(skipped)} rows were skipped and ${number(rejected)} could not be read.` +
    (figures.whole ? "" : " A dump could not be read to its end, so comments are missing.");
  const tiles = [
    [comments, "", "comments"],
    [actions.review, "review", `sent to review (${percent(actions.review, comments)})`],
    [actions.block, "block", `blocked (${percent(actions.block, comments)})`],
    [figures.escalated, "", "authors escalated"],
  ];
  for (const [count, kind, words] of tiles) {
    const figure = html("b", { class: kind }, number(count));
    byId("tiles").append(html("div", {}, figure, html("p", {}, words)));
  }
}

function showTimeline() {
  const { timeline } = figures;
  byId("timeline").hidden = !timeline;
  if (!timeline) return;
  byId("timeline").querySelector("h2").append(`, by ${timeline.unit}`);
  byId("timeline").append(timelineChart(timeline).node);
}

// Its chart fades while the label has no rule.
function labelCard(label, ...parts) {
  const card = html("div", {}, html("h3", {}, labelName(label)), ...parts);
  watchers.push(() => card.classList.toggle("off", !isWatched(thresholds, label)));
  return card;
}

function showSliders() {
  for (const label of shownLabels) {
    const counts = figures.histograms[figures.labels.indexOf(label)];
    const bars = markThresholds(histogramChart(label, counts), label);
    const sliders = RULES.map((action) => slider(action, label));
    byId("sliders").append(labelCard(label, bars, ...sliders));
  }
  const held = `${number(figures.held)} get review for a hold, their length or their language. `;
  byId("caveat").textContent =
    (figures.sample.exact ? "" : "Estimated from a sample. ") +
    (figures.held ? held : "") +
    "Authors on hold, and the other sections, stay as they were: " +
    "douse tune --what-if works those out too.";
  byId("reset").onclick = () => {
    thresholds = structuredClone(figures.rules);
    refresh();
  };
  byId("borderline").hidden = !figures.examples.length;
  watchers.push(showCounts, showEnv, showExamples);
}

function showCurves() {
  const labels = shownLabels.filter((label) => label in figures.curves);
  byId("accuracy").hidden = !labels.length;
  for (const label of labels) {
    const curve = figures.curves[label];
    const columns = curve.truth.map(labelName).join(" or ");
    const truth = columns === "decision" ? "removed by moderators" : `labelled ${columns}`;
    const doubt = curve.positives < 100 ? ": too few to be sure" : "";
    const basis = html("p", {}, html("small", {}, `${number(curve.positives)} ${truth}${doubt}`));
    const drawn = markThresholds(curveChart(label, curve), label);
    byId("curves").append(labelCard(label, drawn, basis));
  }
}

const authorName = ({ author_id: id, community }) =>
  html("bdi", {}, community ? `${id} in ${community}` : id);

function showComparison() {
  const section = byId("comparison");
  section.hidden = !figures.comparison;
  if (section.hidden) return;
  const { before, after, moves, authors } = figures.comparison;
  const rows = (kind, prefix) =>
    Object.keys(before[kind]).map((name) => [
      prefix + name,
      number(before[kind][name]),
      number(after[kind][name]),
    ]);
  const totals = [...rows("actions", ""), ...rows("escalations", "escalations to ")];
  if (before.model !== after.model) totals.unshift(["model", before.model, after.model]);
  section.append(table(["", "Before", "After"], totals));
  for (const move of moves) {
    const cards = move.examples
      .filter(({ text }) => text !== null)
      .map((it) => exampleCard(`${labelName(it.label)} ${it.score.toFixed(3)}`, move.to, it.text));
    const title = html("h3", {}, `${number(move.comments)} go from ${move.from} to ${move.to}`);
    section.append(title, html("div", { class: "grid" }, ...cards));
  }
  if (!authors.length) return;
  const changed = number(figures.comparison.authors_changed);
  const levels = authors.map((author) => [authorName(author), author.from, author.to]);
  section.append(html("h3", {}, `${changed} authors' highest level changes`));
  section.append(table(["Author", "Before", "After"], levels));
}

function showAuthors() {
  const { authors, escalated } = figures;
  if (!authors.length) return byId("authors").append(html("p", {}, "Nobody."));
  if (authors.length < escalated) {
    byId("authors").append(html("p", {}, `The highest ${authors.length} of ${number(escalated)}.`));
  }
  const rows = authors.map((author) => [
    authorName(author),
    author.level,
    `${author.points}`,
    number(author.comments),
    author.at.slice(0, 10),
  ]);
  const columns = ["Author", "Highest level", "Points then", "From comments", "On"];
  byId("authors").append(table(columns, rows));
}

showHeader();
showTimeline();
showSliders();
showCurves();
showComparison();
showAuthors();
refresh();
