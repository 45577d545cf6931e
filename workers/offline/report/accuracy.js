// Precision and recall, measured as `douse tune` measures them.

// The low end of the exact (Clopper-Pearson) 95% interval for `hits` out of `trials`.
function lowerBound(hits, trials) {
  let logWays = 0;
  for (let i = 1; i <= hits; i++) logWays += Math.log((trials - hits + i) / i);
  let [low, high] = [0, hits / trials];
  while (high - low > 1e-7) {
    const share = (low + high) / 2;
    let term = Math.exp(logWays + hits * Math.log(share) + (trials - hits) * Math.log1p(-share));
    let tail = 0;
    for (let i = hits; term > 1e-12; i++) {
      tail += term;
      term *= ((trials - i) / (i + 1)) * (share / (1 - share));
    }
    if (tail < 0.025) low = share;
    else high = share;
  }
  return low;
}

// The share of these rows that pass a test. A sample's interval goes by its effective size.
function estimate(rows, passes) {
  if (!rows.length) return "unknown";
  const weights = rows.map((row) => sample.weight[row]);
  const share = sum(weights.filter((_, i) => passes(rows[i]))) / sum(weights);
  const trials = Math.round(sum(weights) ** 2 / sum(weights.map((weight) => weight ** 2)));
  const hits = Math.round(share * trials);
  const [low, high] = [lowerBound(hits, trials), 1 - lowerBound(trials - hits, trials)];
  const value = html("b", {}, (sample.is_whole ? "" : "≈ ") + percent(share));
  return html("span", {}, value, " ", html("small", {}, `(${percent(low)} to ${percent(high)})`));
}

function accuracyRow(name, truth, isFlagged, applies = () => true) {
  const known = sample.truths[truth];
  const rows = [...known.keys()].filter((row) => known[row] >= 0 && applies(row));
  const isPositive = (row) => known[row] === 1;
  return [
    name,
    estimate(rows.filter(isFlagged), isPositive),
    estimate(rows.filter(isPositive), isFlagged),
  ];
}

function accuracyTable(thresholds, verdicts, action, label) {
  const truth = figures.truth_of[label];
  if (!truth) return [];
  const column = labels.indexOf(label);
  const rows = [];
  if (figures.verdict_truth) {
    const isFlagged = (row) => verdicts[row].action >= ACTIONS.indexOf(action);
    rows.push(accuracyRow(action === "block" ? "All blocks" : "All flags", truth, isFlagged));
  }
  if (label in thresholds[action]) {
    const lowest = Math.min(thresholds[action][label], thresholds.block[label] ?? Infinity);
    const applies = (row) => {
      const profile = figures.profiles[sample.profile[row]];
      const isTrusted = verdicts[row].isTrusted && profile.trusted.includes(label);
      return profile.thresholds[action][label] === INHERITED && !isTrusted;
    };
    rows.push(
      accuracyRow("This rule", truth, (row) => sample.scores[row][column] / 1e6 >= lowest, applies),
    );
  }
  if (!rows.length) return [];
  const positives = sum(sample.weight.filter((_, row) => sample.truths[truth][row] === 1));
  const meaning = truth === "decision" ? "removed by moderators" : `labelled ${labelName(truth)}`;
  const doubt = positives < 100 ? ", too few to be sure" : "";
  const basis = `Against ${sample.is_whole ? "" : "≈ "}${number(positives)} ${meaning}${doubt}.`;
  return [table(["", "Precision", "Recall"], rows), html("p", {}, html("small", {}, basis))];
}
