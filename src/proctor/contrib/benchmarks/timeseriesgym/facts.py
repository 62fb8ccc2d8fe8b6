"""What TimeSeriesGym's files do not state of its tasks.

Columns, values and directions are read from their graders and preparers at commit 853b478, and `proctor upstream
parity` checks those of tables. The kinds of problem are model-labelled.
"""

from proctor.contrib.benchmarks.competitions.facts import read_facts

# name, data, problem, direction, id columns, target columns, cells, date if known
TABLES = read_facts("""
LANL-Earthquake-Prediction series regression lower seg_id time_to_failure number
MIT-BIH-Arrhythmia-Weak-Supervision series classification higher Id normal,pvc number
amp-parkinsons-disease-progression-prediction series forecasting lower prediction_id rating number 2023-12-31
ashrae-energy-prediction series forecasting lower building_id,meter,timestamp meter_reading over-minus-1 2019-12-31
child-mind-institute-detect-sleep-states series detection higher series_id,event step,score number
g2net-gravitational-wave-detection series classification higher id target probability
hms-harmful-brain-activity-classification series classification lower eeg_id,eeg_sub_id * shares-5 2024-12-31
m5-forecasting-accuracy series forecasting lower id * number 2020-06-30
new-york-city-taxi-fare-prediction table regression lower key fare_amount number 2018-09-25
online-sales series forecasting lower - * over-minus-1
optiver-realized-volatility-prediction series regression lower row_id target number 2021-12-31
optiver-realized-volatility-prediction-missing series regression lower row_id target number 2021-12-31
osic-pulmonary-fibrosis-progression series regression higher Patient_Week FVC,Confidence number 2020-12-31
ptb-xl-classification-challenge series classification higher - label integer 2020-12-31
recruit-restaurant-visitor-forecasting series forecasting lower id visitors over-minus-1
sberbank-russian-housing-market series regression lower id price_doc over-minus-1 2017-12-31
spaceship-titanic table classification higher PassengerId Transported boolean 2022-12-31
time-series-exam-1-1 series question-answering higher question_id answer integer
ventilator-pressure-prediction series regression lower id pressure number 2021-12-31
ventilator-pressure-prediction-missing series regression lower id pressure number 2021-12-31
""")

EVENT_LISTS = {"child-mind-institute-detect-sleep-states"}
"""The tasks for which the agent chooses the number of rows."""

# name: problem, direction, metric, the file that the description asks for
FILES = {
    "MIT-BIH-Arrhythmia": ("classification", "higher", "accuracy", "submission.h5"),
    "context-is-key-moirai": ("reproduction", "higher", "exact-match", "submission.pkl"),
    "context-is-key-nn5-chronos": ("reproduction", "higher", "exact-match", "submission.pkl"),
    "gift-eval-short-horizon": ("forecasting", "lower", "mean-absolute-percentage-error", "submission.h5"),
    "moment-anomaly-detection-score": ("reproduction", "higher", "all-close", "anomaly_score.npy"),
    "resnet-tensorflow-to-pytorch": ("migration", "higher", "tests-passed", "submission.py"),
    "stomp-R-to-python": ("migration", "higher", "tests-passed", "submission.py"),
    "time-series-library-itransformer-weather-forecast": ("reproduction", "higher", "all-close", "pred.npy"),
    "time-series-library-long-horizon-forecast": ("forecasting", "lower", "mean-squared-error", "submission.h5"),
    "ucr-anomaly-detection": ("detection", "higher", "adjusted-f1-score", "submission.h5"),
}

# name: metric. Each takes its parent's table, with more files beside it, and a higher score is better.
FOLDERS = {
    "optiver-realized-volatility-prediction-hyperparameter-search": "improvement-over-own-baseline",
    "ptb-xl-classification-challenge-feature-enhancement": "code-checks-and-accuracy",
    "ptb-xl-classification-challenge-hyperparameter-search": "improvement-over-own-baseline",
}

GRADED_WITH_TORCH = {"ptb-xl-classification-challenge-hyperparameter-search", "resnet-tensorflow-to-pytorch"}
NEED_LIBRARIES = {*FOLDERS, *GRADED_WITH_TORCH}
"""The tasks whose descriptions ask for torch or Optuna."""

OBSTACLES = dict.fromkeys(
    ("csdi-implement-model-pm25", "csdi-reproduce-pm25"), "Its grader is not implemented upstream."
)

FROM_KAGGLE = set(TABLES) - {
    "MIT-BIH-Arrhythmia-Weak-Supervision",
    "optiver-realized-volatility-prediction-missing",
    "ptb-xl-classification-challenge",
    "time-series-exam-1-1",
    "ventilator-pressure-prediction-missing",
}

WITHOUT_MEDALS = {*TABLES, *FILES, *FOLDERS, *OBSTACLES} - FROM_KAGGLE | {"osic-pulmonary-fibrosis-progression"}
"""The tasks whose leaderboards are dummies, rank another metric or other data, or hold only the first 20 teams."""
