#pragma once

#include <functional>

#include "compiler/ir/graph.hpp"
#include "formats/gguf/file.hpp"

namespace wootz::llm {

struct ImportOptions {
  // In tokens. Zero means default_context, or the model's own if that is shorter.
  int64_t context = 0;
  DType cache_dtype = DType::f16;
  // The KV cache then need not fit in the host's memory.
  bool for_gpu = false;
  // Called with the fraction of the weights that has been packed. It may throw, to stop.
  std::function<void(double share)> progress;
};
inline constexpr int64_t default_context = 4096;

struct LanguageModel {
  // The entry points share the KV cache, which is state. Each takes int64 `tokens` and their consecutive
  // `positions`, and needs the cache to hold the positions before them.
  //
  //   prefill        takes from 1 token to the most that its signature allows, and gives nothing.
  //   decode         takes one, and gives its `logits`, float32 [1, vocabulary].
  //   score          takes as many as prefill, and gives the `logits` of each.
  //   decode_greedy  takes one, and gives the first `token` with the highest logit, or -1 if that is not
  //                  finite. It spares a GPU from copying the logits.
  ir::Module module;
  int64_t context = 0;
  // How many positions the KV cache can be rewound by. Further back, the ring buffers of sliding layers have
  // overwritten keys and values that would be needed again.
  int64_t rewind = 0;
};

// The module points to nothing in the file. Throws Error for a model that is not supported, that is
// inconsistent, or that does not fit in memory.
LanguageModel import_model(const gguf::File& file, const ImportOptions& options);

}  // namespace wootz::llm
