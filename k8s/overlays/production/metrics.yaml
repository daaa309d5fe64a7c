metrics:
  theme:
    kind: histogram
    epsilon: 2
    values: [light, dark, system]
    description: The colour theme in use
