"""Results as pages with no external resource. The viewer extends these templates."""
