"""python -m benchmarks [SECTION...]"""

import sys
from compileall import compile_dir
from importlib import import_module

from benchmarks.measuring import HERE

LIBRARY = ("oracles", "mechanisms", "accuracy", "heavy_hitters", "means", "itemsets", "heatmaps")
PRODUCT = ("client", "commands", "queries", "service", "sizing", "scale", "interfaces")
SECTIONS = (*LIBRARY, *PRODUCT)

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
# As an install would, so that no start-up figure includes compiling.
for package in ("sketches", "producers/hubbub", "aggregator"):
    compile_dir(HERE.parent / package, quiet=1)
for name in sys.argv[1:] or SECTIONS:
    section = import_module(f"benchmarks.{name}")
    print(f"\n## {name}\n", flush=True)
    if getattr(section, "HEADINGS", True):
        print("| what | measured | target |\n|---|---|---|", flush=True)
    section.run()
