# These need `palisade` on the path.
- id: palisade
  name: Palisade's review of what is staged
  entry: palisade review --staged
  language: system
  pass_filenames: false
  always_run: true
- id: palisade-rules
  name: Palisade's credential and codex rules, with no model
  entry: palisade review --staged --no-model
  language: system
  pass_filenames: false
  always_run: true
