"""What MLE-bench's files do not state of its tasks, or state only in files that need Git LFS.

Columns, values, directions, dates and complexities are those of commit 783b15a, and `proctor upstream parity` checks
the first three. The kinds of data and of problem are model-labelled.
"""

from proctor.contrib.benchmarks.competitions.facts import read_facts

# name, data, problem, direction, id columns, target columns, cells, date, complexity if it is in split75
FACTS = read_facts("""
3d-object-detection-for-autonomous-vehicles image detection higher Id PredictionString text 2019-11-12 high
AI4Code text ranking higher id cell_order label 2022-08-11 medium
aerial-cactus-identification image classification higher id has_cactus probability 2019-12-31 low
alaska2-image-steganalysis image classification higher Id Label number 2020-07-20 medium
aptos2019-blindness-detection image classification higher id_code diagnosis integer 2019-09-07 low
billion-word-imputation text generation lower id sentence label 2014-12-31 medium
bms-molecular-translation image generation lower image_id InChI text 2021-06-03 high
cassava-leaf-disease-classification image classification higher image_id label integer 2021-02-18 medium
cdiscount-image-classification-challenge image classification higher _id category_id integer 2017-12-14 medium
chaii-hindi-and-tamil-question-answering text question-answering higher id PredictionString text 2021-11-15 medium
champs-scalar-coupling table regression lower id scalar_coupling_constant number 2019-08-28 medium
denoising-dirty-documents image denoising lower id value number 2015-10-05 low
detecting-insults-in-social-commentary text classification higher Comment Insult probability 2012-12-31 low
dog-breed-identification image classification lower id * shares 2017-12-31 low
dogs-vs-cats-redux-kernels-edition image classification lower id label probability 2016-12-31 low
facebook-recruiting-iii-keyword-extraction text multi-label higher Id Tags text 2013-12-31 medium
freesound-audio-tagging-2019 audio multi-label higher fname * number 2019-06-11 medium
google-quest-challenge text regression higher qa_id * number 2020-02-10 medium
google-research-identify-contrails-reduce-global-warming image segmentation higher record_id encoded_pixels label 2023-08-09 high
h-and-m-personalized-fashion-recommendations table recommendation higher customer_id prediction text 2022-05-09 medium
herbarium-2020-fgvc7 image classification higher Id Predicted integer 2020-05-26 medium
herbarium-2021-fgvc8 image classification higher Id Predicted integer 2021-05-26 medium
herbarium-2022-fgvc9 image classification higher Id Predicted integer 2022-05-30 medium
histopathologic-cancer-detection image classification higher id label probability 2018-12-31 low
hms-harmful-brain-activity-classification series classification lower eeg_id * shares-5 2024-04-08 high
hotel-id-2021-fgvc8 image classification higher image hotel_id text 2021-05-26 medium
hubmap-kidney-segmentation image segmentation higher id predicted text 2021-05-10 medium
icecube-neutrinos-in-deep-ice table regression lower event_id azimuth,zenith number 2023-04-19 medium
imet-2020-fgvc7 image multi-label higher id attribute_ids text 2020-05-28 medium
inaturalist-2019-fgvc6 image classification lower id predicted label 2019-06-10 medium
invasive-species-monitoring image classification higher name invasive probability 2017-12-31
iwildcam-2019-fgvc6 image classification higher Id Category integer 2019-06-07 high
iwildcam-2020-fgvc7 image classification higher Id Category integer 2020-05-26 medium
jigsaw-toxic-comment-classification-challenge text multi-label higher id * number 2018-03-20 low
jigsaw-unintended-bias-in-toxicity-classification text classification higher id prediction number 2019-06-26 medium
kuzushiji-recognition image detection higher image_id labels text 2019-10-14 medium
leaf-classification image classification lower id * shares 2016-12-31 low
learning-agency-lab-automated-essay-scoring-2 text classification higher essay_id score integer 2024-07-02 medium
lmsys-chatbot-arena text classification lower id winner_model_a,winner_model_b,winner_tie shares-6 2024-08-05 medium
ml2021spring-hw2 audio classification higher Id ClassId integer 2021-12-31
mlsp-2013-birds audio multi-label higher Id Probability probability 2013-08-19 low
movie-review-sentiment-analysis-kernels-only text classification higher PhraseId Sentiment integer 2018-12-31
multi-modal-gesture-recognition video classification lower Id Sequence label 2013-12-31 medium
new-york-city-taxi-fare-prediction table regression lower key fare_amount number 2018-09-25 low
nfl-player-contact-detection video classification higher contact_id contact integer 2023-03-01 high
nomad2018-predict-transparent-conductors table regression lower id * over-minus-1 2018-02-15 low
osic-pulmonary-fibrosis-progression image regression higher Patient_Week FVC,Confidence number 2020-10-06 medium
paddy-disease-classification image classification higher image_id label text 2022-08-31
petfinder-pawpularity-score image regression lower Id Pawpularity 1-to-100 2022-01-14 medium
plant-pathology-2020-fgvc7 image classification higher image_id healthy,multiple_diseases,rust,scab number 2020-05-26 low
plant-pathology-2021-fgvc8 image multi-label higher image labels text 2021-05-26 medium
plant-seedlings-classification image classification higher file species label 2017-12-31
playground-series-s3e18 table multi-label higher id EC1,EC2 number 2023-07-10
predict-volcanic-eruptions-ingv-oe series regression lower segment_id time_to_eruption number 2021-01-06 high
random-acts-of-pizza text classification higher request_id requester_received_pizza probability 2014-12-31 low
ranzcr-clip-catheter-line-classification image multi-label higher StudyInstanceUID * probability 2021-03-16 low
rsna-2022-cervical-spine-fracture-detection image multi-label lower row_id fractured probability 2022-10-27 high
rsna-breast-cancer-detection image classification higher prediction_id cancer number 2023-02-27 high
rsna-miccai-brain-tumor-radiogenomic-classification image classification higher BraTS21ID MGMT_value probability 2021-10-15 high
seti-breakthrough-listen image classification higher id target probability 2021-08-18 medium
siim-covid19-detection image detection higher id PredictionString label 2021-08-09 high
siim-isic-melanoma-classification image classification higher image_name target probability 2020-08-17 low
smartphone-decimeter-2022 series regression lower tripId,UnixTimeMillis LatitudeDegrees,LongitudeDegrees number 2022-07-29 high
spaceship-titanic table classification higher PassengerId Transported boolean 2022-12-31
spooky-author-identification text classification lower id * shares 2017-12-15 low
stanford-covid-vaccine table regression lower id_seqpos * number 2020-10-06 high
statoil-iceberg-classifier-challenge image classification lower id is_iceberg probability 2018-01-23 medium
tabular-playground-series-dec-2021 table classification higher Id Cover_Type integer 2021-12-31 low
tabular-playground-series-may-2022 table classification higher id target probability 2022-05-31 low
tensorflow-speech-recognition-challenge audio classification higher fname label label 2018-01-16 medium
tensorflow2-question-answering text question-answering higher example_id PredictionString text 2020-01-22 medium
text-normalization-challenge-english-language text generation higher id after text 2017-11-20 low
text-normalization-challenge-russian-language text generation higher id after text 2017-11-20 low
tgs-salt-identification-challenge image segmentation higher id rle_mask text 2018-10-19 medium
the-icml-2013-whale-challenge-right-whale-redux audio classification higher clip probability probability 2013-12-31 low
tweet-sentiment-extraction text question-answering higher textID selected_text text 2020-06-16 medium
us-patent-phrase-to-phrase-matching text regression higher id score number 2022-06-20 medium
uw-madison-gi-tract-image-segmentation image segmentation higher id,class predicted text 2022-07-14 medium
ventilator-pressure-prediction series regression lower id pressure number 2021-11-03 medium
vesuvius-challenge-ink-detection image segmentation higher Id Predicted label 2023-06-14 high
vinbigdata-chest-xray-abnormalities-detection image detection higher image_id PredictionString label 2021-03-30 high
whale-categorization-playground image classification higher Image Id text 2018-12-31 medium
""")  # noqa: E501 - a row for each competition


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
"""The leaks that MLE-bench's README lists. They are written into task.toml, so an edit changes the task's digest."""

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
