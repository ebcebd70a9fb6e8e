// The C interface of libwootz_llm, which runs language models that `wootz compile MODEL.gguf` has packaged.
// It needs no compiler. See docs/guides/language-models.md.
//
// The rules and statuses of wootz.h hold here. The library has its own copy of the runtime, and so its own
// error message and threads: it needs no libwootz_runtime, and one program may link both.

#ifndef WOOTZ_LLM_H
#define WOOTZ_LLM_H

#include "wootz.h"

// NOLINTBEGIN: this is C.
#ifdef __cplusplus
extern "C" {
#endif

// As wootz_error_message and wootz_set_threads, for this library.
WOOTZ_API const char* wootz_llm_error_message(void);
WOOTZ_API wootz_status wootz_llm_set_threads(uint32_t count);

// A model, its tokenizer and its KV cache. Any number of threads may use one, and their texts are made
// together.
typedef struct wootz_llm wootz_llm;

// Reads a package, as wootz_model_load does. Any other kind of model gives WOOTZ_BAD_INPUT.
// Ownership: *llm is the caller's to release, or NULL after a failure. Threads: any.
WOOTZ_API wootz_status wootz_llm_load(const char* path, wootz_llm** llm);

// The same on a device, as wootz_model_to_device puts it there. Each such load has its own weights on the
// GPU.
// Ownership: *llm as above. Threads: any.
WOOTZ_API wootz_status wootz_llm_load_on_device(const char* path, const wootz_device* device,
                                                wootz_llm** llm);

// Either of these, but the file is mapped as by wootz_model_load_mapped, so that all who load it so share its
// weights. `device` may be NULL, for the CPU.
// Ownership: *llm as above. Threads: any.
WOOTZ_API wootz_status wootz_llm_load_mapped(const char* path, const wootz_device* device, wootz_llm** llm);

// Zeros are the defaults.
typedef struct wootz_llm_load_options {
  const wootz_device* device;  // NULL: the CPU.
  const char* draft;           // The package of a smaller model with the same tokens, to guess tokens ahead.
  int64_t context;             // In tokens, and at most the package's.
  int64_t cache_tokens;        // That the KV cache holds, for all texts together. At most the package's.
  int64_t max_sequences;       // The texts that are made at once, by default 32. More wait their turn.
  uint64_t flags;              // WOOTZ_LLM_MAP and WOOTZ_LLM_NO_SPECULATION.
} wootz_llm_load_options;

// Any of those, and more. `options` may be NULL.
// Ownership: *llm as above. Threads: any.
WOOTZ_API wootz_status wootz_llm_load_with(const char* path, const wootz_llm_load_options* options,
                                           wootz_llm** llm);

// Replaces the model with the package at `path`, while calls go on. If `options` is NULL, the model's own
// hold, and its draft model is read again from its path. The load uses only the calling thread.
// The package may have another tokenizer, template and context, but must be of the same kind: one that
// generates, one that reranks, or an embedder of the same dimensions. A model on a GPU must stay on it.
// Otherwise the status is WOOTZ_BAD_INPUT. After any failure nothing has changed.
// A call that has begun ends on the old model, which is unloaded with the last such call. Later calls use the
// new one, whose KV cache starts empty.
// Ownership: the handle and the texts that it has given stay valid.
// Threads: any, and callbacks. Of two replacements at once, the one that ends last stays.
WOOTZ_API wootz_status wootz_llm_replace(wootz_llm* llm, const char* path,
                                         const wootz_llm_load_options* options);

// As wootz_model_device.
// Ownership: the texts are the model's, valid until wootz_llm_release. Threads: any.
WOOTZ_API wootz_status wootz_llm_device(const wootz_llm* llm, const char** name, const char** notice);

// Frees the model, which may be NULL.
// Ownership: takes `llm`. Threads: any, once no other call is using it, not even wootz_llm_cancel.
WOOTZ_API void wootz_llm_release(wootz_llm* llm);

// Flags.
enum {
  WOOTZ_LLM_ADD_SPECIAL = 1,    // For tokenize: add the BOS and EOS that the model asks for.
  WOOTZ_LLM_PARSE_SPECIAL = 2,  // For tokenize and generate: text that spells a special token is that token.
  WOOTZ_LLM_THINKING = 4,       // For chat, one of these two or neither: a model that can think first
  WOOTZ_LLM_NO_THINKING = 8,    // should, or should not.
  WOOTZ_LLM_SEEDED = 16,        // For generate and chat: use `seed`, and not another each time.
  WOOTZ_LLM_CONTINUE = 32,      // For a conversation: the text goes on from within its last message.
  WOOTZ_LLM_NO_GENERATION_PROMPT = 64,  // For a conversation: the text ends after its last message.
  WOOTZ_LLM_MAP = 128,                  // For a load: map the file, as wootz_llm_load_mapped does.
  WOOTZ_LLM_NO_SPECULATION = 256        // For a load: guess no tokens ahead. The texts are the same.
};

// Sets *count to the number of tokens in the UTF-8 text, and writes as many of them as `capacity` allows.
// Ownership: `tokens` stays the caller's. Threads: any.
WOOTZ_API wootz_status wootz_llm_tokenize(wootz_llm* llm, const char* text, uint64_t flags, int32_t* tokens,
                                          uint64_t capacity, uint64_t* count);

// As the value of temperature, top_k, top_p, min_p or repeat_penalty: the model's own.
enum { WOOTZ_LLM_UNSET = INT32_MIN };

// Start from wootz_llm_default_options(): zeros are not the defaults.
typedef struct wootz_llm_options {
  int64_t max_tokens;  // INT64_MAX: until the model ends, or the context is full.
  double temperature;  // Zero takes the likeliest token.
  int64_t top_k;       // Zero keeps all.
  double top_p;
  double min_p;
  double repeat_penalty;
  uint64_t seed;
  const char* const* stop;  // Strings at which the text ends. They are not part of it.
  uint64_t stop_count;
  uint64_t flags;
} wootz_llm_options;

// Each setting of sampling is WOOTZ_LLM_UNSET.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_llm_options wootz_llm_default_options(void);

// The same with the values that this model has. *notice names the sampling keys of its file that cannot be
// followed, and is usually empty. `options` and `notice` may be NULL.
// Ownership: the text is the model's, valid until wootz_llm_release. Threads: any.
WOOTZ_API wootz_status wootz_llm_model_options(const wootz_llm* llm, wootz_llm_options* options,
                                               const char** notice);

// Why a text has ended.
typedef uint32_t wootz_llm_ending;
enum {
  WOOTZ_LLM_END_TOKEN = 0,
  WOOTZ_LLM_STOP_STRING = 1,
  WOOTZ_LLM_MAX_TOKENS = 2,
  WOOTZ_LLM_CONTEXT_FULL = 3,
  WOOTZ_LLM_UNFINISHED = 4,  // Only of a part that is not a reply's last.
  WOOTZ_LLM_TOOL_CALLS = 5   // An end token, after at least one whole call.
};

// Given each stretch of the text as it comes, on the caller's thread: whole characters of UTF-8, with a NUL
// after them, valid until it returns. Any result but 0 ends the call with WOOTZ_CANCELLED. It may use the
// model.
typedef int32_t (*wootz_llm_callback)(void* argument, const char* text, uint64_t bytes);

// Continues a prompt. One that is longer than the context gives WOOTZ_BAD_INPUT. `options` and `ending` may
// be NULL, and *ending is set only on success. The model is usable after any failure.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_llm_generate(wootz_llm* llm, const char* prompt,
                                          const wootz_llm_options* options, wootz_llm_callback callback,
                                          void* argument, wootz_llm_ending* ending);

