"""Features that nothing imports: each folder's plugins.toml registers it, as a third party's package would."""
