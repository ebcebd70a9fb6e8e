// The C interface of libwootz_llm, which runs language models that `wootz compile MODEL.gguf` has packaged.
// It needs no compiler. See docs/llm.md.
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

// A model, its tokenizer and one KV cache. Those loaded from one file share its weights, and may run at once.
// "One at a time" below is as for a wootz_context.
typedef struct wootz_llm wootz_llm;

// Maps a package, as wootz_model_load does. Any other kind of model gives WOOTZ_BAD_INPUT.
// Ownership: *llm is the caller's to release, or NULL after a failure. Threads: any.
WOOTZ_API wootz_status wootz_llm_load(const char* path, wootz_llm** llm);

// The same on a device, as wootz_model_to_device puts it there. Each such load has its own weights on the
// GPU.
// Ownership: *llm as above. Threads: any.
WOOTZ_API wootz_status wootz_llm_load_on_device(const char* path, const wootz_device* device,
                                                wootz_llm** llm);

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
  WOOTZ_LLM_SEEDED = 16         // For generate and chat: use `seed`, and not another each time.
};

// Sets *count to the number of tokens in the UTF-8 text, and writes as many of them as `capacity` allows.
// Ownership: `tokens` stays the caller's. Threads: one at a time.
WOOTZ_API wootz_status wootz_llm_tokenize(wootz_llm* llm, const char* text, uint64_t flags, int32_t* tokens,
                                          uint64_t capacity, uint64_t* count);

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

// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_llm_options wootz_llm_default_options(void);

// Why a text has ended.
typedef uint32_t wootz_llm_ending;
enum {
  WOOTZ_LLM_END_TOKEN = 0,
  WOOTZ_LLM_STOP_STRING = 1,
  WOOTZ_LLM_MAX_TOKENS = 2,
  WOOTZ_LLM_CONTEXT_FULL = 3
};

// Given each stretch of the text as it comes, on the caller's thread: whole characters of UTF-8, with a NUL
// after them, valid until it returns. Any result but 0 ends the call with WOOTZ_CANCELLED.
typedef int32_t (*wootz_llm_callback)(void* argument, const char* text, uint64_t bytes);

// Continues a prompt. One that is longer than the context gives WOOTZ_BAD_INPUT. `options` and `ending` may
// be NULL, and *ending is set only on success. The model is usable after any failure.
// Ownership: nothing changes hands. Threads: one at a time.
WOOTZ_API wootz_status wootz_llm_generate(wootz_llm* llm, const char* prompt,
                                          const wootz_llm_options* options, wootz_llm_callback callback,
                                          void* argument, wootz_llm_ending* ending);

typedef struct wootz_llm_message {
  const char* role;  // "system", "user" or "assistant".
  const char* content;
} wootz_llm_message;

// The same for the reply to a conversation. Pass all of it each time: what the cache holds of it is not
// computed again.
// Ownership: nothing changes hands. Threads: one at a time.
WOOTZ_API wootz_status wootz_llm_chat(wootz_llm* llm, const wootz_llm_message* messages,
                                      uint64_t message_count, const wootz_llm_options* options,
                                      wootz_llm_callback callback, void* argument, wootz_llm_ending* ending);

// As wootz_context_cancel: the request stands until a generate or a chat answers it with WOOTZ_CANCELLED,
// which it does even within a long prompt.
// Ownership: nothing changes hands; NULL is ignored. Threads: any, at any time, and signal handlers.
WOOTZ_API void wootz_llm_cancel(wootz_llm* llm);

// Drops a request to cancel that no call has answered, if there is one.
// Ownership: nothing changes hands. Threads: one at a time.
WOOTZ_API wootz_status wootz_llm_withdraw_cancel(wootz_llm* llm);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif
