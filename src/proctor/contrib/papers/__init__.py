"""From papers to task cards, and from a card to the skeleton of a research task."""
