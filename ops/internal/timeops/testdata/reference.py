"""Works out with pandas what stats, episodes and correlate should give.

Reads {"since", "to", "field", "every", "limit", "lag", "rows"} as JSON, where rows is a history of several records.
"""

import json
import sys
from typing import Any

import numpy as np
import pandas as pd


def stamp(at: pd.Timestamp) -> str:
    return at.strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"


def plain(x: float) -> float | None:
    return None if pd.isna(x) else float(x)


def summary(x: pd.Series) -> dict[str, Any]:
    seconds = (x.index - x.index[0]).total_seconds().to_numpy()
    low, high = x.quantile([0.25, 0.75])
    steps = x.diff().dropna()
    increase = steps.where(steps >= 0, x.iloc[1:]).sum()
    result = {
        "count": len(x), "min": x.min(), "max": x.max(), "mean": x.mean(), "stddev": x.std(),
        "p50": x.quantile(0.5), "p95": x.quantile(0.95), "first": x.iloc[0], "last": x.iloc[-1],
        "trend": np.polyfit(seconds, x, 1)[0] * seconds[-1],
        "outliers": int((~x.between(low - 1.5 * (high - low), high + 1.5 * (high - low))).sum()),
        "increase": increase, "per_second": increase / seconds[-1],
    }
    held = np.diff(seconds)
    if held.max() > 2 * held.min():
        result["time_mean"] = np.average(x.iloc[:-1], weights=held)
    return result


def buckets(x: pd.Series, since: pd.Timestamp, to: pd.Timestamp, every: pd.Timedelta) -> list[dict[str, Any]]:
    table = x.resample(every, origin=since).agg(["count", "min", "max", "mean"])
    table = table.reindex(pd.date_range(since, to, freq=every, inclusive="left")).fillna({"count": 0})
    return [{"at": stamp(at), **{name: plain(v) for name, v in row.items()}} for at, row in table.iterrows()]


def episodes(x: pd.Series, limit: float) -> dict[str, Any]:
    above = x > limit
    before = above.shift(fill_value=False)
    starts, ends = x.index[above & ~before], list(x.index[~above & before])
    found = [
        {"start": stamp(start), "end": end and stamp(end), "seconds": ((end or x.index[-1]) - start).total_seconds()}
        for start, end in zip(starts, [*ends, None])
    ]
    return {"count": len(found), "seconds": sum(e["seconds"] for e in found), "episodes": found}


def correlation(a: pd.Series, b: pd.Series, lag: float) -> dict[str, Any]:
    """Pairs each value of b, the slower, with the nearest of a."""
    earlier = b.set_axis(b.index - pd.Timedelta(seconds=lag).round("us")).rename("b")
    reach = 2 * a.index.to_series().diff().median()
    pairs = pd.merge_asof(earlier.to_frame(), a.rename("a").to_frame(), left_index=True, right_index=True,
                          direction="nearest", tolerance=reach).dropna()
    return {"r": pairs.a.corr(pairs.b), "n": len(pairs)}


def main() -> None:
    given = json.load(sys.stdin)
    table = pd.json_normalize(given["rows"])
    table.index = pd.DatetimeIndex(pd.to_datetime(table["at"])).as_unit("us")
    records = [rows["value." + given["field"]].astype(float) for _, rows in table.groupby("record_key")]
    x = records[0]
    json.dump({
        "stats": summary(x.dropna()),
        "every": buckets(x, pd.Timestamp(given["since"]), pd.Timestamp(given["to"]), pd.Timedelta(given["every"])),
        "episodes": episodes(x, given["limit"]),
        "correlate": correlation(x.dropna(), records[-1].dropna(), given["lag"]),
    }, sys.stdout)


main()