typedef struct wootz_llm_message {
  const char* role;  // Such as "system", "user" or "assistant".
  const char* content;
} wootz_llm_message;

// The same for the reply to a conversation. Pass all of it each time: what the cache holds of it is not
// computed again.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_llm_chat(wootz_llm* llm, const wootz_llm_message* messages,
                                      uint64_t message_count, const wootz_llm_options* options,
                                      wootz_llm_callback callback, void* argument, wootz_llm_ending* ending);

// All that a chat template is given. Any but `messages` may be zero.
typedef struct wootz_llm_conversation {
  const char* messages;       // JSON: a list of objects, with tool calls, content parts or any other field.
  const char* tools;          // JSON: a list of objects.
  const char* variables;      // JSON: an object, with "documents" or whatever else the template reads.
  const char* chat_template;  // The name of one of the model's templates, or the source of another.
  uint64_t flags;
} wootz_llm_conversation;

// As wootz_llm_chat. Each tool call follows the text, as a line of JSON.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_llm_chat_json(wootz_llm* llm, const wootz_llm_conversation* conversation,
                                           const wootz_llm_options* options, wootz_llm_callback callback,
                                           void* argument, wootz_llm_ending* ending);

// Sets *bytes to the length of the text that the chat template makes of the conversation. As snprintf does,
// writes as much of it as `capacity` allows, with a NUL after it.
// Ownership: `text` stays the caller's. Threads: any.
WOOTZ_API wootz_status wootz_llm_apply_chat_template(wootz_llm* llm,
                                                     const wootz_llm_conversation* conversation, char* text,
                                                     uint64_t capacity, uint64_t* bytes);

// The flags of a request.
enum {
  WOOTZ_LLM_STREAM = 1 << 9,         // The callback gets each part as it comes, and not each whole reply.
  WOOTZ_LLM_LOGPROBS = 1 << 10,      // Give the log-probability of each token.
  WOOTZ_LLM_JSON = 1 << 11,          // The text is a JSON object.
  WOOTZ_LLM_NO_TOOL_CALL = 1 << 12,  // One of these two or neither: the model must not call a tool,
  WOOTZ_LLM_REQUIRE_TOOL_CALL = 1 << 13,  // or must.
  WOOTZ_LLM_ONE_TOOL_CALL = 1 << 14,      // A reply has at most one call.
  WOOTZ_LLM_SEPARATE_REASONING =
      1 << 15,  // One of these two: a chat's reasoning is apart from its text, or in it.
  WOOTZ_LLM_INLINE_REASONING =
      1 << 16  // With neither, it is apart if there are tools or a form for the text.
};

typedef struct wootz_llm_logit_bias {
  int32_t token;
  double bias;  // Added to its logit.
} wootz_llm_logit_bias;

// Zeros are the defaults. See docs/guides/language-models.md and docs/guides/language-models.md.
typedef struct wootz_llm_request {
  // One of these two lists, of `count` items.
  const char* const* prompts;
  const wootz_llm_conversation* conversations;
  uint64_t count;

  const wootz_llm_options* options;
  int64_t n;  // The replies to each.
  double presence_penalty;
  double frequency_penalty;
  const wootz_llm_logit_bias* logit_bias;
  uint64_t logit_bias_count;
  int64_t top_logprobs;  // How many of the likeliest tokens to give with each. It implies WOOTZ_LLM_LOGPROBS.

  // At most one of these three and WOOTZ_LLM_JSON says what the text must be.
  const char* json_schema;
  const char* regex;
  const char* grammar;  // In GBNF, with a rule named root.

  const char* tool_name;  // The tool that must be called.
  uint64_t flags;
} wootz_llm_request;

// In a stream, the first part of a call has its id and name, and each may have more of the arguments.
typedef struct wootz_llm_tool_call {
  int64_t index;  // Among the calls of its reply.
  const char* id;
  const char* name;
  const char* arguments;  // JSON: an object.
} wootz_llm_tool_call;

typedef struct wootz_llm_logprob {
  int32_t token;
  float logprob;     // The model's own, before any penalty, grammar or temperature.
  const char* text;  // It may be only part of a character.
  uint64_t bytes;
  const struct wootz_llm_logprob* top;  // The likeliest tokens in its place.
  uint64_t top_count;
} wootz_llm_logprob;

typedef struct wootz_llm_usage {
  int64_t prompt_tokens;
  int64_t cached_tokens;      // Of the prompt's, those that the cache held.
  int64_t completion_tokens;  // With the reasoning and the end token.
  int64_t reasoning_tokens;
  double first_token_seconds;  // From the start of the request.
  double completion_seconds;   // From the first token to the last.
} wootz_llm_usage;

// A reply, or the next part of one. No text is NULL, and each has a NUL after it.
typedef struct wootz_llm_reply {
  int64_t index;  // The replies to item i of the request are those from i * n.
  const char* text;
  uint64_t text_bytes;
  const char* reasoning;
  uint64_t reasoning_bytes;
  const wootz_llm_tool_call* tool_calls;
  uint64_t tool_call_count;
  const wootz_llm_logprob* logprobs;
  uint64_t logprob_count;
  wootz_llm_ending ending;
  const char* finish_reason;  // "stop", "length" or "tool_calls"; "" with WOOTZ_LLM_UNFINISHED.
  wootz_llm_usage usage;      // Zeros with WOOTZ_LLM_UNFINISHED.
} wootz_llm_reply;

// As wootz_llm_callback. All that `reply` points to is valid until it returns.
typedef int32_t (*wootz_llm_reply_callback)(void* argument, const wootz_llm_reply* reply);

