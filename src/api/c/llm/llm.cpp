#include "wootz/llm.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "api/c/device.hpp"
#include "api/c/llm/options.hpp"
#include "api/c/llm/reply.hpp"
#include "api/c/status.hpp"
#include "base/replaceable.hpp"
#include "language/engine/attachments.hpp"
#include "language/engine/generator_setup.hpp"
#include "language/engine/model_decoder.hpp"
#include "language/engine/reading.hpp"
#include "language/engine/workload.hpp"
#include "language/model/text_model.hpp"
#include "language/sampling/sampling_defaults.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "runtime/device_text.hpp"
#include "runtime/package/package.hpp"

using namespace wootz;
using namespace wootz::capi;
using language::Generator;

namespace {

// A request to cancel ends the calls that are in progress, or else the next one.
class Cancellation {
 public:
  void request() { state_ |= pending; }
  void withdraw() { state_ &= ~pending; }

  // For a call that starts now. The first to throw answers the request, by starting a new round.
  language::Poll poll() {
    return [this, round = state_ & ~pending] {
      if (state_ == round) return;
      uint64_t unanswered = round | pending;
      state_.compare_exchange_strong(unanswered, round + 2 * pending);
      fail(Failure::Kind::cancelled, "the call was cancelled");
    };
  }

 private:
  static constexpr uint64_t pending = 1;
  std::atomic<uint64_t> state_ = 0;  // The round, over the bit `pending`.
};

// A wootz_llm_load_options that has been checked, and borrows nothing.
struct LoadOptions {
  runtime::Loading loading;
  runtime::DeviceRequest device;
  std::optional<std::string> draft;
  language::GeneratorSetup setup;  // Without its models.
};

// One loaded package.
struct Version {
  language::TextModel model;
  DeviceTexts device;
  LoadOptions options;
  language::SamplingDefaults sampling =
      language::SamplingDefaults(model.generator ? model.generator->metadata() : gguf::Metadata());
};

}  // namespace

struct wootz_llm {  // NOLINT(readability-identifier-naming)
  Replaceable<const Version> version;
  mutable StringPool texts = {};
  Cancellation cancellation = {};
};

namespace {

constexpr bool same(wootz_llm_ending number, Ending ending) {
  return number == static_cast<uint32_t>(ending);
}
static_assert(same(WOOTZ_LLM_END_TOKEN, Ending::end_token) &&
              same(WOOTZ_LLM_STOP_STRING, Ending::stop_string) &&
              same(WOOTZ_LLM_MAX_TOKENS, Ending::max_tokens) &&
              same(WOOTZ_LLM_CONTEXT_FULL, Ending::context_full) &&
              same(WOOTZ_LLM_UNFINISHED, Ending::cancelled) &&
              same(WOOTZ_LLM_TOOL_CALLS, Ending::tool_calls));

constexpr wootz_device cpu = {.name = "cpu"};

// A call holds it from its start to its end.
std::shared_ptr<const Version> version_of(const wootz_llm* llm) {
  return not_null(llm, "llm")->version.current();
}

template <class Text>
std::vector<Text> texts_of(const char* const* texts, uint64_t count, const char* name) {
  std::vector<Text> all;
  for (uint64_t i = 0; i < count; ++i)
    all.emplace_back(std::string(not_null(not_null(texts, name)[i], name)));
  return all;
}

void go_on_unless(int32_t callback_result) {
  if (callback_result != 0) fail(Failure::Kind::cancelled, "the callback asked to stop");
}

// `submit` makes the generation.
template <class Submit>
wootz_status stream(wootz_llm* llm, wootz_llm_callback callback, void* argument, wootz_llm_ending* ending,
                    const Submit& submit) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const language::Poll poll = not_null(llm, "llm")->cancellation.poll();
    not_null(callback, "callback");
    const auto pass = [&](const std::string& text) {
      go_on_unless(callback(argument, text.c_str(), text.size()));
    };
    const std::shared_ptr version = version_of(llm);
    const Ending found = read_text(submit(version->model.generating()), pass, poll);
    if (ending != nullptr) *ending = static_cast<wootz_llm_ending>(found);
  });
}

