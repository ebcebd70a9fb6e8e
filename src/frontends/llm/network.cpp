#include "frontends/llm/network.hpp"

#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::llm {

using namespace ops;

namespace {

Value split_heads(Value x, int64_t head_size) {
  return reshape(x, {x.extent(0), floor_divide(x.extent(1), head_size), head_size});
}

// The positions of the highest `count` of each row, from the highest down. A score's rank is how many beat
// it, which for a router's few scores is cheaper than any sort.
Value top_k_indices(Value scores, int64_t count) {
  Builder& builder = scores.builder();
  const Value positions = builder.iota({scores.extent(1)});
  const Value mine = unsqueeze(scores, 2);
  const Value theirs = unsqueeze(scores, 1);
  const Value earlier = pointwise(ScalarOp::lt, {positions, unsqueeze(positions, 1)});
  const Value beats =
      select(earlier, pointwise(ScalarOp::le, {mine, theirs}), pointwise(ScalarOp::lt, {mine, theirs}));
  const Value ranks = reduce(ScalarOp::add, convert(beats, DType::i32), {2}, false);
  const Value is_wanted =
      pointwise(ScalarOp::eq, {unsqueeze(ranks, 1), convert(builder.iota({count, 1}), DType::i32)});
  return reduce(ScalarOp::max, select(is_wanted, positions, like(positions, 0)), {2}, false);
}

}  // namespace

void Scope::begin(std::string_view operation, const std::string& name) const {
  Builder& builder = pass_.tokens.builder();
  const std::string module = prefix_ + name;
  builder.set_origin(builder.provenance().add(
      {.name = module, .target = std::string(operation), .module = module, .layer = layer_}));
}

Value Scope::vector(const std::string& name, int64_t length) const {
  return pass_.tokens.builder().constant(prefix_ + name, pass_.weights.vector(prefix_ + name, length));
}

Value Scope::norm(Value x) const {
  return rms_norm(x, 1, {}, keys().real("attention.layer_norm_rms_epsilon"));
}

Value Scope::norm(Value x, const std::string& name) const {
  begin("rms_norm", name);
  const Value normalised = norm(x);
  const Value result = normalised * vector(name + ".weight", x.extent(-1).value());
  x.builder().record_result(0, result);
  return result;
}

Value Scope::norm_and_rope(Value heads, const std::string& name, const Rope& rope) const {
  begin("rms_norm_rope", name);
  const Value square = mean(heads * heads, {2}, true) + keys().real("attention.layer_norm_rms_epsilon");
  const Value scale = like(square, 1) / pointwise(ScalarOp::sqrt, {square});
  const Value result = rope(heads, vector(name + ".weight", heads.extent(2).value())) * scale;
  heads.builder().record_result(0, result);
  return result;
}

BlockMatrix Scope::matrix(std::vector<MatrixPart> parts, int64_t depth, int64_t experts) const {
  int64_t outputs = 0;
  for (MatrixPart& part : parts) {
    part.name = prefix_ + part.name + ".weight";
    outputs += part.outputs;
  }
  const PackedMatrix& packed = pass_.weights.matrix(parts, depth, experts);
  return {pass_.tokens.builder().constant(parts[0].name, packed.panels), packed.format, outputs, depth};
}

Value Scope::scaled_and_biased(Value sums, const MatrixPart& part) const {
  if (pass_.weights.has(prefix_ + part.name + ".scale")) sums = sums * vector(part.name + ".scale", 1);
  if (!pass_.weights.has(prefix_ + part.name + ".bias")) return sums;
  Value bias = vector(part.name + ".bias", part.outputs);
  if (const int64_t head = part.interleaved_head; head > 0)
    bias = reshape(transpose(reshape(bias, {part.outputs / head, head / 2, 2}), 1, 2), {part.outputs});
  return sums + bias;
}

std::vector<Value> Scope::linears(Value x, std::vector<MatrixPart> parts) const {
  std::vector<Value> results;
  for (auto first = parts.begin(), end = first; first != parts.end(); first = end) {
    std::string name = first->name;
    const auto tensor = [&](const MatrixPart& part) { return prefix_ + part.name + ".weight"; };
    for (++end; end != parts.end() && pass_.weights.have_one_type(tensor(*first), tensor(*end)); ++end)
      name += "+" + end->name;
    begin("linear", name);
    const Value sums = block_linear(x, matrix({first, end}, x.extent(1).value()));
    x.builder().record_result(0, sums);
    for (int64_t start = 0; first != end; start += (first++)->outputs)
      results.push_back(scaled_and_biased(slice(sums, 1, start, first->outputs), *first));
  }
  return results;
}

Value Scope::product(Value x, const std::string& name, int64_t outputs) const {
  begin("linear", name);
  const Value sums = block_linear(x, matrix({{name, outputs}}, x.extent(1).value()));
  x.builder().record_result(0, sums);
  return sums;
}

Value Scope::linear(Value x, const std::string& name, int64_t outputs) const {
  return scaled_and_biased(product(x, name, outputs), {name, outputs});
}

void Scope::ignore(const std::string& name) const {
  for (const char* ending : {".weight", ".scale"}) pass_.weights.ignore(prefix_ + name + ending);
}

Layer::Layer(const Pass& pass, int64_t index)
    : Scope(pass, ir::LayerMark{fmt::format("blk.{}", index)}), index_(index) {}

