# promtool test rules packaging/prometheus/noust-agent.rules.test.yml
rule_files: [noust-agent.rules.yml]
evaluation_interval: 1m
tests:
  - name: a plan must stay not empty, whatever its kinds
    interval: 1m
    input_series:
      - { series: 'noust_agent_plan_changes{target="stuck",kind="app.env"}', values: 1x10 0x20 }
      - { series: 'noust_agent_plan_changes{target="stuck",kind="cron.set"}', values: 0x9 2x21 }
      - { series: 'noust_agent_plan_changes{target="healed",kind="app.env"}', values: 1x10 0x20 }
    alert_rule_test:
      - { eval_time: 14m, alertname: NoustPlanNotEmpty }
      - eval_time: 16m
        alertname: NoustPlanNotEmpty
        exp_alerts:
          - exp_labels: { target: stuck, severity: warning }
            exp_annotations:
              summary: stuck has differed from git for 15 minutes
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustplannotempty

  - name: drift that was healed between two scrapes is still seen
    interval: 1m
    input_series:
      - { series: 'noust_agent_drifts_total{target="t"}', values: 0x5 1x30 }
    alert_rule_test:
      - eval_time: 7m
        alertname: NoustDriftSeen
        exp_alerts:
          - exp_labels: { target: t, severity: info }
            exp_annotations:
              summary: The server of t was changed outside git
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustdriftseen
      - { eval_time: 30m, alertname: NoustDriftSeen }

  - name: a failure fires through its retries, and a passing one does not
    interval: 1m
    input_series:
      - { series: 'noust_agent_target_state{target="bad",state="failed"}', values: 1 1 0 1 1 0 1 1 }
      - { series: 'noust_agent_target_state{target="blip",state="failed"}', values: 1 0x7 }
    alert_rule_test:
      - eval_time: 6m
        alertname: NoustApplyFailing
        exp_alerts:
          - exp_labels: { target: bad, state: failed, severity: critical }
            exp_annotations:
              summary: bad has a failed apply or an invalid commit
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustapplyfailing

  - name: a target that is not live fires only if its state has no alert of its own
    interval: 1m
    input_series:
      - { series: 'noust_agent_target_live{target="stopped"}', values: 0x20 }
      - { series: 'noust_agent_target_state{target="stopped",state="in_sync"}', values: 1x20 }
      - { series: 'noust_agent_target_live{target="held"}', values: 0x20 }
      - { series: 'noust_agent_target_state{target="held",state="in_sync"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 16m
        alertname: NoustNotLive
        exp_alerts:
          - exp_labels: { target: stopped, severity: warning }
            exp_annotations:
              summary: stopped is in sync, and an application is unhealthy or does not run with it
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustnotlive

  - name: blocked, repeating and unknown
    interval: 1m
    input_series:
      - { series: 'noust_agent_plan_notes{target="t",type="blocked"}', values: 1x20 }
      - { series: 'noust_agent_plan_notes{target="t",type="unmanaged"}', values: 9x20 }
      - { series: 'noust_agent_target_waiting{target="t",reason="contested"}', values: 1x20 }
      - { series: 'noust_agent_target_waiting{target="t",reason="window"}', values: 1x20 }
      - { series: 'noust_agent_target_state{target="t",state="unknown"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 16m
        alertname: NoustBlocked
        exp_alerts:
          - exp_labels: { target: t, type: blocked, severity: warning }
            exp_annotations:
              summary: t asks for something that only a person can bring about
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustblocked
      - eval_time: 1m
        alertname: NoustChangeRepeats
        exp_alerts:
          - exp_labels: { target: t, reason: contested, severity: warning }
            exp_annotations:
              summary: "t has stopped writing a field: contested"
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustchangerepeats
      - eval_time: 16m
        alertname: NoustStateUnknown
        exp_alerts:
          - exp_labels: { target: t, state: unknown, severity: warning }
            exp_annotations:
              summary: The repository or the server of t cannot be read
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#nouststateunknown

  - name: a leftover that stays, and not one that is soon removed or was never in git
    interval: 1m
    input_series:
      - { series: 'noust_agent_plan_notes{target="stays",type="orphaned"}', values: 2x20 0x10 }
      - { series: 'noust_agent_plan_notes{target="removed",type="orphaned"}', values: 1x5 0x25 }
      - { series: 'noust_agent_plan_notes{target="removed",type="unmanaged"}', values: 9x30 }
    alert_rule_test:
      - { eval_time: 14m, alertname: NoustOrphaned }
      - eval_time: 16m
        alertname: NoustOrphaned
        exp_alerts:
          - exp_labels: { target: stays, type: orphaned, severity: info }
            exp_annotations:
              summary: stays has left something on the server that git no longer names
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustorphaned
      - { eval_time: 22m, alertname: NoustOrphaned }

  - name: an application that stays unhealthy, and one that is rolled back at once
    interval: 1m
    input_series:
      - { series: 'noust_agent_application_healthy{target="t",application="down.test"}', values: 0x10 }
      - { series: 'noust_agent_application_healthy{target="t",application="back.test"}', values: 1 0 1x8 }
      - { series: 'noust_agent_application_quarantined{target="t",application="down.test"}', values: 0x10 }
      - { series: 'noust_agent_application_quarantined{target="t",application="back.test"}', values: 0 1x4 0x4 }
    alert_rule_test:
      - { eval_time: 3m, alertname: NoustApplicationUnhealthy }
      - eval_time: 5m
        alertname: NoustApplicationUnhealthy
        exp_alerts:
          - exp_labels: { target: t, application: down.test, severity: critical }
            exp_annotations:
              summary: down.test of t is unhealthy
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustapplicationunhealthy
      - eval_time: 1m
        alertname: NoustRolledBack
        exp_alerts:
          - exp_labels: { target: t, application: back.test, severity: warning }
            exp_annotations:
              summary: back.test of t has failed on a change, and is quarantined
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustrolledback
      - { eval_time: 7m, alertname: NoustRolledBack }

  - name: a blind agent does not look like a quiet one
    interval: 1m
    input_series:
      - { series: 'noust_agent_last_check_success_timestamp_seconds{target="blind"}', values: 0x80 }
      - { series: 'noust_agent_last_check_success_timestamp_seconds{target="quiet"}', values: 0+60x80 }
    alert_rule_test:
      - eval_time: 70m
        alertname: NoustCheckStale
        exp_alerts:
          - exp_labels: { target: blind, severity: critical }
            exp_annotations:
              summary: blind has had no successful check for an hour
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustcheckstale

  - name: only a token with a near expiry
    interval: 1m
    input_series:
      - { series: 'noust_agent_token_expiry_timestamp_seconds{target="soon"}', values: 86400x5 }
      - { series: 'noust_agent_token_expiry_timestamp_seconds{target="later"}', values: 8640000x5 }
      - { series: 'noust_agent_token_expiry_timestamp_seconds{target="never"}', values: 0x5 }
    alert_rule_test:
      - eval_time: 1m
        alertname: NoustTokenExpiring
        exp_alerts:
          - exp_labels: { target: soon, severity: warning }
            exp_annotations:
              summary: The token of soon expires within 14 days
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#nousttokenexpiring

  - name: a rollout that stops, and the next one
    interval: 1m
    input_series:
      - { series: 'noust_agent_rollout_phase{target="edge",phase="running"}', values: 1 1 0 0 1 1 }
      - { series: 'noust_agent_rollout_phase{target="edge",phase="stopped"}', values: 0 0 1 1 0 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: NoustRolloutStopped }
      - eval_time: 3m
        alertname: NoustRolloutStopped
        exp_alerts:
          - exp_labels: { target: edge, phase: stopped, severity: warning }
            exp_annotations:
              summary: The rollout of edge has stopped, and its other servers stay on their own commits
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustrolloutstopped
      - { eval_time: 5m, alertname: NoustRolloutStopped }

  - name: a refused configuration, and an agent that is down
    interval: 1m
    input_series:
      - { series: 'noust_agent_reloads_total{result="failure"}', values: 0+12x20 }
      - { series: 'up{job="noust-agent"}', values: 1x5 0x15 }
    alert_rule_test:
      - eval_time: 12m
        alertname: NoustConfigurationRefused
        exp_alerts:
          - exp_labels: { result: failure, severity: warning }
            exp_annotations:
              summary: "noust-agent refuses its configuration, and runs on the former one"
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustconfigurationrefused
      - { eval_time: 8m, alertname: NoustAgentDown }
      - eval_time: 12m
        alertname: NoustAgentDown
        exp_alerts: &down
          - exp_labels: { job: noust-agent, severity: critical }
            exp_annotations:
              summary: "noust-agent is not being scraped, so nobody is watching for drift"
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustagentdown

  - name: an agent that is not even configured to be scraped
    interval: 1m
    alert_rule_test:
      - { eval_time: 6m, alertname: NoustAgentDown, exp_alerts: *down }

  - name: each trouble of a cluster has one alert
    interval: 1m
    input_series:
      - { series: 'noust_agent_cluster_connected{instance="cut"}', values: 0x12 }
      - { series: 'noust_agent_cluster_standby{instance="cut"}', values: 1x12 }
      - { series: 'noust_agent_cluster_targets_unheld{instance="cut"}', values: 3x12 }
      - { series: 'noust_agent_cluster_connected{instance="odd"}', values: 1x12 }
      - { series: 'noust_agent_cluster_standby{instance="odd"}', values: 1x12 }
      - { series: 'noust_agent_cluster_targets_unheld{instance="odd"}', values: 3x12 }
      - { series: 'noust_agent_cluster_connected{instance="well"}', values: 1x12 }
      - { series: 'noust_agent_cluster_standby{instance="well"}', values: 0x12 }
      - { series: 'noust_agent_cluster_targets_unheld{instance="well"}', values: 1x12 }
    alert_rule_test:
      - eval_time: 11m
        alertname: NoustAgentCutOff
        exp_alerts:
          - exp_labels: { instance: cut, severity: critical }
            exp_annotations:
              summary: "An agent cannot reach its database, and writes nothing"
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustagentcutoff
      - eval_time: 11m
        alertname: NoustAgentsDiffer
        exp_alerts:
          - exp_labels: { instance: odd, severity: warning }
            exp_annotations:
              summary: "An agent stands by: its version, configuration or clock differs"
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustagentsdiffer
      - eval_time: 11m
        alertname: NoustTargetsUnheld
        exp_alerts:
          - exp_labels: { instance: well, severity: critical }
            exp_annotations:
              summary: "No agent holds some of the targets"
              runbook_url: file:///usr/share/doc/noust-agent/runbook.md#nousttargetsunheld
