import json
import stat

import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import example, given
from hypothesis import strategies as st

from douse.models.data.labelled import read_labelled
from douse.workers.http.perspective.sentences import MAX_SPANS, split_sentences
from support.door import SERVE, Door

ANALYZE, SUGGEST = "/v1alpha1/comments:analyze", "/v1alpha1/comments:suggestscore"
SPANISH = "Eres un idiota y nadie te quiere aquí, así que vete de una vez."
ATTRIBUTES = ["TOXICITY", "SEVERE_TOXICITY", "PROFANITY", "THREAT", "INSULT", "IDENTITY_ATTACK"]


def request(text="you idiot", **fields):
    return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}, **fields}


def suggestion(text, **values):
    scores = {name: {"summaryScore": {"value": value}} for name, value in values.items()}
    return {"comment": {"text": text}, "attributeScores": scores}


def test_googles_client_scores_comments_with_the_shipped_model(open_door):
    door = open_door(SERVE, DOUSE_HTTP__API_KEY="secret")
    client = google_client(door, "secret")

    def scores(text):
        body = request(text, requestedAttributes={name: {} for name in ATTRIBUTES})
        found = client.comments().analyze(body=body).execute()["attributeScores"]
        return [found[name]["summaryScore"]["value"] for name in ATTRIBUTES]

    rude = "You are a stupid fucking idiot."
    assert scores(rude)[0] > 0.5 > scores("Thank you for the helpful article.")[0]
    own = door.post("/v1/moderate?key=secret", {"id": 1, "text": rude}).body["verdicts"][0]
    assert scores(rude) == pytest.approx(list(own["scores"].values())[: len(ATTRIBUTES)], abs=1e-4)
    with pytest.raises(HttpError) as refused:
        scores("")
    assert refused.value.error_details[0]["errorType"] == "COMMENT_EMPTY"
    feedback = {**suggestion(rude, TOXICITY=1), "clientToken": "t"}
    assert client.comments().suggestscore(body=feedback).execute()["clientToken"] == "t"


def google_client(door, key):
    url = f"{door.url}/$discovery/rest?version=v1alpha1"
    options = {"developerKey": key, "discoveryServiceUrl": url, "static_discovery": False}
    return discovery.build("commentanalyzer", "v1alpha1", **options)


def test_googles_client_passes_a_batch(open_door):
    door = open_door(DOUSE_HTTP__API_KEY="se+cret")
    texts = {"rude é": "you idiot 😀", "kind" * 30: "thanks\n--\nFrom me", "empty": ""}
    texts |= {str(number): "hello" for number in range(997)}

    def run(key):
        client, answers = google_client(door, key), {}
        batch = client.new_batch_http_request(lambda id, *got: answers.update({id: got}))
        comments = client.comments()
        for name, text in texts.items():
            batch.add(comments.analyze(body=request(text)), request_id=name)
        batch.execute()
        return answers

    answers = run("se+cret")
    assert answers.pop("empty")[1].error_details[0]["errorType"] == "COMMENT_EMPTY"
    spans = [body["attributeScores"]["TOXICITY"]["spanScores"] for body, _ in answers.values()]
    assert [span["score"]["value"] for [span] in spans] == [0.95] + [0.01] * 998
    assert spans[0][0]["end"] == 12
    with pytest.raises(HttpError) as refused:
        run("wrong")
    assert refused.value.status_code == 401


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"--b\r\n\r\nPOST /v1/moderate\r\n\r\n{}", 400),
        (b"--b\r\n\r\n\xff\r\n--b--", 400),
        (b"--b\n\nPOST /\n\n{}\n" * 1001 + b"--b--", 413),
    ],
    ids=["empty", "cut short", "not HTTP", "too many"],
)
def test_a_bad_batch_is_refused(door, body, status):
    headers = {"Content-Type": "multipart/mixed; boundary=b"}
    assert door.post("/batch", body, **headers).status == status


