// Qwen 2 and 2.5. The projections of attention have biases.

#include "frontends/llm/architectures.hpp"

namespace wootz::llm {

ops::Value qwen2(const Network& network) {
  const Keys& keys = network.keys();
  keys.ignore("use_parallel_residual");  // Converters once wrote it as true for every model.
  const int64_t head_size = keys.head_size();
  const ops::Rope rope = network.rope(scaled_frequencies(keys, head_size, 1e4));

  ops::Value x = network.embed("token_embd", keys.width());
  for (int64_t i = 0; i < keys.layers(); ++i) {
    const Layer layer = network.layer(i);
    const auto [q, k, v] = layer.project(layer.norm(x, "attn_norm"), {head_size});
    const ops::Value queries = rope(q);
    x = x + layer.attend(queries, layer.append_to_cache(rope(k), v), 1 / std::sqrt(head_size));
    x = x + layer.feed_forward(layer.norm(x, "ffn_norm"), ops::silu);
  }
  return network.logits(x);
}

}  // namespace wootz::llm
