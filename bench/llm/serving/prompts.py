"""What the real model is asked."""

import json
from typing import Any

PROSE = """\
The ferry to the island leaves twice a day in sumer, and only on Fridays once the storms begin. Most of the \
passengers are not tourists but people who live there, coming home with groceries, spare parts and the \
occasional dog. The crossing takes about fifty minutes. On a clear morning you can see the lighthouse from \
the harbour wall, but in fog the captain steers by radar and sounds the horn every two minuts. There is no \
cafe on board, so regular travellers bring a flask. When the boat arrives, a tractor meets it at the pier \
and carrys the luggage up the hill to the village, where the shop doubles as a post office. Visitors who \
miss the last sailing can usualy find a bed at the old school, which was turned into a hostel after the \
last pupil left."""

CODE = '''\
def summarise_orders(orders, tax_rate):
    """Return the total of each customer, with tax."""
    d = {}
    for order in orders:
        if order["status"] == "cancelled":
            continue
        customer = order["customer"]
        price = sum(item["price"] * item["quantity"] for item in order["items"])
        if order.get("coupon"):
            price -= min(price, order["coupon"]["value"])
        d[customer] = d.get(customer, 0) + price
    for customer in d:
        d[customer] = round(d[customer] * (1 + tax_rate), 2)
    return dict(sorted(d.items(), key=lambda pair: pair[1], reverse=True))'''

TASKS = {
    "Edit prose": f"Correct the spelling in this text. Reply with the corrected text only.\n\n{PROSE}",
    "Edit code": "Rename the variable `d` to `totals` in this function. Reply with the code only.\n\n"
    f"```python\n{CODE}\n```",
    "Free prose": "Write a long story about a beekeeper who finds a letter in an old hive.",
}


def record(**fields: Any) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def books_schema(list_name: str) -> dict[str, Any]:
    text = {"type": "string"}
    book = record(
        title=text,
        author=text,
        year={"type": "integer"},
        genre={"enum": ["fiction", "history", "poetry", "science"]},
        in_print={"type": "boolean"},
        summary=text,
    )
    return record(**{list_name: {"type": "array", "items": book, "minItems": 4}})


BOOKS = (
    'List six famous books as a JSON object. Its key "books" holds a list, in which each has the keys '
    f"{json.dumps(books_schema('books')['properties']['books']['items']['required'])}. Reply with JSON only."
)
