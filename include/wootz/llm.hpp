#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string_view>

#include "wootz/dtype.hpp"
#include "wootz/embed_options.hpp"
#include "wootz/error.hpp"
#include "wootz/generate_options.hpp"
#include "wootz/quantization.hpp"

// Language models, from a GGUF file, a Hugging Face folder, or a package that was compiled from either. See
// docs/guides/language-models.md.

namespace wootz {

// Any number of threads may use one.
class WOOTZ_API Tokenizer {
 public:
  // Takes a tokenizer.json too. It reads no weights, so a GGUF file that is only a vocabulary will do.
  explicit Tokenizer(const std::string& path);

  int32_t size() const;
  // `add_special` adds the tokens that the file asks for, such as BOS. Text that spells a special token
  // becomes that token only with `parse_special`. The text loses its end until all fits in `max_tokens`.
  std::vector<int32_t> encode(std::string_view text, bool add_special = true, bool parse_special = false,
                              size_t max_tokens = SIZE_MAX) const;
  // Two texts as one input, as a reranker takes them, with the type id of each token. The longer is cut
  // first.
  struct Pair {
    std::vector<int32_t> ids;
    std::vector<int32_t> type_ids;
  };
  Pair encode_pair(std::string_view first, std::string_view second, bool add_special = true,
                   bool parse_special = false, size_t max_tokens = SIZE_MAX) const;
  std::string decode(std::span<const int32_t> ids, bool show_special = false) const;

  // The text that the file's chat template makes of a conversation, as `transformers` renders it.
  std::string apply_chat_template(const std::vector<Message>& messages,
                                  const TemplateOptions& options = {}) const;
  // The same for a JSON list of messages, which may have tool calls, content parts and any other field.
  std::string apply_chat_template_json(std::string_view messages, const TemplateOptions& options = {}) const;

 private:
  struct Body;
  std::shared_ptr<const Body> body_;
};

struct LLMOptions {
  int64_t context = 0;  // In tokens. Zero: 4096, or the model's own if that is shorter, or the package's.
  std::optional<DType> cache_dtype = {};  // f16, f32 or i8. Empty: f16, or the package's.

  // As the command's options of these names. With "cpu", the others are refused.
  std::string device = "cpu";              // Or "cuda", "cuda:1" or "auto".
  std::optional<int64_t> gpu_memory = {};  // In bytes.
  std::optional<int64_t> gpu_layers = {};
  bool tf32 = false;
  bool dependent_launch = false;

  // Map a package, so that processes share its weights. Its file must then not be written to.
  bool map = false;

  int64_t cache_tokens = 0;    // That the KV cache holds, for all texts together. Zero is the default.
  int64_t max_sequences = 32;  // The texts that are made at once. More wait their turn.
  // Whether tokens are guessed ahead and checked together. It changes no text.
  bool speculate = true;
  std::optional<std::string> draft = {};  // The path of a smaller model with the same tokens, to guess them.

  // For a Hugging Face folder or a GGUF file of floats, and for a draft model that is a folder.
  Quantization quantize = Quantization::none;

  bool cpu_experts = false;  // With a GPU, the experts of a mixture stay on the CPU.
};

// Any number of threads may use one, and their texts are made together. It stays usable after an Error, a
// stop, or an exception from a callback. A callback runs on its caller's thread, and may use the LLM.
class WOOTZ_API LLM {
 public:
  // Given each stretch of the text as it comes, in whole characters of UTF-8.
  using OnText = std::function<void(std::string_view text)>;
  // Given each part of a reply as it comes. It may be empty.
  using OnPart = std::function<void(const Reply& part)>;

  explicit LLM(const std::string& path, const LLMOptions& options = {});
  LLM(LLM&& other) noexcept;
  LLM& operator=(LLM&& other) noexcept;
  ~LLM();

  // Replaces the model while calls go on, with the options that it was loaded with, or with others. The new
  // one must be of the same kind, and an embedder of the same dimensions. After an Error nothing has changed.
  // A call that has begun ends on the old model, which is unloaded with the last such call.
  void replace(const std::string& path);
  void replace(const std::string& path, const LLMOptions& options);

  int64_t context() const;
  // This text and the next stay valid for as long as the LLM, even if it is replaced.
  const std::string& device() const;  // "cpu" or "cuda:0".
  // Lines for the user: if a GPU was wanted and some or all steps run on the CPU, if the context that was
  // asked for is longer than the model was trained for, and if the file has a sampling key that cannot be
  // followed. Usually it is empty.
  const std::string& notice() const;

  // The scores of the token after each of these, from an empty cache: ids.size() rows, one after another.
  std::vector<float> logits(std::span<const int32_t> ids);

  // An embedder has these two, a reranker has the third, and neither generates.
  int64_t dimensions() const;  // Of its vectors. Zero for any other model.
  // A vector for each text, one after another.
  std::vector<float> embed(const std::vector<std::string>& texts, const EmbedOptions& options = {}) const;
  // A score for each document, in their order. The higher it is, the better the document answers the query.
  std::vector<float> rerank(std::string_view query, const std::vector<std::string>& documents,
                            const EmbedOptions& options = {}) const;

  // Each gives the `options.n` replies. A stop may be requested from any thread or from the callback. It
  // takes effect even within a long prompt, and leaves the unfinished replies with Ending::cancelled.
  std::vector<Reply> generate(std::string_view prompt, const GenerateOptions& options = {},
                              const OnPart& on_part = {}, const std::stop_token& stop = {});
  // Pass the whole conversation each time: what the cache holds of it is not computed again.
  std::vector<Reply> chat(const std::vector<Message>& messages, const GenerateOptions& options = {},
                          const OnPart& on_part = {}, const std::stop_token& stop = {});
  // The same for a JSON list of messages, which may have tool calls and their results.
  std::vector<Reply> chat_json(std::string_view messages, const GenerateOptions& options = {},
                               const OnPart& on_part = {}, const std::stop_token& stop = {});

  // The replies to the first, then to the second, and so on, all made together. A `choice` is a place among
  // them.
  std::vector<Reply> generate_many(const std::vector<std::string>& prompts,
                                   const GenerateOptions& options = {}, const OnPart& on_part = {},
                                   const std::stop_token& stop = {});
  // The same for conversations, each as JSON.
  std::vector<Reply> chat_many_json(const std::vector<std::string>& conversations,
                                    const GenerateOptions& options = {}, const OnPart& on_part = {},
                                    const std::stop_token& stop = {});

  // These give just the text of one reply. Each tool call follows it as a line of JSON.
  Ending generate(std::string_view prompt, const OnText& on_text, const GenerateOptions& options = {},
                  const std::stop_token& stop = {});
  Ending chat(const std::vector<Message>& messages, const OnText& on_text,
              const GenerateOptions& options = {}, const std::stop_token& stop = {});
  Ending chat_json(std::string_view messages, const OnText& on_text, const GenerateOptions& options = {},
                   const std::stop_token& stop = {});

 private:
  struct Body;
  std::unique_ptr<Body> body_;
};

}  // namespace wootz
