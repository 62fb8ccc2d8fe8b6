site_name: Proctor
site_description: Run any AI agent on machine-learning tasks and get a score that others can trust.
site_dir: .cache/site
use_directory_urls: false  # so that the pages also open as files
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the default fonts come from another host
  features: [content.code.copy, navigation.footer, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks: [scripts/manual/mkdocs_hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Guides:
      - guides/run-an-agent.md
      - guides/make-a-task.md
      - guides/check-a-result.md
  - Running:
      - running.md
      - docker.md
      - experiments.md
      - clusters.md
      - settings.md
  - Agents:
      - agents.md
      - built-in-agents.md
      - network.md
      - interactive.md
  - Models:
      - models.md
      - providers.md
      - compatibility.md
      - model-check.md
      - cost.md
      - extra-models.md
      - apis.md
      - translation.md
  - Tasks:
      - catalogue.md
      - tasks.md
      - task-new.md
      - task-check.md
      - variants.md
      - frontier.md
      - generated.md
      - research.md
  - Grading:
      - grading.md
      - programs.md
      - judge.md
  - Results:
      - reports.md
      - viewer.md
      - formats.md
  - Trust:
      - trust.md
      - verify.md
      - audit.md
      - contamination.md
  - Other benchmarks:
      - upstream.md
      - mle-bench.md
      - timeseriesgym.md
      - researchgym.md
  - Look-up:
      - commands.md
      - run-options.md
      - task-toml.md
      - api.md
      - run-folder.md
      - events.md
      - input-limits.md
      - glossary.md
  - The project:
      - extending.md
      - plugins-api.md
      - architecture.md
      - performance.md
      - CONTRIBUTING.md
      - CHANGELOG.md
