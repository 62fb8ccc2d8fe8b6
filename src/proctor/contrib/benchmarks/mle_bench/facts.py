"""What MLE-bench's files do not state of its tasks, or state only in files that need Git LFS.

Columns, values and directions are read from their graders at commit 783b15a, and `proctor upstream parity` checks
them. The kinds of data and of problem are model-labelled.
"""

from dataclasses import dataclass
from typing import Any

from proctor.metrics.metric import Direction


@dataclass(frozen=True)
class CompetitionFacts:
    modality: str
    problem_type: str
    direction: Direction
    id: list[str]
    targets: list[str]
    """Empty for all the other columns of the sample."""
    cells: dict[str, Any]

    @property
    def category(self) -> str:
        """Stands in for MLE-bench's own category, which needs Git LFS."""
        return f"{self.modality} {self.problem_type}"


_PROBABILITY = {"values": "number", "least": 0, "most": 1}
_CELLS: dict[str, dict[str, Any]] = {
    **{values: {"values": values} for values in ("number", "integer", "boolean", "label", "text")},
    "probability": _PROBABILITY,
    "shares": _PROBABILITY | {"sum_within": 1.1e-5},
    "shares-5": _PROBABILITY | {"sum_within": 5e-6},
    "shares-6": _PROBABILITY | {"sum_within": 5e-7},
    "1-to-100": {"values": "number", "least": 1, "most": 100},
    "over-minus-1": {"values": "number", "least": -1 + 2**-53},
}

# name, data, problem, direction, id columns, target columns, cells
_TABLE = """
3d-object-detection-for-autonomous-vehicles image detection higher Id PredictionString text
AI4Code text ranking higher id cell_order label
aerial-cactus-identification image classification higher id has_cactus probability
alaska2-image-steganalysis image classification higher Id Label number
aptos2019-blindness-detection image classification higher id_code diagnosis integer
billion-word-imputation text generation lower id sentence label
bms-molecular-translation image generation lower image_id InChI text
cassava-leaf-disease-classification image classification higher image_id label integer
cdiscount-image-classification-challenge image classification higher _id category_id integer
chaii-hindi-and-tamil-question-answering text question-answering higher id PredictionString text
champs-scalar-coupling table regression lower id scalar_coupling_constant number
denoising-dirty-documents image denoising lower id value number
detecting-insults-in-social-commentary text classification higher Comment Insult probability
dog-breed-identification image classification lower id * shares
dogs-vs-cats-redux-kernels-edition image classification lower id label probability
facebook-recruiting-iii-keyword-extraction text multi-label higher Id Tags text
freesound-audio-tagging-2019 audio multi-label higher fname * number
google-quest-challenge text regression higher qa_id * number
google-research-identify-contrails-reduce-global-warming image segmentation higher record_id encoded_pixels label
h-and-m-personalized-fashion-recommendations table recommendation higher customer_id prediction text
herbarium-2020-fgvc7 image classification higher Id Predicted integer
herbarium-2021-fgvc8 image classification higher Id Predicted integer
herbarium-2022-fgvc9 image classification higher Id Predicted integer
histopathologic-cancer-detection image classification higher id label probability
hms-harmful-brain-activity-classification series classification lower eeg_id * shares-5
hotel-id-2021-fgvc8 image classification higher image hotel_id text
hubmap-kidney-segmentation image segmentation higher id predicted text
icecube-neutrinos-in-deep-ice table regression lower event_id azimuth,zenith number
imet-2020-fgvc7 image multi-label higher id attribute_ids text
inaturalist-2019-fgvc6 image classification lower id predicted label
invasive-species-monitoring image classification higher name invasive probability
iwildcam-2019-fgvc6 image classification higher Id Category integer
iwildcam-2020-fgvc7 image classification higher Id Category integer
jigsaw-toxic-comment-classification-challenge text multi-label higher id * number
jigsaw-unintended-bias-in-toxicity-classification text classification higher id prediction number
kuzushiji-recognition image detection higher image_id labels text
leaf-classification image classification lower id * shares
learning-agency-lab-automated-essay-scoring-2 text classification higher essay_id score integer
lmsys-chatbot-arena text classification lower id winner_model_a,winner_model_b,winner_tie shares-6
ml2021spring-hw2 audio classification higher Id ClassId integer
mlsp-2013-birds audio multi-label higher Id Probability probability
movie-review-sentiment-analysis-kernels-only text classification higher PhraseId Sentiment integer
multi-modal-gesture-recognition video classification lower Id Sequence label
new-york-city-taxi-fare-prediction table regression lower key fare_amount number
nfl-player-contact-detection video classification higher contact_id contact integer
nomad2018-predict-transparent-conductors table regression lower id * over-minus-1
osic-pulmonary-fibrosis-progression image regression higher Patient_Week FVC,Confidence number
paddy-disease-classification image classification higher image_id label text
petfinder-pawpularity-score image regression lower Id Pawpularity 1-to-100
plant-pathology-2020-fgvc7 image classification higher image_id healthy,multiple_diseases,rust,scab number
plant-pathology-2021-fgvc8 image multi-label higher image labels text
plant-seedlings-classification image classification higher file species label
playground-series-s3e18 table multi-label higher id EC1,EC2 number
predict-volcanic-eruptions-ingv-oe series regression lower segment_id time_to_eruption number
random-acts-of-pizza text classification higher request_id requester_received_pizza probability
ranzcr-clip-catheter-line-classification image multi-label higher StudyInstanceUID * probability
rsna-2022-cervical-spine-fracture-detection image multi-label lower row_id fractured probability
rsna-breast-cancer-detection image classification higher prediction_id cancer number
rsna-miccai-brain-tumor-radiogenomic-classification image classification higher BraTS21ID MGMT_value probability
seti-breakthrough-listen image classification higher id target probability
siim-covid19-detection image detection higher id PredictionString label
siim-isic-melanoma-classification image classification higher image_name target probability
smartphone-decimeter-2022 series regression lower tripId,UnixTimeMillis LatitudeDegrees,LongitudeDegrees number
spaceship-titanic table classification higher PassengerId Transported boolean
spooky-author-identification text classification lower id * shares
stanford-covid-vaccine table regression lower id_seqpos * number
statoil-iceberg-classifier-challenge image classification lower id is_iceberg probability
tabular-playground-series-dec-2021 table classification higher Id Cover_Type integer
tabular-playground-series-may-2022 table classification higher id target probability
tensorflow-speech-recognition-challenge audio classification higher fname label label
tensorflow2-question-answering text question-answering higher example_id PredictionString text
text-normalization-challenge-english-language text generation higher id after text
text-normalization-challenge-russian-language text generation higher id after text
tgs-salt-identification-challenge image segmentation higher id rle_mask text
the-icml-2013-whale-challenge-right-whale-redux audio classification higher clip probability probability
tweet-sentiment-extraction text question-answering higher textID selected_text text
us-patent-phrase-to-phrase-matching text regression higher id score number
uw-madison-gi-tract-image-segmentation image segmentation higher id,class predicted text
ventilator-pressure-prediction series regression lower id pressure number
vesuvius-challenge-ink-detection image segmentation higher Id Predicted label
vinbigdata-chest-xray-abnormalities-detection image detection higher image_id PredictionString label
whale-categorization-playground image classification higher Image Id text
"""


