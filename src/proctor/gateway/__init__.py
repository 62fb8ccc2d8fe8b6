"""The services that a sandbox can reach. They run on the host, outside its limits and its reach."""
