"""Questions about Markdown, HTML and XML."""

import math
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from xml.etree import ElementTree

from bench.questions.generator.question import (
    Question,
    has_words_of,
    quoted,
    sample_up_to,
)

# A long word, or a run of ideographs or of katakana.
TERM = re.compile(r"\b[A-Za-z]{5,}\b|[\u4e00-\u9fff]{2,}|[\u30a1-\u30fc]{3,}")
TERMS_IN_A_QUESTION = 4


@dataclass(frozen=True)
class Paragraph:
    # The headings above it, the nearest last.
    headings: tuple[str, ...]
    text: str


class Outline:
    def __init__(self) -> None:
        self.paragraphs: list[Paragraph] = []
        self.headings: Counter[str] = Counter()
        self._open: dict[int, str] = {}

    def add(self, text: str, level: int = 0) -> None:
        if level:
            self._open = {above: heading for above, heading in self._open.items() if above < level} | {
                level: text
            }
            self.headings[text] += 1
        elif text:
            self.paragraphs.append(Paragraph(tuple(self._open.values()), text))


class Page(HTMLParser):
    BLOCK = re.compile(r"p|div|br|li|ul|ol|pre|tr|table|h[1-6]|title|script|style|blockquote|section")

    def __init__(self) -> None:
        super().__init__()
        self.outline = Outline()
        self.title = ""
        self._text = ""

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if self.BLOCK.fullmatch(tag):
            self.handle_endtag("p")

    def handle_endtag(self, tag: str) -> None:
        if not self.BLOCK.fullmatch(tag):
            return
        text = " ".join(self._text.split())
        self._text = ""
        if tag == "title":
            self.title = self.title or text
        elif tag not in ("script", "style", "pre"):
            self.outline.add(text, int(tag[1]) if tag[-1].isdigit() else 0)

    def handle_data(self, data: str) -> None:
        self._text += data


def about_html(text: str, rng: random.Random) -> Iterator[Question]:
    page = Page()
    page.feed(text)
    if page.title:
        yield Question("single value", "What is the page's title?", page.title)
    yield from _about_prose(page.outline, rng)


def about_markdown(text: str, rng: random.Random) -> Iterator[Question]:
    outline = Outline()
    for line in re.sub(r"<!--.*?-->|^```.*?^```", "", text, flags=re.M | re.S).split("\n"):
        heading = re.fullmatch(r"(#{1,6}) (.+)", line)
        if heading:
            outline.add(heading[2].strip(), level=len(heading[1]))
        else:
            outline.add(line.strip())
    yield from _about_prose(outline, rng)


def about_xml(text: str, rng: random.Random) -> Iterator[Question]:
    elements = list(ElementTree.fromstring(text).iter())
    counts = Counter(element.tag for element in elements)
    commonest = counts.most_common(1)[0][0]
    for tag in sample_up_to(rng, [tag for tag in counts if counts[tag] > 1], 2):
        asked = f"How many {quoted(tag)} elements are there?"
        yield Question("count", asked, counts[tag])
    if failed := sorted(
        {element.get("name", "") for element in elements if element.find("failure") is not None}
    ):
        yield Question("failing test", "Which tests failed?", failed)

    records = [element.attrib for element in elements if element.tag == commonest]
    names = Counter(attributes.get("name") for attributes in records)
    for record in sample_up_to(
        rng,
        [attributes for attributes in records if "name" in attributes and names[attributes["name"]] == 1],
        3,
    ):
        for field in sample_up_to(rng, [key for key in record if key != "name" and record[key]], 1):
            asked = f"What is the {quoted(field)} of the {quoted(commonest)} named {quoted(record['name'])}?"
            yield Question("record by key", asked, record[field])
    numeric = [
        key
        for key in records[0]
        if all(re.fullmatch(r"\d+(\.\d+)?", attributes.get(key, "")) for attributes in records)
    ]
    for field in sample_up_to(rng, numeric, 1):
        asked = f"What is the total {quoted(field)} of the {quoted(commonest)} elements?"
        yield Question("sum", asked, math.fsum(float(attributes[field]) for attributes in records))


def _about_prose(outline: Outline, rng: random.Random) -> Iterator[Question]:
    """A fact is asked for by a few of its words in any order, which no other paragraph has together."""
    lowered = [paragraph.text.lower() for paragraph in outline.paragraphs]
    facts = []
    for paragraph in sample_up_to(rng, outline.paragraphs, 200):
        sentence = rng.choice(re.split(r"(?<=[.!?]) +(?=[A-Z])", paragraph.text))
        without_urls = re.sub(r"https?://\S+", "", sentence)
        terms = sample_up_to(rng, dict.fromkeys(TERM.findall(without_urls)), TERMS_IN_A_QUESTION)
        n_matching = sum(all(term.lower() in text for term in terms) for text in lowered)
        if len(terms) == TERMS_IN_A_QUESTION and n_matching == 1:
            facts.append((paragraph, sentence, terms))
    for _, sentence, terms in facts[:4]:
        asked = f"What does it say about {quoted(' '.join(terms))}?"
        yield Question("fact in a section", asked, sentence, has_words_of)
    for paragraph, _, terms in facts[4:6]:
        unique_headings = [heading for heading in paragraph.headings if outline.headings[heading] == 1]
        if unique_headings:
            heading = unique_headings[-1]
            asked = f"Which section is about {quoted(' '.join(terms))}?"
            yield Question("section", asked, heading, has_words_of)

    openings: dict[str, str] = {}
    for paragraph in outline.paragraphs:
        for heading in paragraph.headings:
            openings.setdefault(heading, paragraph.text)
    for heading in sample_up_to(rng, [title for title in openings if outline.headings[title] == 1], 2):
        opening = " ".join(openings[heading].split()[:12])
        asked = f"How does the section {quoted(heading)} begin?"
        yield Question("section", asked, opening, has_words_of)
