const RULES = ["review", "block"];
const INHERITED = -1;
const EXAMPLES_FOR_EACH_RULE = 4;

// By action, then label. A rule that is off is absent.
let thresholds = structuredClone(figures.rules);
const watchers = [];

const isWatched = (rules, label) => RULES.some((action) => label in rules[action]);

// `attack` leads, and the labels that start with no rule come last.
const place = (label) => (isWatched(figures.rules, label) ? 0 : 2) + (label === "attack" ? 0 : 1);
const shownLabels = [...figures.labels].sort((a, b) => place(a) - place(b));

function refresh() {
  for (const watcher of watchers) watcher();
}

// For each community's profile and each action, the step at which each label's rule applies.
function limits() {
  return figures.sample.profiles.map((rules) =>
    RULES.map((action) =>
      figures.labels.map((label) => {
        const own = rules[action][label];
        const threshold = own === INHERITED ? thresholds[action][label] : own;
        return threshold === undefined ? Infinity : Math.ceil(threshold * figures.steps - 1e-6);
      }),
    ),
  );
}

const reaches = (steps, limit) => steps.some((step, column) => step >= limit[column]);

function showCounts() {
  const { steps, held, profile, weight, exact } = figures.sample;
  const byProfile = limits();
  const counts = { review: 0, block: 0 };
  steps.forEach((row, index) => {
    const [review, block] = byProfile[profile[index]];
    if (reaches(row, block)) counts.block += weight[index];
    else if (held[index] || reaches(row, review)) counts.review += weight[index];
  });
  for (const action of RULES) {
    byId(`tried-${action}`).textContent = (exact ? "" : "≈ ") + number(counts[action]);
    byId(`share-${action}`).textContent = `(${percent(counts[action], figures.comments)})`;
  }
}

function showEnv() {
  const lines = RULES.flatMap((action) =>
    figures.labels.map(
      (label) => `${`DOUSE_${action}__${label}`.toUpperCase()}=${thresholds[action][label] ?? "off"}`,
    ),
  );
  byId("env").textContent = [figures.model_line, ...lines].join("\n");
}

function exampleCard(caption, kind, text) {
  const words = html("bdi", { "aria-hidden": true }, text);
  const small = html("small", { class: kind }, caption);
  const card = html("button", { class: "example", "aria-expanded": false }, small, words);
  card.onclick = () => {
    const open = card.getAttribute("aria-expanded") === "false";
    card.setAttribute("aria-expanded", open);
    words.setAttribute("aria-hidden", !open);
  };
  return card;
}

function showExamples() {
  const byProfile = limits();
  const cards = RULES.flatMap((action, rank) =>
    figures.examples
      .filter(({ steps, profile }) => action === "block" || !reaches(steps, byProfile[profile][1]))
      .map((example) => {
        const limit = byProfile[example.profile][rank];
        const margins = example.steps.map((step, column) => step - limit[column]);
        const margin = Math.max(...margins);
        return { ...example, margin, column: margins.indexOf(margin) };
      })
      .filter(({ margin }) => Math.abs(margin) < figures.steps / 5)
      .sort((a, b) => Math.abs(a.margin) - Math.abs(b.margin))
      .slice(0, EXAMPLES_FOR_EACH_RULE)
      .map(({ steps, text, margin, column }) => {
        const score = `${labelName(figures.labels[column])} ${steps[column] / figures.steps}`;
        return exampleCard(`${margin < 0 ? "just misses" : "just reaches"} ${action}: ${score}`, action, text);
      }),
  );
  byId("examples").replaceChildren(...(cards.length ? cards : ["None is near these thresholds."]));
}

function markThresholds(drawn, label) {
  for (const action of RULES) {
    const move = drawn.marker(action);
    watchers.push(() => move(thresholds[action][label] ?? null));
  }
  return drawn.node;
}

function slider(action, label) {
  const name = { "aria-label": `${action} ${label}` };
  const on = html("input", { type: "checkbox" });
  const range = html("input", { type: "range", min: 0.001, max: 1, step: 0.001, ...name });
  const shown = html("output", {});
  range.value = action === "block" ? 0.9 : 0.5;
  range.oninput = () => {
    thresholds[action][label] = range.valueAsNumber;
    refresh();
  };
  on.onchange = () => {
    if (on.checked) return range.oninput();
    delete thresholds[action][label];
    refresh();
  };
  watchers.push(() => {
    const threshold = thresholds[action][label];
    on.checked = threshold !== undefined;
    if (on.checked) range.value = threshold;
    range.style.opacity = on.checked ? 1 : 0.3;
    shown.textContent = threshold ?? "off";
  });
  return html("div", { class: `rule ${action}` }, html("label", {}, on, action), shown, range);
}
