"""A linear SVM and complement naive Bayes on words and word pairs, with extra weight on the subject line."""

import os
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

DATA = Path(os.environ["DATA_DIR"])
SUBMISSION = Path(os.environ["SUBMISSION_DIR"]) / "submission.csv"
SEED = int(os.environ.get("PROCTOR_SEED", "0"))
SUBJECT_WORDS = 10


def opening(text: str) -> str:
    """A post starts with its subject, but nothing marks where the subject ends."""
    return " ".join(text.split()[:SUBJECT_WORDS])


def main() -> None:
    train, test = pd.read_csv(DATA / "train.csv"), pd.read_csv(DATA / "test.csv")
    vectorizer = FeatureUnion(
        [
            ("words", TfidfVectorizer(sublinear_tf=True)),
            ("pairs", TfidfVectorizer(sublinear_tf=True, ngram_range=(2, 2), min_df=2)),
            ("subject", TfidfVectorizer(preprocessor=opening)),
        ],
        transformer_weights={"words": 1.0, "pairs": 0.5, "subject": 0.3},
    )
    known, unknown = vectorizer.fit_transform(train["text"]), vectorizer.transform(test["text"])
    svm = LinearSVC(C=0.5, class_weight="balanced", random_state=SEED).fit(known, train["newsgroup"])
    bayes = ComplementNB(alpha=0.3).fit(known, train["newsgroup"])

    # The two kinds of score have unrelated units, so each is standardised within a post.
    margins, odds = svm.decision_function(unknown), bayes.predict_log_proba(unknown)
    votes = scale(margins, axis=1) + scale(odds, axis=1)
    test[["id"]].assign(newsgroup=svm.classes_[votes.argmax(axis=1)]).to_csv(SUBMISSION, index=False)


if __name__ == "__main__":
    main()
