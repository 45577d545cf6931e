name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # The runner comes with Maven, Chromium, Helm and Docker Compose.
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - name: Install Redis and promtool
        run: sudo apt-get update && sudo apt-get install --yes redis-server prometheus
      - run: make test

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      COMPOSE_FILE: deploy/compose.yaml
      COMPOSE_PROFILES: http
      DOUSE_HTTP__API_KEY: test
    steps:
      - uses: actions/checkout@v5
      - run: docker compose up --build --wait
      - run: docker compose exec -T worker douse status
      - run: >-
          curl --fail-with-body "http://127.0.0.1:8080/v1/moderate?key=test"
          --json '{"id": "1", "text": "Thank you", "author_id": "u"}'
      - if: failure()
        run: docker compose logs
