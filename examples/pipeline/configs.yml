# For GitHub Actions, as .github/workflows/configs.yml. The runner needs rollcall and a route to the server.
name: configs
on:
  pull_request:
    paths: ["configs/**"]
  push:
    branches: [main]
    paths: ["configs/**"]
permissions:
  contents: read
env:
  ROLLCALL_SERVER: ${{ vars.ROLLCALL_SERVER }}
jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: rollcall config apply configs --tree --prune --check
        env:
          ROLLCALL_USERNAME: ci-check
          ROLLCALL_PASSWORD: ${{ secrets.ROLLCALL_CHECK_PASSWORD }}
  apply:
    if: github.event_name == 'push'
    runs-on: self-hosted
    environment: production
    concurrency: configs
    steps:
      - uses: actions/checkout@v4
      - run: rollcall config apply configs --tree --prune -m "$GITHUB_SHA"
        env:
          ROLLCALL_USERNAME: ci-apply
          ROLLCALL_PASSWORD: ${{ secrets.ROLLCALL_APPLY_PASSWORD }}
