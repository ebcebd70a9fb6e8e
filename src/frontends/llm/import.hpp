#pragma once

#include <functional>

#include "compiler/ir/graph.hpp"
#include "frontends/llm/checkpoint.hpp"
#include "wootz/quantization.hpp"

namespace wootz::llm {

// Which entry points a model gets.
enum class EntrySet : uint8_t { all, step };

struct ImportOptions {
  // In tokens. Zero means default_context, or the model's own if that is shorter.
  int64_t context = 0;
  // float16, float32 or int8. Only pages hold int8, and ring buffers are then float16.
  DType cache_dtype = DType::f16;
  // How many tokens each pool of pages holds, which is at least the context. Zero means 16 contexts, but
  // beyond two of them no more than 65,536 tokens.
  int64_t cache_tokens = 0;
  Quantization quantization = Quantization::none;
  EntrySet entries = EntrySet::all;
  // The KV cache then need not fit in the host's memory, and `step` takes more tokens.
  bool for_gpu = false;
  // Called with the fraction of the weights that has been packed. It may throw, to stop.
  std::function<void(double share)> progress;
};
inline constexpr int64_t default_context = 4096;

struct LanguageModel {
  // These entry points serve one sequence, and share a KV cache in ring buffers, which is state. Each takes
  // int64 `tokens` and their consecutive `positions`, and needs the cache to hold the positions before them.
  //
  //   prefill        takes from 1 token to the most that its signature allows, and gives nothing.
  //   decode         takes one, and gives its `logits`, float32 [1, vocabulary].
  //   score          takes as many as prefill, and gives the `logits` of each.
  //   decode_greedy  takes one, and gives the first `token` with the highest logit, or -1 if that is not
  //                  finite.
  //
  // `step` takes tokens of many sequences, and has pools of pages as its state. A model with a prediction
  // layer also has `draft`, and `candidates` finds the highest of their logits. See
  // docs/reference/package-format.md. An embedder has only `embed`, and a reranker only `rerank`, which take
  // packed texts and have no state.
  ir::Module module;
  int64_t context = 0;
  // How many positions the KV cache can be rewound by. Further back, the ring buffers of sliding layers have
  // overwritten keys and values that would be needed again. Recurrent layers cannot go back at all.
  int64_t rewind = 0;
  // Without `step`, zero and empty.
  int64_t page_tokens = 0;
  std::vector<int64_t> page_windows;  // For each of its page tables. Zero is the whole context.
};

// The module points to nothing in the checkpoint. Throws Error for a model that is not supported, that is
// inconsistent, or that does not fit in memory.
LanguageModel import_model(const Checkpoint& checkpoint, const ImportOptions& options);

// Throws the Error of import_model() for an architecture that is not supported. It needs no tensors.
void check_architecture(const gguf::Metadata& metadata);

}  // namespace wootz::llm
