// Verdicts under the sliders' thresholds, which are by action and then label; one that is off is
// absent. This mirrors core/policy.py and core/history/record.py, and the tests compare the two.
const ACTIONS = ["allow", "review", "block"];
const RULES = ACTIONS.slice(1);
const [ALLOW, REVIEW, BLOCK] = [0, 1, 2];
const INHERITED = -1;
const { sample, labels, escalation, period } = figures;
const holdPoints = escalation.hold ?? escalation.suspend;
// A rate would mislead if most comments were outside the period.
const days = period && period.undated + period.stray <= figures.comments / 2 ? period.days : null;

// Returns a function that judges one comment on its text alone.
function policy(thresholds) {
  const limits = figures.profiles.map((profile) =>
    RULES.map((action) =>
      labels.map((label) => {
        const own = profile.thresholds[action][label];
        return (own === INHERITED ? thresholds[action][label] : own) ?? Infinity;
      }),
    ),
  );
  const attack = labels.indexOf("attack");
  return (scores, profileNumber) => {
    const profile = figures.profiles[profileNumber];
    const [review, block] = limits[profileNumber];
    const isAttack = scores[attack] / 1e6 >= block[attack];
    let { action, points, is_trusted: isTrusted } = profile;
    labels.forEach((label, i) => {
      const crossed =
        scores[i] / 1e6 >= block[i] ? BLOCK : scores[i] / 1e6 >= review[i] ? REVIEW : ALLOW;
      if (!crossed) return;
      const inFull = crossed === BLOCK || (isAttack && figures.harms.includes(label));
      points = Math.max(points, escalation.points[label] * (inFull ? 1 : escalation.review_weight));
      action = Math.max(action, crossed);
      isTrusted &&= profile.trusted.includes(label);
    });
    return isTrusted ? { action: ALLOW, points: 0, isTrusted } : { action, points, isTrusted };
  };
}

function judgeTexts(thresholds) {
  const judgeOne = policy(thresholds);
  return sample.scores.map((scores, row) => judgeOne(scores, sample.profile[row]));
}

const startingVerdicts = judgeTexts(figures.thresholds);

// Which comments are held for their authors' points, and whether there may be more.
function holds(verdicts) {
  const held = verdicts.map(() => 0);
  if (!holdPoints) return { held, isFloor: false };
  if (sample.history) {
    const totals = [0];
    sample.history.rows.forEach((row, i) => {
      totals.push(totals[i] + verdicts[row].points);
      held[row] = totals[i + 1] - totals[i - sample.history.earlier[i]] > holdPoints - 5e-7;
    });
    return { held, isFloor: false };
  }
  // Without whole records, the starting holds are certain only while nobody loses points.
  const changes = verdicts.map(
    ({ points }, row) => sample.has_author[row] * (points - startingVerdicts[row].points),
  );
  return {
    held: changes.some((change) => change < 0) ? held : sample.held,
    isFloor: changes.some(Boolean),
  };
}

function judge(thresholds) {
  const verdicts = judgeTexts(thresholds);
  const { held, isFloor } = holds(verdicts);
  const counts = { allow: 0, review: 0, block: 0, inPeriod: 0, maybeHeld: 0, budgeted: 0 };
  // The reviews that no review slider is behind, by their kind of finding.
  const reasons = {};
  verdicts.forEach((verdict, row) => {
    const weight = sample.weight[row];
    const profile = figures.profiles[sample.profile[row]];
    let reason = verdict.action === REVIEW && profile.reason;
    if (verdict.action === ALLOW && held[row]) [verdict.action, reason] = [REVIEW, "author"];
    if (reason) reasons[reason] = (reasons[reason] ?? 0) + weight;
    counts[ACTIONS[verdict.action]] += weight;
    if (verdict.action === REVIEW) counts.inPeriod += weight * sample.in_period[row];
    // A floor leaves out the holds that may have ended, but a budget keeps room for them.
    const maybeHeld = isFloor && verdict.action === ALLOW && sample.held[row];
    if (maybeHeld) counts.maybeHeld += weight;
    if (maybeHeld || verdict.action === REVIEW)
      counts.budgeted += weight * (days ? sample.in_period[row] : 1);
  });
  return { verdicts, counts, reasons, isFloor };
}

// A budget is in reviews a day or, without a period, per hundred comments.
const fitsBudget = (counts, budget) =>
  counts.budgeted <= budget * (days ?? figures.comments / 100) + 1e-6;

// Review thresholds that fill a budget, by the same steps as `douse tune --review budget=`.
function reviewThresholdsFor(thresholds, budget) {
  const fits = (review) => fitsBudget(judge({ ...thresholds, review }).counts, budget);
  const [swearing] = figures.by_harm;
  const unwanted = labels.includes("attack") ? [...swearing, "insult"] : [];
  const fallback = labels.filter((label) => !unwanted.includes(label)).map((label) => [label, 0.5]);
  const start = Object.keys(thresholds.review).length
    ? thresholds.review
    : Object.fromEntries(fallback);
  const only = (groups) => Object.fromEntries(groups.flat().map((label) => [label, start[label]]));
  let groups = figures.by_harm
    .map((group) => group.filter((label) => label in start))
    .filter((g) => g.length);
  let [moving, fixed] = [groups.flat(), {}];
  if (!fits(start)) {
    while (groups.length > 1 && !fits(only(groups.slice(1)))) groups = groups.slice(1);
    const dropsSwearing = groups.length > 1 && swearing.includes(groups[0][0]);
    [moving, fixed] = dropsSwearing
      ? [groups.slice(1).flat(), {}]
      : [groups[0], only(groups.slice(1))];
  }
  // Rules that move together keep their odds in proportion.
  const shifted = (logOdds) => {
    const moved = moving.map((label) => {
      const present = Math.min(Math.max(start[label], 1e-4), 1 - 1e-4);
      const threshold = 1 / (1 + (1 / present - 1) * Math.exp(-logOdds));
      return [label, Math.max(1, Math.round(threshold * 1e4)) / 1e4];
    });
    return { ...fixed, ...Object.fromEntries(moved) };
  };
  let [low, high] = [-20, 20];
  if (!fits(shifted(high))) return fixed;
  while (high - low > 3e-4) {
    const middle = (low + high) / 2;
    if (fits(shifted(middle))) high = middle;
    else low = middle;
  }
  return shifted(high);
}
