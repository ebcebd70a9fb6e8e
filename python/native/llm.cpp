// Language models and tokenizers.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "api/open/text_model.hpp"
#include "api/open/tokenizer_file.hpp"
#include "arguments.hpp"
#include "arrays.hpp"
#include "bindings.hpp"
#include "devices.hpp"
#include "language/tokenizer/text_pair.hpp"
#include "reply.hpp"

namespace wootz::python {
namespace {

using language::EngineMetrics;
using language::Generator;
using language::Token;
using language::Tokenizer;

// What Python calls a Generator. Its methods are called with the GIL.
class LanguageModel {
 public:
  LanguageModel(language::GeneratorSetup setup, std::unique_ptr<Generator> generator)
      : setup_(std::move(setup)),
        context_(generator->engine().limits().context),
        generator_(std::make_shared<SharedGenerator>(std::move(generator))) {}

  size_t context() const { return context_; }
  // One that a fork has torn is replaced, over the same weights.
  std::shared_ptr<SharedGenerator> generator() {
    if (generator_->is_torn()) generator_ = std::make_shared<SharedGenerator>(make_generator(setup_));
    return generator_;
  }

 private:
  language::GeneratorSetup setup_;
  size_t context_;
  std::shared_ptr<SharedGenerator> generator_;
};

std::string_view text_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

api::LoadedTextModel open_without_gil(const nb::bytes& encoded_path, const api::GeneratorOptions& options,
                                      const language::Role* replaced, nb::handle progress) {
  const std::string path = path_of(encoded_path);
  const WithoutGil release;
  const auto load = [&] { return api::open_text_model(path, options, progress_callback(progress)); };
  return replaced != nullptr ? replaced->load_replacement(load) : load();
}

nb::tuple open(const nb::bytes& path, const api::GeneratorOptions& options, const language::Role* replaced,
               nb::handle progress) {
  auto [model, loaded, setup, notices] = open_without_gil(path, options, replaced, progress);
  language::Role role(model);
  const nb::object native = model.embedder ? nb::cast(std::move(model.embedder))
                                           : nb::cast(LanguageModel(setup, std::move(model.generator)));
  return nb::make_tuple(native, std::move(role), describe_placement(loaded), notices);
}

Tokenizer open_tokenizer(const nb::bytes& encoded_path, nb::handle progress) {
  const std::string path = path_of(encoded_path);
  const WithoutGil release;
  return api::open_tokenizer(path, progress_callback(progress));
}

nb::object logits(LanguageModel& model, const std::vector<Token>& tokens) {
  const Array rows = model.generator()->call([&](Generator& generator) {
    language::Engine& engine = generator.engine();
    engine.check(tokens);
    Array result =
        Array::allocate(DType::f32, {std::ssize(tokens), static_cast<int64_t>(engine.limits().vocabulary)});
    engine.predict(tokens, result.mutable_elements<float>(), signal_check());
    return result;
  });
  return give(tensor_of(rows), Library::numpy);
}

ReplyReader generate(LanguageModel& model, const nb::bytes& prompt, const GenerateOptions& options) {
  const std::string_view text = text_of(prompt);
  const std::shared_ptr shared = model.generator();
  return {shared, shared->call([&](Generator& generator) { return generator.generate(text, options); })};
}

ReplyReader chat(LanguageModel& model, const nb::bytes& messages, const GenerateOptions& options) {
  const std::string_view json = text_of(messages);
  const std::shared_ptr shared = model.generator();
  return {shared, shared->call([&](Generator& generator) {
            return generator.chat(language::parse_messages(json), options);
          })};
}

bool template_mentions(LanguageModel& model, const TemplateOptions& options, const std::string& word) {
  return model.generator()->call([&](Generator& generator) {
    return language::ChatTemplate(generator.tokenizer(), options).mentions(word);
  });
}

EngineMetrics metrics_of(LanguageModel& model) {
  return model.generator()->call([](Generator& generator) { return generator.engine().metrics(); });
}

nb::bytes apply_chat_template(const Tokenizer& tokenizer, const nb::bytes& messages,
                              const TemplateOptions& options) {
  const std::string_view json = text_of(messages);
  std::string text;
  {
    const WithoutGil release;
    text = language::ChatTemplate(tokenizer, options).render(language::parse_messages(json)).text;
  }
  return nb::bytes(text.data(), text.size());
}

std::vector<Token> encode(const Tokenizer& tokenizer, const nb::bytes& bytes, bool add_special,
                          bool parse_special, size_t max_tokens) {
  const std::string_view text = text_of(bytes);
  const WithoutGil release;
  return language::encode_single(tokenizer, text, add_special, parse_special, max_tokens).tokens;
}

std::pair<std::vector<Token>, std::vector<int32_t>> encode_two(const Tokenizer& tokenizer,
                                                               const nb::bytes& first,
                                                               const nb::bytes& second, bool add_special,
                                                               bool parse_special, size_t max_tokens) {
  const std::string_view first_text = text_of(first);
  const std::string_view second_text = text_of(second);
  const WithoutGil release;
  auto [tokens, types] =
      language::encode_pair(tokenizer, first_text, second_text, add_special, parse_special, max_tokens);
  return {std::move(tokens), std::move(types)};
}

template <class Number>
void define_setting(nb::class_<GenerateOptions>& type, const char* name,
                    Setting<Number> GenerateOptions::* field) {
  type.def_prop_rw(
      name, [field](const GenerateOptions& options) -> Number { return options.*field; },
      [field](GenerateOptions& options, Number value) { options.*field = value; });
}

}  // namespace

void define_llm(nb::module_& module) {
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def_prop_ro("size", &Tokenizer::size)
      .def("encode", encode)
      .def("encode_pair", encode_two)
      .def("apply_chat_template", apply_chat_template)
      .def("decode", [](const Tokenizer& tokenizer, const std::vector<Token>& tokens, bool show_special) {
        return tokenizer.decode(tokens, show_special);
      });
  module.def("open_tokenizer", open_tokenizer);

  nb::class_<TemplateOptions>(module, "TemplateOptions")
      .def(nb::init())
      .def_rw("tools", &TemplateOptions::tools)
      .def_rw("variables", &TemplateOptions::variables)
      .def_rw("add_generation_prompt", &TemplateOptions::add_generation_prompt)
      .def_rw("continue_final_message", &TemplateOptions::continue_final_message)
      .def_rw("continued_field", &TemplateOptions::continued_field)
      .def_rw("chat_template", &TemplateOptions::chat_template);
  nb::enum_<ToolChoice>(module, "ToolChoice")
      .value("automatic", ToolChoice::automatic)
      .value("none", ToolChoice::none)
      .value("required", ToolChoice::required);
  nb::class_<GenerateOptions> options(module, "GenerateOptions");
  define_setting(options, "temperature", &GenerateOptions::temperature);
  define_setting(options, "top_k", &GenerateOptions::top_k);
  define_setting(options, "top_p", &GenerateOptions::top_p);
  define_setting(options, "min_p", &GenerateOptions::min_p);
  define_setting(options, "repeat_penalty", &GenerateOptions::repeat_penalty);
  options.def(nb::init())
      .def_rw("max_tokens", &GenerateOptions::max_tokens)
      .def_rw("seed", &GenerateOptions::seed)
      .def_rw("stop", &GenerateOptions::stop)
      .def_rw("parse_special", &GenerateOptions::parse_special)
      .def_rw("thinking", &GenerateOptions::thinking)
      .def_rw("chat", &GenerateOptions::chat)
      .def_rw("presence_penalty", &GenerateOptions::presence_penalty)
      .def_rw("frequency_penalty", &GenerateOptions::frequency_penalty)
      .def_rw("logit_bias", &GenerateOptions::logit_bias)
      .def_rw("logprobs", &GenerateOptions::logprobs)
      .def_rw("n", &GenerateOptions::n)
      .def_rw("json", &GenerateOptions::json)
      .def_rw("json_schema", &GenerateOptions::json_schema)
      .def_rw("regex", &GenerateOptions::regex)
      .def_rw("grammar", &GenerateOptions::grammar)
      .def_rw("tool_choice", &GenerateOptions::tool_choice)
      .def_rw("tool_name", &GenerateOptions::tool_name)
      .def_rw("parallel_tool_calls", &GenerateOptions::parallel_tool_calls)
      .def_rw("separate_reasoning", &GenerateOptions::separate_reasoning);
  define_replies(module);
  nb::class_<EngineMetrics>(module, "EngineMetrics")
      .def_ro("steps", &EngineMetrics::steps)
      .def_ro("computed_tokens", &EngineMetrics::computed_tokens)
      .def_ro("drafted_tokens", &EngineMetrics::drafted_tokens)
      .def_ro("accepted_tokens", &EngineMetrics::accepted_tokens)
      .def_ro("pauses", &EngineMetrics::pauses);
  nb::class_<LanguageModel>(module, "Generator")
      .def_prop_ro("context", &LanguageModel::context)
      .def_prop_ro("metrics", metrics_of)
      .def("template_mentions", template_mentions)
      .def("logits", logits)
      .def("generate", generate)
      .def("chat", chat);
  const nb::class_<language::Role> role(module, "Role");
  module.def("open_language_model", open, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace wootz::python
