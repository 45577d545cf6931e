groups:
  - name: douse
    rules:
      - alert: DouseWorkersGone
        expr: count by (job) (max_over_time(douse_lag[1d])) unless count by (job) (douse_lag)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is running. Comments wait in Kafka.

      - alert: DouseStalled
        expr: >-
          sum by (job, instance) (douse_lag) > 0
          unless sum by (job, instance) (rate(douse_stage_seconds_count{stage="publish"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker has comments waiting, and publishes nothing.

      - alert: DouseWaiting
        expr: max by (job, service) (douse_waiting) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Workers are waiting for {{ $labels.service }}. Their logs say why.

      - alert: DouseVerdictsLate
        expr: histogram_quantile(0.99, sum by (job, le) (rate(douse_delay_seconds_bucket[5m]))) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of verdicts take more than a minute. Add workers or partitions.

      - alert: DouseDegraded
        expr: sum by (job, part) (rate(douse_degraded_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Verdicts are being given without the {{ $labels.part }}.

      - alert: DouseShedding
        expr: max by (job) (max_over_time(douse_shedding[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Workers cannot keep up, so a cheaper model gives some verdicts. Add workers or partitions.

      - alert: DouseDeadLetters
        expr: sum by (job) (increase(douse_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some records got no verdict. Fix the cause in their headers, then run douse redrive.

      # A reset often comes at start-up, before the first scrape, where increase() cannot see it.
      - alert: DouseRecordsLost
        expr: >-
          sum by (job, topic, cause) (
            douse_offset_resets_total > douse_offset_resets_total offset 15m
            or (douse_offset_resets_total unless douse_offset_resets_total offset 15m)
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Records of {{ $labels.topic }} may have gone unread ({{ $labels.cause }}). See the log, or douse status.

      - alert: DouseBlocksSurge
        expr: >-
          sum by (job) (increase(douse_comments_total{action="block"}[15m]))
          > 100 + 0.25 * sum by (job) (increase(douse_comments_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of comments are blocked. It is a raid, or a bad threshold or model.

      - alert: DouseRulesStale
        expr: max by (job) (douse_rules_stale) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The rules file has a mistake, which the logs name. Old rules apply, and a restart will fail.

      - alert: DouseHttpRefusing
        expr: >-
          sum by (job, route) (rate(douse_http_requests_total{route=~"/v1.*", status=~"400|408|409|413"}[5m]))
          > 0.25 * sum by (job, route) (rate(douse_http_requests_total{route=~"/v1.*"}[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over a quarter of calls to {{ $labels.route }} are refused. Check the client's language and attributes.

      - alert: DouseHttpFailing
        expr: >-
          sum by (job) (rate(douse_http_requests_total{route=~"/v1.*", status=~"401|429|5.."}[5m]))
          > 0.01 * sum by (job) (rate(douse_http_requests_total{route=~"/v1.*"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of HTTP calls fail. Their clients may be publishing comments unchecked.

      # Every server reports the whole desk, so these take the maximum.
      - alert: DouseDeskBacklog
        expr: max by (job) (douse_desk_oldest_seconds) > 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A comment has waited over a day for a moderator.

      - alert: DouseDeskDropping
        expr: max by (job, cause) (douse_desk_dropped) > 0
        labels: {severity: warning}
        annotations:
          summary: Since yesterday, comments have left the desk's queue unseen, by {{ $labels.cause }}.

      - alert: DouseRulingsStuck
        expr: max by (job) (douse_desk_undelivered_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Moderators' rulings are waiting in Redis. The server's log says why.

      - alert: DouseOverturnsRising
        expr: >-
          max by (job, kind, name) (douse_desk_rulings{period="recent", decision="pardon"})
          / (sum by (job, kind, name) (max without (instance, pod) (douse_desk_rulings{period="recent"})) >= 30)
          > 0.2 + max by (job, kind, name) (douse_desk_rulings{period="earlier", decision="pardon"})
          / (sum by (job, kind, name) (max without (instance, pod) (douse_desk_rulings{period="earlier"})) >= 30)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Moderators pardon much more of what the {{ $labels.kind }} {{ $labels.name }} flags than they did.
