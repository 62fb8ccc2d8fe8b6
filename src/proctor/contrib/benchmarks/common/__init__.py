"""What every benchmark needs: its base class, registration, data folders, and running its code."""
