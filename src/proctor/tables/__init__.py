"""Reading tables as people and programs really save them."""
