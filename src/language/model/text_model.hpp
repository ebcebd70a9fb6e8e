#pragma once

#include "language/embedding/embedder.hpp"
#include "language/engine/generator.hpp"
#include "runtime/replacement.hpp"

namespace wootz::language {

// A loaded language model of any kind. Any number of threads may use it.
struct TextModel {
  // One of these two is null.
  std::unique_ptr<Generator> generator = {};
  std::unique_ptr<Embedder> embedder = {};
  std::string device = "cpu";

  // Each throws Error for a model of the other kind.
  Generator& generating() const { return require_generator(generator.get()); }
  const Embedder& embedding() const { return require_embedder(embedder.get()); }

  const Tokenizer& tokenizer() const;
  size_t context() const;
  // Of an embedder's vectors, and zero for any other model.
  size_t dimensions() const { return embedder ? embedder->dimensions() : 0; }
};

// What callers rely on, and so what a replacement must keep. Its tokens, templates and context may differ.
class Role {
 public:
  explicit Role(const TextModel& model);

  // Gives load(), whose member `model` is a TextModel. Throws Error unless that can take this role.
  template <class Load>
  auto load_replacement(const Load& load) const {
    const runtime::LeaveWorkersToCalls alone;
    auto loaded = load();
    check(loaded.model);
    return loaded;
  }

 private:
  void check(const TextModel& next) const;

  std::string work_;  // As in "generates text".
  std::string device_;
};

}  // namespace wootz::language
