"""The properties by which reports group MLE-bench's tasks, for imported results that come without a checkout.

Dates and complexities are those that `proctor upstream add` reads at commit 783b15a.
"""

from datetime import date

from proctor.contrib.benchmarks.mle_bench.facts import FACTS

# name, date, complexity if it is in split75
_TABLE = """
3d-object-detection-for-autonomous-vehicles 2019-11-12 high
AI4Code 2022-08-11 medium
aerial-cactus-identification 2019-12-31 low
alaska2-image-steganalysis 2020-07-20 medium
aptos2019-blindness-detection 2019-09-07 low
billion-word-imputation 2014-12-31 medium
bms-molecular-translation 2021-06-03 high
cassava-leaf-disease-classification 2021-02-18 medium
cdiscount-image-classification-challenge 2017-12-14 medium
chaii-hindi-and-tamil-question-answering 2021-11-15 medium
champs-scalar-coupling 2019-08-28 medium
denoising-dirty-documents 2015-10-05 low
detecting-insults-in-social-commentary 2012-12-31 low
dog-breed-identification 2017-12-31 low
dogs-vs-cats-redux-kernels-edition 2016-12-31 low
facebook-recruiting-iii-keyword-extraction 2013-12-31 medium
freesound-audio-tagging-2019 2019-06-11 medium
google-quest-challenge 2020-02-10 medium
google-research-identify-contrails-reduce-global-warming 2023-08-09 high
h-and-m-personalized-fashion-recommendations 2022-05-09 medium
herbarium-2020-fgvc7 2020-05-26 medium
herbarium-2021-fgvc8 2021-05-26 medium
herbarium-2022-fgvc9 2022-05-30 medium
histopathologic-cancer-detection 2018-12-31 low
hms-harmful-brain-activity-classification 2024-04-08 high
hotel-id-2021-fgvc8 2021-05-26 medium
hubmap-kidney-segmentation 2021-05-10 medium
icecube-neutrinos-in-deep-ice 2023-04-19 medium
imet-2020-fgvc7 2020-05-28 medium
inaturalist-2019-fgvc6 2019-06-10 medium
invasive-species-monitoring 2017-12-31
iwildcam-2019-fgvc6 2019-06-07 high
iwildcam-2020-fgvc7 2020-05-26 medium
jigsaw-toxic-comment-classification-challenge 2018-03-20 low
jigsaw-unintended-bias-in-toxicity-classification 2019-06-26 medium
kuzushiji-recognition 2019-10-14 medium
leaf-classification 2016-12-31 low
learning-agency-lab-automated-essay-scoring-2 2024-07-02 medium
lmsys-chatbot-arena 2024-08-05 medium
ml2021spring-hw2 2021-12-31
mlsp-2013-birds 2013-08-19 low
movie-review-sentiment-analysis-kernels-only 2018-12-31
multi-modal-gesture-recognition 2013-12-31 medium
new-york-city-taxi-fare-prediction 2018-09-25 low
nfl-player-contact-detection 2023-03-01 high
nomad2018-predict-transparent-conductors 2018-02-15 low
osic-pulmonary-fibrosis-progression 2020-10-06 medium
paddy-disease-classification 2022-08-31
petfinder-pawpularity-score 2022-01-14 medium
plant-pathology-2020-fgvc7 2020-05-26 low
plant-pathology-2021-fgvc8 2021-05-26 medium
plant-seedlings-classification 2017-12-31
playground-series-s3e18 2023-07-10
predict-volcanic-eruptions-ingv-oe 2021-01-06 high
random-acts-of-pizza 2014-12-31 low
ranzcr-clip-catheter-line-classification 2021-03-16 low
rsna-2022-cervical-spine-fracture-detection 2022-10-27 high
rsna-breast-cancer-detection 2023-02-27 high
rsna-miccai-brain-tumor-radiogenomic-classification 2021-10-15 high
seti-breakthrough-listen 2021-08-18 medium
siim-covid19-detection 2021-08-09 high
siim-isic-melanoma-classification 2020-08-17 low
smartphone-decimeter-2022 2022-07-29 high
spaceship-titanic 2022-12-31
spooky-author-identification 2017-12-15 low
stanford-covid-vaccine 2020-10-06 high
statoil-iceberg-classifier-challenge 2018-01-23 medium
tabular-playground-series-dec-2021 2021-12-31 low
tabular-playground-series-may-2022 2022-05-31 low
tensorflow-speech-recognition-challenge 2018-01-16 medium
tensorflow2-question-answering 2020-01-22 medium
text-normalization-challenge-english-language 2017-11-20 low
text-normalization-challenge-russian-language 2017-11-20 low
tgs-salt-identification-challenge 2018-10-19 medium
the-icml-2013-whale-challenge-right-whale-redux 2013-12-31 low
tweet-sentiment-extraction 2020-06-16 medium
us-patent-phrase-to-phrase-matching 2022-06-20 medium
uw-madison-gi-tract-image-segmentation 2022-07-14 medium
ventilator-pressure-prediction 2021-11-03 medium
vesuvius-challenge-ink-detection 2023-06-14 high
vinbigdata-chest-xray-abnormalities-detection 2021-03-30 high
whale-categorization-playground 2018-12-31 medium
"""

_ROWS = {name: rest for name, *rest in map(str.split, _TABLE.strip().splitlines())}


def known_properties(name: str) -> dict[str, object]:
    known: dict[str, object] = {}
    if row := _ROWS.get(name):
        known = dict(zip(("date", "complexity"), (date.fromisoformat(row[0]), *row[1:]), strict=False))
    if facts := FACTS.get(name):
        known |= {"problem_type": facts.problem_type, "modality": facts.modality, "category": facts.category}
    return known


def known_split(split: str) -> list[str]:
    """Returns the competitions of `low`, `medium`, `high` or `split75`. Empty for any other split."""
    return [name for name, row in _ROWS.items() if row[1:] and split in (row[1], "split75")]
