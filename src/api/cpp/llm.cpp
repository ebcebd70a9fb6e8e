#include "wootz/llm.hpp"

#include "api/open/text_model.hpp"
#include "api/open/tokenizer_file.hpp"
#include "base/failure.hpp"
#include "base/replaceable.hpp"
#include "base/string_pool.hpp"
#include "language/engine/reading.hpp"
#include "language/tokenizer/text_pair.hpp"

namespace wootz {

struct __attribute__((visibility("hidden"))) Tokenizer::Body {
  language::Tokenizer tokenizer;
};

struct __attribute__((visibility("hidden"))) LLM::Body {
  // One loaded model. A call holds it from its start to its end.
  struct Version {
    Version(const std::string& path, const LLMOptions& given);

    language::TextModel model;
    std::string notice;
    LLMOptions options;
  };

  Replaceable<const Version> version;
  StringPool texts = {};
};

namespace {

api::GeneratorOptions generator_options_of(const LLMOptions& options) {
  const runtime::DeviceRequest device =
      runtime::parse_device(options.device, {.gpu_bytes = options.gpu_memory,
                                             .gpu_layers = options.gpu_layers,
                                             .tf32 = options.tf32,
                                             .dependent_launch = options.dependent_launch,
                                             .cpu_experts = options.cpu_experts});
  runtime::check_request(device);
  return {.loading = {.device = device,
                      .cache = {options.context, options.cache_dtype, options.cache_tokens},
                      .quantization = options.quantize,
                      .map = options.map},
          .engine = {.max_sequences = options.max_sequences, .speculate = options.speculate},
          .draft = options.draft};
}

std::vector<float> floats_of(const Array& array) {
  return {array.elements<float>().begin(), array.elements<float>().end()};
}

// Calls `read` with a poll for the stop, which ends it quietly.
void until_stopped(const std::stop_token& stop, const std::function<void(const language::Poll&)>& read) {
  try {
    read([&] {
      if (stop.stop_requested()) fail(Failure::Kind::cancelled, "a stop was requested");
    });
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::cancelled) throw;
  }
}

Ending stream(language::Generation generation, const LLM::OnText& on_text, const std::stop_token& stop) {
  Ending ending = Ending::cancelled;
  until_stopped(stop, [&](const language::Poll& poll) {
    ending = read_text(std::move(generation), std::cref(on_text), poll);
  });
  return ending;
}

std::vector<Reply> collect(std::span<language::Generation> generations, const LLM::OnPart& on_part,
                           const std::stop_token& stop) {
  std::vector<Reply> replies;
  for (const language::Generation& generation : generations) {
    for (size_t i = 0; i < generation.choices(); ++i) replies.push_back({.choice = std::ssize(replies)});
  }
  const auto take = [&](const Reply& part) {
    replies[part.choice] += part;
    if (on_part) on_part(part);
  };
  until_stopped(stop, [&](const language::Poll& poll) { read_parts(generations, take, poll); });
  for (Reply& reply : replies) reply.ending = reply.ending.value_or(Ending::cancelled);
  return replies;
}

}  // namespace

Tokenizer::Tokenizer(const std::string& path)
    : body_(std::make_shared<Body>(Body{api::open_tokenizer(path)})) {}

int32_t Tokenizer::size() const { return body_->tokenizer.size(); }

std::vector<int32_t> Tokenizer::encode(std::string_view text, bool add_special, bool parse_special,
                                       size_t max_tokens) const {
  return language::encode_single(body_->tokenizer, text, add_special, parse_special, max_tokens).tokens;
}

Tokenizer::Pair Tokenizer::encode_pair(std::string_view first, std::string_view second, bool add_special,
                                       bool parse_special, size_t max_tokens) const {
  auto [tokens, types] =
      language::encode_pair(body_->tokenizer, first, second, add_special, parse_special, max_tokens);
  return {std::move(tokens), std::move(types)};
}

std::string Tokenizer::decode(std::span<const int32_t> ids, bool show_special) const {
  return body_->tokenizer.decode(ids, show_special);
}

std::string Tokenizer::apply_chat_template(const std::vector<Message>& messages,
                                           const TemplateOptions& options) const {
  return language::ChatTemplate(body_->tokenizer, options).render(language::make_messages(messages)).text;
}

std::string Tokenizer::apply_chat_template_json(std::string_view messages,
                                                const TemplateOptions& options) const {
  return language::ChatTemplate(body_->tokenizer, options).render(language::parse_messages(messages)).text;
}

LLM::Body::Version::Version(const std::string& path, const LLMOptions& given) : options(given) {
  api::LoadedTextModel opened = api::open_text_model(path, generator_options_of(given), {});
  model = std::move(opened.model);
  notice = opened.loaded.notice + split_notice(*opened.loaded.model);
  for (const std::string& line : opened.notices) notice += (notice.empty() ? "" : "\n") + line;
}

