"""The scripted reader. It knows the templates of the questions, and neither the files nor the answers.

It answers from the first view where that settles the matter, and else makes the call that the view leads to.
"""

import json
import re
from collections.abc import Callable

from bench.questions.reader import records, texts
from bench.questions.reader.session import QUOTED, NoAnswer, Session
from testkit.errors import HarnessError

AMONG = rf"Among (the {QUOTED}|[\w ]+), "
FIELD = rf"({QUOTED}(?: {QUOTED})*)"
NAME = f"({QUOTED})"

# These get the template's groups as they are.
ABOUT_RECORDS: dict[str, Callable[..., object]] = {
    AMONG + "how many are there": records.count,
    AMONG + f"what is the {FIELD} of the one named {NAME}": records.by_name,
    AMONG + f"what is the {FIELD} of the one whose {FIELD} is (.+)": records.by_key,
    AMONG + rf"what is the {FIELD} of number (\d+)": records.by_position,
    AMONG + f"how many have the {FIELD} (.+)": records.count_by_value,
    AMONG + f"what is the total {FIELD}": records.total,
    AMONG + f"what is the highest {FIELD}": records.highest,
    f"What is its {FIELD}": records.single_value,
}
# These get them without their quotes.
ABOUT_TEXTS: dict[str, Callable[..., object]] = {
    "What is the rarest (error|warning)": texts.rarest,
    "What is the first (error|warning)": texts.first,
    "How many lines report (error|warning)s": texts.count_of_level,
    "Which tests failed": texts.failed_tests,
    "What is the last line": texts.last_line,
    f"Which line mentions {NAME}": texts.line_with,
    f"On which line is {NAME} defined": texts.definition,
    "How many files are changed": texts.count_of_files,
    "Which file gains the most lines": texts.largest_change,
    f"How many lines are added to {NAME}": texts.lines_added,
    f"Which file gains {NAME}": texts.file_with,
    f"What is the ref of the link {NAME}": texts.link_ref,
    f"Where does the link {NAME} lead": texts.link_address,
    "How many links are there": texts.count_of_links,
    "What is the page's title": texts.title,
    "What kind of file is this": texts.kind_of_file,
    f"How many {NAME} elements are there": texts.count_of_elements,
    f"What is the {NAME} of the {NAME} named {NAME}": texts.attribute,
    f"What is the total {NAME} of the {NAME} elements": texts.total_of_attribute,
    f"What does it say about {NAME}": texts.fact,
    f"Which section is about {NAME}": texts.section_about,
    f"How does the section {NAME} begin": texts.opening,
}


def answer(question: str, session: Session) -> object:
    """Returns the answer, or None if it found none."""
    for template, solver in (ABOUT_RECORDS | ABOUT_TEXTS).items():
        if found := re.fullmatch(template + r"\?", question):
            unquote = template in ABOUT_TEXTS
            words = [json.loads(group) if unquote and group[0] == '"' else group for group in found.groups()]
            try:
                return solver(session, *words)
            except NoAnswer:
                return None
    raise HarnessError(f"the reader does not know this wording: {question}")
