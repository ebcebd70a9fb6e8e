#pragma once

#include "frontends/llm/network.hpp"

// What embedders and rerankers add to the vocabulary of architectures. Their texts are packed end to end.

namespace wootz::llm {

// GGUF's numbers for the key pooling_type.
enum class Pooling : uint8_t { none, mean, first, last, rank };

// Takes the place of a KV cache: a token sees only its own text, which is all in the call.
class PackedTexts : public Caches {
 public:
  // Declares the inputs that docs/reference/package-format.md describes, for up to `most_tokens`.
  PackedTexts(ops::Builder& builder, int64_t most_tokens, bool is_causal);

  ops::Value tokens() const { return tokens_; }
  ops::Value types() const { return types_; }
  ops::Value positions() const { return positions_; }

  // Unless attention is causal, half of a window lies on each side of its token.
  KvCache append(const std::string& layer, ops::Value keys, ops::Value values, int64_t window) override;
  // [tokens, width] to [texts, width], by `mean`, `first` or `last`.
  ops::Value pool(ops::Value x, Pooling pooling) const;

 private:
  ops::Value ranges(int64_t window);

  bool is_causal_;
  ops::Value tokens_, types_, texts_, bounds_;
  ops::Value firsts_, ends_;  // Of each token's text.
  ops::Value positions_;
  std::map<int64_t, ops::Value> ranges_;  // By their windows.
  std::vector<ir::NodeId> attended_;
};

// What a reranker's head does if the file does not say.
struct Classifier {
  Pooling pooling = Pooling::last;
  std::string activation = "tanh";
};

// The tokens' embeddings, plus those of their types if the model has any.
ops::Value embed_with_types(const Network& network);
// The function that a key names, as transformers does.
Scope::Activation activation_of(const Keys& keys, const std::string& key, std::string_view usual);

bool is_reranker(const Network& network);
// From the last state of each token: a vector for each text, not normalised, or a reranker's score.
ops::Value pool_texts(const Network& network, ops::Value x, const Classifier& classifier = {});

}  // namespace wootz::llm
