# The Helm chart links to this file. Rules keep `namespace` and `job`, which tell deployments
# apart, and drop `instance` and `pod`, which change when a monitor moves.
groups:
  - name: priorwatch
    rules:
      # Every threshold stands here. What counts as a shift is set in the monitor itself
      # (`min_effect`, `false_alarm_every`).

      # A backlog must be beyond both: the time to read it at the present rate, and its size.
      - record: priorwatch:threshold:backlog_seconds
        expr: "120"
      - record: priorwatch:threshold:backlog_records
        expr: "1000"
      # Shares of all records read.
      - record: priorwatch:threshold:rejected_share
        expr: "0.01"
      - record: priorwatch:threshold:too_late_share
        expr: "0.001"
      # The share of accepted events that the detectors may miss.
      - record: priorwatch:threshold:untracked_share
        expr: "0.05"
      # How long a window may be overdue, beyond its slide and `lateness`.
      - record: priorwatch:threshold:stall_seconds
        expr: "300"
      # How far one partition's event time may keep the others waiting.
      - record: priorwatch:threshold:held_seconds
        expr: "900"

      - record: monitor:priorwatch_records_read:rate5m
        expr: |
          sum by (namespace, job, monitor) (rate(priorwatch_events_total[5m]))
          + sum by (namespace, job, monitor) (rate(priorwatch_events_filtered_total[5m]))
          + sum by (namespace, job, monitor) (rate(priorwatch_events_rejected_total[5m]))

      # These counters often jump at start-up, before the first scrape, where `increase` cannot see it.
      # A series that is new, or has been reset, counts whole.
      - record: monitor:priorwatch_records_skipped:increase1h
        expr: |
          sum by (namespace, job, monitor) (
            priorwatch_records_skipped_total - last_over_time(priorwatch_records_skipped_total[1h] offset 1h) >= 0
            or priorwatch_records_skipped_total
          )
      - record: monitor:priorwatch_topics_recreated:increase1h
        expr: |
          sum by (namespace, job, monitor) (
            priorwatch_topics_recreated_total - last_over_time(priorwatch_topics_recreated_total[1h] offset 1h) >= 0
            or priorwatch_topics_recreated_total
          )
      - record: monitor:priorwatch_audit_labels:increase1h
        expr: |
          sum by (namespace, job, monitor) (
            priorwatch_audit_labels_total - last_over_time(priorwatch_audit_labels_total[1h] offset 1h) >= 0
            or priorwatch_audit_labels_total
          )
      - record: monitor:priorwatch_audit_rejected:increase1h
        expr: |
          sum by (namespace, job, monitor) (
            priorwatch_audit_rejected_total - last_over_time(priorwatch_audit_rejected_total[1h] offset 1h) >= 0
            or priorwatch_audit_rejected_total
          )

      # No instance reports shifts during a takeover. Holding the last answer for up to five
      # minutes keeps a restart from resolving an alert and firing it again.
      - record: segment:priorwatch_shift_active:held
        expr: |
          max by (namespace, job, monitor, segment, class, kind, direction) (priorwatch_shift_active == 1)
          or (
            segment:priorwatch_shift_active:held
            unless on (namespace, job, monitor) priorwatch_shift_active
            and on (namespace, job, monitor) last_over_time(priorwatch_shift_active{segment="all"}[5m])
          )

      # The two shift alerts have no `for`: the detector has already weighed the evidence.
      - alert: PriorwatchPriorShift
        expr: segment:priorwatch_shift_active:held{kind="prior"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: the share of {{ $labels.class }} is {{ $labels.direction }} in {{ $labels.segment }}"
          description: >-
            {{ $series := printf "{namespace=%q,job=%q,monitor=%q,segment=%q,class=%q}"
            $labels.namespace $labels.job $labels.monitor $labels.segment $labels.class -}}
            The trend is
            {{ with printf "priorwatch_trend%s" $series | query }}{{ first . | value | humanizePercentage }}{{ else }}unknown{{ end }};
            the baseline is
            {{ with printf "priorwatch_baseline%s" $series | query }}{{ first . | value | humanizePercentage }}{{ else }}unknown{{ end }}.
          runbook: docs/runbook.md#priorwatchpriorshift

      - alert: PriorwatchScoresChanged
        expr: segment:priorwatch_shift_active:held{kind="scores"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: no class mix explains the scores in {{ $labels.segment }}"
          runbook: docs/runbook.md#priorwatchscoreschanged

      - alert: PriorwatchNoData
        expr: sum by (namespace, job, monitor) (rate(priorwatch_events_total[5m])) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: no event is being accepted"
          runbook: docs/runbook.md#priorwatchnodata

      - alert: PriorwatchFallingBehind
        expr: |
          sum by (namespace, job, monitor) (priorwatch_consumer_lag_records)
            > scalar(priorwatch:threshold:backlog_records)
            > monitor:priorwatch_records_read:rate5m * scalar(priorwatch:threshold:backlog_seconds)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: {{ $value | humanize }} records wait to be read"
          runbook: docs/runbook.md#priorwatchfallingbehind

      - alert: PriorwatchEventsRejected
        expr: |
          sum by (namespace, job, monitor) (rate(priorwatch_events_rejected_total{reason!="too_late"}[5m]))
            / monitor:priorwatch_records_read:rate5m
            > scalar(priorwatch:threshold:rejected_share)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: {{ $value | humanizePercentage }} of records are rejected"
          runbook: docs/runbook.md#priorwatcheventsrejected

      - alert: PriorwatchEventsTooLate
        expr: |
          sum by (namespace, job, monitor) (rate(priorwatch_events_rejected_total{reason="too_late"}[5m]))
            / monitor:priorwatch_records_read:rate5m
            > scalar(priorwatch:threshold:too_late_share)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: {{ $value | humanizePercentage }} of records come too late to count"
          runbook: docs/runbook.md#priorwatcheventstoolate

      - alert: PriorwatchInputLost
        expr: monitor:priorwatch_records_skipped:increase1h > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: input records were deleted unread, or could not be read"
          runbook: docs/runbook.md#priorwatchinputlost

      - alert: PriorwatchTopicRecreated
        expr: monitor:priorwatch_topics_recreated:increase1h > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: a topic was made again, and is read from its start"
          runbook: docs/runbook.md#priorwatchtopicrecreated

      - alert: PriorwatchEventsLost
        expr: max by (namespace, job, monitor) (increase(priorwatch_events_lost_total[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: accepted events are in no window"
          runbook: docs/runbook.md#priorwatcheventslost

      # The wait for a source that has become late takes a while to learn.
      - alert: PriorwatchDetectorsMissEvents
        expr: |
          max by (namespace, job, monitor) (rate(priorwatch_events_untracked_total[15m]))
            / sum by (namespace, job, monitor) (rate(priorwatch_events_total[15m]))
            > scalar(priorwatch:threshold:untracked_share)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: {{ $value | humanizePercentage }} of events come too late for the detectors"
          runbook: docs/runbook.md#priorwatchdetectorsmissevents

      - alert: PriorwatchFrontierStalled
        expr: |
          time() - max by (namespace, job, monitor) (priorwatch_frontier_moved_timestamp_seconds)
            > max by (namespace, job, monitor) (priorwatch_publish_interval_seconds) + scalar(priorwatch:threshold:stall_seconds)
          and sum by (namespace, job, monitor) (rate(priorwatch_events_total[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.monitor }}: events arrive, but event time stands still"
          runbook: docs/runbook.md#priorwatchfrontierstalled

      - alert: PriorwatchPartitionBehind
        expr: |
          max by (namespace, job, monitor) (priorwatch_frontier_held_seconds) > scalar(priorwatch:threshold:held_seconds)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: one partition delays all windows and alerts by {{ $value | humanizeDuration }}"
          runbook: docs/runbook.md#priorwatchpartitionbehind

      - alert: PriorwatchNotPublishing
        expr: |
          max by (namespace, job, monitor) (priorwatch_unpublished_seconds - priorwatch_publish_interval_seconds)
            > scalar(priorwatch:threshold:stall_seconds)
          and sum by (namespace, job, monitor) (rate(priorwatch_events_total[5m])) > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.monitor }}: events arrive, but no window is published"
          runbook: docs/runbook.md#priorwatchnotpublishing

      # They also disagree for as long as a rolling change takes.
      - alert: PriorwatchSettingsDisagree
        expr: max by (namespace, job, monitor) (priorwatch_settings_disagree) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: its instances count different events"
          runbook: docs/runbook.md#priorwatchsettingsdisagree

      - alert: PriorwatchAuditLabelsRejected
        expr: |
          monitor:priorwatch_audit_rejected:increase1h
            / (monitor:priorwatch_audit_rejected:increase1h + monitor:priorwatch_audit_labels:increase1h)
            > scalar(priorwatch:threshold:rejected_share)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: {{ $value | humanizePercentage }} of audit labels are rejected"
          runbook: docs/runbook.md#priorwatchauditlabelsrejected

      - alert: PriorwatchUnknownVersion
        expr: max by (namespace, job, monitor) (priorwatch_unknown_versions) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: a model version has events and no reference"
          runbook: docs/runbook.md#priorwatchunknownversion

      - alert: PriorwatchScoresMisread
        expr: max by (namespace, job, monitor) (priorwatch_flag{segment="all", flag="misread"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: the events are probably read wrongly"
          runbook: docs/runbook.md#priorwatchscoresmisread

      - alert: PriorwatchReferenceBiased
        expr: max by (namespace, job, monitor) (priorwatch_flag{segment="all", flag="biased_reference"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: the reference looks drawn by score, and has no weights"
          runbook: docs/runbook.md#priorwatchreferencebiased

      - alert: PriorwatchReferenceBroken
        expr: max by (namespace, job, monitor) (priorwatch_reference_broken) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.monitor }}: the changed reference cannot be used"
          runbook: docs/runbook.md#priorwatchreferencebroken

      - alert: PriorwatchNotEstimating
        expr: max by (namespace, job, monitor) (priorwatch_estimating) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.monitor }}: no instance is estimating"
          runbook: docs/runbook.md#priorwatchnotestimating

      - alert: PriorwatchMonitorFailed
        expr: max by (namespace, job, monitor) (priorwatch_monitor_failed) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.monitor }}: the monitor has stopped and will not retry"
          runbook: docs/runbook.md#priorwatchmonitorfailed

      # With no instance left, the series that the other rules read are gone too.
      - alert: PriorwatchDown
        expr: |
          max by (namespace, job) (up{job=~".*priorwatch.*"}) == 0
          or absent(up{job=~".*priorwatch.*"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No instance of priorwatch answers Prometheus
          runbook: docs/runbook.md#priorwatchdown

      # `absent` above sees only the loss of every deployment that shares these rules.
      - alert: PriorwatchDeploymentGone
        expr: |
          group by (namespace, job) (last_over_time(up{job=~".*priorwatch.*"}[1d]))
          unless group by (namespace, job) (up{job=~".*priorwatch.*"})
          and on () group(up{job=~".*priorwatch.*"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No instance of {{ $labels.job }} is listed any more"
          runbook: docs/runbook.md#priorwatchdeploymentgone
