"""Edits to the correct repository. Each replaces a piece of code that occurs once, by one of its alternatives."""

BUGS = {
    'np.lexsort((readings["hour"], readings["building"]))': [
        'np.argsort(readings["building"], kind="stable")',
        'np.lexsort((readings["hour"] // 24, readings["building"]))',
    ],
    "0.5 ** (1 / half_life)": ["0.5**half_life", "1 - 0.5 ** (1 / half_life)", "0.5 * (1 / half_life)"],
    "kept * result[:, hour - 1]": ["kept * values[:, hour - 1]"],
    'np.maximum(settings["heating_below"] - walls, 0)': [
        'np.minimum(settings["heating_below"] - walls, 0)',
        'np.maximum(settings["heating_below"], walls)',
    ],
    'grid["hour"] + grid["utc_offset"]': [
        'grid["hour"] - grid["utc_offset"]',
        'grid["hour"] + grid["utc_offset"][0]',
        'grid["hour"] + grid["utc_offset"] / 60',
    ],
    "2 * np.pi * (local % 24) / 24": ["2 * np.pi * (local % 12) / 24", "2 * np.pi * (local // 24) / 24"],
    "for wave in (np.sin, np.cos)": ["for wave in (np.sin, np.sin)", "for wave in (np.cos, np.cos)"],
    "harmonic in (1, 2)": ["harmonic in range(1, 2)", "harmonic in range(2)"],
    "(local // 24 + 3) % 7": ["(local // 24 - 3) % 7", "(local // 24) % 7", "local // (24 + 3) % 7"],
    "weekday >= 5": ["weekday > 5", "weekday == 5 | 6"],
    'np.radians(grid["wind_direction"] - grid["facing"])': [
        'np.degrees(grid["wind_direction"] - grid["facing"])',
        'np.radians(grid["wind_direction"] + grid["facing"])',
        'np.radians(grid["wind_direction"]) - grid["facing"]',
    ],
    "np.maximum(np.cos(bearing), 0)": ["np.abs(np.cos(bearing))", "np.cos(np.maximum(bearing, 0))"],
    "draught * heating": ["draught + heating", "draught * cooling"],
    "np.roll(values, hours, axis=1)": ["np.roll(values, hours, axis=0)", "np.roll(values, -hours, axis=1)"],
    "np.cumsum(values, axis=1)": ["np.cumsum(values, axis=0)"],
    'settings["visitor_delay"])': ['settings["visitor_delay"] - 1)', 'settings["visitor_delay"] + 1)'],
    'for each in np.unique(grid["building"])': ['for each in np.unique(grid["building"][0])'],
    "PENALTY * weights": ["PENALTY + weights", "weights / (1 + PENALTY)"],
    "RATE * (1 - step / STEPS)": ["RATE * (1 - step / STEPS) / STEPS", "RATE / (1 + step) / 2"],
    "random.randint(len(y), size=BATCH)": ["random.randint(BATCH, size=len(y))[:BATCH]"],
    "(x - centre) / spread": ["x - centre / spread"],
    'np.log(grid["energy"].ravel() / area)': ['np.log10(grid["energy"].ravel() / area)'],
    "np.exp(predicted) * area": ["np.exp(predicted) * area.mean()", "np.exp2(predicted) * area"],
}

BUGS_BY_TRAP = {
    "unit": {"(temperature - 32) * 5 / 9": ["temperature - 32 * 5 / 9", "(temperature - 32) * 9 / 5"]},
    "placeholders": {"values == MISSING": ["np.isnan(values)", "values < MISSING"]},
    "outliers": {
        "np.clip(residuals, -HUBER, HUBER)": ["np.maximum(residuals, -HUBER)", "np.minimum(residuals, HUBER)"]
    },
}
"""Bugs that cost nothing unless the data has that trap."""

DECOYS = {
    "restored[order] = values": ["restored[:] = values[np.argsort(order)]"],
    "(temperature - 32) * 5 / 9": ["(temperature + 40) / 1.8 - 40"],
    "0.5 ** (1 / half_life)": ["np.exp(-np.log(2) / half_life)", "2 ** (-1 / half_life)"],
    "(local // 24 + 3) % 7": ["(local // 24 - 4) % 7", "(local + 72) % 168 // 24"],
    "weekday >= 5": ["weekday // 5", "weekday > 4"],
    "2 * np.pi * (local % 24) / 24": ["np.pi * local / 12", "np.radians(15 * local)"],
    'np.maximum(walls - settings["cooling_above"], 0)': ['-np.minimum(settings["cooling_above"] - walls, 0)'],
    'np.radians(grid["wind_direction"] - grid["facing"])': ['np.radians(grid["facing"] - grid["wind_direction"])'],
    "0.9 * first + 0.1 * slope": ["slope + 0.9 * (first - slope)"],
    "np.exp(predicted) * area": ["np.exp(predicted + np.log(area))"],
}
"""Rewrites that change no result."""
