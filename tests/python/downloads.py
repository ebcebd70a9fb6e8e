"""A model that cannot be downloaded fails its test, unless the user has asked to skip those."""

import os

import pytest


def skip_if_asked():
    if os.environ.get("WOOTZ_SKIP_DOWNLOADS"):
        pytest.skip("it downloads from Hugging Face, and WOOTZ_SKIP_DOWNLOADS is set")
