"""Seeded edits of the kinds that people make to a prompt's source."""

import re

_WORDS = ["kindly", "twice", "café", "now,", "orders", "50%", "(always)", "it’s"]
_PROSE = re.compile(r"[A-Za-z][a-z']+,?(?: [A-Za-z][a-z',-]*){2,}")
_CODE = re.compile(r"\s*(from|import|def|class|return [^\"f]|rules =|\{%)")


def random_edit(rng, text):
    """Change, add or delete one line. The result may no longer be a valid file."""
    lines = text.split("\n")
    prose = [n for n, line in enumerate(lines) if _PROSE.search(line) and not _CODE.match(line)]
    is_tag = [n for n, line in enumerate(lines) if re.match(r"\{% end", line)]
    n = rng.choice(prose + is_tag)
    line, word = lines[n], rng.choice(_WORDS)
    indent = line[: len(line) - len(line.lstrip())]
    sentence = f"Remember rule {rng.randrange(99)} of the house."
    if n in is_tag:
        lines.insert(n + rng.randrange(2), sentence)
        return "\n".join(lines)
    phrase = rng.choice(list(_PROSE.finditer(line)))
    old = rng.choice(list(re.finditer(r"[A-Za-z]+", phrase[0])))
    start, end = phrase.start() + old.start(), phrase.start() + old.end()
    changed = line[:start] + word + line[end:]
    choices = [[changed], [f"{line[:start]}{word} {line[start:]}"]]
    if line.count('"""') == 2:
        opening = line.removesuffix('"""')
        choices.append([opening, indent + sentence, indent + '"""'])
        choices.append([opening, "", indent + sentence, indent + '"""'])
    else:
        choices += [[], [line, changed], [changed, line], [line, ""]]
        if '"' not in line and not line.lstrip().startswith("- "):
            choices.append([line, indent + sentence])
    if value := re.search(r"\{\{ [\w.]+ \}\}|\{\w+\}", line):
        before, after = line[: value.start()], line[value.end() :]
        choices += [[f"{before}<{value[0]}>{after}"], [f"{before}{value[0]} {word}{after}"]]
    lines[n : n + 1] = rng.choice(choices)
    return "\n".join(lines)


def versions(rng, files, count, most_edits):
    """`count` versions of a project, each with a few edits. Longer files get more of them."""
    weights = [len(_PROSE.findall(text)) for text in files.values()]
    for _ in range(count):
        version = dict(files)
        for name in rng.choices(list(files), weights, k=rng.randint(1, most_edits)):
            if _PROSE.search(version[name]):
                version[name] = random_edit(rng, version[name])
        yield version
