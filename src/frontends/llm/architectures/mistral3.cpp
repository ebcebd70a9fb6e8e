// The text part of Mistral Small 3 and Ministral 3: Llama whose attention sharpens far into a text.

#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/llm/architectures.hpp"

namespace wootz::llm {
namespace {

// The factor of each token's queries, [tokens, 1, 1]. It is 1 within the context that was first trained.
ops::OptionalValue attention_temperature(const Network& network) {
  const double rate = network.keys().real("attention.temperature_scale", 0);
  if (rate == 0) return std::nullopt;
  const ops::Value positions = network.positions();
  const ops::Value contexts =
      floor_divide(positions, like(positions, network.keys().size("rope.scaling.original_context_length")));
  return reshape(log(convert(contexts, DType::f32) + 1) * rate + 1, {positions.extent(0), 1, 1});
}

}  // namespace

ops::Value mistral3(const Network& network) {
  const Keys& keys = network.keys();
  const int64_t head_size = keys.head_size();
  const ops::Rope rope = network.rope_with_divisors(scaled_frequencies(keys, head_size, 1e4));
  const ops::OptionalValue temperature = attention_temperature(network);

  ops::Value x = network.embed("token_embd", keys.width());
  for (int64_t i = 0; i < keys.layers(); ++i) {
    const Layer layer = network.layer(i);
    const auto [q, k, v] =
        layer.project(layer.norm(x, "attn_norm"), {.head_size = head_size, .interleaved_rope = true});
    const ops::Value queries = temperature ? rope(q) * *temperature : rope(q);
    x = x + layer.attend(queries, layer.append_to_cache(rope(k), v), 1 / std::sqrt(head_size));
    x = x + layer.feed_forward(layer.norm(x, "ffn_norm"), ops::silu);
  }
  return network.logits(x);
}

}  // namespace wootz::llm