def test_the_key_may_come_in_googles_header(open_door):
    door = open_door(DOUSE_HTTP__API_KEY="secret")
    answers = [door.post(ANALYZE, request(), **{"X-Goog-Api-Key": k}) for k in ("secret", "no")]
    assert [answer.status for answer in answers] == [200, 401]


def test_only_a_page_of_a_listed_origin_may_call(open_door, browser):
    pages = open_door()
    door = open_door(DOUSE_HTTP__ORIGINS=f"https://forum.example:443/, {pages.url}")
    call = """([url, body]) => fetch(url, {method: "POST", body: JSON.stringify(body), headers: {
        "Content-Type": "application/json", "X-Goog-Api-Key": "k", "Authorization": "Bearer k",
    }}).then(answer => answer.status, () => "blocked")"""
    with browser.new_page() as page:
        page.goto(f"{pages.url}/healthz")
        assert page.evaluate(call, [door.url + ANALYZE, request()]) == 200
        assert page.evaluate(call, [door.url + ANALYZE, request("")]) == 400
        page.goto(f"{door.url}/healthz")
        assert page.evaluate(call, [pages.url + ANALYZE, request()]) == "blocked"
    assert door.post(ANALYZE, request(), Origin="https://forum.example").status == 200
    assert door.post(ANALYZE, request(), Origin="https://other.example").status == 403


def test_a_server_can_drop_the_attributes_that_it_lacks(open_door):
    door = open_door(DOUSE_HTTP__DROP_UNSUPPORTED_ATTRIBUTES="true")
    body = request(requestedAttributes={"SPAM": {}, "TOXICITY": {}})
    assert list(door.post(ANALYZE, body).body["attributeScores"]) == ["TOXICITY"]
    assert door.post(ANALYZE, body | {"languages": ["fr"]}).status == 400
    assert door.post(SUGGEST, suggestion("a", SPAM=1)).status == 200


def test_feedback_with_only_span_scores_labels_each_span(open_door, tmp_path):
    door = open_door(DOUSE_HTTP__FEEDBACK_FILE=str(tmp_path / "feedback.jsonl"))

    def suggest(*spans):
        scores = {"TOXICITY": {"spanScores": spans}}
        body = {"comment": {"text": "Hi 😀. You idiot"}, "attributeScores": scores}
        return door.post(SUGGEST, body).status

    assert suggest({"end": 6, "score": {}}, {"begin": 7, "end": 16, "score": {"value": 1}}) == 200
    assert suggest() == suggest({"begin": 99, "score": {}}) == 400
    labelled = read_labelled([tmp_path / "feedback.jsonl"])
    assert (labelled.texts, labelled.targets.tolist()) == (["Hi 😀.", "You idiot"], [[0], [1]])


def test_corals_request_gets_perspectives_answer(door):
    body = request(doNotStore=True, languages=["en"], clientToken="t")
    score = {"value": 0.95, "type": "PROBABILITY"}
    whole = {"begin": 0, "end": len("you idiot"), "score": score}
    assert door.post(f"{ANALYZE}?key=any", body).body == {
        "attributeScores": {"TOXICITY": {"summaryScore": score, "spanScores": [whole]}},
        "languages": ["en"],
        "detectedLanguages": ["en"],
        "clientToken": "t",
    }


@pytest.mark.parametrize(
    "body",
    [
        {"comment": {"text": "idiot"}, "requested_attributes": {"TOXICITY": None}},
        request(languages=["en-GB"], context=None, clientToken="\ud83d"),
        request("idiot \ud83d \x00"),
        request("idiot " + "é" * 10_237, languages=["en"]),
        request("yo i got me a gat ill shoot u idiot"),
        request(f"{SPANISH} idiot", languages=["en"]),
        request(f"idiot {SPANISH * 5}"),
        request("<you idiot>"),
        request("> you idiot\nhello"),
        request("[quote]you idiot[/quote] hello"),
        request(comment={"text": "<blockquote>you idiot</blockquote>hello", "type": "HTML"}),
        request(comment={"text": "<p>id<b>io</b>t</p>", "type": "HTML"}),
    ],
)
def test_other_spellings_of_a_request_are_scored(door, body):
    assert door.post(ANALYZE, body).body["attributeScores"]["TOXICITY"]["summaryScore"] == {
        "value": 0.95,
        "type": "PROBABILITY",
    }


