# Example alerts on the metrics of `lockstep serve`. Name this file under rule_files, and set the
# limits to what you can afford to lose.
groups:
  - name: lockstep
    rules:
      - alert: LockstepStatusUnknown
        expr: lockstep_up == 0 or absent(lockstep_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: serve is down or cannot read the control store, so no other alert can fire.

      - alert: LockstepNotRecoverable
        expr: lockstep_group_recoverable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A failover of {{ $labels.group }} would fail, or not be consistent.

      - alert: LockstepQueueStopped
        expr: lockstep_queue_stopped == 1
        labels: {severity: critical}
        annotations:
          summary: An error has stopped queue {{ $labels.queue }} until it is resumed.

      - alert: LockstepCaptureStopped
        expr: lockstep_capture_stopped == 1
        labels: {severity: critical}
        annotations:
          summary: Capture of {{ $labels.capture }} needs an operator.

      - alert: LockstepNoApplier
        expr: >-
          lockstep_queue_running == 0
          unless on (instance, group) lockstep_group_state{state="failed_over"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Queue {{ $labels.queue }} has no applier.

      - alert: LockstepNotCapturing
        expr: >-
          lockstep_queue_producer_running == 0
          and on (instance, group) lockstep_source_held_bytes
          unless on (instance, group) lockstep_group_state{state="failed_over"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Nothing captures for queue {{ $labels.queue }}.

      - alert: LockstepGroupHeldBack
        expr: >-
          lockstep_queue_holds_group == 1
          and on (instance, group) lockstep_group_waiting_seconds > 60
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has held {{ $labels.group }} back for over a minute.

      - alert: LockstepLagging
        expr: >-
          lockstep_group_lag_seconds > 300
          unless on (instance, group) lockstep_group_state{state="failed_over"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Group {{ $labels.group }} is {{ $value | humanizeDuration }} behind.

      - alert: LockstepLagUnknown
        expr: lockstep_group_recoverable unless on (instance, group) lockstep_group_lag_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing says how far {{ $labels.group }} is behind.

      - alert: LockstepSourceKeepsLog
        expr: lockstep_source_held_bytes > 10 * 1024 ^ 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The source keeps {{ $value | humanize1024 }}B of log for {{ $labels.group }}.

      - alert: LockstepExceptions
        expr: increase(lockstep_queue_exceptions_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has recorded conflicts or errors.
