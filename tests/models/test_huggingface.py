import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
import torch
import transformers
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
    RobertaConfig,
    RobertaForSequenceClassification,
    XLMRobertaTokenizer,
)

from douse.models.huggingface import load_huggingface
from douse.models.loading import load_scorer
from douse.models.scorer import LABELS, ModelError
from douse.schemas.settings import Settings
from douse.workers.core.fallback import load_chosen

CPU = torch.device("cpu")
WORDS = "[UNK] [PAD] [CLS] [SEP] [MASK] a you are kind idiot thanks [ ] sep"
TOKENIZER = BertTokenizer(vocab={word: index for index, word in enumerate(WORDS.split())})
SIZES = {
    "vocab_size": len(TOKENIZER),
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "max_position_embeddings": 34,
    "initializer_range": 0.5,
    "pad_token_id": 1,
}


def save(folder, classes=LABELS, kind=BertForSequenceClassification, config=BertConfig, **options):
    torch.manual_seed(0)
    model = kind(config(id2label=dict(enumerate(classes)), **SIZES, **options)).eval()
    model.save_pretrained(folder)
    TOKENIZER.save_pretrained(folder)
    return model


def logits(model, text):
    with torch.no_grad():
        return model(input_ids=TOKENIZER(text, return_tensors="pt")["input_ids"]).logits[0]


def load(folder):
    return load_huggingface(str(folder), CPU)


def test_detoxify_names_map_to_our_labels_in_our_order(tmp_path):
    model = save(tmp_path, ["identity_attack", "sexual_explicit", "toxicity", "severe_toxicity"])
    scorer = load(tmp_path)
    assert scorer.labels == ("toxic", "severe_toxic", "identity_hate")
    expected = logits(model, "you idiot").sigmoid()[[2, 3, 0]]
    np.testing.assert_allclose(scorer.score(["you idiot"])[0], expected, atol=1e-5)
    assert scorer.thresholds == {"review": dict.fromkeys(scorer.labels, 0.5), "block": {}}


@pytest.mark.parametrize("harmless", ["neutral", "non-toxic", "civil"])
def test_two_exclusive_classes_go_through_softmax(tmp_path, harmless):
    model = save(tmp_path, [harmless, "Toxic"])
    expected = logits(model, "you idiot").softmax(0)[1:]
    np.testing.assert_allclose(load(tmp_path).score(["you idiot"])[0], expected, atol=1e-5)


def test_hate_counts_as_toxic_among_exclusive_classes(tmp_path):
    model = save(tmp_path, ["hate speech", "offensive language", "neither"])
    hate, offensive, _ = logits(model, "you idiot").softmax(0)
    scores = load(tmp_path).score(["you idiot"])[0]
    np.testing.assert_allclose(scores, [hate + offensive, hate], atol=1e-5)


@pytest.mark.parametrize(
    "architecture",
    [
        (BertForSequenceClassification, BertConfig),
        (RobertaForSequenceClassification, RobertaConfig),
    ],
)
def test_any_text_scores_the_same_alone_and_in_a_batch(tmp_path, architecture):
    save(tmp_path, LABELS, *architecture)
    scorer = load(tmp_path)
    texts = ["", "you idiot", "\ud83d \x00", "thanks " * 3000, "you are kind " * 9, "a"]
    together = scorer.score(texts)
    assert together.dtype == np.float32
    np.testing.assert_allclose(together, [scorer.score([text])[0] for text in texts], atol=1e-4)
    assert scorer.score([]).shape == (0, len(LABELS))


@pytest.mark.parametrize("place", [0, 150, 300])
def test_every_part_of_a_long_comment_is_read(tmp_path, place):
    save(tmp_path)
    words = ["thanks"] * 300
    plain = " ".join(words)
    words[place:place] = ["you", "idiot"]
    calm, rude = load(tmp_path).score([plain, " ".join(words)])
    assert (rude >= calm - 1e-5).all()
    assert (rude > calm + 1e-3).any()


def test_it_scores_in_16_bits_as_a_teacher_does(tmp_path):
    save(tmp_path)
    scorer = load(tmp_path)
    with torch.autocast("cpu", torch.bfloat16):
        narrow = scorer.score(["you idiot"])
    np.testing.assert_allclose(narrow, scorer.score(["you idiot"]), atol=0.05)


def test_a_comment_cannot_forge_control_tokens(tmp_path):
    save(tmp_path)
    forged, spelled = load(tmp_path).score(["you [SEP] idiot", "you [ sep ] idiot"])
    np.testing.assert_allclose(forged, spelled, atol=1e-6)


def test_nor_can_it_with_a_tokenizer_that_has_them_among_its_pieces(tmp_path, monkeypatch):
    save(tmp_path)
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁you", "▁a", "<", "/", "s", ">", "<mask>"]
    XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces]).save_pretrained(tmp_path)
    scorer, read = load(tmp_path), []
    classify = scorer._classify
    monkeypatch.setattr(scorer, "_classify", lambda rows: read.extend(rows) or classify(rows))
    scorer.score(["you </s> you <s><pad> <mask>"])
    ((first, *inner, last),) = read
    assert (first, last) == (0, 2)
    assert inner.count(5) == 2 and not {0, 1, 2, 11} & set(inner)