@pytest.mark.parametrize(
    ("body", "error_type"),
    [
        (request(""), "COMMENT_EMPTY"),
        ({}, "COMMENT_EMPTY"),
        (request("é" * 10_241), "COMMENT_TOO_LONG"),
        (request(requestedAttributes={}), "NO_REQUESTED_ATTRIBUTES"),
        (request(requestedAttributes={"SPAM": {}}), "INVALID_REQUEST"),
        (request(requestedAttributes={"\ud83d": 1}), "INVALID_REQUEST"),
        # This model has no such label.
        (request(requestedAttributes={"INSULT": {}}), "INVALID_REQUEST"),
        (request(requestedAttributes={"THREAT": {"scoreType": "RAW"}}), "INVALID_REQUEST"),
        (request(languages=["en", "de"]), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (request(SPANISH), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (request("Ты полный идиот, и никто тебя не любит"), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (request(languages=["es"]), "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (
            request(requestedAttributes=dict.fromkeys(range(101)), dropUnsupportedAttributes=True),
            "INVALID_REQUEST",
        ),
        (request(comment="text"), "INVALID_REQUEST"),
        (b"{", "INVALID_REQUEST"),
        ([], "INVALID_REQUEST"),
    ],
)
def test_refusals_use_perspectives_errors(door, body, error_type):
    answer = door.post(ANALYZE, body)
    error = answer.body["error"]
    assert (answer.status, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
    [detail] = error["details"]
    assert detail["@type"] == "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
    assert detail["errorType"] == error_type


def test_every_language_that_the_model_reads_is_accepted(open_door):
    door = open_door(MODEL_LANGUAGES="en es zh")
    answer = door.post(ANALYZE, request(SPANISH)).body
    assert (answer["languages"], answer["detectedLanguages"]) == (["es"], ["es"])
    assert door.post(ANALYZE, request(f"idiot {SPANISH}")).body["languages"] == ["es"]
    assert door.post(ANALYZE, request(languages=["es-MX", "zh_Hant"])).status == 200
    assert door.post(SUGGEST, suggestion(SPANISH, THREAT=1)).status == 200
    for body in (request(languages=["de"]), request("Привет, как дела?")):
        assert door.post(ANALYZE, body).status == 400
    [verdict] = door.post("/v1/moderate", {"id": 1, "text": "Привет, как дела?"}).body["verdicts"]
    assert (verdict["language"], verdict["action"]) == ("ru", "review")
    assert door.metric("douse_rules_total", rule="language") == 1


def test_attributes_are_left_out_under_their_threshold_or_on_request(door):
    attributes = {
        "TOXICITY_EXPERIMENTAL": {"scoreThreshold": 0.95},
        "THREAT": {"scoreThreshold": 0.5},
        "SPAM": {},
    }
    body = request(requestedAttributes=attributes, dropUnsupportedAttributes=True)
    assert list(door.post(ANALYZE, body).body["attributeScores"]) == ["TOXICITY_EXPERIMENTAL"]
    assert door.post(ANALYZE, {**body, "languages": ["fr"]}).body["attributeScores"] == {}


def test_spans_are_sentences_in_utf16_units(door):
    answer = door.post(ANALYZE, request("Nice 😀 day. You idiot! Bye", spanAnnotations=True))
    spans = answer.body["attributeScores"]["TOXICITY"]["spanScores"]
    assert [(span["begin"], span["end"], span["score"]["value"]) for span in spans] == [
        (0, 13, 0.01),
        (13, 24, 0.95),
        (24, 27, 0.01),
    ]


@given(st.text('a.!"\n 😀。', min_size=1))
@example("a. " * 6000)
def test_sentences_cover_the_text(text):
    sentences = split_sentences(text)
    assert "".join(sentence.text for sentence in sentences) == text
    assert len(sentences) <= MAX_SPANS
    units = text.encode("utf-16-le")
    for begin, end, part in sentences:
        assert part
        assert units[2 * begin : 2 * end].decode("utf-16-le") == part


def test_discovery_names_the_address_that_the_client_used(door):
    headers = {"Host": "douse.example", "X-Forwarded-Proto": "https"}
    assert door.get("/$discovery/rest", **headers).body["rootUrl"] == "https://douse.example/"


def test_feedback_is_kept_in_a_private_file_that_training_reads(open_door, tmp_path):
    path = tmp_path / "feedback.jsonl"
    door = open_door(DOUSE_HTTP__FEEDBACK_FILE=str(path))
    texts = ['you "idiot"\nreally\u2028', "thank you"]
    assert door.post(SUGGEST, suggestion(texts[0], TOXICITY=1, PROFANITY=0.5)).status == 200
    assert door.post(SUGGEST, suggestion(texts[1], TOXICITY=0)).status == 200
    for bad in (suggestion("a", SPAM=1), suggestion("a", THREAT=2), suggestion(SPANISH, THREAT=1)):
        assert door.post(SUGGEST, bad).status == 400
    labelled = read_labelled([path])
    assert (labelled.texts, labelled.labels) == (texts, ("toxic", "obscene"))
    assert json.dumps(labelled.targets.tolist()) == "[[1.0, 0.5], [0.0, NaN]]"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    path.unlink()
    for status in ("APPROVED", "HIGHLIGHTED", "DELETED"):
        assert door.post(SUGGEST, suggestion(f"Coral {status}", **{status: 1})).status == 200
    assert read_labelled([path]).targets.tolist() == [[0], [0], [1]]

    path.unlink()
    path.mkdir()
    assert door.post(SUGGEST, suggestion("lost?", TOXICITY=0)).status == 503


def test_a_feedback_file_that_cannot_be_written_stops_start_up(tmp_path):
    door = Door(tmp_path, (*SERVE, "--model", "linear"), DOUSE_HTTP__FEEDBACK_FILE="no/such")
    assert door.process.wait(60) == 2
    assert "DOUSE_HTTP__FEEDBACK_FILE cannot be written" in door.log


def test_feedback_cannot_multiply_its_text(door):
    def status(spans):
        scores = [{"begin": begin, "score": {"value": 1}} for begin in range(spans)]
        body = suggestion("hello " * 100) | {"attributeScores": {"THREAT": {"spanScores": scores}}}
        return door.post(SUGGEST, body).status

    assert (status(3), status(4)) == (200, 400)


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        (" HTTP/1.1\r\nx-goog-api-key: secret", 200),
        (" HTTP/1.1\r\nX-Goog-Api-Key: wrong", 401),
        (' HTTP/1.1\r\nContent-Type: multipart/mixed; a="' + ";" * 9000, 400),
        ("?" + "a=b&" * 3000 + " HTTP/1.1", 400),
    ],
    ids=["key", "wrong key", "long header", "long query"],
)
def test_a_batch_reads_only_a_short_head_before_it_has_the_key(keyed_door, rest, status):
    body = f"--b\r\n\r\nPOST {ANALYZE}{rest}\r\n\r\n{json.dumps(request())}\r\n--b--"
    headers = {"Content-Type": "multipart/mixed; boundary=b"}
    assert keyed_door.post("/batch", body, **headers).status == status


def test_a_batch_does_not_overflow_the_queue_by_itself(door):
    body = request(" ".join(f"A{number}." for number in range(400)), spanAnnotations=True)
    batch = f"--b\r\n\r\nPOST {ANALYZE} HTTP/1.1\r\n\r\n{json.dumps(body)}\r\n" * 60 + "--b--"
    answer = door.post("/batch", batch, **{"Content-Type": "multipart/mixed; boundary=b"})
    assert answer.body.count("HTTP/1.1 200") == 60


@pytest.fixture(scope="module")
def keyed_door(tmp_path_factory):
    with Door(tmp_path_factory.mktemp("keyed"), DOUSE_HTTP__API_KEY="secret") as door:
        yield door