language::Generation chat(Generator& generator, const wootz_llm_conversation& conversation,
                          GenerateOptions options) {
  options.chat = template_options_of(conversation);
  return generator.chat(messages_of(conversation), options);
}

std::vector<language::Generation> submit(Generator& generator, const wootz_llm_request& request) {
  require_call(request.count == 0 || (request.prompts == nullptr) != (request.conversations == nullptr),
               "a request has either prompts or conversations");
  const GenerateOptions options = options_of(request);
  std::vector<language::Generation> generations;
  generations.reserve(request.count);
  for (uint64_t i = 0; i < request.count; ++i) {
    generations.push_back(request.prompts != nullptr
                              ? generator.generate(not_null(request.prompts[i], "prompts[i]"), options)
                              : chat(generator, request.conversations[i], options));
  }
  return generations;
}

runtime::Program read_language_model(const char* path, runtime::Loading loading) {
  const ReadOnlyFile file(path);
  require(!gguf::is_gguf(file.read_start(sizeof "GGUF")),
          "'{}' is a GGUF file, and this library has no compiler; run 'wootz compile' on it", escaped(path));
  return runtime::load_package(file, loading).program;
}

LoadOptions checked(const wootz_llm_load_options& given) {
  require_flags(given.flags, WOOTZ_LLM_MAP | WOOTZ_LLM_NO_SPECULATION);
  LoadOptions options = {
      .loading = (given.flags & WOOTZ_LLM_MAP) != 0 ? runtime::Loading::map : runtime::Loading::copy,
      .device = request_of(given.device),
      .setup = {.context = given.context, .cache_tokens = given.cache_tokens}};
  if (given.draft != nullptr) options.draft = given.draft;
  options.device.shares_budget = options.draft.has_value();
  options.setup.engine.speculate = (given.flags & WOOTZ_LLM_NO_SPECULATION) == 0;
  if (given.max_sequences != 0) options.setup.engine.max_sequences = given.max_sequences;
  return options;
}

wootz_llm_load_options with_device(wootz_llm_load_options options) {
  if (options.device == nullptr) options.device = &cpu;
  return options;
}

Version read_version(const char* path, const LoadOptions& options) {
  language::GeneratorSetup setup = options.setup;
  const auto place = [&](runtime::Program program, runtime::DeviceRequest request) {
    request.workload = language::workload_of(program, setup.context, setup.cache_tokens);
    return std::make_shared<runtime::Model>(std::move(program), request);
  };

  setup.model = place(read_language_model(not_null(path, "path"), options.loading), options.device);
  language::TextModel model = {.device = device_name(*setup.model)};
  if (language::is_embedder(setup.model->program())) {
    if (options.draft || setup.cache_tokens != 0) language::refuse_options_of_generation();
    model.embedder = std::make_unique<language::Embedder>(setup.model, setup.context);
    return {std::move(model), DeviceTexts(*setup.model), options};
  }
  language::require_cache_tokens(setup.model->program(), setup.cache_tokens);
  if (options.draft) {
    runtime::Program program = read_language_model(options.draft->c_str(), options.loading);
    language::require_same_tokens(language::tokenizer_source_of(setup.model->program()),
                                  language::tokenizer_source_of(program));
    setup.draft = place(std::move(program), language::request_for_draft(*setup.model));
  }
  model.generator = language::make_generator(setup);
  return {std::move(model), DeviceTexts(*setup.model, language::draft_notice(setup)), options};
}

wootz_status load(const char* path, const wootz_llm_load_options& options, wootz_llm** llm) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    *not_null(llm, "llm") = nullptr;
    *llm = new wootz_llm{Replaceable(std::make_shared<const Version>(read_version(path, checked(options))))};
  });
}

}  // namespace

const char* wootz_llm_error_message() { return wootz_error_message(); }

wootz_status wootz_llm_set_threads(uint32_t count) {
  return guarded(WOOTZ_BAD_CALL, [&] { runtime::set_thread_count(count); });
}

wootz_status wootz_llm_load(const char* path, wootz_llm** llm) {
  return wootz_llm_load_with(path, nullptr, llm);
}