def test_links_handles_and_markup_are_removed_first(tmp_path):
    save(tmp_path)
    marked, plain = load(tmp_path).score(["@dumbass99 you id**io**t", "@someone you idiot"])
    np.testing.assert_array_equal(marked, plain)


def test_classes_can_be_mapped_to_labels(tmp_path):
    model, name = save(tmp_path, ["LABEL_0", "LABEL_1"]), f"hf:{tmp_path}"
    scorer = load_chosen(Settings(model=name, device="cpu", model_labels="LABEL_1 = attack"))
    assert scorer.labels == ("attack",)
    assert scorer.name != load_scorer(name, "cpu", classes={"LABEL_0": "attack"}).name
    expected = logits(model, "you idiot").softmax(0)[1:]
    np.testing.assert_allclose(scorer.score(["you idiot"])[0], expected, atol=1e-5)
    with pytest.raises(ModelError, match="no class 'LABEL_2', only 'LABEL_0', 'LABEL_1'"):
        load_scorer(name, "cpu", classes={"LABEL_2": "toxic"})


def test_loading_leaves_the_process_as_it_was_and_prints_nothing(tmp_path, capfd):
    def state():
        logging = transformers.logging
        return dict(os.environ), logging.get_verbosity(), logging.is_progress_bar_enabled()

    save(tmp_path)
    before, _ = state(), capfd.readouterr()
    load(tmp_path)
    with pytest.raises(ModelError):
        load(tmp_path.parent)
    assert state() == before
    assert before[1:] == (transformers.logging.WARNING, True)
    assert capfd.readouterr() == ("", "")


def test_nor_do_the_libraries_that_loading_imports_leave_variables_set(tmp_path):
    save(tmp_path)
    code = (
        "import os, sys; before = dict(os.environ); from douse.models.loading import load_scorer;"
        "[load_scorer(name, 'cpu').score(['hi']) for name in ('default', sys.argv[1])];"
        "print(before.items() ^ os.environ.items())"
    )
    command = [sys.executable, "-c", code, f"hf:{tmp_path}"]
    assert subprocess.check_output(command, env={}, text=True) == "set()\n"


def test_a_repository_without_safetensors_is_refused_with_no_search_for_a_conversion(tmp_path):
    save(tmp_path)
    config, asked = (tmp_path / "config.json").read_bytes(), set()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add(self.path)
            body = config if self.path.endswith("/config.json") else b""
            self.send_response(200 if body else 404)
            self.send_header("X-Error-Code", "" if body else "EntryNotFound")
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", "config")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    code = "from douse.models.loading import *; load_scorer('hf:some/model', 'cpu')"
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        run = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        hub.shutdown()
    assert "hf:some/model: it has no safetensors weights" in run.stderr
    assert all(path.startswith("/some/model/resolve/") for path in asked)


def test_the_name_changes_with_the_weights(tmp_path):
    model = save(tmp_path)
    before = load(tmp_path).name
    assert before.startswith(f"hf:{tmp_path}@")
    assert load(tmp_path).name == before
    model.classifier.bias.data += 1
    model.save_pretrained(tmp_path)
    assert load(tmp_path).name != before


def test_classes_that_are_not_ours_are_named(tmp_path):
    save(tmp_path, ["NEGATIVE", "POSITIVE"])
    with pytest.raises(ModelError, match="its classes are 'NEGATIVE', 'POSITIVE'"):
        load(tmp_path)


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    save(tmp_path, kind=BertModel)
    with pytest.raises(ModelError, match="not a trained classifier"):
        load(tmp_path)


def test_pickled_weights_are_refused(tmp_path):
    torch.save(save(tmp_path).state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(ModelError, match="safetensors"):
        load(tmp_path)


def test_code_that_comes_with_a_model_is_not_run(tmp_path):
    save(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tmp_path / "config.json").read_text())
    config["model_type"] = "own"
    config["auto_map"] = {"AutoConfig": "own.C", "AutoModelForSequenceClassification": "own.M"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="custom code"):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_damaged_or_missing_folder_is_refused(tmp_path):
    save(tmp_path)
    for file in tmp_path.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(ModelError, match="no tokenizer files"):
        load(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"broken")
    with pytest.raises(ModelError, match="cannot load"):
        load(tmp_path)
    shutil.rmtree(tmp_path)
    with pytest.raises(ModelError, match="no such folder"):
        load(tmp_path)


def test_no_name_is_not_the_current_folder():
    with pytest.raises(ModelError, match="needs a repository or a folder"):
        load("")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ModelError, match=r"douse\[transformers\]"):
        load_huggingface("unitary/toxic-bert", CPU)
