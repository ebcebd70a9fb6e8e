#include "language/model/text_model.hpp"

#include "base/error.hpp"

namespace wootz::language {
namespace {

std::string work_of(const TextModel& model) {
  if (model.generator) return "generates text";
  return model.embedder->reranks() ? "reranks" : fmt::format("gives vectors of {}", model.dimensions());
}

}  // namespace

const Tokenizer& TextModel::tokenizer() const {
  return embedder ? embedder->inputs().tokenizer() : generator->tokenizer();
}

size_t TextModel::context() const {
  return embedder ? embedder->context() : generator->engine().limits().context;
}

Role::Role(const TextModel& model) : work_(work_of(model)), device_(model.device) {}

void Role::check(const TextModel& next) const {
  require(work_of(next) == work_,
          "the new model {}, and the old one {}; replace it with one of its kind, or load the new one as a "
          "model of its own",
          work_of(next), work_);
  runtime::require_same_gpu(device_, next.device);
  // A generator reads its tokenizer for its first request. This one is never started.
  if (next.generator) next.generator->generate(std::vector<Token>{0}, {});
}

}  // namespace wootz::language
