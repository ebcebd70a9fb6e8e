#include "tools/serve/running_model.hpp"

namespace wootz::serve {

RunningModel::RunningModel(NamedModel loaded) : loaded_(std::move(loaded)) {
  model().tokenizer();  // So that a model without one fails now, and the first request is not slow.
  if (model().embedder) {
    packer_ = std::make_unique<Packer>(*model().embedder);
  } else {
    engine_ = std::jthread([this](const std::stop_token& stop) { model().generator->engine().serve(stop); });
  }
}

language::EngineMetrics RunningModel::metrics() const {
  return packer_ ? packer_->metrics() : model().generator->engine().metrics();
}

void RunningModel::stop() {
  if (packer_) packer_->stop();
  engine_ = {};
}

}  // namespace wootz::serve
