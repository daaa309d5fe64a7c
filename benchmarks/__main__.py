"""python -m benchmarks [SECTION...]"""

import sys
from importlib import import_module

LIBRARY = ("oracles", "accuracy", "heavy_hitters", "means", "itemsets", "heatmaps")
PRODUCT = ("client", "commands", "queries", "service", "sizing", "interfaces")
SECTIONS = (*LIBRARY, *PRODUCT)

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
for name in sys.argv[1:] or SECTIONS:
    section = import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n", flush=True)
    if getattr(section, "HEADINGS", True):
        print("| what | measured | target |\n|---|---|---|", flush=True)
    section.run()
