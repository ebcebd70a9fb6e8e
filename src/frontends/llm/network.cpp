#include "frontends/llm/network.hpp"

#include "base/error.hpp"
#include "compiler/ops/feed_forward.hpp"
#include "compiler/ops/logits.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::llm {

using namespace ops;

namespace {

Value split_heads(Value x, int64_t head_size) {
  return reshape(x, {x.extent(0), floor_divide(x.extent(1), head_size), head_size});
}

}  // namespace

void Scope::begin(std::string_view operation, const std::string& name) const {
  Builder& builder = entry_.tokens.builder();
  const std::string module = prefix_ + name;
  builder.set_origin(builder.provenance().add(
      {.name = module, .target = std::string(operation), .module = module, .layer = layer_}));
}

Value Scope::floats(const std::string& name, const std::vector<int64_t>& shape) const {
  return entry_.tokens.builder().constant(prefix_ + name, entry_.weights.floats(prefix_ + name, shape));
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
  const Value weight = vector(name + ".weight", heads.extent(2).value());
  const Value result = rope.after_rms_norm(heads, weight, keys().real("attention.layer_norm_rms_epsilon"));
  heads.builder().record_result(0, result);
  return result;
}

BlockMatrix Scope::matrix(std::vector<MatrixPart> parts, int64_t depth, int64_t experts) const {
  int64_t outputs = 0;
  for (MatrixPart& part : parts) {
    part.name = prefix_ + part.name + ".weight";
    outputs += part.outputs;
  }
  const PackedMatrix& packed = entry_.weights.matrix(parts, depth, experts);
  return {entry_.tokens.builder().constant(parts[0].name, packed.panels), packed.format, outputs, depth};
}

Value Scope::scaled_and_biased(Value sums, const MatrixPart& part) const {
  if (entry_.weights.has(prefix_ + part.name + ".scale")) sums = sums * vector(part.name + ".scale", 1);
  if (!entry_.weights.has(prefix_ + part.name + ".bias")) return sums;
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
    for (++end; end != parts.end() && entry_.weights.have_one_type(tensor(*first), tensor(*end)); ++end)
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
  for (const char* ending : {".weight", ".scale"}) entry_.weights.ignore(prefix_ + name + ending);
}

Layer::Layer(const EntryPoint& entry, int64_t index)
    : Scope(entry, ir::LayerMark{fmt::format("blk.{}", index)}), index_(index) {}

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
  begin("cache", "attn");
  return entry_.caches.append(prefix_, keys, values, window);
}

Value Layer::attend(Value queries, const KvCache& cache, double scale, OptionalValue sinks) const {
  begin("attention", "attn");
  if (const double given = keys().real("attention.scale", 0); given != 0) scale = given;
  const Value mixed = cache(queries, scale, sinks);
  queries.builder().record_result(0, mixed);
  return linear(reshape(mixed, {mixed.extent(0), mixed.extent(1) * mixed.extent(2)}), "attn_output",
                keys().width());
}

Value Layer::feed_forward(Value x, Activation activation) const {
  const int64_t inner = keys().size_of_layer("feed_forward_length", index_);
  const auto layer = [&](const char* name, int64_t outputs) {
    return [=, this](Value input) { return linear(input, name, outputs); };
  };
  return GatedFeedForward{layer("ffn_gate", inner), activation, layer("ffn_up", inner),
                          layer("ffn_down", keys().width())}(x);
}

Value Layer::mixture_of_experts(Value x, Value scores, Activation activation, Activation of_up) const {
  const int64_t experts = scores.extent(1).value();
  const int64_t inner = keys().size(keys().has("expert_feed_forward_length") ? "expert_feed_forward_length"
                                                                             : "feed_forward_length");
  begin("route", "ffn_gate_inp");
  Routing routing = route_to_experts(scores, keys().size("expert_used_count"));

  // Each expert's matrix may have its own scale and bias.
  const auto in_file = [&](const std::string& name) { return entry_.weights.has(prefix_ + name); };
  const auto with_scale = [&](Value values, const std::string& name) {
    if (!in_file(name + ".scale")) return values;
    return scale_by_expert(values, vector(name + ".scale", experts), routing);
  };
  const auto multiply = [&](Value input, const std::string& name, int64_t outputs) {
    begin("experts", name);
    return block_linear(input, matrix({{name, outputs}}, input.extent(-1).value(), experts), routing.experts);
  };
  const auto project = [&](Value input, const std::string& name, int64_t outputs) {
    const Value scaled = with_scale(multiply(input, name, outputs), name);
    if (!in_file(name + ".bias")) return scaled;
    return scaled + slices_at(floats(name + ".bias", {experts, outputs}), 0, routing.experts);
  };
  // Without a bias, the scale of the last layer goes into the routing's few weights.
  const bool has_bias = in_file("ffn_down_exps.bias");
  if (!has_bias) routing.weights = with_scale(routing.weights, "ffn_down_exps");

  const Value shared = unsqueeze(x, 1);
  // A file may hold the first two layers as one matrix.
  const OptionalValue both =
      has("ffn_gate_up_exps") ? OptionalValue(project(shared, "ffn_gate_up_exps", 2 * inner)) : std::nullopt;
  const GatedFeedForward expert = {
      [&](Value input) { return both ? slice(*both, 2, 0, inner) : project(input, "ffn_gate_exps", inner); },
      activation,
      [&](Value input) {
        const Value up = both ? slice(*both, 2, inner, inner) : project(input, "ffn_up_exps", inner);
        return of_up != nullptr ? of_up(up) : up;
      },
      [&](Value input) {
        return has_bias ? project(input, "ffn_down_exps", keys().width())
                        : multiply(input, "ffn_down_exps", keys().width());
      }};
  return combine_experts(expert(shared), routing);
}

Value Layer::mixture_of_experts(Value x, Activation activation, Activation of_up) const {
  return mixture_of_experts(x, linear(x, "ffn_gate_inp", keys().size("expert_count")), activation, of_up);
}

Value Network::embed(const std::string& name, int64_t width) const {
  begin("embedding", name);
  return block_rows(matrix({{name, keys().vocabulary()}}, width), entry_.tokens);
}

Rope Network::rope(const RopeFrequencies& frequencies) const {
  begin("rope", "rope");
  return {frequencies, entry_.positions};
}

Rope Network::rope_with_divisors(RopeFrequencies frequencies, const std::string& name) const {
  if (!has(name)) return rope(frequencies);
  const Array& divisors = entry_.weights.floats(name + ".weight", {std::ssize(frequencies.radians)});
  for (size_t pair = 0; pair < frequencies.radians.size(); ++pair)
    frequencies.radians[pair] /= divisors.elements<float>()[pair];
  return rope(frequencies);
}

Value Network::logits(Value x, double cap) const {
  const int64_t vocabulary = keys().vocabulary();
  const Value sums = product(norm(x, "output_norm"), has("output") ? "output" : "token_embd", vocabulary);
  const Value scores = scaled_and_biased(sums, {"output", vocabulary});
  cap = keys().real("final_logit_softcapping", cap);
  return cap == 0 ? scores : soft_cap(scores, cap);
}

}  // namespace wootz::llm
