#include "wootz/llm.h"

#include <algorithm>
#include <atomic>

#include "api/c/device.hpp"
#include "api/c/status.hpp"
#include "language/engine/attachments.hpp"
#include "language/engine/generator.hpp"
#include "language/sampling/sampling_defaults.hpp"
#include "runtime/cpu/thread_count.hpp"
#include "runtime/model.hpp"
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

}  // namespace

struct wootz_llm {  // NOLINT(readability-identifier-naming)
  Generator generator;
  DeviceTexts device;
  language::SamplingDefaults sampling;
  std::string sampling_notice = sampling.notice();
  Cancellation cancellation = {};
};

namespace {

constexpr bool same(wootz_llm_ending number, Ending ending) {
  return number == static_cast<uint32_t>(ending);
}
static_assert(same(WOOTZ_LLM_END_TOKEN, Ending::end_token) &&
              same(WOOTZ_LLM_STOP_STRING, Ending::stop_string) &&
              same(WOOTZ_LLM_MAX_TOKENS, Ending::max_tokens) &&
              same(WOOTZ_LLM_CONTEXT_FULL, Ending::context_full));

constexpr wootz_device cpu = {.name = "cpu"};

Generator& generator_of(wootz_llm* llm) { return not_null(llm, "llm")->generator; }

void require_flags(uint64_t flags, uint64_t known) {
  require_call((flags & ~known) == 0, "the flags {:#x} have no meaning here", flags & ~known);
}

GenerateOptions options_of(const wootz_llm_options* given) {
  if (given == nullptr) return {};
  constexpr uint64_t thinking_flags = WOOTZ_LLM_THINKING | WOOTZ_LLM_NO_THINKING;
  require_flags(given->flags, WOOTZ_LLM_PARSE_SPECIAL | thinking_flags | WOOTZ_LLM_SEEDED);
  const uint64_t thinking = given->flags & thinking_flags;
  require_call(thinking != thinking_flags, "WOOTZ_LLM_THINKING and WOOTZ_LLM_NO_THINKING exclude each other");
  GenerateOptions options = {.max_tokens = given->max_tokens,
                             .parse_special = (given->flags & WOOTZ_LLM_PARSE_SPECIAL) != 0};
  const auto take = [](auto value, auto& setting) {
    if (value != static_cast<decltype(value)>(WOOTZ_LLM_UNSET)) setting = value;
  };
  take(given->temperature, options.temperature);
  take(given->top_k, options.top_k);
  take(given->top_p, options.top_p);
  take(given->min_p, options.min_p);
  take(given->repeat_penalty, options.repeat_penalty);
  if ((given->flags & WOOTZ_LLM_SEEDED) != 0) options.seed = given->seed;
  if (thinking != 0) options.thinking = thinking == WOOTZ_LLM_THINKING;
  for (uint64_t i = 0; i < given->stop_count; ++i)
    options.stop.emplace_back(not_null(not_null(given->stop, "stop")[i], "stop[i]"));
  return options;
}

TemplateOptions template_options_of(const wootz_llm_conversation& given) {
  require_flags(given.flags, WOOTZ_LLM_CONTINUE | WOOTZ_LLM_NO_GENERATION_PROMPT);
  const auto or_empty = [](const char* text) { return text != nullptr ? text : ""; };
  return {.tools = or_empty(given.tools),
          .variables = or_empty(given.variables),
          .add_generation_prompt = given.flags == 0,
          .continue_final_message = (given.flags & WOOTZ_LLM_CONTINUE) != 0,
          .chat_template = or_empty(given.chat_template)};
}

language::Messages messages_of(const wootz_llm_conversation& given) {
  return language::parse_messages(not_null(given.messages, "messages"));
}

void stream(wootz_llm& llm, language::Generation generation, wootz_llm_callback callback, void* argument,
            wootz_llm_ending* ending) {
  not_null(callback, "callback");
  const language::Poll poll = llm.cancellation.poll();
  const auto take = [&](const Reply& part) {
    if (part.text.empty()) return;
    poll();
    if (callback(argument, part.text.c_str(), part.text.size()) != 0)
      fail(Failure::Kind::cancelled, "the callback asked to stop");
  };
  const Ending found = generation.finish(take, poll).front().ending.value_or(Ending::cancelled);
  if (ending != nullptr) *ending = static_cast<wootz_llm_ending>(found);
}

runtime::Program read_language_model(const char* path, runtime::Loading loading) {
  const ReadOnlyFile file(path);
  require(!gguf::is_gguf(file.read_start(sizeof "GGUF")),
          "'{}' is a GGUF file, and this library has no compiler; run 'wootz compile' on it", escaped(path));
  return runtime::load_package(file, loading).program;
}

wootz_status load(const char* path, const wootz_device* device, runtime::Loading loading, wootz_llm** llm) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    *not_null(llm, "llm") = nullptr;
    const auto model = std::make_shared<runtime::Model>(read_language_model(not_null(path, "path"), loading),
                                                        request_of(device));
    const gguf::Metadata metadata = language::metadata_of(model->program());
    *llm = new wootz_llm{Generator(metadata, language::make_decoder(model)), DeviceTexts(*model),
                         language::SamplingDefaults(metadata)};
  });
}

}  // namespace

