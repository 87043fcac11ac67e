"""What a user could build instead. Each of scikit-learn's recipes picks its C on dev, and then
learns from dev too, as our linear scorers do.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, hstack, issparse, vstack
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torchaudio.functional import resample

from suc_torch import BeamSearch, NgramLM
from suc_torch.data.corpus import Corpus
from suc_torch.data.utterance import Utterance
from suc_torch.lm.embedder import ENGLISH

WAV2VEC2 = "facebook/wav2vec2-base-960h"
WHISPER = "openai/whisper-tiny"
FINE_TUNING_PASSES, FINE_TUNING_BATCH = 4, 8
Split = Sequence[Utterance]


def logistic_on_one_best(corpus: Corpus) -> float:
    """Class-balanced logistic regression on word and character TF-IDF of the decoded 1-best."""
    lm = NgramLM.estimate([row.text or "" for row in corpus.train])

    def one_best(rows: Split) -> list[str]:
        emissions = [row.emissions for row in rows if row.emissions]
        search = BeamSearch(lm, emissions[0].alphabet, nbest=1, lm_weight=1.5, word_score=3.0)
        return [nbest[0].text for nbest in search.decode_all(each.load() for each in emissions)]

    return _best_on_dev(corpus, _tf_idf(corpus, one_best), _balanced_logistic, (10, 100, 1000))


def svm_on_one_best(corpus: Corpus) -> float:
    """A linear SVM on word and character TF-IDF of the 1-best."""
    features = _tf_idf(corpus, lambda rows: [row.first_guess for row in rows])
    return _best_on_dev(corpus, features, _svm, (0.3, 1, 3))


def embedding_and_svm(corpus: Corpus) -> float:
    """Logistic regression on sentence-transformers' MiniLM, plus a share of an SVM on TF-IDF."""
    texts = [[row.text or "" for row in rows] for rows in corpus]
    labels = [np.array([row.label for row in rows]) for rows in corpus]
    vectors = list(map(sentence_transformer().encode, texts))
    words = _tf_idf(corpus, lambda rows: [row.text or "" for row in rows])
    logistic = LogisticRegression(C=20, max_iter=300).fit(vectors[0], labels[0])
    svm = _svm(1).fit(words[0], labels[0])

    def cer(share: float, split: int) -> float:
        scores = logistic.decision_function(vectors[split]) + share * svm.decision_function(
            words[split]
        )
        return 100 * float(np.mean(svm.classes_[scores.argmax(axis=1)] != labels[split]))

    share = min((0, 1, 2, 4), key=lambda each: cer(each, 1))
    logistic.fit(np.vstack(vectors[:2]), np.concatenate(labels[:2]))
    svm.fit(vstack(words[:2]), np.concatenate(labels[:2]))
    return cer(share, 2)


@cache
def sentence_transformer() -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(ENGLISH, device="cpu")


def svm_on_expected_counts(corpus: Corpus) -> float:
    """A linear SVM on the lists' expected 1- to 3-gram counts, and the context's n-grams."""
    features = expected_counts(corpus.train)
    return _best_on_dev(corpus, list(map(features, corpus)), _svm, (0.03, 0.1, 0.3, 1))


def expected_counts(train: Split) -> Callable[[Split], Any]:
    words = CountVectorizer(ngram_range=(1, 3), token_pattern=r"\S+", binary=True)
    words.fit(each.text for row in train for each in row.nbest or [])
    contexts = [row.context or "" for row in train]
    prompts = TfidfVectorizer(ngram_range=(1, 2)).fit(contexts) if any(contexts) else None

    def features(rows: Split) -> Any:
        lists = [row.nbest or [] for row in rows]
        starts = np.cumsum([0, *map(len, lists)])
        beliefs = np.exp([each.score or 0.0 for nbest in lists for each in nbest])
        beliefs /= np.repeat(np.add.reduceat(beliefs, starts[:-1]), np.diff(starts))
        posteriors = csr_array((beliefs, np.arange(len(beliefs)), starts))
        found = posteriors @ words.transform(each.text for nbest in lists for each in nbest)
        if prompts:
            contexts = prompts.transform(row.context or "" for row in rows)
            found = hstack([found, contexts], format="csr")
        found.indices, found.indptr = found.indices.astype(np.int32), found.indptr.astype(np.int32)
        return found

    return features


