"""Renders Jinja templates with our interpreter, and with jinja2 in the environment of `transformers`."""

import json
import subprocess
import warnings
from pathlib import Path

from transformers.utils.chat_template_utils import _cached_compile_jinja_template

import wootz

PROGRAM = Path(wootz.__file__).parents[2] / "tests/render_templates"


def ours(cases):
    """For each source and its variables, a dict of "text" and "trusted", or of "error"."""
    lines = "".join(json.dumps(case) + "\n" for case in cases)
    output = subprocess.run([PROGRAM], input=lines.encode(), stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def theirs(source, variables):
    """The text, or the exception."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python's, about the code that jinja2 generates.
            return _cached_compile_jinja_template(source).render(variables)
    except Exception as error:
        return error
