metrics:
  command:
    kind: histogram
    epsilon: 4
    values: [lines, words, bytes]
    by: {os: [linux, darwin, win32]}
    description: What the counting tool was asked to count
  file_kb:
    kind: numeric
    epsilon: 2
    range: [0.1, 100000]
    scale: log
    description: The size of the file that it counted
  search:
    kind: heavy_hitters
    epsilon: 4
    casefold: true
    exclude: [the, a, of]
    description: What people search their notes for
  latency_ms:
    kind: key_value
    epsilon: 4
    values: [add, search]
    range: [0, 50]
    description: How long the notes app takes, by action
