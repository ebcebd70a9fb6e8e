// Granite 3 and 4, dense: Llama with a factor on the embeddings, on each branch and on the logits.

#include "base/error.hpp"
#include "frontends/llm/architectures.hpp"

namespace wootz::llm {

ops::Value granite(const Network& network) {
  const Keys& keys = network.keys();
  // Granite 4's converter writes these even for a model with no such layers.
  for (const char* key : {"ssm.conv_kernel", "ssm.state_size", "ssm.group_count", "ssm.inner_size",
                          "ssm.time_step_rank", "expert_shared_feed_forward_length"})
    keys.ignore(key);
  require(keys.flag("rope.scaling.finetuned", true),
          "the key 'granite.rope.scaling.finetuned' is false, which turns RoPE off; that is not supported");
  const int64_t head_size = keys.head_size();
  const ops::Rope rope = network.rope_with_divisors(scaled_frequencies(keys, head_size, 1e4));
  const double branch = keys.factor("residual_scale");

  ops::Value x = network.embed("token_embd", keys.width()) * keys.factor("embedding_scale");
  for (int64_t i = 0; i < keys.layers(); ++i) {
    const Layer layer = network.layer(i);
    const auto [q, k, v] =
        layer.project(layer.norm(x, "attn_norm"), {.head_size = head_size, .interleaved_rope = true});
    const ops::Value queries = rope(q);
    x = x + layer.attend(queries, layer.append_to_cache(rope(k), v), 1 / std::sqrt(head_size)) * branch;
    x = x + layer.feed_forward(layer.norm(x, "ffn_norm"), ops::silu) * branch;
  }
  return network.logits(x) * (1 / keys.factor("logit_scale"));
}

}  // namespace wootz::llm