LLM::LLM(const std::string& path, const LLMOptions& options)
    : body_(new Body{Replaceable(std::make_shared<const Body::Version>(path, options))}) {}

LLM::LLM(LLM&& other) noexcept = default;
LLM& LLM::operator=(LLM&& other) noexcept = default;
LLM::~LLM() = default;

void LLM::replace(const std::string& path) {
  const LLMOptions options = body_->version.current()->options;
  replace(path, options);
}

void LLM::replace(const std::string& path, const LLMOptions& options) {
  const language::Role role(body_->version.current()->model);
  body_->version.replace(std::make_shared<const Body::Version>(
      role.load_replacement([&] { return Body::Version(path, options); })));
}

int64_t LLM::context() const { return static_cast<int64_t>(body_->version.current()->model.context()); }

const std::string& LLM::device() const { return body_->texts.intern(body_->version.current()->model.device); }
const std::string& LLM::notice() const { return body_->texts.intern(body_->version.current()->notice); }

std::vector<float> LLM::logits(std::span<const int32_t> ids) {
  const std::shared_ptr version = body_->version.current();
  language::Engine& engine = version->model.generating().engine();
  engine.check(ids);
  std::vector<float> rows(ids.size() * engine.limits().vocabulary);
  engine.predict(ids, rows);
  return rows;
}

int64_t LLM::dimensions() const { return static_cast<int64_t>(body_->version.current()->model.dimensions()); }

std::vector<float> LLM::embed(const std::vector<std::string>& texts, const EmbedOptions& options) const {
  const std::shared_ptr version = body_->version.current();
  const std::vector<language::TextOrTokens> inputs(texts.begin(), texts.end());
  return floats_of(version->model.embedding().embed(inputs, options));
}

std::vector<float> LLM::rerank(std::string_view query, const std::vector<std::string>& documents,
                               const EmbedOptions& options) const {
  const std::shared_ptr version = body_->version.current();
  return floats_of(version->model.embedding().rerank(query, documents, options));
}

std::vector<Reply> LLM::generate(std::string_view prompt, const GenerateOptions& options,
                                 const OnPart& on_part, const std::stop_token& stop) {
  const std::shared_ptr version = body_->version.current();
  language::Generation generation = version->model.generating().generate(prompt, options);
  return collect({&generation, 1}, on_part, stop);
}

std::vector<Reply> LLM::chat(const std::vector<Message>& messages, const GenerateOptions& options,
                             const OnPart& on_part, const std::stop_token& stop) {
  const std::shared_ptr version = body_->version.current();
  language::Generation generation =
      version->model.generating().chat(language::make_messages(messages), options);
  return collect({&generation, 1}, on_part, stop);
}

std::vector<Reply> LLM::chat_json(std::string_view messages, const GenerateOptions& options,
                                  const OnPart& on_part, const std::stop_token& stop) {
  return chat_many_json({std::string(messages)}, options, on_part, stop);
}

std::vector<Reply> LLM::generate_many(const std::vector<std::string>& prompts, const GenerateOptions& options,
                                      const OnPart& on_part, const std::stop_token& stop) {
  const std::shared_ptr version = body_->version.current();
  std::vector<language::Generation> generations;
  generations.reserve(prompts.size());
  for (const std::string& prompt : prompts)
    generations.push_back(version->model.generating().generate(prompt, options));
  return collect(generations, on_part, stop);
}

std::vector<Reply> LLM::chat_many_json(const std::vector<std::string>& conversations,
                                       const GenerateOptions& options, const OnPart& on_part,
                                       const std::stop_token& stop) {
  const std::shared_ptr version = body_->version.current();
  std::vector<language::Generation> generations;
  generations.reserve(conversations.size());
  for (const std::string& messages : conversations)
    generations.push_back(version->model.generating().chat(language::parse_messages(messages), options));
  return collect(generations, on_part, stop);
}

Ending LLM::generate(std::string_view prompt, const OnText& on_text, const GenerateOptions& options,
                     const std::stop_token& stop) {
  const std::shared_ptr version = body_->version.current();
  return stream(version->model.generating().generate(prompt, options), on_text, stop);
}

Ending LLM::chat(const std::vector<Message>& messages, const OnText& on_text, const GenerateOptions& options,
                 const std::stop_token& stop) {
  const std::shared_ptr version = body_->version.current();
  return stream(version->model.generating().chat(language::make_messages(messages), options), on_text, stop);
}

Ending LLM::chat_json(std::string_view messages, const OnText& on_text, const GenerateOptions& options,
                      const std::stop_token& stop) {
  const std::shared_ptr version = body_->version.current();
  return stream(version->model.generating().chat(language::parse_messages(messages), options), on_text, stop);
}

}  // namespace wootz
