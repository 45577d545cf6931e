"""House rules: what the operator says that the model cannot know.

1. The Assessor matches a `RuleSet`, and leaves a `RuleNote` on each assessment that has a match.
2. The history step makes the note's counts (`counts.apply_counts`), if it has any.
3. `effects.settle` turns a note into findings, and `effects.effects` says what each rule changed.

A note can be pickled, so steps 2 and 3 can run later in another process.
"""