// Makes all the replies together, and passes on those to one item before those to the next. If an item or an
// option is wrong, nothing runs.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_llm_complete(wootz_llm* llm, const wootz_llm_request* request,
                                          wootz_llm_reply_callback callback, void* argument);

// The flags of wootz_llm_embed_options. With neither of a pair, the model's own setting holds.
enum {
  WOOTZ_LLM_TRUNCATE = 1 << 17,         // A text that is longer than the context is cut,
  WOOTZ_LLM_NO_TRUNCATION = 1 << 18,    // or gives WOOTZ_BAD_INPUT.
  WOOTZ_LLM_NORMALIZE = 1 << 19,        // Each vector is scaled to a length of 1,
  WOOTZ_LLM_NO_NORMALIZATION = 1 << 20  // or left as it is.
};

// For an embedder or a reranker, which generates no text. Zeros are the defaults.
typedef struct wootz_llm_embed_options {
  const char* prompt_name;  // One of the model's prompts, such as "query", to go before each text.
  int64_t dimensions;       // Keeps so many elements from the start of each vector.
  uint64_t flags;
} wootz_llm_embed_options;

// Sets *dimensions to the length of an embedder's vectors, and to zero for any other model.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_llm_dimensions(const wootz_llm* llm, uint64_t* dimensions);

// Writes a vector for each text, one after another. `capacity` counts floats, and too few give
// WOOTZ_BAD_CALL. `options` may be NULL. If a text or an option is wrong, nothing runs. Ownership: `vectors`
// stays the caller's. Threads: any.
WOOTZ_API wootz_status wootz_llm_embed(wootz_llm* llm, const char* const* texts, uint64_t count,
                                       const wootz_llm_embed_options* options, float* vectors,
                                       uint64_t capacity);

// The same for a reranker, which writes `count` scores: the higher, the better a document answers the query.
// Ownership: `scores` stays the caller's. Threads: any.
WOOTZ_API wootz_status wootz_llm_rerank(wootz_llm* llm, const char* query, const char* const* documents,
                                        uint64_t count, const wootz_llm_embed_options* options,
                                        float* scores);

// Ends with WOOTZ_CANCELLED every call that is running the model, even within a long prompt. If there is
// none, the request stands for the next, as that of wootz_context_cancel does. Ownership: nothing changes
// hands; NULL is ignored. Threads: any, at any time, and signal handlers.
WOOTZ_API void wootz_llm_cancel(wootz_llm* llm);

// Drops a request to cancel that no call has answered, if there is one.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_llm_withdraw_cancel(wootz_llm* llm);

// The tokenizer of any package that has one: a language model, or a model compiled with `--tokenizer`, which
// the functions of wootz.h run. It never changes.
typedef struct wootz_llm_tokenizer wootz_llm_tokenizer;

// Reads no weights. A package with no tokenizer gives WOOTZ_BAD_INPUT.
// Ownership: *tokenizer is the caller's to release, or NULL after a failure. Threads: any.
WOOTZ_API wootz_status wootz_llm_tokenizer_load(const char* path, wootz_llm_tokenizer** tokenizer);

// Ownership: takes `tokenizer`, which may be NULL. Threads: any, once no other call is using it.
WOOTZ_API void wootz_llm_tokenizer_release(wootz_llm_tokenizer* tokenizer);

// Encodes a UTF-8 text, or unless `second` is NULL a pair, as a reranker takes a query and a passage. The
// texts lose their ends until all fits in `max_tokens`, the longer first. The flags are those of
// wootz_llm_tokenize. `ids` and `type_ids` each have room for `max_tokens`, or are NULL. So two NULLs and
// UINT64_MAX only count. Ownership: the arrays stay the caller's. Threads: any.
WOOTZ_API wootz_status wootz_llm_tokenizer_encode(const wootz_llm_tokenizer* tokenizer, const char* text,
                                                  const char* second, uint64_t flags, uint64_t max_tokens,
                                                  int64_t* ids, int64_t* type_ids, uint64_t* count);

// The text of the ids, without special tokens. It is written as by wootz_llm_apply_chat_template.
// Ownership: `ids` and `text` stay the caller's. Threads: any.
WOOTZ_API wootz_status wootz_llm_tokenizer_decode(const wootz_llm_tokenizer* tokenizer, const int64_t* ids,
                                                  uint64_t count, char* text, uint64_t capacity,
                                                  uint64_t* bytes);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif
