"""`make benchmark` runs every part; `make benchmark ONLY="headline fannie"` runs some.

Run it on an idle machine. Inputs and outputs go to results/benchmarks/.
"""

import sys

from tests.benchmarks import durability, fannie, features, headline, real, statistics

PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (headline, features, fannie, statistics, durability, real)
}

for name in sys.argv[1:] or PARTS:
    print(f"\n## {name}\n", flush=True)
    PARTS[name].main()
