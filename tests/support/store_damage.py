"""Random damage to a store, held as {file name: bytes}. Each function says what it did."""

import json

OTHER_TYPES = [None, True, False, 0, 1, -1, 0.5, 1e400, 2**70, "", "0.9", "pass", [], [0.9], {}]
REPEATED = "a stand-in for a repeated key"


def damage(rng, files, documents):
    """Change `files` once. `documents` are the names of those that the gate reads."""
    name = rng.choice(documents)
    if name not in files or rng.random() < 0.06:
        return of_files(rng, files)
    change = rng.choice([of_nodes, of_nodes, of_nodes, of_lines, of_bytes])
    try:
        files[name], what = change(rng, files[name])
    except (ValueError, IndexError):  # earlier damage left nothing to parse, or to choose from
        return "nothing"
    return f"{name}: {what}"


def of_nodes(rng, data):
    holder = [json.loads(data)]
    parent, key, path = rng.choice(list(_nodes(holder, "")))
    node, how = parent[key], rng.choice(["drop", "repeat", "reorder", "retype", "truncate"])
    if how == "drop":
        del parent[key]
    elif how == "repeat" and isinstance(parent, list):
        parent.insert(rng.randrange(len(parent) + 1), node)
    elif how == "repeat":
        parent[REPEATED] = rng.choice([node, *OTHER_TYPES])
    elif how == "reorder" and isinstance(parent, list):
        rng.shuffle(parent)
    elif how == "reorder":
        for other in rng.sample(list(parent), len(parent)):
            parent[other] = parent.pop(other)
    elif how == "truncate" and isinstance(node, list | str):
        parent[key] = node[: rng.randrange(len(node))]
    else:
        as_array = list(node.values()) if isinstance(node, dict) else [node]
        parent[key] = rng.choice([*OTHER_TYPES, as_array, json.dumps(node)])
        how = f"retype as {parent[key]!r:.20}"
    return json.dumps(holder[0]).replace(REPEATED, str(key)).encode(), f"{how} {path}"


def _nodes(parent, path):
    for key in list(parent) if isinstance(parent, dict) else range(len(parent)):
        yield parent, key, f"{path}/{key}"
        if isinstance(parent[key], dict | list):
            yield from _nodes(parent[key], f"{path}/{key}")


def of_lines(rng, data):
    lines, what = _of_items(rng, data.splitlines(keepends=True), [b"\n", b"=======\n", b"},\n"])
    return b"".join(lines), f"lines: {what}"


def of_bytes(rng, data):
    items, what = _of_items(rng, list(data), b'019.-e"\\,:[]{} a\0\xff')
    return bytes(items), f"bytes: {what}"


def _of_items(rng, items, others):
    start = rng.randrange(len(items))
    end = start + rng.choice([1, 1, 1, 2, rng.randrange(1, 40)])
    head, span, tail = items[:start], items[start:end], items[end:]
    changed = {
        "drop": head + tail,
        "repeat": head + span + span + tail,
        "reorder": head + tail[: len(span)] + span + tail[len(span) :],
        "retype": [*head, rng.choice(others), *tail],
        "truncate": head,
    }
    how = rng.choice(list(changed))
    return changed[how], f"{how} {start} to {end}"


def of_files(rng, files):
    one, other = (rng.choice(sorted(files)) for _ in range(2))
    folder, _, name = one.rpartition("/")
    renamed = rng.choice(
        [
            f"{one}.bak",
            one.replace(".json", " (1).json"),
            one.replace(".json", ".JSON"),
            f"{folder}/.{name}",
            f"{folder}/{name.replace('2026', '2025')}",
            f"{folder}/{name.replace('2026', '2027')}",
        ]
    )
    how = rng.choice(["remove", "rename", "duplicate", "swap", "overwrite"])
    if how == "remove":
        del files[one]
    elif how == "rename":
        files[renamed] = files.pop(one)
    elif how == "duplicate":
        files[renamed] = files[one]
    elif how == "swap":
        files[one], files[other] = files[other], files[one]
    else:
        files[other] = files[one]
    return f"files: {how} {one}, {other if how in ('swap', 'overwrite') else renamed}"
