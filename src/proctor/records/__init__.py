"""What a run stores: the plan, results, events and later additions, and the code that reads them."""
