// Gemma 3's text model. Its norms multiply by 1 + weight, and the file's weights have the 1 added already.

#include "llm/architectures.hpp"

namespace wootz::llm {
namespace {

// Usually five layers slide and the sixth does not.
bool slides(const Keys& keys, int64_t layer) {
  const std::string pattern = "attention.sliding_window_pattern";
  if (keys.count("attention.sliding_window") == 0) return false;
  return keys.is_list(pattern) ? keys.flag_of_layer(pattern, layer)
                               : (layer + 1) % keys.size(pattern, 6) != 0;
}

// No key holds it. The 27B, which alone has 62 layers, divides by another size than that of its heads.
double attention_scale(const Keys& keys) {
  return 1 /
         root_of(keys.layers() == 62 ? keys.width() / keys.size("attention.head_count") : keys.head_size());
}

}  // namespace

ir::Value gemma3(const Network& network) {
  const Keys& keys = network.keys();
  const int64_t head_size = keys.head_size();
  const Rope global_rope = network.rope(scaled_frequencies(keys, head_size, 1e4));
  const Rope sliding_rope = network.rope(plain_frequencies(head_size, keys.real("rope.freq_base_swa", 1e4)));

  ir::Value x = network.embed("token_embd", keys.width()) * root_of(keys.width());
  for (int64_t i = 0; i < keys.layers(); ++i) {
    const Layer layer = network.layer(i);
    const Rope& rope = slides(keys, i) ? sliding_rope : global_rope;
    const int64_t window = slides(keys, i) ? keys.size("attention.sliding_window") : 0;
    const auto [q, k, v] = layer.project(layer.norm(x, "attn_norm"), {head_size});
    const ir::Value queries = layer.norm_and_turn(q, "attn_q_norm", rope);
    const ir::KvCache cache = layer.remember(layer.norm_and_turn(k, "attn_k_norm", rope), v, window);
    x = x + layer.norm(layer.attend(queries, cache, attention_scale(keys)), "post_attention_norm");
    x = x + layer.norm(layer.feed_forward(layer.norm(x, "ffn_norm"), ir::gelu_tanh), "post_ffw_norm");
  }
  return network.logits(x, keys.real("final_logit_softcapping", 0));
}

}  // namespace wootz::llm