def logistic_on_states(corpus: Corpus) -> float:
    """Logistic regression on the mean of wav2vec2's layer 8."""
    import transformers

    network = transformers.AutoModel.from_pretrained(WAV2VEC2, num_hidden_layers=8).eval()

    @torch.inference_mode()
    def mean_state(row: Utterance) -> np.ndarray:
        assert row.audio is not None
        samples, rate = row.audio.load()
        speech = resample(torch.from_numpy(samples), rate, 16_000)
        speech = (speech - speech.mean()) / (speech.var() + 1e-7).sqrt()
        return network(speech[None]).last_hidden_state[0].mean(dim=0).numpy()

    states = [np.stack(list(map(mean_state, rows))) for rows in corpus]
    scaled = list(map(StandardScaler().fit(states[0]).transform, states))
    return _best_on_dev(corpus, scaled, _balanced_logistic, (0.01, 0.1, 1))


def whisper_and_embedding(corpus: Corpus) -> float:
    """Logistic regression on MiniLM's embedding of Whisper's transcript."""
    import transformers

    transcribe = transformers.pipeline("automatic-speech-recognition", WHISPER, device="cpu")

    def text(row: Utterance) -> str:
        options = {"language": "en", "max_new_tokens": 32, "num_beams": 1}
        result: Any = transcribe(row.waveform().resampled(16_000), generate_kwargs=options)
        return result["text"]

    vectors = [sentence_transformer().encode(list(map(text, rows))) for rows in corpus]
    return _best_on_dev(corpus, vectors, _balanced_logistic, (1, 10, 100))


def fine_tuned_audio_classifier(corpus: Corpus) -> float:
    """transformers' wav2vec2 classifier, all trained but its convolutions. Dev picks a pass."""
    import transformers

    torch.manual_seed(0)
    labels, extractor = corpus.labels, transformers.AutoFeatureExtractor.from_pretrained(WAV2VEC2)
    network = transformers.AutoModelForAudioClassification.from_pretrained(
        WAV2VEC2, num_labels=len(labels), apply_spec_augment=False
    )
    network.freeze_feature_encoder()

    def logits(rows: Split) -> torch.Tensor:
        speech = [row.waveform().resampled(16_000) for row in rows]
        inputs = extractor(speech, sampling_rate=16_000, padding=True, return_tensors="pt")
        return network(**inputs).logits

    def cer(rows: Split) -> float:
        with torch.inference_mode():
            return 100 * float(np.mean([labels[logits([r]).argmax()] != r.label for r in rows]))

    steps = FINE_TUNING_PASSES * -(-len(corpus.train) // FINE_TUNING_BATCH)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    lowest, best = np.inf, network.state_dict()
    for _ in range(FINE_TUNING_PASSES):
        network.train()
        for batch in torch.randperm(len(corpus.train)).split(FINE_TUNING_BATCH):
            rows = [corpus.train[each] for each in batch]
            truth = torch.tensor([labels.index(row.label or "") for row in rows])
            torch.nn.functional.cross_entropy(logits(rows), truth).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        network.eval()
        if (on_dev := cer(corpus.dev)) <= lowest:
            lowest, best = on_dev, deepcopy(network.state_dict())
    network.load_state_dict(best)
    return cer(corpus.test)


def _svm(cost: float) -> Any:
    return LinearSVC(C=cost, random_state=0)


def _balanced_logistic(cost: float) -> Any:
    return LogisticRegression(C=cost, class_weight="balanced", max_iter=300)


def _tf_idf(corpus: Corpus, texts_of: Callable[[Split], list[str]]) -> list[Any]:
    texts = list(map(texts_of, corpus))
    return list(map(_vectoriser().fit(texts[0]).transform, texts))


def text_svm() -> Any:
    return make_pipeline(_vectoriser(), _svm(1))


def _vectoriser() -> Any:
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", sublinear_tf=True),
        TfidfVectorizer(ngram_range=(2, 5), analyzer="char_wb", sublinear_tf=True),
    )


def _best_on_dev(
    corpus: Corpus, features: Sequence[Any], make: Callable[[float], Any], costs: Sequence[float]
) -> float:
    """The test CER, in percent."""
    train, dev, test = zip(features, ([row.label for row in rows] for rows in corpus), strict=True)
    best = max((make(cost).fit(*train) for cost in costs), key=lambda model: model.score(*dev))
    join = vstack if issparse(train[0]) else np.vstack
    return 100 * (1 - best.fit(join([train[0], dev[0]]), train[1] + dev[1]).score(*test))
