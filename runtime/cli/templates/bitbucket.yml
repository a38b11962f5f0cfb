# Bitbucket runs no pipeline for a pull request from a fork, so no stranger's change meets these variables.
# BITBUCKET_TOKEN is an API token that may write pull requests and read its user; set BITBUCKET_EMAIL with it.
# Add --shadow to comment without blocking, or --approve to approve clean changes.
pipelines:
  pull-requests:
    "**":
      - step:
          name: Palisade
          image: buildpack-deps:trixie-curl
          clone:
            depth: full
          script:
            - ARCHIVE="@ARCHIVE@"
            - |
              @INSTALL@
            - '"$tools/palisade" review --fix --publish'
