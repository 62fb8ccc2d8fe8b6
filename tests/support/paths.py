from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED_HOME = ROOT / ".cache" / "test-home"
