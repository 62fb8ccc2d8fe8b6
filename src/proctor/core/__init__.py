"""What every tier uses: the plugin protocols and registry, the options of a run, errors, files and HTTP."""