wootz_status wootz_llm_load_mapped(const char* path, const wootz_device* device, wootz_llm** llm) {
  const wootz_llm_load_options options = {.device = device, .flags = WOOTZ_LLM_MAP};
  return wootz_llm_load_with(path, &options, llm);
}

wootz_status wootz_llm_load_on_device(const char* path, const wootz_device* device, wootz_llm** llm) {
  return load(path, {.device = device}, llm);
}

wootz_status wootz_llm_load_with(const char* path, const wootz_llm_load_options* options, wootz_llm** llm) {
  return load(path, with_device(options != nullptr ? *options : wootz_llm_load_options{}), llm);
}

wootz_status wootz_llm_replace(wootz_llm* llm, const char* path, const wootz_llm_load_options* options) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const language::Role role(version_of(llm)->model);
    const LoadOptions chosen = options != nullptr ? checked(with_device(*options)) : version_of(llm)->options;
    llm->version.replace(
        std::make_shared<const Version>(role.load_replacement([&] { return read_version(path, chosen); })));
  });
}

wootz_status wootz_llm_device(const wootz_llm* llm, const char** name, const char** notice) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    const std::shared_ptr version = version_of(llm);
    version->device.give(llm->texts, name, notice);
  });
}

void wootz_llm_release(wootz_llm* llm) { delete llm; }

wootz_status wootz_llm_tokenize(wootz_llm* llm, const char* text, uint64_t flags, int32_t* tokens,
                                uint64_t capacity, uint64_t* count) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const std::shared_ptr version = version_of(llm);
    const language::Tokenizer& tokenizer = version->model.tokenizer();
    require_flags(flags, WOOTZ_LLM_ADD_SPECIAL | WOOTZ_LLM_PARSE_SPECIAL);
    if (capacity > 0) not_null(tokens, "tokens");
    const std::vector<language::Token> all = tokenizer.encode(
        not_null(text, "text"), (flags & WOOTZ_LLM_ADD_SPECIAL) != 0, (flags & WOOTZ_LLM_PARSE_SPECIAL) != 0);
    *not_null(count, "count") = all.size();
    std::copy_n(all.begin(), std::min<uint64_t>(all.size(), capacity), tokens);
  });
}

wootz_llm_options wootz_llm_default_options() {
  return {.max_tokens = INT64_MAX,
          .temperature = WOOTZ_LLM_UNSET,
          .top_k = WOOTZ_LLM_UNSET,
          .top_p = WOOTZ_LLM_UNSET,
          .min_p = WOOTZ_LLM_UNSET,
          .repeat_penalty = WOOTZ_LLM_UNSET};
}

wootz_status wootz_llm_model_options(const wootz_llm* llm, wootz_llm_options* options, const char** notice) {
  return guarded(WOOTZ_BAD_CALL, [&] {
    const std::shared_ptr version = version_of(llm);
    const language::Sampling sampling = version->sampling.with({.seed = 0});
    if (notice != nullptr) *notice = llm->texts.intern(version->sampling.notice()).c_str();
    if (options == nullptr) return;
    *options = {.max_tokens = INT64_MAX,
                .temperature = sampling.temperature,
                .top_k = sampling.top_k,
                .top_p = sampling.top_p,
                .min_p = sampling.min_p,
                .repeat_penalty = sampling.repeat_penalty};
  });
}

wootz_status wootz_llm_generate(wootz_llm* llm, const char* prompt, const wootz_llm_options* options,
                                wootz_llm_callback callback, void* argument, wootz_llm_ending* ending) {
  return stream(llm, callback, argument, ending, [&](Generator& generator) {
    return generator.generate(not_null(prompt, "prompt"), options_of(options));
  });
}

wootz_status wootz_llm_chat(wootz_llm* llm, const wootz_llm_message* messages, uint64_t message_count,
                            const wootz_llm_options* options, wootz_llm_callback callback, void* argument,
                            wootz_llm_ending* ending) {
  return stream(llm, callback, argument, ending, [&](Generator& generator) {
    if (message_count > 0) not_null(messages, "messages");
    language::Messages conversation;
    for (const auto& [role, content] : std::span(messages, message_count))
      conversation.push_back(language::make_message(not_null(role, "role"), not_null(content, "content")));
    return generator.chat(conversation, options_of(options));
  });
}

