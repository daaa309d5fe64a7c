# With one visitor the answers are mostly noise. A real service keeps min_reports at 100 or more.
metrics:
  theme:
    kind: histogram
    epsilon: 4
    values: [light, dark, sepia]
    min_reports: 1
  searches:
    kind: heavy_hitters
    epsilon: 4
    casefold: true
    min_reports: 1
  load_ms:
    kind: numeric
    epsilon: 2
    range: [1, 10000]
    scale: log
    min_reports: 1
