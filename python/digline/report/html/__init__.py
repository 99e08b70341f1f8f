"""Results as pages with no script and no external resource. The viewer extends these templates."""
