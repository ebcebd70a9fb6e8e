// docs/reference/files.md sends users to these lists. An architecture may `ignore` more.

#include "frontends/llm/accounting.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.hpp"

namespace wootz::llm {
namespace {

// These two lists hold glob patterns.
constexpr const char* harmless_tensors[] = {
    "v.*",
    "a.*",
    "mm.*",  // The encoders of images and sound.
    "cls.*",
    "dense_2.*",
    "dense_3.*",  // The heads that classify or embed a text.
    "*.input_scale",
    "*.k_scale",
    "*.v_scale",  // For activations and KV caches of 8-bit floats.
    "blk.*.attn_rot_embd",
    "blk.*.attn_rot_embd.weight",  // RoPE's frequencies, which follow from the keys.
};

constexpr const char* harmless_keys[] = {
    "vision.*",
    "audio.*",
    "mm.*",
    "n_deepstack_layers",  // Of those encoders.
    "pooling_type",
    "classifier.*",
    "embedding_length_out",
    "dense_[23]_feat_*",  // Of those heads.
    "vocab_size",
    "expert_feed_forward_length",    // The tensors' shapes tell these.
    "attention.layer_norm_epsilon",  // Every norm is an RMS norm.
    "rope.dimension_sections",       // In a text, all sections have the same position.
    "rope.scaling.finetuned",        // How the model was trained.
    // YaRN reads these, and no other scaling has them.
    "rope.scaling.original_context_length",
    "rope.scaling.yarn_beta_*",
    "rope.scaling.yarn_truncate",
};

bool matches(std::span<const char* const> patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

bool predicts_further_tokens(const Keys& keys, const std::string& tensor) {
  const int64_t block = tensor.starts_with("blk.") ? std::strtoll(tensor.c_str() + 4, nullptr, 10) : -1;
  return block >= keys.layers() && block < keys.blocks();
}

// For each key, the value at which it has no effect. For a factor, zero means that it is not set.
std::vector<double> neutral_values(const Keys& keys, const std::string& key) {
  const auto head = static_cast<double>(keys.has("attention.key_length") ? keys.size("attention.key_length")
                                                                         : keys.head_size());
  const double sliding_head = keys.real("attention.key_length_swa", head);
  const std::map<std::string_view, std::vector<double>> values = {
      {"attention.causal", {1}},
      {"attention.clamp_kqv", {0}},
      {"attention.key_length_swa", {head}},
      {"attention.max_alibi_bias", {0}},
      {"attention.rope_pattern", {1}},
      {"attention.shared_kv_layers", {0}},
      {"attention.sliding_window", {0}},
      {"attention.temperature_scale", {0}},
      {"attention.value_length_swa", {sliding_head}},
      {"attn_logit_softcapping", {0}},
      {"embedding_length_per_layer_input", {0}},
      {"embedding_scale", {0, 1}},
      {"expert_count", {0}},
      {"expert_group_count", {0, 1}},
      {"expert_group_used_count", {0, 1}},
      {"expert_shared_count", {0}},
      {"expert_shared_feed_forward_length", {0}},
      {"expert_used_count", {0}},
      {"expert_weights_scale", {0, 1}},
      {"logit_scale", {0, 1}},
      {"residual_scale", {0, 1}},
      {"rope.dimension_count_swa", {sliding_head}},
      {"rope.freq_base_swa", {keys.real("rope.freq_base", 1e4)}},
      {"rope.scaling.yarn_attn_factor", {1}},
      {"rope.scaling.yarn_ext_factor", {-1, 1}},
      {"rope.scaling.yarn_log_multiplier", {0}},
      {"use_parallel_residual", {0}},
      {"vocab_size_unpadded", {static_cast<double>(keys.vocabulary())}},
  };
  const auto found = values.find(key);
  return found == values.end() ? std::vector<double>() : found->second;
}

bool is_harmless(const Keys& keys, const std::string& key) {
  if (matches(harmless_keys, key)) return true;
  if (key == "tensor_data_layout") return keys.text(key, "") == "Meta AI original pth";
  if (key == "attention.sliding_window" && keys.count(key) >= keys.size("context_length", INT32_MAX))
    return true;
  const std::vector<double> neutral = neutral_values(keys, key);
  return !neutral.empty() && std::ranges::all_of(keys.reals(key), [&](double value) {
    return std::ranges::count(neutral, value) > 0;
  });
}

// "the key 'a'", or "the keys 'a', 'b' and 3 more".
std::string listed(std::string_view kind, const std::vector<std::string>& names) {
  constexpr size_t most_named = 8;
  std::string text = fmt::format("the {}{}", kind, names.size() > 1 ? "s" : "");
  for (size_t i = 0; i < std::min(names.size(), most_named); ++i)
    text += fmt::format("{} '{}'", i > 0 ? "," : "", escaped(names[i]));
  return names.size() > most_named ? fmt::format("{} and {} more", text, names.size() - most_named) : text;
}

}  // namespace

void refuse_unread(const Keys& keys, const Weights& weights) {
  std::vector<std::string> unread_keys;
  for (const std::string& key : keys.unread()) {
    if (!is_harmless(keys, key)) unread_keys.push_back(fmt::format("{}.{}", keys.architecture(), key));
  }
  // The only keys outside an architecture's own that llama.cpp computes with: the weights are rotated.
  for (const std::string_view key : keys.metadata().keys_under("prism.hadamard."))
    unread_keys.emplace_back(key);
  std::vector<std::string> unread_tensors = weights.unread();
  std::erase_if(unread_tensors, [&](const std::string& name) {
    return matches(harmless_tensors, name) || predicts_further_tokens(keys, name);
  });

  for (std::string& name : unread_tensors) name = weights.stored_name(name);

  std::string unread = unread_keys.empty() ? "" : listed("key", unread_keys);
  if (!unread_tensors.empty()) unread += (unread.empty() ? "" : " and ") + listed("tensor", unread_tensors);
  require(
      unread.empty(),
      "the file has {}, which Wootz does not apply to a {} model, so its results would be wrong; use another "
      "model, or another conversion of this one",
      unread, keys.architecture());
}

}  // namespace wootz::llm
