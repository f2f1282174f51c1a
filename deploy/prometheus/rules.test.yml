# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a prior shift fires at once, outlasts a takeover, and resolves
    interval: 1m
    input_series:
      - series: priorwatch_shift_active{instance="a",monitor="mail",segment="all",class="spam",kind="prior",direction="up"}
        values: 0 1 1 stale
      - series: priorwatch_shift_active{instance="b",monitor="mail",segment="all",class="spam",kind="prior",direction="up"}
        values: _ _ _ _ _ 1 0
      - series: priorwatch_trend{instance="a",monitor="mail",segment="all",class="spam"}
        values: 0.05 0.121 0.121 stale
      - series: priorwatch_baseline{instance="a",monitor="mail",segment="all",class="spam"}
        values: 0.052 0.052 0.052 stale
    alert_rule_test:
      - {alertname: PriorwatchPriorShift, eval_time: 0m}
      - alertname: PriorwatchPriorShift
        eval_time: 1m
        exp_alerts:
          - exp_labels: &shift {severity: warning, monitor: mail, segment: all, class: spam, kind: prior, direction: up}
            exp_annotations:
              summary: "mail: the share of spam is up in all"
              description: The trend is 12.1%; the baseline is 5.2%.
              runbook: docs/runbook.md#priorwatchpriorshift
      - {alertname: PriorwatchScoresChanged, eval_time: 1m}
      - alertname: PriorwatchPriorShift
        eval_time: 4m
        exp_alerts:
          - exp_labels: *shift
            exp_annotations:
              summary: "mail: the share of spam is up in all"
              description: The trend is unknown; the baseline is unknown.
              runbook: docs/runbook.md#priorwatchpriorshift
      - {alertname: PriorwatchPriorShift, eval_time: 6m}

  - name: a segment's shift resolves when its series goes, and a takeover does not bring it back
    interval: 1m
    input_series:
      - series: priorwatch_shift_active{monitor="mail",segment="all",kind="scores"}
        values: 0 0 0 stale
      - series: priorwatch_shift_active{monitor="mail",segment="region=\"eu\"",class="spam",kind="prior",direction="down"}
        values: 1 stale
      - series: priorwatch_trend{monitor="mail",segment="region=\"eu\"",class="spam"}
        values: "0.01"
    alert_rule_test:
      - alertname: PriorwatchPriorShift
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail, segment: region="eu", class: spam, kind: prior, direction: down}
            exp_annotations:
              summary: 'mail: the share of spam is down in region="eu"'
              description: The trend is 1%; the baseline is unknown.
              runbook: docs/runbook.md#priorwatchpriorshift
      - {alertname: PriorwatchPriorShift, eval_time: 1m}
      - {alertname: PriorwatchPriorShift, eval_time: 3m}

  - name: changed scores fire, and end after the monitor is removed
    interval: 1m
    input_series:
      - series: priorwatch_shift_active{monitor="mail",segment="all",kind="scores"}
        values: 0 1 stale
    alert_rule_test:
      - {alertname: PriorwatchScoresChanged, eval_time: 0m}
      - alertname: PriorwatchScoresChanged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail, segment: all, kind: scores}
            exp_annotations:
              summary: "mail: no class mix explains the scores in all"
              runbook: docs/runbook.md#priorwatchscoreschanged
      - {alertname: PriorwatchPriorShift, eval_time: 1m}
      - {alertname: PriorwatchScoresChanged, eval_time: 7m}

  - name: no data needs every instance to be quiet
    interval: 1m
    input_series:
      - {series: 'priorwatch_events_total{instance="a",monitor="mail"}', values: 0+600x20 12000x20}
      - {series: 'priorwatch_events_total{instance="b",monitor="mail"}', values: 0x40}
    alert_rule_test:
      - {alertname: PriorwatchNoData, eval_time: 30m}
      - alertname: PriorwatchNoData
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: no event is being accepted"
              runbook: docs/runbook.md#priorwatchnodata

  - name: a backlog is judged by the rate at which it is read
    interval: 1m
    input_series:
      - {series: 'priorwatch_consumer_lag_records{monitor="stuck"}', values: 50000x20}
      - {series: 'priorwatch_events_total{monitor="stuck"}', values: 0x20}
      - {series: 'priorwatch_events_filtered_total{monitor="stuck"}', values: 0x20}
      - {series: 'priorwatch_events_rejected_total{monitor="stuck"}', values: 0x20}
      - {series: 'priorwatch_consumer_lag_records{monitor="fast"}', values: 50000x20}
      - {series: 'priorwatch_events_total{monitor="fast"}', values: 0+60x20}
      - {series: 'priorwatch_events_filtered_total{monitor="fast"}', values: 0+600000x20}
      - {series: 'priorwatch_events_rejected_total{monitor="fast"}', values: 0x20}
      - {series: 'priorwatch_consumer_lag_records{monitor="quiet"}', values: 3x20}
      - {series: 'priorwatch_events_total{monitor="quiet"}', values: 0x20}
      - {series: 'priorwatch_events_filtered_total{monitor="quiet"}', values: 0x20}
      - {series: 'priorwatch_events_rejected_total{monitor="quiet"}', values: 0x20}
    alert_rule_test:
      - {alertname: PriorwatchFallingBehind, eval_time: 9m}
      - alertname: PriorwatchFallingBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: stuck}
            exp_annotations:
              summary: "stuck: 50k records wait to be read"
              runbook: docs/runbook.md#priorwatchfallingbehind

  - name: rejected and too-late records have a threshold each
    interval: 1m
    input_series:
      - {series: 'priorwatch_events_total{monitor="garbled"}', values: 0+9000x20}
      - {series: 'priorwatch_events_filtered_total{monitor="garbled"}', values: 0x20}
      - {series: 'priorwatch_events_rejected_total{monitor="garbled",reason="undecodable"}', values: 0+600x20}
      - {series: 'priorwatch_events_rejected_total{monitor="garbled",reason="bad_sum"}', values: 0+399x20}
      - {series: 'priorwatch_events_rejected_total{monitor="garbled",reason="too_late"}', values: 0+1x20}
      - {series: 'priorwatch_events_total{monitor="tardy"}', values: 0+9450x20}
      - {series: 'priorwatch_events_filtered_total{monitor="tardy"}', values: 0x20}
      - {series: 'priorwatch_events_rejected_total{monitor="tardy",reason="undecodable"}', values: 0+50x20}
      - {series: 'priorwatch_events_rejected_total{monitor="tardy",reason="too_late"}', values: 0+500x20}
    alert_rule_test:
      - {alertname: PriorwatchEventsRejected, eval_time: 9m}
      - {alertname: PriorwatchEventsTooLate, eval_time: 9m}
      - alertname: PriorwatchEventsRejected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: garbled}
            exp_annotations:
              summary: "garbled: 9.99% of records are rejected"
              runbook: docs/runbook.md#priorwatcheventsrejected
      - alertname: PriorwatchEventsTooLate
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: tardy}
            exp_annotations:
              summary: "tardy: 5% of records come too late to count"
              runbook: docs/runbook.md#priorwatcheventstoolate

  - name: lost input fires for an hour, even if it was lost before the first scrape
    interval: 1m
    input_series:
      - {series: 'priorwatch_records_skipped_total{monitor="early"}', values: 700x140}
      - {series: 'priorwatch_records_skipped_total{monitor="later"}', values: 0x70 700x70}
    alert_rule_test:
      - alertname: PriorwatchInputLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: early}
            exp_annotations:
              summary: "early: input records were deleted unread, or could not be read"
              runbook: docs/runbook.md#priorwatchinputlost
      - alertname: PriorwatchInputLost
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: later}
            exp_annotations:
              summary: "later: input records were deleted unread, or could not be read"
              runbook: docs/runbook.md#priorwatchinputlost
      - {alertname: PriorwatchInputLost, eval_time: 135m}

  - name: a reference that is broken only while it is copied does not fire
    interval: 1m
    input_series:
      - {series: 'priorwatch_reference_broken{monitor="mail"}', values: 1 0 1x10}
    alert_rule_test:
      - {alertname: PriorwatchReferenceBroken, eval_time: 6m}
      - alertname: PriorwatchReferenceBroken
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: the changed reference cannot be used"
              runbook: docs/runbook.md#priorwatchreferencebroken

  - name: a standby or a takeover does not fire, and another deployment does not hide a gap
    interval: 1m
    input_series:
      - {series: 'priorwatch_estimating{namespace="live",pod="a",monitor="mail"}', values: 1 0x20}
      - {series: 'priorwatch_estimating{namespace="live",pod="b",monitor="mail"}', values: 0 0 0 1x6 0x10}
      - {series: 'priorwatch_estimating{namespace="staging",pod="c",monitor="mail"}', values: 1x20}
    alert_rule_test:
      - {alertname: PriorwatchNotEstimating, eval_time: 2m}
      - {alertname: PriorwatchNotEstimating, eval_time: 9m}
      - alertname: PriorwatchNotEstimating
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: live, monitor: mail}
            exp_annotations:
              summary: "mail: no instance is estimating"
              runbook: docs/runbook.md#priorwatchnotestimating

  - name: a monitor that failed on any instance fires at once
    interval: 1m
    input_series:
      - {series: 'priorwatch_monitor_failed{instance="a",monitor="mail"}', values: 0 0}
      - {series: 'priorwatch_monitor_failed{instance="b",monitor="mail"}', values: 0 1}
    alert_rule_test:
      - {alertname: PriorwatchMonitorFailed, eval_time: 0m}
      - alertname: PriorwatchMonitorFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, monitor: mail}
            exp_annotations:
              summary: "mail: the monitor has stopped and will not retry"
              runbook: docs/runbook.md#priorwatchmonitorfailed

  - name: down means that every instance is unreachable, or that none is listed
    interval: 1m
    input_series:
      - {series: 'up{job="priorwatch",instance="a"}', values: 0x20 stale}
      - {series: 'up{job="priorwatch",instance="b"}', values: 1x9 0x10 stale}
    alert_rule_test:
      - {alertname: PriorwatchDown, eval_time: 9m}
      - alertname: PriorwatchDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: priorwatch}
            exp_annotations: &down
              summary: No instance of priorwatch answers Prometheus
              runbook: docs/runbook.md#priorwatchdown
      - alertname: PriorwatchDown
        eval_time: 27m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *down}

  - name: a topic that was made again while the monitor was stopped fires for an hour
    interval: 1m
    input_series:
      - {series: 'priorwatch_topics_recreated_total{monitor="mail"}', values: 1x70}
      - {series: 'priorwatch_topics_recreated_total{monitor="other"}', values: 0x70}
    alert_rule_test:
      - alertname: PriorwatchTopicRecreated
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: a topic was made again, and is read from its start"
              runbook: docs/runbook.md#priorwatchtopicrecreated
      - {alertname: PriorwatchTopicRecreated, eval_time: 65m}

  - name: lost events fire, and a stored total that moves to another instance does not
    interval: 1m
    input_series:
      - {series: 'priorwatch_events_lost_total{monitor="mail",instance="a"}', values: 40x4 stale}
      - {series: 'priorwatch_events_lost_total{monitor="mail",instance="b"}', values: _x5 40x4 45x70}
    alert_rule_test:
      - {alertname: PriorwatchEventsLost, eval_time: 8m}
      - alertname: PriorwatchEventsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: accepted events are in no window"
              runbook: docs/runbook.md#priorwatcheventslost
      - {alertname: PriorwatchEventsLost, eval_time: 75m}

  - name: detectors that keep missing a source fire, and those that miss a trickle or learn to wait do not
    interval: 1m
    input_series:
      - {series: 'priorwatch_events_total{monitor="mail"}', values: 0+900x40}
      - {series: 'priorwatch_events_total{monitor="trickle"}', values: 0+900x40}
      - {series: 'priorwatch_events_total{monitor="learned"}', values: 0+900x40}
      - {series: 'priorwatch_events_untracked_total{monitor="mail"}', values: 0+225x40}
      - {series: 'priorwatch_events_untracked_total{monitor="trickle"}', values: 0+9x40}
      - {series: 'priorwatch_events_untracked_total{monitor="learned"}', values: 0+225x5 1125x35}
    alert_rule_test:
      - {alertname: PriorwatchDetectorsMissEvents, eval_time: 10m}
      - alertname: PriorwatchDetectorsMissEvents
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: 25% of events come too late for the detectors"
              runbook: docs/runbook.md#priorwatchdetectorsmissevents

  - name: a monitor is stalled only if events arrive and its window is overdue
    interval: 1m
    input_series:
      - {series: 'priorwatch_events_total{monitor="mail"}', values: 0+900x40}
      - {series: 'priorwatch_events_total{monitor="quiet"}', values: 0x40}
      - {series: 'priorwatch_events_total{monitor="daily"}', values: 0+900x40}
      - {series: 'priorwatch_events_total{monitor="well"}', values: 0+900x40}
      - {series: 'priorwatch_publish_interval_seconds{monitor="mail"}', values: 90x40}
      - {series: 'priorwatch_publish_interval_seconds{monitor="quiet"}', values: 90x40}
      - {series: 'priorwatch_publish_interval_seconds{monitor="daily"}', values: 86430x40}
      - {series: 'priorwatch_publish_interval_seconds{monitor="well"}', values: 90x40}
      - {series: 'priorwatch_frontier_moved_timestamp_seconds{monitor="mail"}', values: 0x40}
      - {series: 'priorwatch_frontier_moved_timestamp_seconds{monitor="quiet"}', values: 0x40}
      - {series: 'priorwatch_frontier_moved_timestamp_seconds{monitor="daily"}', values: 0x40}
      - {series: 'priorwatch_frontier_moved_timestamp_seconds{monitor="well"}', values: 0+60x40}
      - {series: 'priorwatch_unpublished_seconds{monitor="mail"}', values: 0+60x40}
      - {series: 'priorwatch_unpublished_seconds{monitor="quiet"}', values: 0+60x40}
      - {series: 'priorwatch_unpublished_seconds{monitor="daily"}', values: 0+60x40}
      - {series: 'priorwatch_unpublished_seconds{monitor="well"}', values: 45x40}
    alert_rule_test:
      - {alertname: PriorwatchFrontierStalled, eval_time: 15m}
      - {alertname: PriorwatchNotPublishing, eval_time: 15m}
      - alertname: PriorwatchFrontierStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, monitor: mail}
            exp_annotations:
              summary: "mail: events arrive, but event time stands still"
              runbook: docs/runbook.md#priorwatchfrontierstalled
      - alertname: PriorwatchNotPublishing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, monitor: mail}
            exp_annotations:
              summary: "mail: events arrive, but no window is published"
              runbook: docs/runbook.md#priorwatchnotpublishing

  - name: a partition that is far behind fires, and one that is a little late does not
    interval: 1m
    input_series:
      - {series: 'priorwatch_frontier_held_seconds{monitor="mail"}', values: 7200x20}
      - {series: 'priorwatch_frontier_held_seconds{monitor="late"}', values: 300x20}
    alert_rule_test:
      - {alertname: PriorwatchPartitionBehind, eval_time: 5m}
      - alertname: PriorwatchPartitionBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: one partition delays all windows and alerts by 2h 0m 0s"
              runbook: docs/runbook.md#priorwatchpartitionbehind

  - name: settings that stay apart fire, and a rolling change does not
    interval: 1m
    input_series:
      - {series: 'priorwatch_settings_disagree{monitor="mail"}', values: 1x20}
      - {series: 'priorwatch_settings_disagree{monitor="rolled"}', values: 0 1x9 0x10}
    alert_rule_test:
      - {alertname: PriorwatchSettingsDisagree, eval_time: 10m}
      - alertname: PriorwatchSettingsDisagree
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: its instances count different events"
              runbook: docs/runbook.md#priorwatchsettingsdisagree

  - name: audit labels that were rejected before the first scrape fire for an hour
    interval: 1m
    input_series:
      - {series: 'priorwatch_audit_labels_total{monitor="mail"}', values: 0x70}
      - {series: 'priorwatch_audit_rejected_total{monitor="mail",reason="no_scores"}', values: 500x70}
      - {series: 'priorwatch_audit_labels_total{monitor="well"}', values: 1000+100x70}
      - {series: 'priorwatch_audit_rejected_total{monitor="well",reason="no_scores"}', values: 1x70}
    alert_rule_test:
      - alertname: PriorwatchAuditLabelsRejected
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: 100% of audit labels are rejected"
              runbook: docs/runbook.md#priorwatchauditlabelsrejected
      - {alertname: PriorwatchAuditLabelsRejected, eval_time: 65m}

  - name: a version whose reference does not come fires
    interval: 1m
    input_series:
      - {series: 'priorwatch_unknown_versions{monitor="mail"}', values: 1x20}
      - {series: 'priorwatch_unknown_versions{monitor="canary"}', values: 1x5 0x15}
    alert_rule_test:
      - {alertname: PriorwatchUnknownVersion, eval_time: 5m}
      - alertname: PriorwatchUnknownVersion
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: a model version has events and no reference"
              runbook: docs/runbook.md#priorwatchunknownversion

  - name: flags fire only if they stay, and on the whole stream
    interval: 1m
    input_series:
      - {series: 'priorwatch_flag{monitor="mail",segment="all",flag="misread"}', values: 1x20}
      - {series: 'priorwatch_flag{monitor="mail",segment="all",flag="biased_reference"}', values: 1x20}
      - {series: 'priorwatch_flag{monitor="once",segment="all",flag="misread"}', values: 1x5 stale}
      - {series: 'priorwatch_flag{monitor="small",segment="region=eu",flag="misread"}', values: 1x20}
      - {series: 'priorwatch_flag{monitor="few",segment="all",flag="few_events"}', values: 1x20}
    alert_rule_test:
      - {alertname: PriorwatchScoresMisread, eval_time: 5m}
      - {alertname: PriorwatchReferenceBiased, eval_time: 5m}
      - alertname: PriorwatchScoresMisread
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: the events are probably read wrongly"
              runbook: docs/runbook.md#priorwatchscoresmisread
      - alertname: PriorwatchReferenceBiased
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, monitor: mail}
            exp_annotations:
              summary: "mail: the reference looks drawn by score, and has no weights"
              runbook: docs/runbook.md#priorwatchreferencebiased

  - name: one of two deployments vanishes, while the other replaces its pod
    interval: 1m
    input_series:
      - {series: 'up{namespace="eu",job="priorwatch",pod="a"}', values: 1x5 stale}
      - {series: 'up{namespace="us",job="priorwatch",pod="b"}', values: 1x7 stale}
      - {series: 'up{namespace="us",job="priorwatch",pod="c"}', values: _x7 1x20}
    alert_rule_test:
      - {alertname: PriorwatchDeploymentGone, eval_time: 9m}
      - {alertname: PriorwatchDown, eval_time: 15m}
      - alertname: PriorwatchDeploymentGone
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: eu, job: priorwatch}
            exp_annotations:
              summary: "No instance of priorwatch is listed any more"
              runbook: docs/runbook.md#priorwatchdeploymentgone
