metrics:
  emoji:
    kind: histogram
    epsilon: 2
    values: ["\U0001F602", "\U0001F60D", "\U0001F525", "\U0001F44D", "\U0001F62D",
      "\U0001F64F", "\U0001F389", "\U0001F970", "\U0001F440", "\U0001F914", "\U0001F480",
      "\U0001F648"]
    description: An emoji that each device used
    grace: 17d
  new_words: {kind: heavy_hitters, epsilon: 4, max_bytes: 16, description: Words that
      no dictionary lists, grace: 17d}
  startup_ms:
    kind: numeric
    epsilon: 2
    range: [10, 10000]
    scale: log
    bins: 15
    by:
      platform: [ios, android]
    description: How long the app took to start
    grace: 17d
  delay:
    kind: key_value
    epsilon: 4
    values: [JFK, LAX, ORD, SEA, DEN, AUS]
    range: [-60, 180]
    description: Minutes of delay, by airport
    grace: 17d
  features:
    kind: itemset
    epsilon: 2
    values: [search, dark mode, sharing, offline, voice, widgets, export, shortcuts]
    max_items: 4
    description: The features that each device used
    grace: 17d
  location:
    kind: heatmap
    epsilon: 4
    latitude: [24, 50]
    longitude: [-125, -66]
    depth: 6
    description: Where each device was
    grace: 17d

