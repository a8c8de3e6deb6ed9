# Alerts for noust-agent. They expect it to be scraped as the job "noust-agent".
# Each links to its entry in docs/runbook.md, where the package installs it.
groups:
  - name: noust-agent
    rules:
      - alert: NoustPlanNotEmpty
        expr: sum without (kind) (noust_agent_plan_changes) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.target }} has differed from git for 15 minutes"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustplannotempty

      - alert: NoustDriftSeen
        expr: increase(noust_agent_drifts_total[15m]) > 0
        labels: { severity: info }
        annotations:
          summary: "The server of {{ $labels.target }} was changed outside git"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustdriftseen

      - alert: NoustApplyFailing
        # A retry shows as applying for a moment, which must not start the wait again.
        expr: max_over_time(noust_agent_target_state{state="failed"}[2m]) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.target }} has a failed apply or an invalid commit"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustapplyfailing

      - alert: NoustNotLive
        expr: noust_agent_target_live == 0 and ignoring (state) noust_agent_target_state{state="in_sync"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.target }} is in sync, and an application is unhealthy or does not run with it"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustnotlive

      - alert: NoustApplicationUnhealthy
        expr: noust_agent_application_healthy == 0
        for: 4m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.application }} of {{ $labels.target }} is unhealthy"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustapplicationunhealthy

      - alert: NoustRolledBack
        expr: noust_agent_application_quarantined == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.application }} of {{ $labels.target }} has failed on a change, and is quarantined"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustrolledback

      - alert: NoustRolloutStopped
        expr: noust_agent_rollout_phase{phase="stopped"} == 1
        labels: { severity: warning }
        annotations:
          summary: "The rollout of {{ $labels.target }} has stopped, and its other servers stay on their own commits"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustrolloutstopped

      - alert: NoustBlocked
        expr: noust_agent_plan_notes{type="blocked"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.target }} asks for something that only a person can bring about"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustblocked

      - alert: NoustOrphaned
        expr: noust_agent_plan_notes{type="orphaned"} > 0
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.target }} has left something on the server that git no longer names"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustorphaned

      - alert: NoustChangeRepeats
        expr: max_over_time(noust_agent_target_waiting{reason=~"contested|not_converging|conflict"}[5m]) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.target }} has stopped writing a field: {{ $labels.reason }}"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustchangerepeats

      - alert: NoustStateUnknown
        expr: noust_agent_target_state{state="unknown"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The repository or the server of {{ $labels.target }} cannot be read"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#nouststateunknown

      - alert: NoustCheckStale
        # Four of the default checks. Raise it if `check` is longer.
        expr: time() - noust_agent_last_check_success_timestamp_seconds > 3600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.target }} has had no successful check for an hour"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustcheckstale

      - alert: NoustTokenExpiring
        expr: (noust_agent_token_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The token of {{ $labels.target }} expires within 14 days"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#nousttokenexpiring

      - alert: NoustConfigurationRefused
        expr: increase(noust_agent_reloads_total{result="failure"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "noust-agent refuses its configuration, and runs on the former one"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustconfigurationrefused

      - alert: NoustAgentCutOff
        expr: noust_agent_cluster_connected == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "An agent cannot reach its database, and writes nothing"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustagentcutoff

      - alert: NoustAgentsDiffer
        expr: noust_agent_cluster_standby == 1 and noust_agent_cluster_connected == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "An agent stands by: its version, configuration or clock differs"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustagentsdiffer

      - alert: NoustTargetsUnheld
        expr: noust_agent_cluster_targets_unheld > 0 and noust_agent_cluster_standby == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No agent holds some of the targets"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#nousttargetsunheld

      - alert: NoustAgentDown
        expr: up{job="noust-agent"} == 0 or absent(up{job="noust-agent"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "noust-agent is not being scraped, so nobody is watching for drift"
          runbook_url: file:///usr/share/doc/noust-agent/runbook.md#noustagentdown
