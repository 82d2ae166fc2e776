groups:
  - name: aimdb
    rules:
      - alert: AimDBDown
        expr: aimdb_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance_name }} does not answer"
      - alert: AimDBFault
        expr: aimdb_findings{severity!="info", kind!="unreachable"} > 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance_name }}: {{ $labels.kind }} on {{ $labels.record_key }}"
      # Without this one, silence from aimpipe would look like health.
      - alert: AimDBNotWatched
        expr: up{job="aimpipe"} == 0 or aimdb_check_status == 3 or aimdb_status == 3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "aimpipe is down, or cannot judge an instance"
