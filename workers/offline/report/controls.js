// "Try other thresholds". Every control changes `state`, and `render` draws all of it afresh.
const EXAMPLES_EACH_SIDE = 2;
const REASONS = {
  author: "an author on hold",
  rule: "a house rule",
  quote: "a quote",
  too_long: "length",
  language: "a language that the model does not read",
};
const STORAGE_KEY = `douse-report-${byId("figures").dataset.digest}`;

const hasRule = (thresholds, label) => RULES.some((action) => label in thresholds[action]);
// `attack` leads, and the labels that start with no rule come last.
const rank = (label) => (hasRule(figures.thresholds, label) ? 0 : 2) + (label === "attack" ? 0 : 1);
const shownLabels = [...labels].sort((a, b) => rank(a) - rank(b));

const startingState = () => ({
  label: shownLabels[0],
  thresholds: structuredClone(figures.thresholds),
  // While a budget is set: its amount, and the review thresholds that it was fitted from.
  budget: null,
  // Where each slider was before its rule was turned off.
  whenOn: { review: {}, block: {} },
});

// The state outlasts Back and a reload, unless the browser forbids storage.
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let state = withStorage((storage) => JSON.parse(storage.getItem(STORAGE_KEY))) ?? startingState();

function setThreshold(action, threshold) {
  const own = state.thresholds[action];
  state.whenOn[action][state.label] = threshold ?? own[state.label];
  if (threshold === undefined) delete own[state.label];
  else own[state.label] = threshold;
  state.budget = null;
  render();
}

function setBudget(amount) {
  const from = state.budget?.from ?? state.thresholds.review;
  state.thresholds.review = from;
  state.budget = amount >= 0 ? { amount, from } : null;
  if (state.budget) state.thresholds.review = reviewThresholdsFor(state.thresholds, amount);
  render();
}

function nearestExamples(action) {
  const { label, thresholds } = state;
  const score = (example) => example.scores[labels.indexOf(label)] / 1e6;
  // Rounded to the nearest, a score just under a threshold would seem to reach it.
  const roundedDown = ({ scores }) =>
    (Math.floor(scores[labels.indexOf(label)] / 100) / 1e4).toFixed(4);
  const threshold = thresholds[action][label];
  if (threshold === undefined) return [];
  const subject = figures.examples
    .filter(({ profile }) => figures.profiles[profile].thresholds[action][label] === INHERITED)
    .sort((a, b) => score(b) - score(a));
  const above = subject.filter((example) => score(example) >= threshold).slice(-EXAMPLES_EACH_SIDE);
  const below = subject
    .filter((example) => score(example) < threshold)
    .slice(0, EXAMPLES_EACH_SIDE);
  const judgeOne = policy(thresholds);
  return [...above, ...below].map((example) => {
    const verdict = judgeOne(example.scores, example.profile);
    const name = ACTIONS[verdict.action];
    const isAbove = above.includes(example);
    const expected = ACTIONS.indexOf(action) - (isAbove ? 0 : 1);
    let why = verdict.action > expected ? " by another rule" : "";
    if (isAbove && verdict.isTrusted) why = " (trusted)";
    return exampleCard(
      `${roundedDown(example)}, ${isAbove ? "over" : "under"}: ${name}${why}`,
      name,
      example.text,
    );
  });
}

// Builds one action's controls, and returns the function that draws them.
function rulePanel(action) {
  const panel = byId("rule-template").content.firstElementChild.cloneNode(true);
  const part = (selector) => panel.querySelector(selector);
  const [isOn, exact, slider] = panel.querySelectorAll("input");
  panel.id = action;
  part(".switch").classList.add(action);
  slider.classList.add(action);
  byId("panels").append(panel);
  const resting = () => state.whenOn[action][state.label] ?? (action === "block" ? 0.9 : 0.5);
  isOn.onchange = () => setThreshold(action, isOn.checked ? resting() : undefined);
  exact.onchange = () =>
    exact.validity.valid ? setThreshold(action, exact.valueAsNumber) : render();
  slider.oninput = () => setThreshold(action, slider.valueAsNumber);
  // A touch moves the slider at once. If it turns out to be a scroll, put everything back.
  let beforeTouch;
  slider.onpointerdown = () => (beforeTouch = structuredClone(state));
  slider.onpointercancel = () => {
    state = beforeTouch ?? state;
    render();
  };
  return (verdicts) => {
    const { label, thresholds } = state;
    const threshold = thresholds[action][label];
    const name = `${action} ${labelName(label)}`;
    part(".switch span").textContent = name;
    isOn.checked = threshold !== undefined;
    slider.disabled = exact.disabled = !isOn.checked;
    slider.value = threshold ?? resting();
    exact.value = threshold ?? "";
    slider.ariaLabel = `${name} slider`;
    exact.ariaLabel = `${name} threshold`;
    part(".scores").replaceChildren(scoreChart(label, action, threshold));
    part(".accuracy").replaceChildren(...accuracyTable(thresholds, verdicts, action, label));
    part(".examples").replaceChildren(...nearestExamples(action));
  };
}

