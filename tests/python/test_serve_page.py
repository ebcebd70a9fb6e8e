"""The chat page, in Chromium."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect
from servers import scripted

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>&amp; é😀\n\ndata: [DONE]"
expect.set_options(timeout=60_000)


@contextmanager
def opened(browser, server):
    """The page must throw nothing, break no policy, open no dialog and ask nothing of another site."""
    events = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("console", lambda message: "Failed to load" in message.text or events.append(message.text))
        for kind in ("pageerror", "dialog"):
            page.on(kind, events.append)
        page.on("request", lambda request: request.url.startswith(server.url) or events.append(request.url))
        page.goto(server.url)
        yield page
    assert events == []


def send(page, text):
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def test_a_conversation_streams_as_text_and_shows_its_speed(browser):
    with scripted(step_ms=2) as server, opened(browser, server) as page:
        expect(page.locator("#model")).to_have_text("scripted")
        first = HOSTILE + server.say(HOSTILE)
        send(page, first)
        count = len(HOSTILE.encode()) + 1
        expect(page.locator(".speed")).to_have_text(
            re.compile(rf"^[\d.]+ tokens/s · first token after \d+ ms · {count} tokens$")
        )
        assert page.locator(".text").all_text_contents() == [first, HOSTILE]
        assert page.locator("#log img, #log script").count() == 0
        expect(page.get_by_role("button", name="Send")).to_be_visible()

        send(page, server.say("ok"))
        expect(page.locator(".text").last).to_have_text("ok")
        assert server.prompt() == f"<s>[user]{first}[assistant]{HOSTILE}[user]{server.say('ok')}[assistant]"

        page.get_by_role("button", name="New chat").click()
        expect(page.get_by_role("button", name="Send")).to_be_visible()
        send(page, "endless")
        expect(page.locator(".text").last).to_contain_text("xxx")
        assert server.prompt() == "<s>[user]endless[assistant]"
        page.get_by_role("button", name="Stop").click()
        expect(page.locator(".speed")).to_contain_text("stopped")
        server.await_metrics(sequences_running=0, requests_open=0)


def test_a_backlog_of_chunks_is_drawn_at_once(browser):
    """A layout for each would keep the page too busy to take a click on Stop."""
    events = (
        'data: {"choices": [{"delta": {"content": "a ", "reasoning_content": "b"}}]}\n\n' * 1000
        + "data: [DONE]\n\n"
    )
    with scripted() as server, opened(browser, server) as page:
        page.route("**/v1/chat/completions", lambda route: route.fulfill(body=events))
        send(page, "Go.")
        expect(page.locator(".speed")).to_contain_text("1000 tokens")
        expect(page.locator(".thought")).to_be_visible()
        assert page.locator(".thought").text_content() == "b" * 1000
        text = page.locator(".text").last
        assert text.text_content() == "a " * 1000
        assert text.evaluate("element => element.childNodes.length") < 100


def test_it_asks_for_the_key_and_keeps_a_refused_message(browser):
    with scripted(key="secret") as server, opened(browser, server) as page:
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("the API key is wrong")
        page.get_by_label("API key").fill("secret")
        page.keyboard.press("Enter")
        send(page, server.say("", then=[-1]))
        expect(page.get_by_role("alert")).to_have_text("the script says to fail")
        expect(page.get_by_label("Message")).to_have_value("((-1))")
        send(page, server.say("in"))
        expect(page.locator(".text")).to_have_text([server.say("in"), "in"])