def _facts(modality: str, problem: str, direction: str, ids: str, targets: str, cells: str) -> CompetitionFacts:
    columns = [] if targets == "*" else targets.split(",")
    better: Direction = "higher" if direction == "higher" else "lower"
    return CompetitionFacts(modality, problem, better, [] if ids == "-" else ids.split(","), columns, _CELLS[cells])


def read_facts(table: str) -> dict[str, CompetitionFacts]:
    return {name: _facts(*rest) for name, *rest in map(str.split, table.strip().splitlines())}


FACTS = read_facts(_TABLE)

METRIC_NAMES = {
    "multi-modal-gesture-recognition": "levenshtein-distance",
    "stanford-covid-vaccine": "mean-column-wise-rmse",
    "ventilator-pressure-prediction": "mean-absolute-error",
}
"""Where config.yaml names another metric than the grader computes. The agent is told the name."""

LEAKS = {
    "hubmap-kidney-segmentation": "The public JSON file of each test image gives its mask away.",
    "multi-modal-gesture-recognition": "The public .mat files of the test set hold its labels.",
    "random-acts-of-pizza": "The public field giver_username_if_known gives the outcome away.",
    "smartphone-decimeter-2022": "The public span_log.nmea files of the test set give the positions away.",
}
"""Those that their README admits. They are written into task.toml, so an edit changes the task's digest."""

_CROWDED = "Its leaderboard's best and median scores are almost equal, so a medal says little."
KNOWN_ISSUES = {
    "champs-scalar-coupling": "The structures of the test molecules are left out of the public data.",
    "dog-breed-identification": (
        "Its images are from the public Stanford Dogs set, so a download or a pretrained model can leak labels."
    ),
    "icecube-neutrinos-in-deep-ice": "Its prepared files do not match MLE-bench's checksums.",
    "jigsaw-toxic-comment-classification-challenge": _CROWDED,
    "ranzcr-clip-catheter-line-classification": "Its sample submission lacks some of the competition's columns.",
    "tabular-playground-series-dec-2021": _CROWDED,
    "tabular-playground-series-may-2022": _CROWDED,
    "tensorflow-speech-recognition-challenge": (
        "Its test set has far more labels than the competition's, and shares speakers with the training set."
    ),
}
"""The other faults that their README lists, and that of dog-breed, from their issue tracker. No digest covers these."""

PREPARED_WITH_TENSORFLOW = ("cassava-leaf-disease-classification", "siim-isic-melanoma-classification")
