# Prometheus alert rules for coterie/metrics. List this file under rule_files.
# Members are scraped at different moments, so each `for` spans a few scrapes of 15 s.
groups:
  - name: coterie
    rules:
      - alert: CoterieNoLeader
        expr: max by (cluster) (coterie_primary) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No member of {{ $labels.cluster }} may act, so none of its services run.
          description: Run `coterie status` for the reason, and what would help.

      - alert: CoterieTwoLeaders
        expr: sum by (cluster) (coterie_coordinator * coterie_primary) > 1
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: Several views of {{ $labels.cluster }} are primary, so work may be done twice.
          description: Stop the members of all but one side, and compare their settings.

      - alert: CoterieSplit
        expr: sum by (cluster) (coterie_coordinator) > 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The members of {{ $labels.cluster }} are in {{ $value }} separate views.
          description: Run `coterie doctor` on a host of each side.

      # A member that is cut off cannot know how the services are, so only those that may act are asked.
      - alert: CoterieProblem
        expr: max by (cluster, check, kind, name) (coterie_finding{level="problem"} and on (cluster, member) coterie_primary == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} of {{ $labels.cluster }}: {{ $labels.check }}."
          description: Run `coterie status` for the error, and what to do.

      - alert: CoterieWarning
        expr: max by (cluster, check, kind, name) (coterie_finding{level="warning"} and on (cluster, member) coterie_primary == 1)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} of {{ $labels.cluster }}: {{ $labels.check }}."
          description: Run `coterie status` for what to do.

      # The rules above are silent when every member is down, or paused. This one ends after a day.
      - alert: CoterieNoMember
        expr: max by (cluster) (max_over_time(coterie_members[1d])) unless max by (cluster) (coterie_members)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No member of {{ $labels.cluster }} can be scraped.
          description: Check that its processes run.

      - alert: CoterieWrongSecret
        expr: sum by (cluster) (rate(coterie_packets_dropped_total{reason="secret"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A process uses the name {{ $labels.cluster }} with another secret.
          description: Run `coterie doctor` for its address.

      - alert: CoterieStalls
        expr: increase(coterie_stalls_total[10m]) > 2
        labels: { severity: warning }
        annotations:
          summary: The member {{ $labels.member }} of {{ $labels.cluster }} stalls again and again.
          description: Look for a starved or swapping host, or a blocked event loop.
