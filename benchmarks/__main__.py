"""python -m benchmarks [SECTION...]"""

import sys
from importlib import import_module

SECTIONS = (
    "oracles",
    "accuracy",
    "heavy_hitters",
    "means",
    "itemsets",
    "heatmaps",
    "service",
    "sizing",
)

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
for section in sys.argv[1:] or SECTIONS:
    print(f"\n## {section}\n\n| what | measured | target |\n|---|---|---|", flush=True)
    import_module(f"benchmarks.{section}").run()
