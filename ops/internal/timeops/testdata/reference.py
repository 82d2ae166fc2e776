"""Works out with pandas what stats, episodes and correlate should give.

The one argument names a function below. Its question comes as JSON on stdin, where rows is a history of several records.
"""

import json
import sys
from typing import Any

import numpy as np
import pandas as pd

Json = dict[str, Any]
FOREVER = pd.Timedelta(days=10_000)


def stamp(at: pd.Timestamp) -> str:
    return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def plain(x: float) -> float | None:
    return None if pd.isna(x) else float(x)


def read_field(question: Json, key: str, field: str) -> pd.Series:
    rows = [row for row in question["rows"] if row["record_key"] == key]
    times = pd.DatetimeIndex(pd.to_datetime([row["at"] for row in rows], format="ISO8601")).as_unit("us")
    return pd.Series([row["value"][field] for row in rows], index=times.tz_convert(question.get("tz", "UTC")))


def pieces(fields: dict[str, tuple[pd.Series, pd.Timedelta]], edges: pd.DatetimeIndex) -> pd.DataFrame:
    """Cuts the span wherever a value comes or expires and at each edge. Each piece has its seconds, its bucket and the values in force."""
    cuts = edges.as_unit("us")
    for samples, hold in fields.values():
        cuts = cuts.union(samples.index.unique()).union(samples.index.unique() + hold)
    cuts = cuts[(cuts >= edges[0]) & (cuts <= edges[-1])].as_unit("us")
    table = pd.DataFrame({"seconds": (cuts[1:] - cuts[:-1]).total_seconds()}, index=cuts[:-1])
    table["bucket"] = edges.searchsorted(table.index, side="right") - 1
    for name, (samples, hold) in fields.items():
        latest = samples[~samples.index.duplicated(keep="last")]
        table[name] = latest.reindex(table.index, method="ffill", tolerance=hold - pd.Timedelta(microseconds=1))
    return table


def time_mean(table: pd.DataFrame, name: str) -> float | None:
    known = table.dropna(subset=name)
    return float(np.average(known[name], weights=known.seconds)) if len(known) else None


def summary(x: pd.Series) -> Json:
    seconds = (x.index - x.index[0]).total_seconds().to_numpy()
    low, high = x.quantile([0.25, 0.75])
    return {
        "count": len(x), "min": x.min(), "max": x.max(), "mean": x.mean(), "stddev": x.std(),
        "p50": x.quantile(0.5), "p95": x.quantile(0.95), "first": x.iloc[0], "last": x.iloc[-1],
        "trend": np.polyfit(seconds, x, 1)[0] * seconds[-1],
        "outliers": int((~x.between(low - 1.5 * (high - low), high + 1.5 * (high - low))).sum()),
    }


def episodes(x: pd.Series, limit: float, to: pd.Timestamp) -> Json:
    above = x > limit
    before = above.shift(fill_value=False)
    starts, ends = x.index[above & ~before], list(x.index[~above & before])
    found = [
        {"start": stamp(start), "end": end and stamp(end), "seconds": ((end or to) - start).total_seconds()}
        for start, end in zip(starts, [*ends, None])
    ]
    return {"count": len(found), "seconds": sum(e["seconds"] for e in found), "episodes": found}


def one_field(question: Json) -> Json:
    """Answers for a field whose values hold for ever, and whose first is within the span."""
    x = read_field(question, question["key"], question["field"]).astype(float)
    since, to = pd.Timestamp(question["since"]), pd.Timestamp(question["to"])
    edges = pd.date_range(since, to, freq=pd.Timedelta(question["every"]), inclusive="left").append(pd.DatetimeIndex([to]))
    table = pieces({"x": (x, FOREVER)}, edges)
    bucket_of_sample = np.minimum(edges.searchsorted(x.index, side="right"), len(edges) - 1) - 1
    buckets = []
    for i, at in enumerate(edges[:-1]):
        came = x[bucket_of_sample == i].dropna()
        held = pd.concat([came, table.x[table.bucket == i]])
        buckets.append({"at": stamp(at), "count": len(came), "min": plain(held.min()), "max": plain(held.max()), "mean": plain(came.mean())})
    return {
        "stats": summary(x.dropna()) | {"time_mean": time_mean(table, "x")},
        "every": buckets,
        "episodes": episodes(x, question["limit"], to),
    }


def correlation(question: Json) -> Json:
    """Gives r between s.a and s.b at a lag: over time if they report on change, and else by pairing each value of b with the nearest of a."""
    a, b = (read_field(question, key, "x").astype(float).dropna() for key in ("s.a", "s.b"))
    b = b.set_axis(b.index - pd.Timedelta(seconds=question["lag"]).round("us"))
    if question["on_change"]:
        table = pieces({"a": (a, FOREVER), "b": (b, FOREVER)}, pd.DatetimeIndex([a.index[0], b.index[-1]])).dropna()
        covariance = np.cov(table.a, table.b, aweights=table.seconds)
        return {"r": covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])}
    pairs = pd.merge_asof(b.to_frame("b"), a.to_frame("a"), left_index=True, right_index=True,
                          direction="nearest", tolerance=2 * a.index.to_series().diff().median()).dropna()
    return {"r": pairs.a.corr(pairs.b)}


def meter_steps(kwh: pd.Series) -> pd.Series:
    """A fall that the next reading takes back is a failed poll. Any other is a reset to zero."""
    failed = (kwh < kwh.shift()) & (kwh.shift(-1) >= kwh.shift())
    kwh = kwh.mask(failed).ffill()
    return kwh.diff().where(kwh.diff() >= 0, kwh).iloc[1:]


def plant(question: Json) -> Json:
    """Answers for two local days of a steady flow, a meter, and a mode that reports on change."""
    first = pd.Timestamp(question["first_day"])
    # A day starts at its first instant, whether midnight occurs twice or not at all.
    edges = pd.date_range(first, periods=3).tz_localize(question["tz"], ambiguous=[True] * 3, nonexistent="shift_forward")
    if question["every"] == "hour":
        edges = pd.date_range(edges[0], edges[-1], freq="h")
    lpm, mode = read_field(question, "p.flow", "lpm").astype(float), read_field(question, "p.mode", "mode")
    table = pieces({"lpm": (lpm, pd.Timedelta(minutes=15)), "mode": (mode, FOREVER)}, edges)
    table["litres"] = table.lpm * table.seconds / 60
    steps = meter_steps(read_field(question, "p.meter", "kwh").astype(float))
    answers: Json = {"flow": [], "when": [], "mode": [], "meter": [], "episodes": []}
    for i, (start, end) in enumerate(zip(edges, edges[1:])):
        part = table[table.bucket == i]
        known = part.seconds[part.lpm.notna()].sum() / part.seconds.sum()
        flow = {"at": stamp(start), "count": int(lpm[(lpm.index >= start) & (lpm.index < end)].count()), "total": plain(part.litres.sum(min_count=1))}
        answers["flow"].append(flow | ({"known": round(known, 6)} if known < 1 else {}))
        answers["when"].append(float(part.litres[part["mode"] == "m1"].sum()))
        answers["mode"].append({"seconds": part.groupby("mode").seconds.sum().to_dict()})
        answers["meter"].append({"increase": steps[(steps.index > start) & (steps.index <= end)].sum()})
        answers["episodes"].append({"seconds": part.seconds[(part["mode"] != "m1") & (part.lpm > 10)].sum()})
    return answers


json.dump({"one_field": one_field, "correlation": correlation, "plant": plant}[sys.argv[1]](json.load(sys.stdin)), sys.stdout)
