"""Random regexes, and texts that they stand a chance of matching."""

# ruff: noqa: SIM905
LETTERS = [*"aaabbbkkssxAKS01_ -.", *"éÉпПσςΣ中ſK😀"]
CLASSES = [
    *r". . \w \W \d \D \s \S [ab] [^a] [a-k] [^a-z\s] [\w-] [^\W\d] [ks] [é-п]".split(),
    *"[[:upper:]] [[:^alpha:]]".split(),
    *r"[\w&&[^ab]] [a-z--b] [a-k~~b-x] []a] [-a] \x61 \x{e9} \u212A \pL \p{Greek} \PL \p{Lu} \t \.".split(),
]
BYTES = r"(?-u:.) (?-u:\w) (?-u:\W) (?-u:\xFF) (?-u:[^a]) (?-u:\xC3) (?-u:[\x80-\xBF])".split()
BYTES += "(?-u:é)", r"(?-u:\b)", r"(?-u:\B)"
LOOKS = r"^ $ \b \b \B \< \> \b{start-half} \b{end-half} \b{start} \b{end}".split()
REPEATS = "* + ? * + ? *? +? ?? {2} {1,3} {2,} {0,2}? ++".split()
GROUPS = "( ( ( (?: (?: (?i: (?-i: (?U: (?s:".split()
NOT_UTF8 = [b"\xff", b"\xc3", b"\xe9", b"\xe2\x84", b"\xc5"]


def regex(rng, extra=(), depth=2):
    """`extra` adds atoms."""

    def atom():
        roll = rng.random()
        if roll < 0.2 and depth:
            return rng.choice(GROUPS) + regex(rng, extra, depth - 1) + ")"
        if roll < 0.6:
            return "".join(rng.choices(LETTERS, k=rng.choice([1, 1, 2, 3]))).replace(".", r"\.")
        if roll < 0.7 and extra:
            return rng.choice(extra)
        return rng.choice(LOOKS if roll > 0.9 else CLASSES)

    def branch():
        count = rng.choice([0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5])
        return "".join(atom() + (rng.choice(REPEATS) if rng.random() < 0.25 else "") for _ in range(count))

    return "|".join(branch() for _ in range(rng.choice([1, 1, 1, 1, 2, 3])))


def text(rng, pattern="", lines=60, extra=NOT_UTF8, terminator=b"\n"):
    """Records of random letters and of bits of the pattern; about half are all ASCII."""
    own = [bit.encode() for i in range(len(pattern)) for bit in (pattern[i : i + 3], pattern[i].swapcase())]
    wide = [letter.encode() for letter in LETTERS] + [bit for bit in own if b"\\" not in bit] + list(extra)
    alphabets = [wide, [bit for bit in wide if bit.isascii()]]
    records = [b"".join(rng.choices(rng.choice(alphabets), k=rng.randrange(12))) for _ in range(lines)]
    return terminator.join(records) + terminator * rng.randrange(2)
