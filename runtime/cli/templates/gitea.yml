# A fork gets no secrets and no token that writes, so for it only rules run, and the job's log has the result.
name: Palisade

on:
  pull_request:
    types: [opened, synchronize, reopened]

permissions:
  contents: read
  pull-requests: write

env:
  ARCHIVE: @ARCHIVE@

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install Palisade
        run: |
          @INSTALL@
          echo "$tools" >> "$GITHUB_PATH"
      # Add --shadow to comment without blocking, or --approve to approve clean changes.
      - run: palisade review --fix --publish
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # "Break glass" needs the token of an account that administers this repository.
          GITEA_TOKEN: ${{ secrets.PALISADE_TOKEN || github.token }}
