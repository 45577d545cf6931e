// The parts of the page that the sliders do not change.

function daily(count) {
  const rate = count / days;
  return rate >= 10 ? number(rate) : `${Number(rate.toPrecision(2))}`;
}

function showHeader() {
  const { dumps, more_dumps: more, comments, actions, skipped, rejected } = figures;
  byId("about").textContent =
    `${dumps.join(", ")}${more ? ` and ${more} more` : ""}, scored by ${figures.model}. ` +
    `${counted(skipped, "row")} skipped, ${number(rejected)} unreadable.` +
    (figures.is_damaged ? " A dump could not be read to its end, so comments are missing." : "");
  const dates = period && dateFormat("day").formatRange(period.first * 1000, period.last * 1000);
  const span = period ? `${dates} (${counted(period.days, "day")})` : "with no dates";
  const share = (action) =>
    percent(actions[action] / comments, 2) + (days ? `, ${daily(sum(period[action]))} a day` : "");
  const tiles = [
    [comments, "", "comments", span],
    [actions.review, "review", "sent to review", share("review")],
    [actions.block, "block", "blocked", share("block")],
    [
      figures.escalated,
      "",
      "authors escalated",
      `of ${number(figures.most_flagged.author_id.of)} flagged`,
    ],
  ];
  for (const [count, kind, name, detail] of tiles) {
    byId("tiles").append(
      html("div", {}, html("b", { class: kind }, number(count)), ` ${name}`, html("p", {}, detail)),
    );
  }
}

function showTimeline() {
  const section = byId("timeline");
  section.hidden = !period;
  if (!period) return;
  section.querySelector("h2").append(`, by ${period.unit} (UTC)`);
  section.append(timelineChart(period));
  const omitted = [
    period.undated && `${counted(period.undated, "comment")} with no date or a future one`,
    period.stray && `${counted(period.stray, "comment")} dated far from the rest`,
  ].filter(Boolean);
  if (!omitted.length) return;
  section.append(
    html(
      "p",
      { id: "omitted" },
      `In the totals, but not in this chart or the daily rates: ${omitted.join(", and ")}.`,
    ),
  );
}

function showMostFlagged() {
  const languages = new Intl.DisplayNames("en", { type: "language" });
  const languageName = (code) => (/^[a-z]{2}$/.test(code) ? languages.of(code) : code);
  for (const [column, title] of [
    ["community", "Community"],
    ["language", "Language"],
    ["author_id", "Author"],
  ]) {
    const { rows, of } = figures.most_flagged[column];
    const cells = rows.map(([name, allow, review, block]) => [
      html("bdi", {}, column === "language" ? languageName(name) : name),
      number(review),
      number(block),
      `${percent((review + block) / (allow + review + block), 0)} of ${number(allow + review + block)}`,
    ]);
    const parts = [table([title, "Review", "Block", "Flagged"], cells)];
    if (!rows.length)
      parts.push(html("p", {}, `No flagged comment has a known ${title.toLowerCase()}.`));
    if (of > rows.length) parts.push(html("p", {}, `The first ${rows.length} of ${number(of)}.`));
    byId("rankings").append(html("div", { id: `by-${column}` }, ...parts));
  }
}

// Examples of the comments that go from one action to another. `caption` names each.
function moveExamples(from, to, comments, examples, caption, text = (example) => example.text) {
  const cards = examples.map((it) =>
    it.text === null ? html("bdi", {}, it.id) : exampleCard(caption(it), to, text(it)),
  );
  return [
    html("h3", {}, `${number(comments)} from ${from} to ${to}`),
    html("div", { class: "grid" }, ...cards),
  ];
}

function showHouseRules() {
  byId("house-rules").hidden = !figures.house_rules.length;
  // What matched may be a slur, so it is blurred with the text.
  const text = (it) =>
    [it.text, ...Object.entries(it.matched).map(([key, value]) => `↳ ${key}: ${value}`)].join("\n");
  for (const rule of figures.house_rules) {
    const [mode, verb] = rule.shadow ? [", shadow", "would change"] : ["", "changed"];
    const name = html("span", {}, html("b", {}, rule.name), ` (${rule.action}${mode})`);
    const effect = html(
      "span",
      {},
      `matched ${number(rule.matched)}, ${verb} ${counted(rule.changed, "verdict")}`,
    );
    const moves = rule.moves.flatMap((m) =>
      moveExamples(m.before, m.after, m.comments, m.examples, (it) => it.id, text),
    );
    const row = html(moves.length ? "summary" : "div", { class: "house-rule" }, name, " ", effect);
    byId("house-rules").append(moves.length ? html("details", {}, row, ...moves) : row);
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
  const caption = (it) => `${labelName(it.label)} ${it.score.toFixed(3)}`;
  section.append(
    ...moves.flatMap((m) => moveExamples(m.from, m.to, m.comments, m.examples, caption)),
  );
  if (!authors.length) return;
  const levels = authors.map((author) => [authorName(author), author.from, author.to]);
  section.append(
    html(
      "h3",
      {},
      `The highest level changes for ${counted(figures.comparison.authors_changed, "author")}`,
    ),
  );
  section.append(table(["Author", "Before", "After"], levels));
}

function showEscalated() {
  const { most_escalated: authors, escalated } = figures;
  const say = (words) => byId("escalated").append(html("p", {}, words));
  if (!authors.length) {
    const first = escalation.warn ?? holdPoints;
    if (!first) return say("Escalation is off.");
    const days = Number((escalation.window / 86400).toPrecision(3));
    const reviews = escalation.review_weight
      ? ""
      : " A review threshold earns none until a moderator upholds it.";
    return say(`No author reached ${first} points within ${days} days.${reviews}`);
  }
  if (authors.length < escalated) say(`The highest ${authors.length} of ${number(escalated)}.`);
  const rows = authors.map((it) => [
    authorName(it),
    it.level,
    `${it.points}`,
    number(it.comments),
    dateFormat("day").format(new Date(it.at)),
  ]);
  byId("escalated").append(table(["Author", "Level", "Points", "Strikes", "On"], rows));
}

showHeader();
showTimeline();
showMostFlagged();
showHouseRules();
showComparison();
showEscalated();
