"""`make benchmark` runs every part; `make benchmark ONLY="headline fannie"` runs some.

Run it on an idle machine. Inputs and outputs go to results/benchmarks/.
"""

import subprocess
import sys

PARTS = (
    *("headline", "features", "adding", "fannie", "monthly", "scale", "lateness", "scenarios"),
    *("statistics", "coverage", "durability", "real", "explorer", "page"),
)

for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}\n", flush=True)
    # A process for each part, because a child's peak memory starts at its parent's.
    code = f"from tests.benchmarks.{name} import main; main()"
    subprocess.run([sys.executable, "-c", code], check=True)
