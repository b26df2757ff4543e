"""A table of payments with a latent entity, for the tests of `fit`."""

import numpy as np
import pandas as pd


def create_payments(row_count=4000, days=60, seed=0):
    """`card` and the start behind `age` identify an entity, and a tenth of the entities are fraudulent."""
    rng = np.random.default_rng(seed)
    entity_count = row_count // 8
    entity = rng.integers(entity_count, size=row_count)
    hour = np.sort(rng.integers(24 * days, size=row_count))
    is_fraudulent = rng.random(entity_count) < 0.1
    return pd.DataFrame(
        {
            "ref": [f"{number:06}" for number in range(row_count)],
            "paid": pd.Timestamp("2026-01-01") + pd.to_timedelta(hour, "h"),
            "card": rng.integers(30, size=entity_count)[entity],
            "age": hour // 24 + rng.integers(300, size=entity_count)[entity],
            "shop": rng.choice(["north", "south", "web"], row_count),
            "amount": rng.lognormal(3, 1, row_count).round(2),
            "outcome": np.where(
                rng.random(row_count) < np.where(is_fraudulent, 0.8, 0.01)[entity], "fraud", "legitimate"
            ),
        }
    )
