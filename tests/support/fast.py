"""The test modules of `make test-fast`. Of their tests it runs those that need no task environment."""

from fnmatch import fnmatch

from support.paths import ROOT

MODULES = """
    golden/test_stored.py
    core/test_decoding.py core/test_masking.py core/test_numerals.py core/test_outputs.py core/test_registry.py
    metrics/* tasks/test_format.py tasks/test_dates.py tasks/test_data_source.py
    agents/test_agent_file.py agents/test_instructions.py
    grading/test_reading.py grading/test_standing.py
    gateway/test_blame.py gateway/test_prices.py network/test_rules.py network/test_research.py
    gateway/test_turn_store.py providers/test_addresses.py providers/test_model_names.py records/test_routing.py
    scaffolds/test_kit_* matrix/test_manual_tables.py
    runner/test_conditions.py runner/test_packing.py experiments/test_design.py
    verification/test_archives.py audits/test_audit.py judge/*
    reports/test_compare.py reports/test_damage.py reports/test_figures.py reports/test_tables.py
    reports/test_gap_closed.py grading/test_gap_closed.py
    authoring/test_new_splits.py authoring/test_refreshing.py
    test_manual.py test_public_docstrings.py cli/test_public_names.py fuzz/*
""".split()  # noqa: SIM905


def is_fast_file(path):
    return any(fnmatch(str(path), str(ROOT / "tests" / pattern)) for pattern in MODULES)
