"""From the warehouse to snapshots: recipes, labels, clusters, splits, audit and export."""
