site_name: digline-rs
site_description: The regression gate for LLM applications
strict: true
use_directory_urls: false # so that site/index.html also opens as a file
hooks: [scripts/mkdocs_hooks.py]
watch: [python, README.md, CHANGELOG.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would load a script from another site
  navigation_depth: 3
extra_css: [api/style.css]

markdown_extensions:
  - mkdocs-click
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            docstring_style: null
            extensions: [scripts/mkdocs_hooks.py]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - concepts.md
  - Guides:
      - guides/noisy-judge.md
      - guides/changed-prompt.md
      - guides/exit-2.md
      - guides/cost.md
      - guides/monorepo.md
  - Reference:
      - suites.md
      - checks.md
      - cases.md
      - reviewed.md
      - toml.md
      - targets.md
      - providers.md
      - recorder.md
      - running.md
      - daily.md
      - gate.md
      - staleness.md
      - paired-gate.md
      - pytest.md
      - ci.md
      - reading.md
      - report.md
      - viewer.md
      - register.md
      - store.md
      - maintenance.md
      - commands.md
      - python.md
      - mcp.md
      - operator.md
  - API:
      - Command line: api/cli.md
      - api/json.md
      - api/run.md
      - api/core.md
      - api/targets.md
      - api/host.md
  - Project:
      - migrating.md
      - performance.md
      - architecture.md
      - contributing.md
      - changelog.md
