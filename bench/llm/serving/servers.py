"""`wootz serve` beside llama-server, under the same clients."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from statistics import median, quantiles

from bench.contestants import PROGRAMS
from bench.llm.cases import llama_1b_file
from bench.llm.serving import load
from bench.llm.serving.effort import Effort
from bench.llm.serving.peer_programs import Setting, best_setting, command
from bench.measure import BenchmarkError
from bench.report import Headline, Section, table
from bench.rounds import alternate, ratios, say, speedup
from bench.server import serving

PEER = "llama-server"
CONTEXT = 768  # Holds the longest prompt and the longest reply.


@contextmanager
def warmed_up(words: list[str]) -> Iterator[int]:
    """Gives the port, once the server has answered a short request from each client."""
    with serving(words) as (port, _):
        load.run(port, [[load.Request(str(client) * 8, 4, 0)] for client in range(load.CLIENTS)])
        yield port


def our_server(threads: int) -> AbstractContextManager[int]:
    """A model with random weights repeats itself, so speculation would flatter Wootz."""
    options = ["--threads", str(threads), "--no-speculate"]
    return warmed_up([str(PROGRAMS / "wootz"), "serve", str(llama_1b_file("Q4_K_M")), *options])


def their_server(threads: int, setting: Setting) -> AbstractContextManager[int]:
    options = ["--parallel", load.CLIENTS, "--ctx-size", load.CLIENTS * CONTEXT, "--offline"]
    return warmed_up(command(PEER, llama_1b_file("Q4_K_M"), threads, setting, *options))


def try_setting(threads: int, setting: Setting) -> float:
    with their_server(threads, setting) as port:
        return load.run(port, load.mixed_requests(1, seed=0)).tokens_per_second


def take_turn(name: str, port: int, requests_per_client: int, round: int) -> load.Turn:
    """Each round has new prompts, so that it finds nothing of the last in a cache."""
    turn = load.run(port, load.mixed_requests(requests_per_client, seed=round))
    say(f"{name}: {turn.tokens_per_second:.1f} tokens/s for {turn.seconds:.0f} s")
    return turn


def percentile(percent: int, turn: load.Turn) -> float:
    waits = [reply.first_token_seconds for reply in turn.replies]
    return quantiles(waits, n=100, method="inclusive")[percent - 1]


MEASURES: dict[str, Callable[[load.Turn], float]] = {
    "Output tokens a second": lambda turn: turn.tokens_per_second,
    "Seconds to the first token, median": partial(percentile, 50),
    "Seconds to the first token, 95th percentile": partial(percentile, 95),
}


def race(effort: Effort) -> Section:
    threads, requests_per_client = effort.threads, 2 if effort.is_quick else 4
    setting = best_setting(PEER, threads, partial(try_setting, threads))
    with our_server(threads) as our_port, their_server(threads, setting) as their_port:
        ports = {"wootz serve": our_port, PEER: their_port}
        turns = [partial(take_turn, name, port, requests_per_client) for name, port in ports.items()]
        ours, theirs = alternate(turns, effort.rounds)
    lengths = [[[reply.prompt_tokens for reply in turn.replies] for turn in own] for own in (ours, theirs)]
    if lengths[0] != lengths[1]:
        raise BenchmarkError(f"the servers counted different prompt tokens: {lengths[0]} and {lengths[1]}")

    rows = []
    for name, measure in MEASURES.items():
        a, b = [measure(turn) for turn in ours], [measure(turn) for turn in theirs]
        lead = speedup(b, a) if name.startswith("Seconds") else speedup(a, b)
        rows.append([name, f"{median(a):.2f}", f"{median(b):.2f}", lead])
    replies = ours[0].replies
    markdown = (
        f"1B, Q4_K_M: {load.CLIENTS} clients, and in a round {len(replies)} requests, "
        f"with {sum(reply.prompt_tokens for reply in replies):,} tokens in "
        f"and {sum(reply.completion_tokens for reply in replies):,} out.\n"
        f"{PEER} with {setting}. The clients took at most "
        f"{max(turn.client_cpu_seconds / turn.seconds for turn in ours + theirs):.1%} of a core.\n\n"
        + table(["", "`wootz serve`", f"`{PEER}`", "Speed-up"], rows)
    )
    rates = ([turn.tokens_per_second for turn in own] for own in (ours, theirs))
    return Section(markdown, [Headline(f"Serving {load.CLIENTS} clients", PEER, [median(ratios(*rates))])])
