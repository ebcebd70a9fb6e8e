"""The features that write text. Each prompt has one right start to its reply."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tokenizers import Tokenizer

from bench.contestants import PROGRAMS, compile_cold
from bench.interfaces import text_drivers as drivers
from bench.interfaces.driver import Call, Request
from bench.interfaces.race import SIZES, Entrant, Field, Job
from bench.interfaces.sessions import Place, as_command, in_native, over_http
from bench.interfaces.tensors import python
from bench.llm.cases import smollm2_file
from bench.llm.convert import SMOLLM2
from bench.llm.serving import peer_programs
from bench.llm.serving.prompts import BOOKS, CODE, PROSE, books_schema
from bench.narrow.samples import sentences
from bench.server import ask
from bench.worker import in_fresh_process

CONTEXT = 4096  # Wootz's default.


@dataclass(frozen=True)
class Task:
    prompts: list[str]
    max_tokens: int
    reply_start: str
    schema: str | None = None


def counting(prompts: int, filler_sentences: int, max_tokens: int) -> Task:
    filler = sentences()
    starts = range(0, prompts * filler_sentences, filler_sentences)
    question = "\n\nprint(list(range(101, 999)))\n[101, 102, 103,"
    return Task(
        [" ".join(filler[i : i + filler_sentences]) + question for i in starts], max_tokens, " 104, 105"
    )


def copying(text: str, max_tokens: int) -> Task:
    start = text.index(" ", 24)
    return Task([f"{text}\n\nThe same text again:\n\n{text[:start]}"], max_tokens, text[start : start + 24])


def listing(max_tokens: int) -> Task:
    schema = books_schema("books")
    schema["properties"]["books"]["minItems"] = 30  # So that it cannot end early.
    return Task([f"{BOOKS}\n"], max_tokens, '{"books":[{', json.dumps(schema))


def one_reply() -> list[Task]:
    return [counting(1, 1, 12), counting(1, 65, 150)]


def many_replies() -> list[Task]:
    return [counting(3, 1, 12), counting(37, 1, 45)]


def json_reply() -> list[Task]:
    return [listing(24), listing(330)]


def copied_reply() -> list[Task]:
    return [copying(PROSE[: PROSE.index(".")], 14), copying(f"{PROSE}\n\n{CODE}", 300)]


def job(tokenizer: Tokenizer, task: Task, number: int) -> Job:
    def fault(result: bytes, _: bool) -> str | None:
        for text, _prompt in zip(json.loads(result), task.prompts, strict=True):
            # A text can be spelled in fewer tokens than the model took.
            is_whole = len(tokenizer.encode(text)) >= 0.8 * task.max_tokens
            if not is_whole or not "".join(text.split()).startswith("".join(task.reply_start.split())):
                return f"it wrote {text!r}"
        return None

    # Their first tokens differ, so that no cache has them.
    prompts = [f"{number} {i}.\n{prompt}" for i, prompt in enumerate(task.prompts)]
    schema = {"schema": task.schema} if task.schema else {}
    return Job({"prompts": prompts, "max_tokens": task.max_tokens, **schema}, fault)


def client(form: Callable[[object], Request], port: int, request: Request) -> Call:
    """A connection for each prompt. `form` gives the parameters that ask for a schema."""
    body = {"model": "any", "temperature": 0, "max_tokens": request["max_tokens"]}
    if "schema" in request:
        body |= form(json.loads(request["schema"]))

    def complete(prompt: str) -> str:
        return str(ask(port, "/v1/completions", body | {"prompt": prompt})["choices"][0]["text"])

    def call() -> list[str]:
        with ThreadPoolExecutor(len(request["prompts"])) as pool:
            return list(pool.map(complete, request["prompts"]))

    return call


def response_format(schema: object) -> Request:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "books", "schema": schema}}}


def llama_server(title: str, model: Path, sequences: int, *options: object) -> Entrant:
    def words(place: Place) -> list[str]:
        more = ["--parallel", sequences, "--ctx-size", CONTEXT, "--offline", "--no-warmup", "--cache-ram", 0]
        return peer_programs.command(
            "llama-server", model, place.threads, peer_programs.Setting(), *more, *options
        )

    return Entrant(title, over_http(words, partial(client, lambda schema: {"json_schema": schema})))


def generate_arguments(
    options: list[str], request: Request, folder: Path
) -> tuple[list[object], Callable[[str], object]]:
    (prompt,) = request["prompts"]
    form = ["--json-schema", request["schema"]] if "schema" in request else []
    arguments = ["generate", *options, "-p", prompt, "-n", request["max_tokens"], "--temperature", 0, *form]
    return arguments, lambda printed: [printed]


def field(make_tasks: Callable[[], list[Task]], speculate: bool, threads: int, folder: Path) -> Field:
    """Without `speculate`, since counting and lists repeat themselves, which would flatter it."""
    tasks = dict(zip(SIZES, make_tasks(), strict=True))
    sequences = min(len(tasks["large"].prompts), 32)
    model, package = in_fresh_process(smollm2_file, "Q8_0"), folder / "model.wootz"
    peers = [llama_server("llama-server", model, sequences)]
    if speculate:
        guessing = ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", 3]
        peers.append(llama_server("llama-server, n-grams", model, sequences, *guessing))

    options = [str(model)] + ["--no-speculate"] * (not speculate)
    mode = "speculate" if speculate else "generate"
    serve = [f"{PROGRAMS}/wootz", "serve", *options]
    rows = {
        python("Python", partial(drivers.generator, model, speculate)): peers,
        Entrant("C++", in_native("C++", mode, model)): peers,
        Entrant("C", in_native("C", mode, package), compile_cold(model, package)): peers,
        Entrant("HTTP", over_http(lambda _: serve, partial(client, response_format))): peers,
    }
    if sequences == 1:
        command = Entrant("Command", as_command(partial(generate_arguments, options)))
        rows = {command: [peer.for_each_call() for peer in peers], **rows}
    tokenizer = Tokenizer.from_pretrained(SMOLLM2)
    return Field(rows, lambda size, number: job(tokenizer, tasks[size], number), turn_seconds=0)
