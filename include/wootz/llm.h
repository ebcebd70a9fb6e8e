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

// A model, its tokenizer and its KV cache. Calls from several threads are batched.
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
  WOOTZ_LLM_NO_GENERATION_PROMPT = 64  // For a conversation: the text ends after its last message.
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
  WOOTZ_LLM_CONTEXT_FULL = 3
};

// Given each stretch of the text as it comes, on the caller's thread: whole characters of UTF-8, with a NUL
// after them, valid until it returns. Any result but 0 ends the call with WOOTZ_CANCELLED.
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

// As wootz_llm_chat.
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

// As wootz_context_cancel: the request stands until a generate or a chat answers it with WOOTZ_CANCELLED,
// which it does even within a long prompt.
// Ownership: nothing changes hands; NULL is ignored. Threads: any, at any time, and signal handlers.
WOOTZ_API void wootz_llm_cancel(wootz_llm* llm);

// Drops a request to cancel that no call has answered, if there is one.
// Ownership: nothing changes hands. Threads: any.
WOOTZ_API wootz_status wootz_llm_withdraw_cancel(wootz_llm* llm);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif
