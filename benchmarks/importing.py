"""`bugmill import` beside a json.loads and pandas script, on directories of gzipped Jira or Bugzilla JSON.

python benchmarks/importing.py DIRECTORY... [--runs N]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from process import BUGMILL, get_median_cost, measure_command

PEER_SCRIPT = Path(__file__).with_name("import_peer.py")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    for directory in arguments.directories:
        bugmill_costs, peer_costs = [], []
        for _ in range(arguments.runs):
            with tempfile.TemporaryDirectory() as output_directory:
                bugmill_costs.append(
                    measure_command(*BUGMILL, "import", directory, "-w", Path(output_directory, "warehouse"))
                )
                peer_costs.append(
                    measure_command(sys.executable, PEER_SCRIPT, directory, Path(output_directory, "peer"))
                )
        bugmill_cost, peer_cost = get_median_cost(bugmill_costs), get_median_cost(peer_costs)
        speedup = peer_cost.seconds / bugmill_cost.seconds
        memory_ratio = bugmill_cost.peak_mb / peer_cost.peak_mb
        print(f"{directory.name}\n  bugmill {bugmill_cost}\n  peer    {peer_cost}")
        print(f"  {speedup:.2f}x as fast, in {memory_ratio:.0%} of the memory")


if __name__ == "__main__":
    main()