Heads Layer::project(Value x, const Projection& projection) const {
  const auto [head_size, interleaved_rope, values_may_be_keys] = projection;
  const std::string kv_key = "attention.head_count_kv";
  const int64_t kv_heads = keys().has(kv_key) ? keys().size_of_layer(kv_key, index_) : heads();
  require(heads() % kv_heads == 0, "{} query heads cannot share {} key heads", heads(), kv_heads);
  const int64_t q = heads() * head_size;
  const int64_t kv = kv_heads * head_size;
  const int64_t interleaved = interleaved_rope ? head_size : 0;

  std::vector<Value> parts;
  if (has("attn_qkv") && !interleaved_rope) {
    const Value all = linear(x, "attn_qkv", q + 2 * kv);
    parts = {slice(all, 1, 0, q), slice(all, 1, q, kv), slice(all, 1, q + kv, kv)};
  } else {
    std::vector<MatrixPart> matrices = {{"attn_q", q, interleaved}, {"attn_k", kv, interleaved}};
    if (has("attn_v") || !values_may_be_keys) matrices.push_back({"attn_v", kv});
    parts = linears(x, matrices);
  }
  begin("rope", "attn");
  return {split_heads(parts[0], head_size), split_heads(parts[1], head_size),
          split_heads(parts.back(), head_size)};
}

Value Layer::project_queries(Value x, int64_t head_size) const {
  if (has("attn_qkv")) return project(x, {head_size}).queries;
  return split_heads(linear(x, "attn_q", heads() * head_size), head_size);
}

KvCache Layer::append_to_cache(Value keys, Value values, int64_t window) const {
  const CachePlan& plan = pass_.cache;
  window = window == 0 ? plan.context : std::min(window, plan.context);
  begin("cache", "attn");
  return ops::append_to_cache(prefix_ + "cache",
                              {plan.dtype, window, std::min(window + plan.spare_slots, plan.context)}, keys,
                              values, pass_.positions);
}

Value Layer::attend(Value queries, const KvCache& cache, double scale) const {
  begin("attention", "attn");
  if (const double given = keys().real("attention.scale", 0); given != 0) scale = given;
  const Value mixed = cached_attention(queries, cache, pass_.positions, scale);
  queries.builder().record_result(0, mixed);
  return linear(reshape(mixed, {mixed.extent(0), mixed.extent(1) * mixed.extent(2)}), "attn_output",
                keys().width());
}

Value Layer::feed_forward(Value x, Activation activation) const {
  const int64_t inner = keys().size_of_layer("feed_forward_length", index_);
  const Value gate = activation(linear(x, "ffn_gate", inner));
  return linear(gate * linear(x, "ffn_up", inner), "ffn_down", keys().width());
}

Value Layer::mixture_of_experts(Value x, Value scores, Activation activation) const {
  const int64_t experts = scores.extent(1).value();
  const int64_t used = keys().size("expert_used_count");
  const int64_t inner = keys().size("expert_feed_forward_length");
  require(used <= experts, "a token cannot use {} of {} experts", used, experts);
  begin("route", "ffn_gate_inp");
  const Value chosen = top_k_indices(scores, used);
  Value shares = unsqueeze(softmax(gather(scores, select_along_axis(scores, 1, chosen)), 1), 2);
  // Each expert's matrix may have its own scale.
  const auto scale = [&](Value values, const std::string& name) {
    if (!pass_.weights.has(prefix_ + name + ".scale")) return values;
    const Value scales = vector(name + ".scale", experts);
    return values * unsqueeze(gather(scales, select_by_index(scales, 0, {chosen}, false)), 2);
  };
  shares = scale(shares, "ffn_down_exps");

  const auto apply = [&](Value input, const std::string& name, int64_t outputs) {
    begin("experts", name);
    return block_linear(input, matrix({{name, outputs}}, input.extent(-1).value(), experts), chosen);
  };
  const Value shared = unsqueeze(x, 1);
  const auto project = [&](const std::string& name, int64_t outputs) {
    return scale(apply(shared, name, outputs), name);
  };
  const OptionalValue both =
      has("ffn_gate_up_exps") ? OptionalValue(project("ffn_gate_up_exps", 2 * inner)) : std::nullopt;
  const Value gate = activation(both ? slice(*both, 2, 0, inner) : project("ffn_gate_exps", inner));
  const Value up = both ? slice(*both, 2, inner, inner) : project("ffn_up_exps", inner);
  const Value results = apply(gate * up, "ffn_down_exps", keys().width());
  return reduce(ScalarOp::add, results * shares, {1}, false);
}

Value Network::embed(const std::string& name, int64_t width) const {
  begin("embedding", name);
  return block_rows(matrix({{name, keys().vocabulary()}}, width), pass_.tokens);
}

Rope Network::rope(const Frequencies& frequencies) const {
  begin("rope", "rope");
  return {frequencies, pass_.positions};
}

Rope Network::rope_with_divisors(Frequencies frequencies) const {
  if (!has("rope_freqs")) return rope(frequencies);
  const Array& divisors = pass_.weights.vector("rope_freqs.weight", std::ssize(frequencies.radians));
  for (size_t pair = 0; pair < frequencies.radians.size(); ++pair)
    frequencies.radians[pair] /= divisors.elements<float>()[pair];
  return rope(frequencies);
}

Value Network::logits(Value x, double cap) const {
  const int64_t vocabulary = keys().vocabulary();
  const Value sums = product(norm(x, "output_norm"), has("output") ? "output" : "token_embd", vocabulary);
  const Value scores = scaled_and_biased(sums, {"output", vocabulary});
  cap = keys().real("final_logit_softcapping", cap);
  return cap == 0 ? scores : pointwise(ScalarOp::tanh, {scores * (1 / cap)}) * cap;
}

}  // namespace wootz::llm