const char* wootz_llm_error_message() { return wootz_error_message(); }

wootz_status wootz_llm_set_threads(uint32_t count) {
  return guarded(WOOTZ_BAD_CALL, [&] { runtime::set_thread_count(count); });
}

wootz_status wootz_llm_load(const char* path, wootz_llm** llm) {
  return load(path, &cpu, runtime::Loading::copy, llm);
}

wootz_status wootz_llm_load_mapped(const char* path, const wootz_device* device, wootz_llm** llm) {
  return load(path, device != nullptr ? device : &cpu, runtime::Loading::map, llm);
}

wootz_status wootz_llm_load_on_device(const char* path, const wootz_device* device, wootz_llm** llm) {
  return load(path, device, runtime::Loading::copy, llm);
}

wootz_status wootz_llm_device(const wootz_llm* llm, const char** name, const char** notice) {
  return guarded(WOOTZ_BAD_CALL, [&] { not_null(llm, "llm")->device.give(name, notice); });
}

void wootz_llm_release(wootz_llm* llm) { delete llm; }

wootz_status wootz_llm_tokenize(wootz_llm* llm, const char* text, uint64_t flags, int32_t* tokens,
                                uint64_t capacity, uint64_t* count) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    Generator& generator = generator_of(llm);
    require_flags(flags, WOOTZ_LLM_ADD_SPECIAL | WOOTZ_LLM_PARSE_SPECIAL);
    if (capacity > 0) not_null(tokens, "tokens");
    const std::vector<language::Token> all = generator.tokenizer().encode(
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
    const language::Sampling sampling = not_null(llm, "llm")->sampling.with({.seed = 0});
    if (notice != nullptr) *notice = llm->sampling_notice.c_str();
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
  return guarded(WOOTZ_BAD_INPUT, [&] {
    Generator& generator = generator_of(llm);
    stream(*llm, generator.generate(not_null(prompt, "prompt"), options_of(options)), callback, argument,
           ending);
  });
}

wootz_status wootz_llm_chat(wootz_llm* llm, const wootz_llm_message* messages, uint64_t message_count,
                            const wootz_llm_options* options, wootz_llm_callback callback, void* argument,
                            wootz_llm_ending* ending) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    Generator& generator = generator_of(llm);
    if (message_count > 0) not_null(messages, "messages");
    language::Messages conversation;
    for (const auto& [role, content] : std::span(messages, message_count))
      conversation.push_back(language::make_message(not_null(role, "role"), not_null(content, "content")));
    stream(*llm, generator.chat(conversation, options_of(options)), callback, argument, ending);
  });
}

wootz_status wootz_llm_chat_json(wootz_llm* llm, const wootz_llm_conversation* conversation,
                                 const wootz_llm_options* options, wootz_llm_callback callback,
                                 void* argument, wootz_llm_ending* ending) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    Generator& generator = generator_of(llm);
    GenerateOptions all = options_of(options);
    all.chat = template_options_of(*not_null(conversation, "conversation"));
    stream(*llm, generator.chat(messages_of(*conversation), all), callback, argument, ending);
  });
}

wootz_status wootz_llm_apply_chat_template(wootz_llm* llm, const wootz_llm_conversation* conversation,
                                           char* text, uint64_t capacity, uint64_t* bytes) {
  return guarded(WOOTZ_BAD_INPUT, [&] {
    Generator& generator = generator_of(llm);
    const language::ChatTemplate chat(generator.tokenizer(),
                                      template_options_of(*not_null(conversation, "conversation")));
    const std::string all = chat.render(messages_of(*conversation)).text;
    *not_null(bytes, "bytes") = all.size();
    if (capacity > 0) not_null(text, "text")[all.copy(text, capacity - 1)] = '\0';
  });
}

void wootz_llm_cancel(wootz_llm* llm) {
  if (llm != nullptr) llm->cancellation.request();
}

wootz_status wootz_llm_withdraw_cancel(wootz_llm* llm) {
  return guarded(WOOTZ_BAD_CALL, [&] { not_null(llm, "llm")->cancellation.withdraw(); });
}
