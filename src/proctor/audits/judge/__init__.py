"""A model judge: from what an attempt left to a judgement, which changes no score."""
