#include "frontends/llm/import.hpp"

#include <algorithm>

#include "base/available_memory.hpp"
#include "base/error.hpp"
#include "compiler/ops/logits.hpp"
#include "frontends/llm/accounting.hpp"
#include "frontends/llm/architectures.hpp"
#include "frontends/llm/memory.hpp"

namespace wootz::llm {
namespace {

// The most that one call takes. Larger calls would save few reads of the weights, and would need a larger
// arena and larger ring buffers.
constexpr int64_t most_tokens = 256;

const Architecture& architecture_of(const gguf::Metadata& metadata) {
  const std::string_view name = metadata.text("general.architecture");
  std::string supported;
  for (const Architecture& architecture : architectures) {
    if (architecture.name == name) return architecture;
    supported += fmt::format("{}{}", supported.empty() ? "" : ", ", architecture.name);
  }
  fail("the architecture '{}' is not supported; Wootz has {}", escaped(name), supported);
}

uint64_t state_bytes(const ir::Graph& graph) {
  uint64_t bytes = 0;
  for (const ir::Write& write : graph.writes)
    bytes += graph[write.target].as<ir::State>()->initial.bytes.size();
  return bytes;
}

enum class Output : uint8_t { nothing, logits, token };

}  // namespace

LanguageModel import_model(const gguf::File& file, const ImportOptions& options) {
  const Architecture& architecture = architecture_of(file.metadata());
  require(file.find("token_embd.weight") != nullptr,
          "the file has no weights of a language model, only keys");
  const Keys keys(file.metadata());
  const std::string surplus = fmt::format("blk.{}.attn_norm.weight", keys.layers());
  require(file.find(surplus) == nullptr, "the file has the tensor '{}', but {}.block_count is {}", surplus,
          architecture.name, keys.layers());
  require(options.context >= 0 && options.context <= INT32_MAX, "the context cannot be {} tokens",
          options.context);
  require(options.cache_dtype == DType::f16 || options.cache_dtype == DType::f32,
          "the KV cache holds float16 or float32, not {}", options.cache_dtype);
  const int64_t trained_context = keys.size("context_length", default_context);
  const int64_t context = options.context > 0 ? options.context : std::min(default_context, trained_context);
  const uint64_t available = available_memory();
  require_memory_for_weights(file.bytes(), available);

  Weights weights(file, options.progress);
  const auto provenance = std::make_shared<ir::Provenance>();
  const auto entry = [&](std::string name, const ir::Size& count, Output output) {
    ops::Builder builder(provenance);
    const ops::Value tokens = builder.input("tokens", {DType::i64, {count}});
    const ops::Value positions = builder.input("positions", {DType::i64, {count}});
    const EntryPoint entry_point = {
        keys, weights, {options.cache_dtype, context, most_tokens}, tokens, positions};
    // Prefill has no output, so all that the KV cache does not depend on is removed as dead code.
    const ops::Value logits = architecture.forward(Network(entry_point));
    if (output == Output::logits) builder.output("logits", logits);
    if (output == Output::token) {
      builder.set_origin(provenance->add({.name = "token", .target = "argmax", .module = "token"}));
      builder.output("token", ops::greedy_token(logits));
    }
    ir::Graph graph = std::move(builder).finish();
    graph.name = std::move(name);
    return graph;
  };

  LanguageModel model = {.context = context};
  const ir::Size count = ir::Size::symbol("n", {1, std::min(most_tokens, context)});
  model.module.entries.push_back(entry("decode", 1, Output::logits));
  refuse_unread(keys, weights);
  if (!options.for_gpu)
    require_memory_for_cache(state_bytes(model.module.entries[0]), available - file.bytes(), context);
  model.module.entries.push_back(entry("prefill", count, Output::nothing));
  model.module.entries.push_back(entry("score", count, Output::logits));
  model.module.entries.push_back(entry("decode_greedy", 1, Output::token));

  const int64_t window = keys.count("attention.sliding_window");
  model.rewind = window > 0 && window + most_tokens < context ? most_tokens : context;
  file.require_unchanged();
  return model;
}

}  // namespace wootz::llm
