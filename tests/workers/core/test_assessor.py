from support.scripted import ScriptedScorer, comment, scripted_moderator


class FirstStage(ScriptedScorer):
    """It knows a word that the fallback does not."""

    def score(self, texts):
        return super().score([text.replace("grobnik", "insult=0.95") for text in texts])


class TwoStages(ScriptedScorer):
    first_stage = FirstStage("fast")


def test_a_shed_comment_is_explained_by_the_model_that_scored_it():
    moderator = scripted_moderator(scorer=TwoStages(), DOUSE_OUTPUT__SPANS="true")
    text = "what a grobnik you are"
    [verdict] = moderator.verdicts(moderator.assess([comment(1, text)], shed=True))
    assert (verdict["model"], verdict["action"]) == ("fast@00000000", "block")
    assert [text[span["start"] : span["end"]] for span in verdict["spans"]] == ["grobnik"]