function labelTab(label) {
  const radio = html("input", { type: "radio", name: "label", value: label, autocomplete: "off" });
  const values = RULES.map((action) => html("small", { class: action }));
  const tab = html("label", {}, radio, html("span", {}, labelName(label)), ...values);
  byId("labels").append(tab);
  radio.onchange = () => {
    state.label = label;
    render();
  };
  return () => {
    radio.checked = state.label === label;
    RULES.forEach(
      (action, i) => (values[i].textContent = state.thresholds[action][label] ?? "off"),
    );
  };
}

function caveats({ counts, reasons, isFloor }) {
  const blockMoves = labels.map(
    (x) => (state.thresholds.block[x] ?? 2) - (figures.replayed_block[x] ?? 2),
  );
  const fixed = Object.entries(reasons).map(
    ([kind, count]) => `${number(count)} for ${REASONS[kind]}`,
  );
  const [swearing] = figures.by_harm;
  const dropped = Object.keys(state.budget?.from ?? {}).filter(
    (label) => !(label in state.thresholds.review || swearing.includes(label)),
  );
  const notes = [
    dropped.length &&
      `The budget leaves no room to review ${dropped.map(labelName).join(" or ")}: that is turned off.`,
    !sample.is_whole && `Estimated from ${number(sample.scores.length)} of the comments.`,
    fixed.length && `The reviews include ${fixed.join(", ")}.`,
    isFloor &&
      "The reviews are a floor: authors' points change, so holds are missing. " +
        "For the full count, run douse tune --what-if with the lines below.",
    counts.maybeHeld &&
      `They leave out ${number(counts.maybeHeld)} that were held at first, and may still be.`,
    blockMoves.some((move) => move < 0) &&
      "Where comments quote others, the reviews are a floor: a quote " +
        "that reaches a lower block threshold is reviewed too, and only a new replay can count those.",
    reasons.quote &&
      blockMoves.some((move) => move > 0) &&
      "A higher block threshold may let some of those quotes go, which only a new replay can show.",
  ];
  return notes.filter(Boolean).map((note) => html("li", {}, note));
}

function showCounts({ counts, isFloor }) {
  for (const action of RULES) {
    const atLeast = isFloor && action === "review";
    const prefix = (atLeast ? "at least " : "") + (sample.is_whole ? "" : "≈ ");
    const change = !atLeast && Math.round(counts[action]) - figures.actions[action];
    byId(`tried-${action}`).textContent = prefix + number(counts[action]);
    byId(`share-${action}`).textContent = [
      percent(counts[action] / figures.comments, 2),
      days && action === "review" && `${daily(counts.inPeriod)} a day`,
      change && `${change > 0 ? "+" : "−"}${number(Math.abs(change))}`,
    ]
      .filter(Boolean)
      .join(", ");
  }
}

function showEnv() {
  const line = (action, label) =>
    `DOUSE_${action}__${label}=`.toUpperCase() + (state.thresholds[action][label] ?? "off");
  const lines = RULES.flatMap((action) => shownLabels.map((label) => line(action, label)));
  byId("env").value = [...lines, ...figures.env_lines, ""].join("\n");
  byId("copied").textContent = "";
}

const drawers = [...shownLabels.map(labelTab), ...RULES.map(rulePanel)];

function render() {
  const judged = judge(state.thresholds);
  for (const draw of drawers) draw(judged.verdicts);
  showCounts(judged);
  showEnv();
  byId("caveats").replaceChildren(...caveats(judged));
  byId("budget").value = state.budget?.amount ?? "";
  byId("over-budget").hidden = !state.budget || fitsBudget(judged.counts, state.budget.amount);
  withStorage((storage) => storage.setItem(STORAGE_KEY, JSON.stringify(state)));
}

byId("budget-unit").textContent = days ? "a day" : "% of comments";
byId("budget").onchange = () => setBudget(byId("budget").valueAsNumber);
byId("reset").onclick = () => {
  state = { ...startingState(), label: state.label };
  render();
};
byId("copy").onclick = () => {
  // Unlike navigator.clipboard, this also works on a page that is served over plain HTTP.
  byId("env").select();
  byId("copied").textContent = document.execCommand("copy")
    ? "Copied."
    : "Selected: copy it by hand.";
};
byId("curve-legend").hidden = !Object.keys(figures.curves).length;
byId("examples-legend").hidden = !figures.examples.length;
render();
