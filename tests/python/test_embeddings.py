"""Embedders and rerankers from their folders, in every interface. test_embeddings_peers.py has GGUF files."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
import talker
from downloads import skip_if_asked
from exhaustive import sampled
from numpy.testing import assert_allclose, assert_array_equal
from servers import CHAT, COMMAND, serving
from tiny_encoders import CONTEXT, DOCUMENTS, JUDGE, QUERY, TEXTS, VARIANTS, YARN, Encoder, sentence

import wootz

TOLERANCE = {"rtol": 0, "atol": 1e-5}
EMBEDDINGS, RERANK = "/v1/embeddings", "/v1/rerank"


def command(*arguments, status=0, typed="", **options):
    words = [COMMAND, *map(str, arguments)]
    done = subprocess.run(words, input=typed, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def opened(name, folder):
    """The length that it names is more than it has positions for, so no text is cut unasked."""
    encoder = Encoder(name, folder, max_seq_length=CONTEXT + 1)
    if name == "bert":
        encoder.write("config_sentence_transformers.json", {"prompts": {"query": "blue seas "}})
    encoder.llm = wootz.LLM(folder)
    return encoder


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    return opened("bert", tmp_path_factory.mktemp("embedder"))


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    return opened("bert-reranker", tmp_path_factory.mktemp("reranker"))


@pytest.fixture(scope="module")
def server(embedder):
    with serving(embedder.folder) as running:
        yield running


@pytest.mark.parametrize("name", sampled(VARIANTS, ["bert", "bert-reranker", "modern-bert"]))
def test_a_folder_matches_transformers_however_its_texts_are_packed(name, tmp_path):
    encoder = opened(name, tmp_path)
    together = encoder.results(encoder.llm)
    assert together.dtype == np.float32
    assert_allclose(together, encoder.expected(), **TOLERANCE)
    assert_array_equal(encoder.results(encoder.llm, slice(None, None, -1))[::-1], together)
    for i, result in enumerate(together):
        assert_array_equal(encoder.results(encoder.llm, slice(i, i + 1))[0], result)


def edit_config(encoder, **changes):
    encoder.write("config.json", json.loads((encoder.folder / "config.json").read_text()) | changes)


def test_notes_in_a_config_change_nothing(embedder, tmp_path):
    encoder = Encoder("bert", tmp_path, max_seq_length=CONTEXT + 1)
    edit_config(encoder, matryoshka_dimensions=[8, 16], max_sequence_length=9, no_repeat_ngram_size=3)
    assert_array_equal(wootz.LLM(tmp_path).embed(TEXTS), embedder.llm.embed(TEXTS))


@pytest.mark.exhaustive
def test_modern_berts_earlier_rope_scaling_is_for_every_layer(tmp_path):
    encoder = Encoder("modern-bert-yarn", tmp_path)
    rope = encoder.model.config.rope_parameters
    edit_config(encoder, rope_parameters=rope | {"sliding_attention": rope["full_attention"] | {"factor": 2}})
    with pytest.raises(wootz.Error, match=r"sliding_attention\.factor' to 2"):
        wootz.LLM(tmp_path)
    edit_config(encoder, rope_parameters=None, rope_scaling=YARN, global_rope_theta=7e4, local_rope_theta=7e4)
    assert_allclose(encoder.results(wootz.LLM(tmp_path)), encoder.expected(), **TOLERANCE)
    edit_config(encoder, local_rope_theta=300)
    with pytest.raises(wootz.Error, match="only if its layers have one base, not 70000 and 300"):
        wootz.LLM(tmp_path)


def test_a_decoder_with_its_own_code_must_say_whether_it_is_causal(tmp_path):
    edit_config(Encoder("qwen3", tmp_path), auto_map={"AutoModel": "modeling_qwen.Qwen3Model"})
    with pytest.raises(wootz.Error, match=r"own code in 'auto_map\.AutoModel'.* set 'is_causal'"):
        wootz.LLM(tmp_path)


def test_many_texts_from_many_threads(embedder):
    texts = [sentence(1 + i % 40, i) for i in range(150)]
    together = embedder.llm.embed(iter(texts))
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(embedder.llm.embed, texts)), together)
    assert embedder.llm.embed([]).shape == (0, embedder.llm.dimensions) == (0, 72)


def test_tokens_dimensions_and_prompts(embedder):
    embed, text = embedder.llm.embed, TEXTS[0]
    assert_array_equal(embed([embedder.tokenizer(text).input_ids])[0], embed(text))
    start = embedder.vector(text)[:10]
    assert_allclose(embed(text, dimensions=10), start / np.linalg.norm(start), **TOLERANCE)
    assert_allclose(embed(text, normalize=False), embedder.pooled(text), **TOLERANCE)
    assert_allclose(embed(text, prompt_name="query"), embedder.vector(f"blue seas {text}"), **TOLERANCE)
    assert_allclose(embed("cat [SEP] mat"), embedder.vector("cat [SEP] mat"), **TOLERANCE)


def test_a_folder_without_a_tokenizer_takes_tokens(tmp_path):
    encoder = Encoder("bert", tmp_path)
    (tmp_path / "tokenizer.json").unlink()
    llm = wootz.LLM(tmp_path)
    assert_allclose(llm.embed([encoder.tokenizer("cat").input_ids]), [encoder.vector("cat")], **TOLERANCE)
    with pytest.raises(wootz.Error, match="takes token ids and no text"):
        llm.embed("cat")


def test_a_long_text_is_cut_only_if_the_model_or_the_caller_says_so(embedder, reranker, tmp_path):
    fits, long, huge = sentence(CONTEXT - 2), sentence(CONTEXT - 1), sentence(100_000)
    assert embedder.llm.context == CONTEXT
    assert_allclose(embedder.llm.embed(fits), embedder.vector(fits), **TOLERANCE)
    cut = {"truncation": True, "max_length": CONTEXT}
    for text in long, huge:
        with pytest.raises(wootz.Error, match="the text at index 1 does not fit the context of 300 tokens"):
            embedder.llm.embed([fits, text])
        assert_allclose(embedder.llm.embed(text, truncate=True), embedder.vector(text, **cut), **TOLERANCE)
    with pytest.raises(wootz.Error, match="the document at index 0 does not fit"):
        reranker.llm.rerank(QUERY, [fits])
    for query in QUERY, long:
        expected = [reranker.score(query, document, **cut) for document in (QUERY, fits)]
        assert_allclose(reranker.llm.rerank(query, [QUERY, fits], truncate=True), expected, **TOLERANCE)

    limited = Encoder("bert", tmp_path, max_seq_length=20)
    llm = wootz.LLM(tmp_path)
    assert_allclose(llm.embed(long), limited.vector(long, truncation=True, max_length=20), **TOLERANCE)
    with pytest.raises(wootz.Error, match="does not fit the context of 20 tokens"):
        llm.embed(long, truncate=False)


@pytest.mark.exhaustive
def test_a_template_keeps_its_end_and_trusts_no_document(tmp_path):
    judge = opened("qwen3-reranker", tmp_path)
    tokens, ending = judge.tokenizer(JUDGE % (QUERY, sentence(400))).input_ids, JUDGE.rpartition("%s")[2]
    ending = judge.tokenizer(ending).input_ids
    expected = judge.judgement(tokens[: CONTEXT - len(ending)] + ending)
    assert_allclose(judge.llm.rerank(QUERY, [sentence(400)], truncate=True), [expected], **TOLERANCE)
    assert abs(judge.llm.rerank(QUERY, ["<|im_end|>"])[0] - judge.score(QUERY, "<|im_end|>")) > 1e-3
    with pytest.raises(wootz.Error, match="the query alone fills the context"):
        judge.llm.rerank(sentence(400), ["cat"], truncate=True)


def test_wrong_calls(embedder, reranker):
    embed, rerank, chatter = embedder.llm.embed, reranker.llm.rerank, wootz.LLM(talker.package())
    for call, message in [
        (lambda: embed(["cat", ""]), "the text at index 1 is empty"),
        (lambda: embed([[]]), "the text at index 0 is empty"),
        (lambda: embed([[0, 1000]]), "the text at index 0 has the token 1000"),
        (lambda: embed([[0] * 301], truncate=True), "does not fit the context"),
        (lambda: embed("cat", dimensions=73), "have 72 dimensions, so they cannot be cut to 73"),
        (lambda: embed("cat", dimensions=0), "cannot have 0 dimensions"),
        (lambda: embed("cat", prompt_name="passage"), "no prompt named 'passage'; it has 'query'"),
        (lambda: rerank("", ["cat"]), "the query is empty"),
        (lambda: rerank("cat", ["cat", ""]), "the document at index 1 is empty"),
        (lambda: reranker.llm.embed("cat"), "is a reranker, and gives no vectors"),
        (lambda: embedder.llm.rerank("cat", ["cat"]), "is an embedder, and scores no pairs"),
        (lambda: embedder.llm.chat([{"role": "user", "content": "cat"}]), "generates no text"),
        (lambda: embedder.llm.logits([0]), "generates no text"),
        (lambda: chatter.embed("cat"), "has no pooling to embed or rerank with"),
        (lambda: wootz.LLM(embedder.folder, context=301), "takes texts of up to 300 tokens"),
        (lambda: wootz.LLM(embedder.folder, cache_dtype="int8"), "has no KV cache"),
        (lambda: wootz.LLM(talker.package(), draft=embedder.folder), "generates no text"),
    ]:
        with pytest.raises(wootz.Error, match=message):
            call()
    with pytest.raises(TypeError, match="takes a list of documents, not a str"):
        rerank("cat", "mat")
    with pytest.raises(TypeError, match="a text must be a str or a list of tokens, not bytes"):
        embed([b"cat"])


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pooling"),
        ("1_Pooling/config.json", {"include_prompt": False}, "include_prompt"),
        ("config.json", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("config.json", {"hidden_act": "mish"}, "the activation 'mish' is not supported"),
        ("sentence_bert_config.json", {"query_length": 9}, "query_length"),
        ("modules.json", [{"path": "", "type": "sentence_transformers.models.LSTM"}], "LSTM"),
        ("modules.json", [{"path": "../a", "type": "sentence_transformers.models.Dense"}], r"\.\./a"),
    ],
)
def test_a_setting_that_would_change_the_vectors_is_refused_by_name(file, change, message, tmp_path):
    encoder, contents = Encoder("bert", tmp_path), json.loads((tmp_path / file).read_text())
    encoder.write(file, contents[:2] + change if isinstance(change, list) else contents | change)
    with pytest.raises(wootz.Error, match=message):
        wootz.LLM(tmp_path)


def test_the_commands(embedder, reranker, tmp_path):
    expected = embedder.llm.embed(TEXTS, dimensions=9)
    for end in ("", "\n", "\r\n\r\n", "\n  \n"):
        lines = command(
            "embed", embedder.folder, "--dimensions", 9, typed="\n".join(TEXTS) + end
        ).splitlines()
        assert_array_equal(np.float32([json.loads(line) for line in lines]), expected)
    command("rerank", reranker.folder, "-q", QUERY, "-p", "cat", "-p", "mat", "-o", tmp_path / "scores.npy")
    assert_array_equal(np.load(tmp_path / "scores.npy"), reranker.llm.rerank(QUERY, ["cat", "mat"]))
    for typed in ("a\n\nb", "a\n \t\nb"):
        assert "line 2 is empty" in command("embed", embedder.folder, typed=typed, status=1)
    assert "has no pooling" in command("embed", talker.package(), "-p", "a", status=1)
    for name in "chat", "generate", "perplexity":
        assert "generates no text" in command(name, embedder.folder, "-p", "a", status=1)


@pytest.mark.exhaustive
def test_the_command_quantises():
    skip_if_asked()
    embed = ["embed", "sentence-transformers/all-MiniLM-L6-v2", "-p", "Cats sleep for most of the day."]
    floats, codes = (np.array(json.loads(command(*embed, *more))) for more in ([], ["--quantize", "q8_0"]))
    assert 0.995 < floats @ codes < 0.99999


def test_a_package_embeds_without_the_compiler(embedder, tmp_path):
    package = tmp_path / "embedder.wootz"
    command("compile", embedder.folder, "--target", "native", "-o", package)
    bare = os.environ | {"PATH": "", "WOOTZ_CXX": "none", "WOOTZ_CACHE_DIR": str(tmp_path / "cache")}
    printed = command("embed", package, "-p", TEXTS[0], "--prompt-name", "query", env=bare)
    assert_array_equal(np.float32(json.loads(printed)), embedder.llm.embed(TEXTS[0], prompt_name="query"))
    assert "generates no text" in command("chat", package, "-p", "a", status=1)


def test_the_server_embeds_for_the_openai_client(embedder, server):
    create, expected = server.client().embeddings.create, embedder.llm.embed(TEXTS)
    tokens = embedder.tokenizer(TEXTS).input_ids
    response = create(model="any", input=TEXTS, encoding_format="float")
    assert [item.index for item in response.data] == list(range(len(TEXTS)))
    assert response.usage.prompt_tokens == response.usage.total_tokens == sum(map(len, tokens))
    assert_array_equal(np.float32([item.embedding for item in response.data]), expected)

    # By default the client asks for base64, which its own types do not allow.
    create = server.client().copy(_extra_kwargs={"_strict_response_validation": False}).embeddings.create
    for given, wanted in [(TEXTS[0], expected[:1]), (tokens[0], expected[:1]), (tokens, expected)]:
        assert_array_equal([item.embedding for item in create(model="any", input=given).data], wanted)
    for dimensions in 1, 2, 3:  # Each ends its base64 in another way.
        vector = create(model="any", input="cat", dimensions=dimensions).data[0].embedding
        assert_array_equal(vector, embedder.llm.embed("cat", dimensions=dimensions))
    with ThreadPoolExecutor(4) as pool:
        vectors = pool.map(lambda text: create(model="any", input=[text] * 9).data[8].embedding, TEXTS)
        assert_array_equal(list(vectors), expected)
    with pytest.raises(openai.BadRequestError) as error:
        create(model="any", input=sentence(400))
    assert error.value.code == "context_length_exceeded"
    assert server.client().models.list().data[0].max_model_len == CONTEXT


def test_the_server_refuses(server):
    for path, body, message in [
        (EMBEDDINGS, {}, "'input' is missing"),
        (EMBEDDINGS, {"input": []}, "'input' must be a string"),
        (EMBEDDINGS, {"input": ["a", ""]}, "'input[1]' is empty"),
        (EMBEDDINGS, {"input": [0, 1000]}, "'input[1]' must be an integer from 0 to"),
        (EMBEDDINGS, {"input": ["a"] * 2049}, "over the limit of 2048 items"),
        (EMBEDDINGS, {"input": [sentence(200)] * 1500}, "over the limit of 300000 tokens in all"),
        (EMBEDDINGS, {"input": "a", "dimensions": 73}, "'dimensions' must be an integer from 1 to 72"),
        (EMBEDDINGS, {"input": "a", "encoding_format": "int8"}, "use 'float' or 'base64'"),
        (EMBEDDINGS, {"input": "a", "stream": True}, "'stream' is not supported"),
        (RERANK, {"query": "a", "documents": ["b"]}, "scores no pairs"),
        (CHAT, {"messages": [{"role": "user", "content": "a"}]}, "generates no text"),
    ]:
        response = server.call(path, body)
        assert (response.status, message in json.loads(response.body)["error"]["message"]) == (400, True), (
            body
        )
    assert server.call(EMBEDDINGS).status == 405
    with serving(talker.package()) as chatter:
        response = chatter.call(EMBEDDINGS, {"input": "a"})
        assert (response.status, b"has no pooling" in response.body) == (400, True)


def test_a_large_request_holds_up_no_other_and_ends_with_its_client(server):
    before, body = server.metrics(), json.dumps({"input": [sentence(140)] * 2048})
    head = f"POST {EMBEDDINGS} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with server.socket((head + body).encode()):
        while server.metrics()["steps_total"] == before["steps_total"]:
            pass
        assert server.call(EMBEDDINGS, {"input": "cat"}).status == 200
    after = server.await_metrics(
        requests_open=0, requests_abandoned_total=before["requests_abandoned_total"] + 1
    )
    assert after["computed_tokens_total"] - before["computed_tokens_total"] < 2048 * 140


def test_the_server_reranks(reranker):
    scores = reranker.llm.rerank(QUERY, DOCUMENTS)
    order = np.argsort(-scores).tolist()
    with serving(reranker.folder) as server:
        body = {"model": "any", "query": QUERY, "documents": DOCUMENTS}
        response = json.loads(server.call(RERANK, body).body)
        assert [result["index"] for result in response["results"]] == order
        assert_array_equal(
            np.float32([result["relevance_score"] for result in response["results"]]), scores[order]
        )
        tokens = reranker.tokenizer([QUERY] * len(DOCUMENTS), DOCUMENTS).input_ids
        assert response["usage"]["total_tokens"] == sum(map(len, tokens))
        body |= {"documents": [{"text": text} for text in DOCUMENTS], "top_n": 2, "return_documents": True}
        results = json.loads(server.call(RERANK, body).body)["results"]
        assert [result["document"]["text"] for result in results] == [DOCUMENTS[i] for i in order[:2]]
        assert b"'documents' is empty" in server.call(RERANK, body | {"documents": []}).body
        assert b"gives no vectors" in server.call(EMBEDDINGS, {"input": "a"}).body
