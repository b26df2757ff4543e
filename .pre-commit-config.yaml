# `make hooks` installs these. They use the tools in .venv, so they match CI and download nothing.
repos:
  - repo: local
    hooks:
      - id: ruff-format
        name: format
        entry: .venv/bin/ruff format --force-exclude
        language: unsupported
        types_or: [python, jupyter]
      - id: clean
        name: strip what would clutter a notebook's diff
        entry: .venv/bin/python tools/clean_notebooks.py
        language: unsupported
        files: ^nbs/.*\.ipynb$
        require_serial: true
      - id: export
        name: export lib/
        entry: .venv/bin/nbdev-export
        language: unsupported
        files: ^(nbs|lib)/
        pass_filenames: false
      - id: ruff-check
        name: lint
        entry: .venv/bin/ruff check --force-exclude
        language: unsupported
        types_or: [python, jupyter]