wootz_status wootz_llm_chat_json(wootz_llm* llm, const wootz_llm_conversation* conversation,
                                 const wootz_llm_options* options, wootz_llm_callback callback,
                                 void* argument, wootz_llm_ending* ending) {
  return stream(llm, callback, argument, ending, [&](Generator& generator) {
    return chat(generator, *not_null(conversation, "conversation"), options_of(options));
  });
}

wootz_status wootz_llm_complete(wootz_llm* llm, const wootz_llm_request* request,
                                wootz_llm_reply_callback callback, void* argument) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const language::Poll poll = not_null(llm, "llm")->cancellation.poll();
    not_null(callback, "callback");
    const std::shared_ptr version = version_of(llm);
    std::vector<language::Generation> generations =
        submit(version->model.generating(), *not_null(request, "request"));
    std::map<int64_t, Reply> unfinished;
    const auto take = [&](const Reply& part) {
      if ((request->flags & WOOTZ_LLM_STREAM) != 0) return go_on_unless(pass_reply(part, callback, argument));
      unfinished[part.choice] += part;
      if (part.ending) go_on_unless(pass_reply(unfinished.extract(part.choice).mapped(), callback, argument));
    };
    read_parts(generations, take, poll);
  });
}

wootz_status wootz_llm_apply_chat_template(wootz_llm* llm, const wootz_llm_conversation* conversation,
                                           char* text, uint64_t capacity, uint64_t* bytes) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const std::shared_ptr version = version_of(llm);
    Generator& generator = version->model.generating();
    const language::ChatTemplate chat(generator.tokenizer(),
                                      template_options_of(*not_null(conversation, "conversation")));
    const std::string all = chat.render(messages_of(*conversation)).text;
    *not_null(bytes, "bytes") = all.size();
    if (capacity > 0) not_null(text, "text")[all.copy(text, capacity - 1)] = '\0';
  });
}

wootz_status wootz_llm_dimensions(const wootz_llm* llm, uint64_t* dimensions) {
  return guarded(WOOTZ_BAD_CALL,
                 [&] { *not_null(dimensions, "dimensions") = version_of(llm)->model.dimensions(); });
}

wootz_status wootz_llm_embed(wootz_llm* llm, const char* const* texts, uint64_t count,
                             const wootz_llm_embed_options* options, float* vectors, uint64_t capacity) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const std::shared_ptr version = version_of(llm);
    const language::Embedder& embedder = version->model.embedding();
    const language::Poll poll = llm->cancellation.poll();
    const EmbedOptions chosen = options_of(options);
    const size_t dimensions = embedder.check_embedding(chosen);
    require_call(count <= capacity / dimensions, "{} floats cannot hold {} vectors of {}", capacity, count,
                 dimensions);
    if (count > 0) not_null(vectors, "vectors");
    const Array results =
        embedder.embed(texts_of<language::TextOrTokens>(texts, count, "texts"), chosen, poll);
    std::ranges::copy(results.elements<float>(), vectors);
  });
}

wootz_status wootz_llm_rerank(wootz_llm* llm, const char* query, const char* const* documents, uint64_t count,
                              const wootz_llm_embed_options* options, float* scores) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    const std::shared_ptr version = version_of(llm);
    const language::Embedder& embedder = version->model.embedding();
    const language::Poll poll = llm->cancellation.poll();
    if (count > 0) not_null(scores, "scores");
    const Array results =
        embedder.rerank(not_null(query, "query"), texts_of<std::string>(documents, count, "documents"),
                        options_of(options), poll);
    std::ranges::copy(results.elements<float>(), scores);
  });
}

void wootz_llm_cancel(wootz_llm* llm) {
  if (llm != nullptr) llm->cancellation.request();
}

wootz_status wootz_llm_withdraw_cancel(wootz_llm* llm) {
  return guarded(WOOTZ_BAD_CALL, [&] { not_null(llm, "llm")->cancellation.withdraw(); });
}
